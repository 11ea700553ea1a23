//! Subgroup operations, as instructions on a warp.

use super::arithmetic::binary;
use super::{Writer, emit, operand};
use crate::ir::{Binary, Input, SubgroupOp, Type, Value, Var};
use crate::passes::ptx::WARP;

/// A reduction or a scan.
struct Combination {
    instruction: String,
    identity: i32,
    is_scan: bool,
    to: String,
    value: String,
}

impl Writer<'_> {
    pub(super) fn subgroup(&mut self, result: Var, op: SubgroupOp, values: &[Value], mask: Value) {
        let values = Vec::from_iter(values.iter().map(|&it| self.register(it))).join(", ");
        let (to, lanes) = (operand(result), operand(mask));
        match op {
            SubgroupOp::Barrier => emit!(self, "bar.warp.sync {lanes}"),
            SubgroupOp::Ballot => emit!(self, "vote.sync.ballot.b32 {to}, {values}, {lanes}"),
            SubgroupOp::Shuffle => emit!(self, "shfl.sync.idx.b32 {to}, {values}, 31, {lanes}"),
            SubgroupOp::Reduce(op) => self.combine(&Combination::new(op, false, to, values), mask),
            SubgroupOp::Scan(op) => self.combine(&Combination::new(op, true, to, values), mask),
        }
    }

    fn combine(&mut self, combination: &Combination, mask: Value) {
        if mask == Value::int(u32::MAX) {
            return self.combine_whole_warp(combination);
        }
        let (partial, done, mask) = (self.label(), self.label(), self.register(mask));
        let is_partial = self.temporary(Type::Bool);
        emit!(self, "setp.ne.s32 {is_partial}, {mask}, -1");
        self.branch(&format!("@{is_partial} "), partial);
        self.combine_whole_warp(combination);
        self.branch("", done);
        self.place(partial);
        self.combine_lane_by_lane(combination, &mask);
        self.place(done);
    }

    fn combine_whole_warp(&mut self, combination: &Combination) {
        let Combination {
            instruction,
            identity,
            is_scan,
            to,
            value,
        } = combination;
        let (other, exists) = (self.temporary(Type::I32), self.temporary(Type::Bool));
        self.copy(to, value, Type::I32);
        for distance in (0..WARP.ilog2()).map(|step| 1 << step) {
            if *is_scan {
                emit!(
                    self,
                    "shfl.sync.up.b32 {other}|{exists}, {to}, {distance}, 0, -1"
                );
                emit!(self, "@{exists} {instruction} {to}, {to}, {other}");
            } else {
                emit!(self, "shfl.sync.bfly.b32 {other}, {to}, {distance}, 31, -1");
                emit!(self, "{instruction} {to}, {to}, {other}");
            }
        }
        if *is_scan {
            emit!(self, "shfl.sync.up.b32 {other}|{exists}, {to}, 1, 0, -1");
            emit!(self, "selp.b32 {to}, {other}, {identity}, {exists}");
        }
    }

    fn combine_lane_by_lane(&mut self, combination: &Combination, mask: &str) {
        let Combination {
            instruction,
            identity,
            is_scan,
            to,
            value,
        } = combination;
        let [own, rest, lane, other] = [(); 4].map(|()| self.temporary(Type::I32));
        let test = self.temporary(Type::Bool);
        self.input(&own, Input::LocalIndex);
        emit!(self, "and.b32 {own}, {own}, {}", WARP - 1);
        emit!(self, "mov.b32 {to}, {identity}");
        self.copy(&rest, mask, Type::I32);
        let top = self.loop_top();
        emit!(self, "brev.b32 {lane}, {rest}");
        emit!(self, "clz.b32 {lane}, {lane}");
        emit!(
            self,
            "shfl.sync.idx.b32 {other}, {value}, {lane}, 31, {mask}"
        );
        if *is_scan {
            emit!(self, "setp.lt.u32 {test}, {lane}, {own}");
            emit!(self, "@{test} {instruction} {to}, {to}, {other}");
        } else {
            emit!(self, "{instruction} {to}, {to}, {other}");
        }
        emit!(self, "add.s32 {lane}, {rest}, -1");
        emit!(self, "and.b32 {rest}, {rest}, {lane}");
        emit!(self, "setp.ne.s32 {test}, {rest}, 0");
        self.branch(&format!("@{test} "), top);
    }
}

impl Combination {
    fn new(op: Binary, is_scan: bool, to: String, value: String) -> Self {
        let ty = op.word_type();
        Self {
            instruction: binary(op, ty),
            identity: op.identity(ty) as i32,
            is_scan,
            to,
            value,
        }
    }
}
