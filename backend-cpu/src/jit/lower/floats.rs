//! Floats in one register. A uniform float is a vector too, with the same number in every lane.

use tripod_compiler::ir::Binary::{self, *};
use tripod_compiler::ir::Unary;

use crate::jit::builder::Builder;
use crate::jit::lir::Size::{self, S32, S64};
use crate::jit::lir::{Class, Op, Reg};

fn sign_bit(size: Size) -> u64 {
    MaxS.identity(size.integer())
}

impl Builder<'_> {
    pub(super) fn float(&mut self, size: Size, value: f64) -> Reg {
        let bits = match size {
            S32 => (value as f32).to_bits().into(),
            S64 => value.to_bits(),
        };
        self.constant(Class::Vector, size, bits)
    }

    pub(super) fn with_float(&mut self, op: Binary, size: Size, a: Reg, value: f64) -> Reg {
        let b = self.float(size, value);
        self.binary(op, size, a, b)
    }

    pub(super) fn float_binary(&mut self, op: Binary, size: Size, a: Reg, b: Reg) -> Reg {
        if op == FMulHalf {
            let product = self.binary(FMul, size, a, b);
            return self.with_float(FMul, size, product, 0.5);
        }
        let result = self.pure(Op::Binary(op, size), a.class, &[a, b]);
        let is_number = self
            .known(b, size)
            .is_some_and(|it| FEq.eval(size.float(), it, it) != 0);
        if !matches!(op, FMin | FMax) || is_number || self.target.has(Op::Binary(op, size)) {
            return result;
        }
        // AVX2 has an instruction that gives the second operand if either is NaN.
        let is_number = self.binary(FEq, size, b, b);
        self.select(is_number, result, a)
    }

    /// Any operation but a transcendental one.
    pub(super) fn float_unary(&mut self, op: Unary, size: Size, a: Reg) -> Reg {
        let estimate = Op::Unary(Unary::InverseSqrtEstimate, size);
        match op {
            Unary::FNeg => self.with(Xor, size, a, sign_bit(size)),
            Unary::FAbs => self.with(And, size, a, !sign_bit(size)),
            // One Newton step takes the 14-bit estimate to within WGSL's 2 ULP.
            Unary::InverseSqrt if self.target.has(estimate) => {
                let (estimate, one) = (self.pure(estimate, a.class, &[a]), self.float(size, 1.0));
                let root = self.binary(FMul, size, a, estimate);
                let negative = self.float_unary(Unary::FNeg, size, root);
                let error = self.fma(size, [negative, estimate, one]);
                // At zero and infinity the estimate is exact, and the step would give NaN. `min`
                // makes that a number, and any positive one leaves the estimate as it is.
                let error = self.binary(FMin, size, error, one);
                let half = self.with_float(FMul, size, estimate, 0.5);
                self.fma(size, [half, error, estimate])
            }
            Unary::InverseSqrt => {
                let (one, root) = (
                    self.float(size, 1.0),
                    self.float_unary(Unary::Sqrt, size, a),
                );
                self.binary(FDiv, size, one, root)
            }
            _ => self.pure(Op::Unary(op, size), a.class, &[a]),
        }
    }

    pub(super) fn fma(&mut self, size: Size, mut args: [Reg; 3]) -> Reg {
        let mut negates = [false; 2];
        for (at, arg) in args.iter_mut().enumerate() {
            let mut wanted = negates;
            wanted[at / 2] ^= true;
            if let Some((Op::Binary(Xor, _), positive, bits)) = self.definition(*arg)
                && self.known(bits, size) == Some(sign_bit(size))
                && self.target.has(Op::Fma {
                    size,
                    negates: wanted,
                })
            {
                (*arg, negates) = (positive, wanted);
            }
        }
        self.pure(Op::Fma { size, negates }, Class::Vector, &args)
    }
}
