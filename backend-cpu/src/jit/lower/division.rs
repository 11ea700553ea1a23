//! Integer division, which no target has for vectors, and which must not trap on x86.

use tripod_compiler::ir::Binary::{self, *};
use tripod_compiler::ir::{Convert, Type, Unary};

use crate::jit::builder::Builder;
use crate::jit::lir::Size::{self, S32, S64};
use crate::jit::lir::{Class, Op, Reg};

impl Builder<'_> {
    /// Of scalars or of 32-bit lanes. The divisor of lanes can be a scalar, which is much quicker.
    pub(super) fn divide(&mut self, op: Binary, size: Size, a: Reg, b: Reg) -> Reg {
        let spread = |this: &mut Self, it: Reg| match it.class == a.class {
            true => it,
            false => this.splat(size, it),
        };
        match op {
            RemU if a.class == Class::Scalar && !self.is_worth_inverting(size, b) => {
                let b = self.with(MaxU, size, b, 1);
                self.pure(Op::Binary(op, size), a.class, &[a, b])
            }
            RemS | RemU => {
                let quotient = self.divide(if op == RemS { DivS } else { DivU }, size, a, b);
                let b = spread(self, b);
                let product = self.binary(Mul, size, quotient, b);
                self.binary(Sub, size, a, product)
            }
            DivS => {
                let top = u64::from(size.integer().width() - 1);
                let signs = [a, b].map(|it| self.with(ShrS, size, it, top));
                let x = self.negate_where(size, a, signs[0]);
                let y = self.negate_where(size, b, signs[1]);
                let (quotient, other) = (self.divide(DivU, size, x, y), spread(self, signs[1]));
                let sign = self.binary(Xor, size, signs[0], other);
                self.negate_where(size, quotient, sign)
            }
            _ if b.class == Class::Vector => self.divide_as_doubles(a, b),
            _ if a.class == Class::Vector || self.is_worth_inverting(size, b) => {
                // Granlund and Montgomery's method, in the form that serves every divisor.
                let (multiplier, shift) = self.invert(b);
                let first = self.with(MinU, S32, shift, 1);
                let second = self.binary(Sub, S32, shift, first);
                let [multiplier, first, second] =
                    [multiplier, first, second].map(|it| spread(self, it));
                let high = self.multiply_high(a, multiplier);
                let rest = self.binary(Sub, S32, a, high);
                let half = self.binary(ShrU, S32, rest, first);
                let sum = self.binary(Add, S32, half, high);
                self.binary(ShrU, S32, sum, second)
            }
            _ => {
                let b = self.with(MaxU, size, b, 1);
                self.pure(Op::Binary(DivU, size), a.class, &[a, b])
            }
        }
    }

    fn is_worth_inverting(&self, size: Size, divisor: Reg) -> bool {
        size == S32 && self.is_invariant(divisor)
    }

    fn negate_where(&mut self, size: Size, a: Reg, sign: Reg) -> Reg {
        let flipped = self.binary(Xor, size, a, sign);
        self.binary(Sub, size, flipped, sign)
    }

    /// A divisor's multiplier, less its 33rd bit, and its logarithm rounded up.
    fn invert(&mut self, divisor: Reg) -> (Reg, Reg) {
        let divisor = self.with(MaxU, S32, divisor, 1);
        let below = self.with(Sub, S32, divisor, 1);
        let zeros = match self.known(below, S32) {
            Some(bits) => self.scalar((bits as u32).leading_zeros().into()),
            None => self.pure(Op::Unary(Unary::LeadingZeros, S32), Class::Scalar, &[below]),
        };
        let [one, width] = [1, 32].map(|it| self.scalar(it));
        let shift = self.binary(Sub, S32, width, zeros);
        let power = self.binary(Shl, S64, one, shift);
        let excess = self.binary(Sub, S64, power, divisor);
        let scaled = self.binary(Shl, S64, excess, width);
        let quotient = self.binary(DivU, S64, scaled, divisor);
        (self.with(Add, S32, quotient, 1), shift)
    }

    /// The upper halves of the products with a `b` that is the same in every lane.
    fn multiply_high(&mut self, a: Reg, b: Reg) -> Reg {
        if self.known(b, S32) == Some(1) {
            return self.constant(a.class, S32, 0);
        }
        if a.class == Class::Scalar {
            let product = self.binary(Mul, S64, a, b);
            return self.with(ShrU, S64, product, 32);
        }
        let odd = self.with(ShrU, S64, a, 32);
        let [even, odd] = [a, odd].map(|it| self.pure(Op::MulEvens, a.class, &[it, b]));
        let even = self.with(ShrU, S64, even, 32);
        let odd = self.with(And, S64, odd, u64::MAX << 32);
        self.binary(Or, S32, even, odd)
    }

    /// The quotient of two words as `f64`s is too close to be rounded up to the next integer.
    fn divide_as_doubles(&mut self, a: Reg, b: Reg) -> Reg {
        let to_doubles = Convert::UnsignedToFloat;
        let [a, b] = [a, b].map(|it| self.convert(to_doubles, Type::I32, Type::F64, &[it]));
        let quotients = [0, 1].map(|at| self.binary(FDiv, S64, a[at], b[at]));
        self.convert(Convert::FloatToUnsigned, Type::F64, Type::I32, &quotients)[0]
    }
}
