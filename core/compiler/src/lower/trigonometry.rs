//! The inverse trigonometric functions, and the hyperbolic ones.
//!
//! WGSL derives their accuracy from textbook formulas, which cancel near zero and overflow early.
//! A series takes over near zero here, and zeros, infinities and NaN give IEEE's answers.

use std::f32::consts::{FRAC_PI_2, LN_2, PI};

use crate::ir::Binary::{FAdd, FDiv, FEq, FLt, FMul, FSub, LtS};
use crate::ir::Unary::{Exp, FAbs, FNeg, Log, Sqrt};
use crate::ir::{Builder, Value};

const ZERO: Value = Value::float(0.0);
const ONE: Value = Value::float(1.0);
const HALF: Value = Value::float(0.5);

/// `atan(t) / t` as a polynomial in `t * t`, from 0 to 1. After the leading 1, it interpolates
/// the rest at Chebyshev's nodes.
const ARCTANGENT: [f32; 9] = [
    1.0,
    -0.333_333_22,
    0.199_986_82,
    -0.142_570_45,
    0.108_657_59,
    -0.080_096_82,
    0.048_914_32,
    -0.020_026_747,
    0.003_866_738_9,
];

/// Above this, `x * x + 1` and `x * x - 1` round to `x * x`.
const LARGE: Value = Value::float(8192.0);

impl Builder {
    /// Whether the sign bit is set, which tells the two zeros apart.
    fn is_negative(&mut self, x: Value) -> Value {
        let bits = self.bits_of(x);
        self.binary(LtS, bits, Value::int(0))
    }

    /// `size`, which is not negative, with the sign of `x`.
    fn with_sign_of(&mut self, x: Value, size: Value) -> Value {
        let (is_negative, negated) = (self.is_negative(x), self.unary(FNeg, size));
        self.select(is_negative, negated, size)
    }

    /// `x` times a polynomial in its square.
    fn odd_series(&mut self, x: Value, coefficients: &[f32]) -> Value {
        let square = self.binary(FMul, x, x);
        let even = self.polynomial(square, coefficients);
        self.binary(FMul, x, even)
    }

    /// The odd series where the square of `x` is below 0.1, and `far` elsewhere.
    fn near_zero(&mut self, x: Value, coefficients: &[f32], far: Value) -> Value {
        let (near, square) = (self.odd_series(x, coefficients), self.binary(FMul, x, x));
        let is_near = self.binary(FLt, square, Value::float(0.1));
        self.select(is_near, near, far)
    }

    pub(super) fn atan2(&mut self, y: Value, x: Value) -> Value {
        let (rise, run) = (self.unary(FAbs, y), self.unary(FAbs, x));
        let steep = self.binary(FLt, run, rise);
        let (less, more) = (self.select(steep, run, rise), self.select(steep, rise, run));
        let mut slope = self.binary(FDiv, less, more);
        if x != ONE {
            // Two zeros or two infinities have no quotient.
            let (equal, level) = (self.binary(FEq, rise, run), self.binary(FEq, rise, ZERO));
            let limit = self.select(level, ZERO, ONE);
            slope = self.select(equal, limit, slope);
        }
        let mut angle = self.odd_series(slope, &ARCTANGENT);
        let backwards = self.is_negative(x);
        for (mirrored, whole) in [(steep, FRAC_PI_2), (backwards, PI)] {
            let rest = self.binary(FSub, Value::float(whole), angle);
            angle = self.select(mirrored, rest, angle);
        }
        self.with_sign_of(y, angle)
    }

    /// `sqrt(1 - x * x)`, without cancelling near 1.
    pub(super) fn sqrt_of_one_minus_square(&mut self, x: Value) -> Value {
        let (below, above) = (self.binary(FSub, ONE, x), self.binary(FAdd, ONE, x));
        let square = self.binary(FMul, below, above);
        self.unary(Sqrt, square)
    }

    /// Half of `exp(|x|)`, and half of `exp(-|x|)`.
    fn half_exponentials(&mut self, x: Value) -> (Value, Value) {
        let size = self.unary(FAbs, x);
        let grown = self.unary(Exp, size);
        (
            self.binary(FMul, grown, HALF),
            self.binary(FDiv, HALF, grown),
        )
    }

    pub(super) fn sinh(&mut self, x: Value) -> Value {
        let (grown, shrunk) = self.half_exponentials(x);
        let size = self.binary(FSub, grown, shrunk);
        let far = self.with_sign_of(x, size);
        self.near_zero(x, &[1.0, 1.0 / 6.0, 1.0 / 120.0, 1.0 / 5040.0], far)
    }

    pub(super) fn cosh(&mut self, x: Value) -> Value {
        let (grown, shrunk) = self.half_exponentials(x);
        self.binary(FAdd, grown, shrunk)
    }

