//! naga misreads a constant vector that has a vector among its arguments. It counts a zero value as
//! one component, so `vec4(vec2i(), 1, 2).y` is 1 and the SPIR-V for the whole is invalid. Its `select`
//! counts any such argument as one.
//!
//! So these arguments are spelt as their components: in the text if they are constant, and in the
//! module if they come through a `let`, which naga looks through when it fixes overrides or writes SPIR-V.

use std::collections::HashMap;
use std::ops::Range;

use naga::proc::ExpressionKindTracker;
use naga::{Expression, Module, TypeInner};

use super::names::{Kind, Names};
use super::renumber::{self, Value};

/// The first token and the end of each constant argument that may be such a vector.
pub(super) fn constant_parts(
    names: &Names<'_>,
    is_constant: impl Fn(&Range<usize>) -> bool,
) -> HashMap<usize, usize> {
    let tokens = names.tokens;
    let is_zero_value = |at: usize| {
        let is_type = match names.mentioned(at..at + 1).next() {
            Some(declaration) => declaration.kind == Kind::Type,
            None => [">", "vec", "mat"]
                .iter()
                .any(|it| tokens.word(at).starts_with(it)),
        };
        is_type && tokens.word(at + 1) == "(" && tokens.word(at + 2) == ")"
    };
    let is_select = |at| tokens.word(at) == "select" && is_constant(&(at..tokens.closer(at + 1)));
    let mut parts = HashMap::new();
    if !(0..tokens.len()).any(|at| is_zero_value(at) || is_select(at)) {
        return parts;
    }
    for (at, size) in (0..tokens.len()).filter_map(|at| Some((at, names.vector_size(at)?))) {
        let open = tokens.skip_template(at + 1);
        let arguments = tokens.arguments(open);
        if tokens.word(open) == "(" && (2..size).contains(&arguments.len()) {
            let has_name = |run: &Range<usize>| {
                run.clone().any(|at| {
                    tokens
                        .word(at)
                        .starts_with(|it: char| it.is_alphabetic() || it == '_')
                })
            };
            let constant = arguments
                .into_iter()
                .filter(|it| is_constant(it) && has_name(it));
            parts.extend(constant.map(|it| (it.start, it.end)));
        }
    }
    parts
}

/// Splits each such argument that is left in a function.
pub(super) fn split_parts(module: &mut Module) {
    let plans = Vec::from_iter(super::all_functions(module).map(|it| plan(module, it)));
    for (function, plan) in super::all_functions_mut(module).zip(plans) {
        if plan.is_empty() {
            continue;
        }
        renumber::rewrite(function, |output, old, operands, mut expression| {
            if let Expression::Compose { components, .. } = &mut expression {
                for (base, &operand) in std::mem::take(components).into_iter().zip(operands) {
                    let Some(&size) = plan.get(&(old, operand)) else {
                        components.push(base);
                        continue;
                    };
                    let part = |index| output.push(Expression::AccessIndex { base, index });
                    components.extend((0..size).map(part));
                }
            }
            output.push(expression);
        });
    }
}

/// The size of each argument to split, by its vector and itself.
fn plan(module: &Module, function: &naga::Function) -> HashMap<(Value, Value), u32> {
    let kinds = ExpressionKindTracker::from_arena(&function.expressions);
    let is_misread = |part: &&Value| match function.expressions[**part] {
        Expression::ZeroValue(_) | Expression::Constant(_) => true,
        // Only with overrides is the function evaluated again.
        _ => !module.overrides.is_empty() && kinds.is_const_or_override(**part),
    };
    let (mut plan, mut types) = (HashMap::new(), None);
    for (whole, expression) in function.expressions.iter() {
        if let Expression::Compose { ty, components } = expression
            && let TypeInner::Vector { size, .. } = module.types[*ty].inner
            && components.len() < size as usize
        {
            for &part in components.iter().filter(is_misread) {
                if let Ok(types) = types.get_or_insert_with(|| super::types(module, function))
                    && let TypeInner::Vector { size, .. } = *types.get(part, &module.types)
                {
                    plan.insert((whole, part), size as u32);
                }
            }
        }
    }
    plan
}
