//! Finds the trip counts of loops.

use std::collections::{HashMap, HashSet};

use crate::ir::{Binary, Block, Exit, Op, Program, Scope, ScopeKind, Stmt, StmtKind, Value, Var};

/// How often a loop repeats, unless another exit ends it sooner.
pub(crate) struct TripCount {
    /// The iterations that complete. One more starts, and leaves.
    pub(crate) iterations: u32,
    /// The comparison of a counter that is true in those and false in the next, if there is one.
    pub(crate) test: Option<Var>,
}

/// The trip count of a loop, if it is a constant. Where it has no closed form, at most
/// `max_simulated` iterations are run to find it.
pub(crate) fn trip_count(scope: &Scope, max_simulated: u32) -> Option<TripCount> {
    let ScopeKind::Loop(params, body) = &scope.kind else {
        return None;
    };
    let Exit::Continue(next) = &body.exit else {
        return None;
    };
    let counted = (counters(scope).into_iter()).find_map(|it| closed_form(params, it));
    counted.or_else(|| simulate(params, body, next, max_simulated))
}

/// Whether a loop has no other inside it.
pub(crate) fn is_innermost(scope: &Scope) -> bool {
    let is_loop = |stmt: &Stmt| stmt.scope().is_some_and(Scope::is_loop);
    scope.is_loop() && !scope.blocks().any(|block| block.any(&is_loop))
}

/// A loop's parameters, and everything else that may differ between its iterations.
pub(crate) fn changing_values(program: &Program, scope: &Scope, body: &Block) -> HashSet<Value> {
    let mut changing: HashSet<Value> = scope.params().iter().map(|it| it.0.into()).collect();
    body.walk(&mut |stmt| {
        let is_pure = matches!(stmt.kind, StmtKind::Let(..)) || program.is_uniform_load(stmt);
        if !is_pure || stmt.operands().iter().any(|it| changing.contains(it)) {
            changing.extend(stmt.results().iter().map(|&it| Value::from(it)));
        }
    });
    changing
}

/// The condition of an `if` in a loop's body, if the loop is sure to end when it is `outcome`.
fn leaves_when(stmt: &Stmt, outcome: bool) -> Option<Value> {
    let scope = stmt.scope()?;
    let ScopeKind::If(test, then, otherwise) = &scope.kind else {
        return None;
    };
    let arm = if outcome { then } else { otherwise };
    // An arm with no nested scope cannot break to anything but its exit.
    let leaves = matches!(arm.exit, Exit::Break(to, _) if to != scope.label)
        && arm.stmts.iter().all(|stmt| stmt.scope().is_none());
    leaves.then_some(*test)
}

/// A loop's parameter that climbs by a constant, for as long as it is below an end.
#[derive(Clone, Copy)]
pub(crate) struct Counter {
    /// Its place among the parameters.
    pub(crate) at: usize,
    pub(crate) step: u32,
    pub(crate) end: Value,
    /// The comparison with the end.
    pub(crate) test: Var,
}

/// The counters of a loop, in the order of their tests.
pub(crate) fn counters(scope: &Scope) -> Vec<Counter> {
    let ScopeKind::Loop(params, body @ Block { exit, .. }) = &scope.kind else {
        return Vec::new();
    };
    let definitions: HashMap<Value, Op> = (body.stmts.iter())
        .filter_map(|stmt| match stmt.kind {
            StmtKind::Let(var, op) => Some((var.into(), op)),
            _ => None,
        })
        .collect();
    let tests = body.stmts.iter().filter_map(|it| leaves_when(it, false));
    let each = tests.filter_map(|test| {
        let &Op::Binary(Binary::LtU | Binary::LtS, counter, end) = definitions.get(&test)? else {
            return None;
        };
        let at = params.iter().position(|it| counter == it.0.into())?;
        let (Exit::Continue(next), test) = (exit, test.var()?) else {
            return None;
        };
        let &Op::Binary(Binary::Add, from, step) = definitions.get(&next[at])? else {
            return None;
        };
        let step = step.as_u32().filter(|_| from == counter)?;
        Some(Counter {
            at,
            step,
            end,
            test,
        })
    });
    each.collect()
}

/// For a counter that climbs from one constant to exactly another.
fn closed_form(params: &[(Var, Value)], counter: Counter) -> Option<TripCount> {
    let end = counter.end.as_u32().filter(|&end| end as i32 >= 0)?;
    let span = end.checked_sub(params[counter.at].1.as_u32()?)?;
    (span.checked_rem(counter.step)? == 0).then(|| TripCount {
        iterations: span / counter.step,
        test: Some(counter.test),
    })
}

/// Runs whatever depends only on constants, until an exit is sure to be taken.
fn simulate(params: &[(Var, Value)], body: &Block, next: &[Value], max: u32) -> Option<TripCount> {
    let mut carried: Vec<Option<u64>> = params.iter().map(|it| it.1.bits()).collect();
    for iterations in 0..=max {
        let known = params.iter().zip(&carried);
        let mut known: HashMap<Var, u64> = known
            .filter_map(|(param, &bits)| Some((param.0, bits?)))
            .collect();
        let bits = |known: &HashMap<Var, u64>, value: Value| {
            value.bits().or_else(|| known.get(&value.var()?).copied())
        };
        for stmt in &body.stmts {
            if let StmtKind::Let(var, op) = stmt.kind {
                let result = op.eval(|value| bits(&known, value));
                known.extend(result.map(|result| (var, result)));
            }
            let is_taken = |outcome: bool| {
                leaves_when(stmt, outcome)
                    .is_some_and(|it| bits(&known, it) == Some(outcome.into()))
            };
            if is_taken(true) || is_taken(false) {
                return Some(TripCount {
                    iterations,
                    test: None,
                });
            }
        }
        carried = next.iter().map(|&value| bits(&known, value)).collect();
    }
    None
}
