//! Integers and masks in one register, with sequences for the operations that a target lacks.

use tripod_compiler::ir::Binary::{self, *};
use tripod_compiler::ir::{Convert, Unary};

use crate::jit::builder::{Builder, Regs};
use crate::jit::lir::Size::{self, S32, S64};
use crate::jit::lir::{Class, Op, Reg, Test};

impl Builder<'_> {
    pub(super) fn scalar(&mut self, bits: u64) -> Reg {
        self.constant(Class::Scalar, S64, bits)
    }

    /// The same word in every lane.
    pub(super) fn words(&mut self, bits: u32) -> Reg {
        self.constant(Class::Vector, S32, bits.into())
    }

    pub(super) fn mask(&mut self, is_set: bool) -> Reg {
        self.constant(
            self.target.mask_class(),
            S32,
            0u64.wrapping_sub(is_set.into()),
        )
    }

    pub(super) fn is_full(&self, masks: &[Reg]) -> bool {
        masks
            .iter()
            .all(|&it| self.known(it, S64) == Some(u64::MAX))
    }

    pub(super) fn splat(&mut self, size: Size, a: Reg) -> Reg {
        match self.known(a, size) {
            Some(bits) => self.constant(Class::Vector, size, bits),
            None => self.pure(Op::Splat(size), Class::Vector, &[a]),
        }
    }

    /// Each lane's number, times `step`.
    pub(super) fn ramp(&mut self, step: u32) -> Regs {
        let lanes = self.target.lanes();
        let each = (0..self.parts).map(|part| {
            self.table(Class::Vector, |lane| {
                step.wrapping_mul((part * lanes + lane) as u32)
            })
        });
        each.collect()
    }

    pub(super) fn sign_extend(&mut self, a: Reg) -> Reg {
        match self.known(a, S32) {
            Some(bits) => self.scalar(S32.integer().signed(bits) as u64),
            None => self.pure(Op::SignExtend, a.class, &[a]),
        }
    }

    /// An operation with a constant.
    pub(super) fn with(&mut self, op: Binary, size: Size, a: Reg, bits: u64) -> Reg {
        let b = self.constant(a.class, size, bits);
        self.binary(op, size, a, b)
    }

    /// Any operation on two scalars, vectors or masks, but the division of 64-bit lanes.
    pub(super) fn binary(&mut self, op: Binary, size: Size, mut a: Reg, mut b: Reg) -> Reg {
        if op.commutes() && self.known(a, size).is_some() {
            (a, b) = (b, a);
        }
        if size == S32
            && !op.is_float()
            && let Some(x) = self.contents(a)
            && let Some(y) = self.contents(b)
        {
            let (class, scale) = if op.compares() {
                (self.target.mask_class(), u32::MAX)
            } else {
                (a.class, 1)
            };
            return self.table(class, |lane| {
                op.eval32(x[lane], y[lane]).wrapping_mul(scale)
            });
        }
        if op.compares() {
            return self.compare(op, size, a, b);
        }
        if op.is_float() {
            return self.float_binary(op, size, a, b);
        }
        if let Some(simpler) = self.fold(op, size, a, b) {
            return simpler;
        }
        let (native, is_scalar) = (Op::Binary(op, size), a.class == Class::Scalar);
        match op {
            DivS | DivU | RemS | RemU => self.divide(op, size, a, b),
            MinS | MinU | MaxS | MaxU if is_scalar || !self.target.has(native) => {
                let is_less = self.compare(if op.is_signed() { LtS } else { LtU }, size, a, b);
                let (yes, no) = if matches!(op, MinS | MinU) {
                    (a, b)
                } else {
                    (b, a)
                };
                self.select(is_less, yes, no)
            }
            Mul if !is_scalar && size == S64 => self.multiply_long(a, b),
            ShrS if !is_scalar && !self.target.has(native) => {
                let zero = self.words(0);
                let sign = self.compare(LtS, size, a, zero);
                let positive = self.binary(Xor, size, a, sign);
                let shifted = self.binary(ShrU, size, positive, b);
                self.binary(Xor, size, shifted, sign)
            }
            _ => self.pure(native, a.class, &[a, b]),
        }
    }

    fn fold(&mut self, op: Binary, size: Size, a: Reg, b: Reg) -> Option<Reg> {
        let ones = size.integer().all_ones();
        Some(match (op, self.known(a, size), self.known(b, size)) {
            (_, Some(x), Some(y)) => self.constant(a.class, size, op.eval(size.integer(), x, y)),
            (Add | Sub | Or | Xor | Shl | ShrS | ShrU, _, Some(0)) => a,
            (And | Mul, _, Some(0)) => b,
            (And, _, Some(bits)) if bits == ones => a,
            (Or, _, Some(bits)) if bits == ones => b,
            (Xor, _, Some(bits)) if bits == ones => self.inverse(a)?,
            (Mul, _, Some(bits)) if bits.is_power_of_two() => {
                self.with(Shl, size, a, bits.ilog2().into())
            }
            (And | Or, ..) if a == b => a,
            (And, ..) => {
                let pairs = [(self.inverse(a), b), (self.inverse(b), a)];
                let (not, other) = pairs.into_iter().find_map(|it| Some((it.0?, it.1)))?;
                self.pure(Op::AndNot, a.class, &[not, other])
            }
            (Or | Xor | Add, ..) if size == S32 => {
                self.rotation(a, b).or_else(|| self.rotation(b, a))?
            }
            _ => return None,
        })
    }

    /// The vector or mask that `a` inverts.
    fn inverse(&self, a: Reg) -> Option<Reg> {
        match self.definition(a)? {
            (Op::Binary(Xor, _), x, ones) if a.class != Class::Scalar && self.is_full(&[ones]) => {
                Some(x)
            }
            _ => None,
        }
    }

    fn rotation(&mut self, left: Reg, right: Reg) -> Option<Reg> {
        let ((Op::Binary(Shl, S32), x, up), (Op::Binary(ShrU, S32), y, down)) =
            (self.definition(left)?, self.definition(right)?)
        else {
            return None;
        };
        let is_rotation = x == y && self.known(up, S32)? + self.known(down, S32)? == 32;
        (is_rotation && x.class == Class::Vector && self.target.has(Op::Rotate))
            .then(|| self.pure(Op::Rotate, x.class, &[x, up]))
    }

    /// Of a boolean scalar, or of a mask.
    pub(super) fn not(&mut self, a: Reg) -> Reg {
        let ones = if a.class == Class::Scalar {
            1
        } else {
            u64::MAX
        };
        self.with(Xor, S32, a, ones)
    }

    /// Gives what [`Op::Compare`] does, or of scalars a boolean.
    fn compare(&mut self, op: Binary, size: Size, a: Reg, b: Reg) -> Reg {
        if a.class == Class::Scalar {
            return match (self.known(a, size), self.known(b, size)) {
                (Some(x), Some(y)) => self.scalar(op.eval(size.integer(), x, y)),
                _ => self.pure(Op::Set(Test::Compare(op, size)), a.class, &[a, b]),
            };
        }
        if self.target.has(Op::Compare(op, size)) {
            let class = match size {
                S32 => self.target.mask_class(),
                S64 => Class::Vector,
            };
            return self.pure(Op::Compare(op, size), class, &[a, b]);
        }
        let opposite = match op {
            LtU => {
                let [a, b] =
                    [a, b].map(|it| self.with(Xor, size, it, MaxS.identity(size.integer())));
                return self.compare(LtS, size, a, b);
            }
            LeU => LtU,
            LeS => LtS,
            FNe => FEq,
            _ => Eq,
        };
        let opposite = self.compare(opposite, size, b, a);
        self.not(opposite)
    }

    /// `condition` is what a comparison of the same size gives.
    pub(super) fn select(&mut self, condition: Reg, yes: Reg, no: Reg) -> Reg {
        if let Some(inverse) = self.inverse(condition) {
            return self.select(inverse, no, yes);
        }
        if let Some((Op::Compare(FLt, size), a, b)) = self.definition(condition)
            && ([yes, no] == [a, b] || [yes, no] == [b, a])
        {
            let keep = Op::Keep(if yes == a { FMin } else { FMax }, size);
            if self.target.has(keep) {
                return self.pure(keep, Class::Vector, &[yes, no]);
            }
        }
        match self.known(condition, S32) {
            Some(0) => no,
            Some(_) => yes,
            None if yes == no => yes,
            None if condition.class == Class::Scalar => {
                if [yes, no].map(|it| self.known(it, S64)) == [Some(1), Some(0)] {
                    return condition;
                }
                let (test, [a, b], is_opposite) = self.test(condition);
                let [c, d] = if is_opposite { [no, yes] } else { [yes, no] };
                self.pure(Op::Choose(test), Class::Scalar, &[a, b, c, d])
            }
            None if condition.class == Class::Vector && self.known(no, S64) == Some(0) => {
                self.binary(And, S32, condition, yes)
            }
            None if condition.class == Class::Vector && self.known(yes, S64) == Some(0) => {
                self.pure(Op::AndNot, Class::Vector, &[condition, no])
            }
            None => {
                let mask = self.lanes_to_mask(condition);
                self.pure(Op::Select, Class::Vector, &[mask, yes, no])
            }
        }
    }

    /// From lanes of all ones or zeros.
    pub(super) fn lanes_to_mask(&mut self, a: Reg) -> Reg {
        match a.class == self.target.mask_class() {
            true => a,
            false => self.with(Ne, S32, a, 0),
        }
    }

    pub(super) fn mask_to_lanes(&mut self, mask: Reg) -> Reg {
        if mask.class == Class::Vector {
            return mask;
        }
        let [ones, zeros] = [u32::MAX, 0].map(|it| self.words(it));
        self.select(mask, ones, zeros)
    }

    /// A boolean scalar: whether the test holds for all the parts of a mask together.
    pub(super) fn test_masks(&mut self, test: Test, masks: &[Reg]) -> Reg {
        let op = if test == Test::Any { Or } else { And };
        let all = (masks[1..].iter()).fold(masks[0], |all, &it| self.binary(op, S32, all, it));
        match self.contents(all) {
            Some(lanes) if test == Test::Any => self.scalar(lanes.iter().any(|&it| it != 0).into()),
            Some(lanes) => self.scalar(lanes.iter().all(|&it| it != 0).into()),
            None if test == Test::Any => self.pure(Op::Set(test), Class::Scalar, &[all]),
            None => {
                let full = if all.class == Class::Mask {
                    all
                } else {
                    self.mask(true)
                };
                self.pure(Op::Set(test), Class::Scalar, &[all, full])
            }
        }
    }

    /// A scalar with a bit for each lane of a gang.
    pub(super) fn mask_bits(&mut self, masks: &[Reg]) -> Reg {
        let lanes = self.target.lanes();
        if self.is_full(masks) {
            return self.scalar((1 << (lanes * masks.len())) - 1);
        }
        let mut all = self.scalar(0);
        for (part, &mask) in masks.iter().enumerate() {
            let weights =
                (self.target.is_aarch64()).then(|| self.table(Class::Vector, |it| 1 << it));
            let bits = self.pure(Op::Bits, Class::Scalar, &[mask, weights.unwrap_or(mask)]);
            let placed = self.with(Shl, S32, bits, (part * lanes) as u64);
            all = self.binary(Or, S32, all, placed);
        }
        all
    }

    /// From products of 32-bit halves, of which those that are known to be zero are left out.
    fn multiply_long(&mut self, a: Reg, b: Reg) -> Reg {
        let mut product = self.pure(Op::MulEvens, Class::Vector, &[a, b]);
        for (x, y) in [(a, b), (b, a)] {
            if !self.fits_in_a_word(x) {
                let high = self.with(ShrU, S64, x, 32);
                let cross = self.pure(Op::MulEvens, Class::Vector, &[high, y]);
                let cross = self.with(Shl, S64, cross, 32);
                product = self.binary(Add, S64, product, cross);
            }
        }
        product
    }

    fn fits_in_a_word(&self, a: Reg) -> bool {
        use crate::jit::lir::Shuffle::{ZipHigh, ZipLow};
        match self.definition(a) {
            Some((Op::Shuffle(ZipLow | ZipHigh), _, high)) => self.known(high, S64) == Some(0),
            _ => self.known(a, S64).is_some_and(|it| it >> 32 == 0),
        }
    }

    /// Counts or reverses the bits of 32-bit lanes.
    pub(super) fn bit_operation(&mut self, op: Unary, mut a: Reg) -> Reg {
        const FIELDS: [u32; 5] = [0x5555_5555, 0x3333_3333, 0x0f0f_0f0f, 0x00ff_00ff, 0xffff];
        if self.target.has(Op::Unary(op, S32)) {
            return self.pure(Op::Unary(op, S32), a.class, &[a]);
        }
        if op == Unary::LeadingZeros {
            // Clearing the bit eight places below the first keeps the float from rounding up.
            let lower = self.with(ShrU, S32, a, 8);
            let a = self.pure(Op::AndNot, a.class, &[lower, a]);
            let float = self.pure(Op::Convert(Convert::SignedToFloat), a.class, &[a]);
            let (exponent, top) = (self.with(ShrU, S32, float, 23), self.words(127 + 31));
            let count = self.binary(Sub, S32, top, exponent);
            let count = self.with(MaxS, S32, count, 0);
            return self.with(MinS, S32, count, 32);
        }
        for (field, step) in FIELDS.into_iter().zip(0..) {
            let upper = self.with(ShrU, S32, a, 1 << step);
            let [mut lower, upper] = [a, upper].map(|it| self.with(And, S32, it, field.into()));
            if op == Unary::ReverseBits {
                lower = self.with(Shl, S32, lower, 1 << step);
            }
            a = self.binary(Add, S32, lower, upper);
        }
        a
    }
}
