//! Subgroups, which are warps.
//!
//! A warp instruction must name the lanes that take part. `activemask` cannot tell: since Volta,
//! lanes that came the same way need not run together. So `%active` follows the program's structure.
//! A branch splits it with a vote. A break stops at the end of each scope that it leaves, with its
//! target in `%leaving`, and there a vote among all who entered tells who goes on. Only scopes
//! that diverge pay for this, and only in a kernel that has a subgroup operation.

use std::collections::{HashMap, HashSet};

use super::math::binary;
use super::{Writer, emit, operand};
use crate::analysis::{Analysis, Lanes};
use crate::ir::{Binary, Block, Exit, Input, Label, Program, Scope, ScopeKind, Stmt, StmtKind};
use crate::ir::{SubgroupOp, Type, Value, Var};

pub(super) const WARP: u32 = 32;

pub(super) const DECLARATIONS: &str =
    "\t.reg .b32 %active;\n\t.reg .b32 %leaving;\n\t.reg .b32 %lane;\n";

/// Where `%active` must be kept right.
#[derive(Default)]
pub(super) struct Masks {
    pub(super) are_used: bool,
    /// The scopes that change it, each with whether a break leaves it for an outer one.
    tracked: HashMap<Label, bool>,
}

impl Masks {
    pub(super) fn new(program: &Program) -> Self {
        let mut masks = Self::default();
        let mut relevant = HashMap::new();
        masks.are_used = survey(&program.body, &mut relevant).0;
        if masks.are_used {
            let lanes = Lanes::workgroup(program.workgroup_size);
            masks.track(
                &program.body,
                &relevant,
                &Analysis::new(program, &program.body, lanes),
            );
        }
        masks
    }

    fn track(&mut self, block: &Block, relevant: &HashMap<Label, bool>, analysis: &Analysis) {
        for scope in block.stmts.iter().filter_map(Stmt::scope) {
            if let Some(&escapes) = relevant.get(&scope.label) {
                if analysis.is_divergent(scope.label) {
                    self.tracked.insert(scope.label, escapes);
                }
                scope
                    .blocks()
                    .for_each(|it| self.track(it, relevant, analysis));
            }
        }
    }

    /// The innermost scope that a break to `label` must stop at on its way.
    pub(super) fn stop_before(&self, label: Label, enclosing: &[&Scope]) -> Option<Label> {
        let labels = enclosing.iter().rev().map(|scope| scope.label);
        let mut passed = labels.take_while(|&it| it != label);
        passed.find(|it| self.tracked.contains_key(it))
    }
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

impl Writer<'_> {
    pub(super) fn start_warp(&mut self) {
        self.input("%lane", Input::LocalIndex);
        emit!(self, "mov.b32 %active, -1");
        let invocations = self.program.invocations();
        if let rest @ 1.. = invocations % WARP {
            let is_last = self.temporary(Type::Bool);
            emit!(self, "setp.ge.u32 {is_last}, %lane, {}", invocations - rest);
            emit!(
                self,
                "selp.b32 %active, {}, -1, {is_last}",
                (1u32 << rest) - 1
            );
        }
        emit!(self, "and.b32 %lane, %lane, {}", WARP - 1);
        emit!(self, "mov.b32 %leaving, -1");
    }

    /// Returns the register that holds the lanes that enter, if the scope is tracked.
    pub(super) fn diverge(&mut self, scope: &Scope) -> Option<String> {
        self.masks.tracked.get(&scope.label)?;
        let entered = self.temporary(Type::I32);
        self.copy(&entered, "%active", Type::I32);
        if let ScopeKind::If(condition, ..) = scope.kind {
            let condition = self.register(condition);
            emit!(self, "vote.sync.ballot.b32 %active, {condition}, {entered}");
            emit!(self, "@!{condition} xor.b32 %active, %active, {entered}");
        }
        Some(entered)
    }

