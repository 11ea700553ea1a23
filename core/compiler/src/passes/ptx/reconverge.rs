//! Gives each subgroup operation the mask of the lanes that take part.
//!
//! `activemask` cannot tell: since Volta, lanes that came the same way need not run together. So
//! the mask follows the program's structure. A branch splits it with a vote. A break stops at the end
//! of each scope that it leaves, with its target noted, and there a vote among all who entered tells
//! who goes on. Only scopes that diverge pay for this, and only in a kernel with a subgroup operation.

use std::collections::{HashMap, HashSet};

use crate::analysis::{Divergence, Lanes};
use crate::ir::{Address, Binary, Block, Build, Exit, Input, Label, Program, Rewriter, Rules};
use crate::ir::{Scope, ScopeKind, Stmt, StmtKind, SubgroupOp, Type, Value};

/// The lanes in a warp.
pub(crate) const WARP: u32 = 32;

/// In place of a break's target, for a lane that is not on its way to one.
const STAYING: Value = Value::int(0);

pub(super) fn run(program: &mut Program) {
    let mut relevant = HashMap::new();
    if !survey(&program.body, &mut relevant).0 {
        return;
    }
    let divergence = Divergence::new(program, Lanes::workgroup(program.workgroup_size));
    let mut tracked = HashMap::new();
    track(&program.body, &relevant, &divergence, &mut tracked);

    let mut r = Rewriter::with(program, |b| Masks {
        active: b.local("active", Type::I32),
        leaving: b.local("leaving", Type::I32),
        tracked,
        enclosing: Vec::new(),
        results: HashMap::new(),
        reached: HashSet::new(),
    });
    // The last warp may not be full.
    let (invocations, rest) = (program.invocations(), program.invocations() % WARP);
    let mut all = Value::int(u32::MAX);
    if rest > 0 {
        let index = r.b.input(Input::LocalIndex);
        let is_full =
            r.b.binary(Binary::LtU, index, Value::int(invocations - rest));
        all = r.b.select(is_full, all, Value::int((1 << rest) - 1));
    }
    r.b.store_one(&r.rules.active, all);
    *program = r.run();
}

/// Whether `block` holds a subgroup operation, and the labels outside it that it breaks to. Notes
/// the scopes of which either is true, and whether the second is.
fn survey(block: &Block, relevant: &mut HashMap<Label, bool>) -> (bool, HashSet<Label>) {
    let is_operation = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Subgroup(..));
    let (mut operates, mut targets) = (block.stmts.iter().any(is_operation), HashSet::new());
    if let Exit::Break(label, _) = block.exit {
        targets.insert(label);
    }
    for scope in block.stmts.iter().filter_map(Stmt::scope) {
        for inner in scope.blocks() {
            let (inner_operates, mut outer) = survey(inner, relevant);
            outer.remove(&scope.label);
            if inner_operates || !outer.is_empty() {
                *relevant.entry(scope.label).or_default() |= !outer.is_empty();
            }
            operates |= inner_operates;
            targets.extend(outer);
        }
    }
    (operates, targets)
}

/// Picks the relevant scopes that diverge. Nothing inside an irrelevant one matters.
fn track(
    block: &Block,
    relevant: &HashMap<Label, bool>,
    divergence: &Divergence,
    tracked: &mut HashMap<Label, bool>,
) {
    for scope in block.stmts.iter().filter_map(Stmt::scope) {
        if let Some(&escapes) = relevant.get(&scope.label) {
            if divergence.is_divergent(scope.label) {
                tracked.insert(scope.label, escapes);
            }
            for inner in scope.blocks() {
                track(inner, relevant, divergence, tracked);
            }
        }
    }
}

struct Masks {
    /// The lanes that came the same way as this one.
    active: Address,
    /// The target of the break that this lane is making.
    leaving: Address,
    /// The scopes that change the mask, each with whether a break leaves it for an outer one.
    tracked: HashMap<Label, bool>,
    enclosing: Vec<Label>,
    /// Where a tracked scope's results wait, while a break to it stops on the way.
    results: HashMap<Label, Vec<Address>>,
    /// The labels that have been broken to.
    reached: HashSet<Label>,
}

