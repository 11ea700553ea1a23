//! Atomic operations: one for a scalar, or one for each active lane in turn.

use std::mem::offset_of;

use smallvec::smallvec;
use tripod_compiler::ir::Binary::{self, And, Eq, Ne};
use tripod_compiler::ir::{self, AtomicOp, Pattern, Space, Value, Var};

use super::Lowerer;
use crate::jit::builder::{Build, Builder, Odds, Regs};
use crate::jit::frame::Binding;
use crate::jit::lir::Size::{self, S32, S64};
use crate::jit::lir::{Address, Class, Op, Reg};

/// The buffer for the old values. The offsets and the operands come before it.
const RESULTS: usize = 5;

/// One lane's operation.
#[derive(Clone, Copy)]
struct Update {
    op: AtomicOp,
    size: Size,
    at: Address,
    value: Reg,
    expected: Reg,
}

impl Builder<'_> {
    /// What the integer holds afterwards.
    fn updated(&mut self, update: Update, old: Reg) -> Reg {
        let Update { size, value, .. } = update;
        match (update.op, update.op.binary()) {
            (AtomicOp::FAdd, _) => {
                let [a, b] = [old, value].map(|it| self.splat(size, it));
                let sum = self.binary(Binary::FAdd, size, a, b);
                self.pure(Op::First(size), Class::Scalar, &[sum])
            }
            (_, Some(op)) => self.binary(op, size, old, value),
            (AtomicOp::CompareExchange, _) => {
                let is_expected = self.binary(Eq, size, old, update.expected);
                self.select(is_expected, value, old)
            }
            _ => value,
        }
    }

    /// Gives the old value. Memory that `is_local` needs no atomic instruction.
    fn update(&mut self, update: Update, is_local: bool) -> Reg {
        let Update {
            op, size, value, ..
        } = update;
        let (at, modify) = (
            update.at.into(),
            Op::Modify(op.binary().unwrap_or(Eq), size),
        );
        let load = |b: &mut Self| b.read(Op::Load(size.bytes()), Class::Scalar, &[at]);
        match op {
            AtomicOp::Load => load(self),
            // Zen mistakes a separate load and store for a dependence between the lanes.
            AtomicOp::Add | AtomicOp::And | AtomicOp::Or | AtomicOp::Xor
                if is_local && self.target.has(modify) =>
            {
                let old = load(self);
                self.write(modify, &[at, value.into()]);
                old
            }
            _ if is_local || op == AtomicOp::Store => {
                let old = load(self);
                let new = self.updated(update, old);
                self.write(Op::Store(size.bytes()), &[at, new.into()]);
                old
            }
            // Writing nothing where nothing changes leaves the cache line shared.
            AtomicOp::Add => {
                let changes = self.with(Ne, size, value, 0);
                let add = |b: &mut Self| {
                    smallvec![b.read(Op::AtomicAdd(size), Class::Scalar, &[at, value.into()])]
                };
                self.either(&[changes], Odds::Usual, add, |b| smallvec![load(b)])[0]
            }
            _ => {
                let (first, result, end) =
                    (load(self), self.variables([Class::Scalar]), self.block());
                self.repeat(&[first], |b, old| {
                    b.assign(&result, old);
                    let new = b.updated(update, old[0]);
                    let changes = b.binary(Ne, size, new, old[0]);
                    b.jump_unless(changes, end);
                    let found = b.read(
                        Op::CompareExchange(size),
                        Class::Scalar,
                        &[at, old[0].into(), new.into()],
                    );
                    let failed = b.binary(Ne, size, found, old[0]);
                    b.jump_unless(failed, end);
                    smallvec![found]
                });
                self.start(end);
                result[0]
            }
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn atomic(
        &mut self,
        var: Var,
        op: AtomicOp,
        address: &ir::Address,
        values: &[Value],
    ) {
        let (mut place, size) = (self.place(address), Size::of(var.ty));
        let memory = self.kernel.program.memory(address.memory);
        let mut is_own = self.b.scalar(place.is_local.into());
        if let Space::Binding(index, _) = memory.space {
            if memory.privatised.is_some() {
                is_own = self.binding(index, offset_of!(Binding, is_own));
            }
            // A direct caller of the trait may give a binding that starts at any word. Its 64-bit
            // atomics then count as out of range.
            if size == S64 {
                let start = self.binding(index, offset_of!(Binding, start));
                let excess = self.b.with(And, S32, start, 7);
                place.checks.push(self.b.with(Eq, S32, excess, 0));
            }
        }
        let is_used = self.uses[var.id as usize] > 0;
        let results = if is_used { &[var][..] } else { &[] };
        self.checked(&place.checks, results, |it| {
            let offsets = match place.pattern {
                Pattern::Gather(offsets) => Some(it.lanes_of(offsets, 0)),
                _ => None,
            };
            let [value, expected] = [0, 1].map(|at| {
                it.lanes_of(values.get(at).copied().unwrap_or(var.ty.int(0)), 1 + 2 * at)
            });
            let (b, masks) = (&mut it.b, &place.masks);
            let at = if offsets.is_some() {
                b.without_index(place.at)
            } else {
                place.at
            };
            let update = |b: &mut Builder<'_>, lane: Reg, is_local: bool| {
                let offset = offsets.map(|it| it.get(b, lane));
                let at = offset.map_or(at, |it| b.index(at, it, size.bytes().into()));
                let (value, expected) = (value.get(b, lane), expected.get(b, lane));
                b.update(
                    Update {
                        op,
                        size,
                        at,
                        value,
                        expected,
                    },
                    is_local,
                )
            };
            let all = |b: &mut Builder<'_>, is_local: bool| -> Regs {
                if offsets.is_none() {
                    let lane = b.scalar(0);
                    let old = update(b, lane, is_local);
                    return is_used.then_some(old).into_iter().collect();
                }
                let each = |b: &mut Builder<'_>, lane: Reg| {
                    let old = update(b, lane, is_local);
                    if is_used {
                        b.set_lane(RESULTS, size, lane, old);
                    }
                };
                if is_used {
                    let zeros: Regs = smallvec![b.words(0); b.parts];
                    (0..2).for_each(|word| _ = b.buffer(RESULTS + word, S32, &zeros));
                }
                match is_local {
                    true => b.for_each_lane_unrolled(masks, each),
                    false => b.for_each_lane(masks, each),
                }
                if is_used {
                    b.unbuffer(RESULTS, size)
                } else {
                    Regs::new()
                }
            };
            match b.known(is_own, S32) {
                Some(is_own) => all(b, is_own != 0),
                None => b.either(&[is_own], Odds::Usual, |b| all(b, true), |b| all(b, false)),
            }
        });
    }
}