    /// At the end of the innermost of the scopes.
    pub(super) fn converge(&mut self, entered: &str, enclosing: &[&Scope]) {
        let [outer @ .., scope] = enclosing else {
            return;
        };
        let stays = self.temporary(Type::Bool);
        emit!(self, "setp.eq.s32 {stays}, %leaving, {}", scope.label.0);
        emit!(self, "selp.b32 %leaving, -1, %leaving, {stays}");
        if !self.masks.tracked[&scope.label] {
            // Lanes that ran ahead could come round again, and meet the rest inside the scope.
            emit!(self, "bar.warp.sync {entered}");
            return self.copy("%active", entered, Type::I32);
        }
        emit!(self, "setp.eq.s32 {stays}, %leaving, -1");
        emit!(self, "vote.sync.ballot.b32 %active, {stays}, {entered}");
        // The target diverges too, so it is tracked, and this cannot pass it.
        let next = self.masks.stop_before(Label::ROOT, outer);
        self.branch(
            &format!("@!{stays} "),
            self.end_of(next.unwrap_or(Label::ROOT)),
        );
    }

    pub(super) fn subgroup(&mut self, result: Var, op: SubgroupOp, values: &[Value]) {
        let to = operand(result);
        let register = |&value| match op {
            SubgroupOp::Reduce(combine) => self.safe_register(combine, value),
            _ => self.register(value),
        };
        let values: Vec<String> = values.iter().map(register).collect();
        match op {
            SubgroupOp::Barrier => emit!(self, "bar.warp.sync %active"),
            SubgroupOp::Ballot => emit!(self, "vote.sync.ballot.b32 {to}, {}, %active", values[0]),
            SubgroupOp::Shuffle => {
                emit!(
                    self,
                    "shfl.sync.idx.b32 {to}, {}, 31, %active",
                    values.join(", ")
                );
            }
            SubgroupOp::Reduce(combine) | SubgroupOp::Scan(combine) => {
                let is_scan = matches!(op, SubgroupOp::Scan(_));
                let (partial, done) = (self.label(), self.label());
                let is_partial = self.temporary(Type::Bool);
                emit!(self, "setp.ne.s32 {is_partial}, %active, -1");
                self.branch(&format!("@{is_partial} "), partial);
                self.combine_whole_warp(&to, combine, &values[0], is_scan);
                self.branch("", done);
                self.place(partial);
                self.combine_lane_by_lane(&to, combine, &values[0], is_scan);
                self.place(done);
            }
        }
    }

    fn combine_whole_warp(&mut self, to: &str, op: Binary, value: &str, is_scan: bool) {
        let (other, exists) = (self.temporary(Type::I32), self.temporary(Type::Bool));
        self.copy(to, value, Type::I32);
        for distance in (0..WARP.ilog2()).map(|step| 1 << step) {
            if is_scan {
                emit!(
                    self,
                    "shfl.sync.up.b32 {other}|{exists}, {to}, {distance}, 0, -1"
                );
                emit!(self, "@{exists} {} {to}, {to}, {other}", binary(op));
            } else {
                emit!(self, "shfl.sync.bfly.b32 {other}, {to}, {distance}, 31, -1");
                emit!(self, "{} {to}, {to}, {other}", binary(op));
            }
        }
        if is_scan {
            emit!(self, "shfl.sync.up.b32 {other}|{exists}, {to}, 1, 0, -1");
            emit!(
                self,
                "selp.b32 {to}, {other}, {}, {exists}",
                op.identity() as i32
            );
        }
    }

    fn combine_lane_by_lane(&mut self, to: &str, op: Binary, value: &str, is_scan: bool) {
        let [rest, lane, other] = [(); 3].map(|()| self.temporary(Type::I32));
        let (test, top) = (self.temporary(Type::Bool), self.label());
        self.copy(to, &operand(Value::int(op.identity())), Type::I32);
        self.copy(&rest, "%active", Type::I32);
        self.place(top);
        emit!(self, "brev.b32 {lane}, {rest}");
        emit!(self, "clz.b32 {lane}, {lane}");
        emit!(
            self,
            "shfl.sync.idx.b32 {other}, {value}, {lane}, 31, %active"
        );
        if is_scan {
            emit!(self, "setp.lt.u32 {test}, {lane}, %lane");
            emit!(self, "@{test} {} {to}, {to}, {other}", binary(op));
        } else {
            emit!(self, "{} {to}, {to}, {other}", binary(op));
        }
        emit!(self, "add.s32 {lane}, {rest}, -1");
        emit!(self, "and.b32 {rest}, {rest}, {lane}");
        emit!(self, "setp.ne.s32 {test}, {rest}, 0");
        self.branch(&format!("@{test} "), top);
    }
}