impl Masks {
    /// The innermost scope that a break to `label` must stop at on its way.
    fn stop_before(&self, label: Label) -> Option<Label> {
        let mut passed = self.enclosing.iter().rev().take_while(|&&it| it != label);
        passed.find(|it| self.tracked.contains_key(it)).copied()
    }
}

fn target(label: Label) -> Value {
    Value::int(label.0 + 1)
}

impl Rules for Masks {
    fn stmt(r: &mut Rewriter<'_, Self>, stmt: &Stmt) {
        match &stmt.kind {
            StmtKind::Subgroup(result, op, values, _) => {
                let mask = r.b.load_one(&r.rules.active, Type::I32);
                let value = r.b.subgroup(*op, &r.values(values), Some(mask));
                r.define(&[*result], &[value]);
            }
            StmtKind::Scope(scope) if r.rules.tracked.contains_key(&scope.label) => {
                r.tracked(scope)
            }
            StmtKind::Scope(scope) => {
                r.rules.enclosing.push(scope.label);
                r.copy(stmt);
                r.rules.enclosing.pop();
            }
            _ => r.copy(stmt),
        }
    }

    fn leave(r: &mut Rewriter<'_, Self>, label: Label, values: &[Value]) {
        r.rules.reached.insert(label);
        for (slot, value) in r
            .rules
            .results
            .get(&label)
            .into_iter()
            .flatten()
            .zip(r.values(values))
        {
            r.b.store_one(slot, value);
        }
        let Some(stop) = r.rules.stop_before(label) else {
            return r.copy_break(label, values);
        };
        r.b.store_one(&r.rules.leaving, target(label));
        r.copy_break(stop, &[]);
    }
}

impl Rewriter<'_, Masks> {
    fn tracked(&mut self, scope: &Scope) {
        let (active, leaving) = (self.rules.active.clone(), self.rules.leaving.clone());
        let entered = self.b.load_one(&active, Type::I32);
        if let ScopeKind::If(condition, ..) = scope.kind {
            let condition = self.value(condition);
            let taking = self
                .b
                .subgroup(SubgroupOp::Ballot, &[condition], Some(entered));
            let others = self.b.binary(Binary::Xor, taking, entered);
            let alike = self.b.select(condition, taking, others);
            self.b.store_one(&active, alike);
        }
        let slots = Vec::from_iter(scope.results.iter().map(|it| self.b.local("result", it.ty)));
        self.rules.results.insert(scope.label, slots.clone());
        self.rules.enclosing.push(scope.label);
        self.copy_scope(scope, &[]);
        self.rules.enclosing.pop();

        let mut going_on = entered;
        if self.rules.tracked[&scope.label] {
            let bound_for = self.b.load_one(&leaving, Type::I32);
            let [has_arrived, was_staying] =
                [target(scope.label), STAYING].map(|it| self.b.binary(Binary::Eq, bound_for, it));
            let stays = match self.rules.reached.contains(&scope.label) {
                true => self.b.binary(Binary::Or, has_arrived, was_staying),
                false => Value::bool(false),
            };
            going_on = self.b.subgroup(SubgroupOp::Ballot, &[stays], Some(entered));
            // The target diverges too, so it is tracked, and this cannot pass it.
            let next = self.rules.stop_before(Label::ROOT).unwrap_or(Label::ROOT);
            self.break_unless(stays, self.label(next), &[]);
        } else {
            // Lanes that ran ahead could come round again, and meet the rest inside the scope.
            self.b.subgroup(SubgroupOp::Barrier, &[], Some(entered));
        }
        self.b.store_one(&active, going_on);
        self.b.store_one(&leaving, STAYING);
        for (&result, slot) in scope.results.iter().zip(&slots) {
            let value = self.b.load_one(slot, result.ty);
            self.define(&[result], &[value]);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::passes::testing::{assert_pass, optimised};

    #[test]
    fn lanes_that_return_drop_out_of_the_mask() {
        let body = "if lane > n { return; } data[lane] = subgroupAdd(lane);";
        assert_pass!(optimised(body), |it| {
            super::run(it);
            crate::passes::mem2reg::run(it)
        });
    }
}
