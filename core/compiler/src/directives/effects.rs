//! Refuses a directive that would make `cpu:check` compute something other than every other device.

use std::ops::Range;

use naga::{Expression, Function, Handle, Module, Statement};

use crate::diagnostic::Diagnostic;
use crate::rules::nested_statements;

/// How far the effects of some code can be seen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Nowhere,
    /// In the function's own variables.
    Locals,
    /// In what its parameters point to.
    Parameters,
    Everywhere,
}

/// `directives` are the places of their expansions.
pub(super) fn check(module: &Module, directives: &[Range<usize>]) -> Result<(), Diagnostic> {
    let is_in_directive = |at: Range<usize>| {
        let next = directives.partition_point(|it| it.end <= at.start);
        directives
            .get(next)
            .is_some_and(|it| it.contains(&at.start))
    };
    let mut functions = Vec::new();
    for function in super::functions(module) {
        let mut farthest = Reach::Nowhere;
        for (statement, span) in nested_statements(&function.body) {
            let reach = reach(module, function, statement, &functions);
            // An expression stores only to a slot, or to a variable that naga makes for `&&`.
            let has_effect =
                reach > Reach::Nowhere && !matches!(statement, Statement::Store { .. });
            if has_effect && span.to_range().is_some_and(is_in_directive) {
                return Err(Diagnostic::new("a directive cannot have a side effect")
                    .label(span, "this writes to a variable, or waits at a barrier")
                    .note("keep its result in a `let` before the directive"));
            }
            farthest = farthest.max(reach);
        }
        functions.push(farthest);
    }
    Ok(())
}

fn reach(module: &Module, caller: &Function, statement: &Statement, functions: &[Reach]) -> Reach {
    match statement {
        Statement::Store { pointer, .. } => through(caller, *pointer),
        Statement::Atomic { .. }
        | Statement::ControlBarrier(_)
        | Statement::MemoryBarrier(_)
        | Statement::CooperativeStore { .. }
        | Statement::WorkGroupUniformLoad { .. } => Reach::Everywhere,
        Statement::Call {
            function,
            arguments,
            ..
        } => match functions[function.index()] {
            Reach::Nowhere | Reach::Locals => Reach::Nowhere,
            Reach::Parameters => {
                let pairs = module.functions[*function].arguments.iter().zip(arguments);
                let pointers =
                    pairs.filter(|it| module.types[it.0.ty].inner.pointer_space().is_some());
                let each = pointers.map(|(_, &it)| through(caller, it));
                each.max().unwrap_or(Reach::Nowhere)
            }
            Reach::Everywhere => Reach::Everywhere,
        },
        _ => Reach::Nowhere,
    }
}

/// The reach of a write through `pointer`.
fn through(function: &Function, mut pointer: Handle<Expression>) -> Reach {
    loop {
        match function.expressions[pointer] {
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => {
                pointer = base
            }
            Expression::LocalVariable(_) => return Reach::Locals,
            Expression::FunctionArgument(_) => return Reach::Parameters,
            _ => return Reach::Everywhere,
        }
    }
}
