//! Finds short loops that gain from being written out several times.
//!
//! The driver's compiler unrolls a counted loop itself, unless the loop can also end early. Then
//! the counter's test and branch are a large part of each round. If the count is a constant, only
//! one copy of the body in several needs them.

use crate::ir::{Binary, Exit, Op, Scope, ScopeKind, Stmt, StmtKind, Value, Var};

/// The most statements that all the copies may have together.
const BUDGET: usize = 160;

/// How often to write a loop's body, and a condition that is true in every copy after the first.
pub(super) fn plan(scope: &Scope) -> Option<(u32, Var)> {
    let ScopeKind::Loop(params, body) = &scope.kind else {
        return None;
    };
    let (Exit::Continue(next), true) = (&body.exit, body.stmts.len() <= BUDGET) else {
        return None;
    };
    let definition = |value: Value| {
        body.stmts.iter().find_map(|stmt| match stmt.kind {
            StmtKind::Let(var, op) if value == var.into() => Some(op),
            _ => None,
        })
    };
    let (test, rounds) = body.stmts.iter().filter_map(exit_test).find_map(|test| {
        let Op::Binary(Binary::LtU | Binary::LtS, counter, end) = definition(test)? else {
            return None;
        };
        let at = params.iter().position(|it| counter == it.0.into())?;
        let Op::Binary(Binary::Add, from, step) = definition(next[at])? else {
            return None;
        };
        let end = end
            .bits()
            .filter(|&end| end as i32 >= 0 && from == counter)?;
        let (span, step) = (end.checked_sub(params[at].1.bits()?)?, step.bits()?);
        (span.checked_rem(step)? == 0).then_some((test.var()?, span / step))
    })?;

    let (mut exits, mut innermost) = (0, true);
    body.walk(&mut |stmt| innermost &= !stmt.scope().is_some_and(Scope::is_loop));
    body.walk_blocks(&mut |block| {
        exits += usize::from(matches!(block.exit, Exit::Break(to, _) if to.0 <= scope.label.0));
    });
    let fits =
        |&copies: &u32| rounds.is_multiple_of(copies) && copies as usize * body.size() <= BUDGET;
    let copies = [8, 4, 2].into_iter().find(fits)?;
    (innermost && exits > 1).then_some((copies, test))
}

/// The condition of an `if` in a loop's body that leaves the loop when it is false.
fn exit_test(stmt: &Stmt) -> Option<Value> {
    let scope = stmt.scope()?;
    let ScopeKind::If(test, _, otherwise) = &scope.kind else {
        return None;
    };
    let leaves = matches!(otherwise.exit, Exit::Break(to, _) if to != scope.label);
    (leaves && otherwise.stmts.is_empty()).then_some(*test)
}
