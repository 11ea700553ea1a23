//! Decides which loops to unroll, by running their counters at compile time.

use std::collections::HashMap;

use crate::ir::{Exit, Program, Scope, ScopeKind, Space, StmtKind, Value, Var};

/// The statements that one loop may become.
const BUDGET: usize = 256;
/// The same for a loop that indexes a private array, which unrolling may move into registers.
const BUDGET_WITH_ARRAY: usize = 1024;
/// The statements that one round may add to a program.
const MOST_GROWTH: usize = 2048;

/// How often the body of an innermost loop is entered, counting the time that it breaks, if that is
/// known and small. `first` has the parameters' first values.
pub(super) fn rounds(
    program: &Program,
    scope: &Scope,
    first: &[Value],
    growth: usize,
) -> Option<usize> {
    let ScopeKind::Loop(params, body) = &scope.kind else {
        return None;
    };
    let (mut innermost, mut budget) = (true, BUDGET);
    body.walk(&mut |stmt| {
        innermost &= !stmt.scope().is_some_and(Scope::is_loop);
        let indexed = stmt.address().filter(|address| !address.indexes.is_empty());
        if indexed.is_some_and(|address| program.memory(address.memory).space == Space::Private) {
            budget = BUDGET_WITH_ARRAY;
        }
    });
    if !innermost || growth > MOST_GROWTH {
        return None;
    }

    let mut carried: Vec<Option<u32>> = first.iter().map(|value| value.bits()).collect();
    for round in 0..=budget / body.size().max(1) {
        let params = params.iter().zip(&carried);
        let mut known: HashMap<Var, u32> = params
            .filter_map(|(&(param, _), &bits)| Some((param, bits?)))
            .collect();
        let bits = |known: &HashMap<Var, u32>, value: Value| {
            value.bits().or_else(|| known.get(&value.var()?).copied())
        };
        for stmt in &body.stmts {
            match &stmt.kind {
                StmtKind::Let(var, op) => {
                    let result = op.eval(|value| bits(&known, value));
                    known.extend(result.map(|result| (*var, result)));
                }
                StmtKind::Scope(Scope {
                    label,
                    kind: ScopeKind::If(test, yes, no),
                    ..
                }) => {
                    let taken = bits(&known, *test).map(|bits| if bits != 0 { yes } else { no });
                    // An arm with no nested scope cannot break to anything but its exit.
                    if let Some(arm) = taken
                        && matches!(arm.exit, Exit::Break(to, _) if to != *label)
                        && arm.stmts.iter().all(|stmt| stmt.scope().is_none())
                    {
                        return Some(round + 1);
                    }
                }
                _ => {}
            }
        }
        let Exit::Continue(next) = &body.exit else {
            return Some(1);
        };
        carried = next.iter().map(|&value| bits(&known, value)).collect();
    }
    None
}
