//! Turns `a && b` and its kin into plain operations, so that either side can decide the result, and
//! [`super::indeterminate`] sees that the other is discarded.

use crate::ir::{Block, Exit, Program, Rewriter, Rules, ScopeKind, Stmt, StmtKind, Value};

/// If the checker `watches_floats`, none is computed that the source would not compute.
pub(super) fn run(program: &mut Program, watches_floats: bool) {
    *program = Rewriter::new(program, Selects { watches_floats }).run();
}

struct Selects {
    watches_floats: bool,
}

impl Selects {
    /// The condition and the arms of an `if` in which the checker can find nothing.
    fn harmless<'s>(&self, program: &Program, stmt: &'s Stmt) -> Option<(Value, [&'s Block; 2])> {
        let scope = stmt.scope()?;
        let ScopeKind::If(condition, then, otherwise) = &scope.kind else {
            return None;
        };
        let is_harmless = |it: &Stmt| match &it.kind {
            StmtKind::Let(var, _) => !(self.watches_floats && var.ty.is_float()),
            StmtKind::Load(_, at) => {
                let space = &program.memory(at.memory).space;
                at.is_constant() && (space.is_read_only() || space.is_per_invocation())
            }
            _ => self.harmless(program, it).is_some(),
        };
        let fits = |arm: &&Block| {
            matches!(arm.exit, Exit::Break(to, _) if to == scope.label)
                && arm.stmts.iter().all(is_harmless)
        };
        let arms = [then, otherwise];
        arms.iter().all(fits).then_some((*condition, arms))
    }
}

impl Rules for Selects {
    fn stmt(r: &mut Rewriter<'_, Self>, stmt: &Stmt) {
        let Some((condition, arms)) = r.rules.harmless(r.old, stmt) else {
            return r.copy(stmt);
        };
        let [yes, no] = arms.map(|arm| {
            r.stmts(&arm.stmts);
            r.values(arm.exit.operands())
        });
        r.b.span = stmt.span;
        let (condition, pairs) = (r.value(condition), yes.into_iter().zip(no));
        let chosen = Vec::from_iter(pairs.map(|(yes, no)| r.b.select(condition, yes, no)));
        r.define(stmt.results(), &chosen);
    }
}
