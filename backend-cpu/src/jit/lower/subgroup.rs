//! Subgroup operations. A gang is a subgroup.

use smallvec::smallvec;
use tripod_compiler::ir::Binary::{self, And, LtU};
use tripod_compiler::ir::{SubgroupOp, Type, Value, Var};

use super::Lowerer;
use crate::jit::builder::{Builder, Regs};
use crate::jit::lir::Reg;
use crate::jit::lir::Size::S32;

impl Builder<'_> {
    fn identity(&mut self, op: Binary) -> Reg {
        self.words(op.identity(if op.is_float() { Type::F32 } else { Type::I32 }) as u32)
    }

    /// Each power of two below the lanes of a register.
    fn distances(&self) -> impl Iterator<Item = usize> + use<> {
        (0..self.target.lanes().ilog2()).map(|it| 1 << it)
    }

    fn reduce(&mut self, op: Binary, parts: &[Reg]) -> Reg {
        let first = self.identity(op);
        let combined = parts
            .iter()
            .fold(first, |all, &it| self.binary(op, S32, all, it));
        self.distances().fold(combined, |all, distance| {
            let other = self.rearrange(all, |lane| lane ^ distance);
            self.binary(op, S32, all, other)
        })
    }

    /// Moves the lanes up, and fills the first with `fill`.
    fn shift_lanes(&mut self, a: Reg, distance: usize, fill: Reg) -> Reg {
        let (moved, lanes) = (
            self.rearrange(a, |lane| lane.saturating_sub(distance)),
            self.ramp(1)[0],
        );
        let is_new = self.with(LtU, S32, lanes, distance as u64);
        self.select(is_new, fill, moved)
    }

    fn scan(&mut self, op: Binary, parts: &[Reg]) -> Regs {
        let (identity, last) = (self.identity(op), self.target.lanes() - 1);
        let mut before = identity;
        let each = parts.iter().map(|&part| {
            let within = self.distances().fold(part, |so_far, distance| {
                let earlier = self.shift_lanes(so_far, distance, identity);
                self.binary(op, S32, earlier, so_far)
            });
            let inclusive = self.binary(op, S32, before, within);
            let exclusive = self.shift_lanes(inclusive, 1, before);
            before = self.rearrange(inclusive, |_| last);
            exclusive
        });
        each.collect()
    }
}

impl Lowerer<'_> {
    pub(super) fn subgroup(&mut self, var: Var, op: SubgroupOp, values: &[Value], mask: Value) {
        let operands = Vec::from_iter(values.iter().map(|&it| self.vectors(it)));
        let (masks, b) = (self.vectors(mask), &mut self.b);
        let active = |b: &mut Builder<'_>, op| {
            let identities: Regs = smallvec![b.identity(op); b.parts];
            b.select_each(&masks, &operands[0], &identities)
        };
        let result: Regs = match op {
            SubgroupOp::Ballot => {
                let pairs = masks.iter().zip(&operands[0]);
                let votes: Regs = pairs
                    .map(|(&mask, &vote)| b.binary(And, S32, mask, vote))
                    .collect();
                let bits = b.mask_bits(&votes);
                smallvec![b.splat(S32, bits); b.parts]
            }
            SubgroupOp::Shuffle => operands[1]
                .iter()
                .map(|&it| b.pick(&operands[0], it))
                .collect(),
            SubgroupOp::Reduce(op) => {
                let parts = active(b, op);
                smallvec![b.reduce(op, &parts); b.parts]
            }
            SubgroupOp::Scan(op) => {
                let parts = active(b, op);
                b.scan(op, &parts)
            }
            SubgroupOp::Barrier => smallvec![b.words(0); b.parts],
        };
        self.define(&[var], &result);
    }
}