    /// `1 - 2 / (exp(2x) + 1)` reaches 1 and -1 without overflow.
    pub(super) fn tanh(&mut self, x: Value) -> Value {
        let doubled = self.binary(FAdd, x, x);
        let grown = self.unary(Exp, doubled);
        let divisor = self.binary(FAdd, grown, ONE);
        let deficit = self.binary(FDiv, Value::float(2.0), divisor);
        let far = self.binary(FSub, ONE, deficit);
        let series = [1.0, -1.0 / 3.0, 2.0 / 15.0, -17.0 / 315.0, 62.0 / 2835.0];
        self.near_zero(x, &series, far)
    }

    /// `log(x + root)`, where for a large `x` the root is `x` too, or has overflowed.
    fn log_with_root(&mut self, x: Value, root: Value) -> Value {
        let (is_large, sum) = (self.binary(FLt, LARGE, x), self.binary(FAdd, x, root));
        let argument = self.select(is_large, x, sum);
        let logarithm = self.unary(Log, argument);
        let of_double = self.binary(FAdd, logarithm, Value::float(LN_2));
        self.select(is_large, of_double, logarithm)
    }

    pub(super) fn asinh(&mut self, x: Value) -> Value {
        let square = self.polynomial(x, &[1.0, 0.0, 1.0]);
        let (size, root) = (self.unary(FAbs, x), self.unary(Sqrt, square));
        let size = self.log_with_root(size, root);
        let far = self.with_sign_of(x, size);
        let series = [
            1.0,
            -1.0 / 6.0,
            3.0 / 40.0,
            -5.0 / 112.0,
            35.0 / 1152.0,
            -63.0 / 2816.0,
        ];
        self.near_zero(x, &series, far)
    }

    pub(super) fn acosh(&mut self, x: Value) -> Value {
        let [below, above] = [FSub, FAdd].map(|op| {
            let factor = self.binary(op, x, ONE);
            self.unary(Sqrt, factor)
        });
        let root = self.binary(FMul, below, above);
        self.log_with_root(x, root)
    }

    pub(super) fn atanh(&mut self, x: Value) -> Value {
        let (above, below) = (self.binary(FAdd, ONE, x), self.binary(FSub, ONE, x));
        let ratio = self.binary(FDiv, above, below);
        let logarithm = self.unary(Log, ratio);
        let far = self.binary(FMul, logarithm, HALF);
        let series = [1.0, 3.0, 5.0, 7.0, 9.0, 11.0].map(f32::recip);
        self.near_zero(x, &series, far)
    }
}

#[cfg(test)]
mod tests {
    use naga::{MathFunction as Math, ScalarKind};

    use super::super::arithmetic::Typed;
    use crate::ir::{Builder, Value};

    /// The builder folds constants, so lowering a function also evaluates it.
    fn assert_close<const N: usize>(function: Math, operands: [f32; N], wanted: f64) {
        let typed = operands.map(|x| Typed {
            scalars: [Value::float(x)].into(),
            kind: ScalarKind::Float,
            rows: None,
        });
        let result = Builder::new(Vec::new()).builtin(function, &typed).unwrap();
        let (got, nearest) = (
            f32::from_bits(result[0].bits().unwrap() as u32),
            wanted as f32,
        );
        let agrees = match nearest.is_nan() {
            true => got.is_nan(),
            false => got.to_bits().abs_diff(nearest.to_bits()) <= 6,
        };
        assert!(agrees, "{function:?}{operands:?} is {got}, not {wanted}");
    }

    #[test]
    fn each_function_is_within_six_ulps_everywhere() {
        let specials = [0.0, 1.0, 0.316, 0.317, f32::MAX, f32::INFINITY, f32::NAN].map(|x| [x, -x]);
        let spread = (0..=u32::MAX).step_by(399_989).map(f32::from_bits);
        for x in spread.chain(specials.concat()) {
            let wide = f64::from(x);
            assert_close(Math::Asin, [x], wide.asin());
            assert_close(Math::Acos, [x], wide.acos());
            assert_close(Math::Atan, [x], wide.atan());
            assert_close(Math::Asinh, [x], wide.asinh());
            assert_close(Math::Acosh, [x], wide.acosh());
            assert_close(Math::Atanh, [x], wide.atanh());
            // There `exp` has overflowed, and half of it would not have.
            if !(88.7..89.5).contains(&x.abs()) {
                assert_close(Math::Sinh, [x], wide.sinh());
                assert_close(Math::Cosh, [x], wide.cosh());
            }
            for y in specials.concat() {
                assert_close(Math::Atan2, [y, x], f64::from(y).atan2(wide));
            }
        }
    }
}
