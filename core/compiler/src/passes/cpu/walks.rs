//! Unrolls the loops in which each lane walks along an array of its own, so that the accesses of
//! several iterations can share a [row](super::rows).

use std::collections::{HashMap, HashSet};

use super::Gang;
use super::rows::{Facts, ROW};
use crate::analysis::loops::{Counter, changing_values, counters, is_innermost};
use crate::ir::{Block, Program, Scope, Stmt, StmtKind, Type, Value, Var, WORD};
use crate::passes::unroll::{self, Plan};

/// The largest loop body that is repeated.
const MAX_UNROLLED: usize = 96;

pub(super) fn run(program: &mut Program, gang: Gang) {
    let (mut facts, mut plans) = (None, HashMap::new());
    let is_small = |it: &&Block| it.stmts.len() <= MAX_UNROLLED && it.size() <= MAX_UNROLLED;
    program.body.walk(&mut |stmt| {
        if let Some(scope) = stmt.scope().filter(|it| is_innermost(it))
            && let Some(body) = scope.blocks().find(is_small)
        {
            let facts = facts.get_or_insert_with(|| Facts::new(program, gang));
            plans.extend(
                Walk::new(facts, scope, body)
                    .plan()
                    .map(|it| (scope.label, it)),
            );
        }
    });
    unroll::by(program, &plans);
}

/// How the values in one loop change.
struct Walk<'a> {
    facts: &'a Facts<'a>,
    scope: &'a Scope,
    body: &'a Block,
    /// The parameters that change by a constant.
    steps: HashMap<Var, u32>,
    /// Those and everything else that may change.
    changing: HashSet<Value>,
}

impl<'a> Walk<'a> {
    fn new(facts: &'a Facts<'a>, scope: &'a Scope, body: &'a Block) -> Self {
        let params = scope.params().iter().map(|it| it.0);
        let steps = (params.zip(body.exit.operands())).filter_map(|(param, &next)| {
            let (terms, step) = facts.affine.of(next);
            (terms == facts.affine.of(param.into()).0).then_some((param, step))
        });
        Self {
            facts,
            scope,
            body,
            steps: steps.collect(),
            changing: changing_values(facts.program, scope, body),
        }
    }

    /// Loads are joined past the loop's exits. Stores are not, so those must go.
    fn plan(&self) -> Option<Plan> {
        let copies = |stores: bool| {
            let each = self.body.stmts.iter();
            let each = each.filter(|it| matches!(it.kind, StmtKind::Store(..)) == stores);
            each.filter_map(|it| self.iterations_in_a_row(it)).max()
        };
        match copies(true).and_then(|it| Some((it, self.counter()?))) {
            Some((most, counter)) => {
                let most = most.max(copies(false).unwrap_or(0));
                Some(Plan::WithRemainder(most, counter))
            }
            None => Some(Plan::Partial(copies(false)?, None)),
        }
    }

    /// The counter that the loop starts by testing, if all the lanes leave together.
    fn counter(&self) -> Option<Counter> {
        let counter = *counters(self.scope).first()?;
        let mut before = (self.body.stmts.iter()).take_while(|it| it.results() != [counter.test]);
        let is_usable = before.all(|it| matches!(it.kind, StmtKind::Let(..)))
            && counter.end.ty() == Type::I32
            && !self.changing.contains(&counter.end)
            && !self.facts.divergence.is_varying(counter.test.into())
            && !self.facts.divergence.is_divergent(self.scope.label);
        is_usable.then_some(counter)
    }

    /// How many iterations would fill a row with what `stmt` moves.
    fn iterations_in_a_row(&self, stmt: &Stmt) -> Option<u32> {
        let (last, others) = self.facts.scattered(stmt)?.indexes.split_last()?;
        let terms = self.facts.affine.of(last.value).0;
        let step = terms.iter().try_fold(0u32, |sum, (var, factor)| {
            let step = match self.changing.contains(&(*var).into()) {
                true => *self.steps.get(var)?,
                false => 0,
            };
            Some(sum.wrapping_add(step.wrapping_mul(*factor)))
        })?;
        let words = (step as i32)
            .unsigned_abs()
            .checked_mul(last.stride / WORD)?;
        let is_steady = others.iter().all(|it| !self.changing.contains(&it.value));
        (is_steady && matches!(words, 1 | 2)).then(|| ROW as u32 / words)
    }
}
