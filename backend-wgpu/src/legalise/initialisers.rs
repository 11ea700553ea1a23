//! naga starts `var x = mix(a, b, OVERRIDE)` from a constant, and then cannot evaluate it, which its
//! SPIR-V writer panics on. Such a variable gets its value from a store instead.

use std::collections::HashMap;

use wgpu::naga::{Expression, Function, Statement};

use super::emit;
use super::renumber::for_each_block;

pub(super) fn store_unevaluated(function: &mut Function) {
    let expressions = &mut function.expressions;
    let mut is_evaluated = Vec::<bool>::with_capacity(expressions.len());
    for (_, expression) in expressions.iter() {
        is_evaluated.push(match expression {
            Expression::Compose { components, .. } => {
                components.iter().all(|it| is_evaluated[it.index()])
            }
            Expression::Splat { value, .. } => is_evaluated[value.index()],
            other => other.needs_pre_emit(),
        });
    }
    let mut waiting = HashMap::<_, Vec<_>>::new();
    for (handle, local) in function.local_variables.iter_mut() {
        if let Some(value) = local.init.take_if(|it| !is_evaluated[it.index()]) {
            waiting.entry(value).or_default().push(handle);
        }
    }
    if waiting.is_empty() {
        return;
    }
    // The value is emitted where the variable is declared, which is outside every loop.
    for_each_block(&mut function.body, |block| {
        for (statement, span) in std::mem::take(block).span_into_iter() {
            let emitted = match &statement {
                Statement::Emit(range) => Some(range.clone()),
                _ => None,
            };
            block.push(statement, span);
            for value in emitted.into_iter().flatten() {
                for local in waiting.remove(&value).unwrap_or_default() {
                    let pointer = emit(expressions, block, Expression::LocalVariable(local), span);
                    block.push(Statement::Store { pointer, value }, span);
                }
            }
        }
    });
}
