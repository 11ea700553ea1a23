//! The transcendental functions, for the interpreter and for native code that calls them. The
//! compiler's formulas are evaluated for one lane with no branch, so that the loop over lanes vectorises.

use tripod_compiler::ir::{Binary, Convert, Type, Unary, Value};
use tripod_compiler::passes::math::{Arithmetic, cpu};

/// `fuses` must be a constant, and tells whether the instruction set has a fused multiply-add.
#[inline(always)]
pub(crate) fn fma(fuses: bool, a: u32, b: u32, c: u32) -> u32 {
    let (a, b, c) = (f32::from_bits(a), f32::from_bits(b), f32::from_bits(c));
    if fuses { a.mul_add(b, c) } else { a * b + c }.to_bits()
}

#[inline(always)]
pub(crate) fn transcendental(fuses: bool, op: Unary, out: &mut [u32], operands: &[u32]) {
    let (bits, mut all_in_domain) = (&Bits { fuses }, 1);
    for (lane, &x) in out.iter_mut().zip(operands) {
        *lane = cpu::evaluate(bits, op, x);
        all_in_domain &= cpu::is_in_domain(bits, op, x).unwrap_or(1);
    }
    if all_in_domain == 0 {
        for (lane, &x) in out.iter_mut().zip(operands) {
            if cpu::is_in_domain(bits, op, x) == Some(0) {
                *lane = op.eval32(x);
            }
        }
    }
}

struct Bits {
    fuses: bool,
}

impl Arithmetic for Bits {
    type Value = u32;

    #[inline(always)]
    fn constant(&self, value: Value) -> u32 {
        match value {
            Value::Const(_, bits) => bits as u32,
            Value::Var(_) => 0,
        }
    }

    #[inline(always)]
    fn unary(&self, op: Unary, a: u32) -> u32 {
        op.eval32(a)
    }

    #[inline(always)]
    fn binary(&self, op: Binary, a: u32, b: u32) -> u32 {
        op.eval32(a, b)
    }

    #[inline(always)]
    fn convert(&self, op: Convert, to: Type, a: u32) -> u32 {
        let from = if to.is_float() { Type::I32 } else { Type::F32 };
        op.eval(from, to, a.into()) as u32
    }

    #[inline(always)]
    fn fma(&self, a: u32, b: u32, c: u32) -> u32 {
        fma(self.fuses, a, b, c)
    }

    #[inline(always)]
    fn select(&self, test: u32, yes: u32, no: u32) -> u32 {
        if test != 0 { yes } else { no }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::baseline as v;

    /// The worst error in units of the last place, over floats of every sign and size.
    fn worst_ulps(op: Unary, exact: fn(f64) -> f64, least_unit: f64) -> f64 {
        let specials = [
            0.0,
            -0.0,
            1.0,
            88.5,
            88.8,
            -103.0,
            f32::INFINITY,
            f32::NEG_INFINITY,
            f32::NAN,
        ];
        let inputs = (0..=u32::MAX)
            .step_by(9973)
            .map(f32::from_bits)
            .chain(specials);
        inputs.fold(0.0, |worst, x| {
            let (got, wanted) = (v::call(op, v::splat_float(x))[0], exact(x.into()));
            let nearest = wanted as f32;
            if !nearest.is_finite() {
                assert!(
                    got == nearest || (got.is_nan() && nearest.is_nan()),
                    "at {x}: {got}"
                );
                return worst;
            }
            assert!(got.is_finite(), "at {x}: {got}");
            let unit = f64::from(nearest.abs().next_up() - nearest.abs()).max(least_unit);
            ((f64::from(got) - wanted).abs() / unit).max(worst)
        })
    }

    #[test]
    fn exponentials_and_logarithms_are_within_two_ulps() {
        assert!(worst_ulps(Unary::Exp, f64::exp, 0.0) < 2.0);
        assert!(worst_ulps(Unary::Exp2, f64::exp2, 0.0) < 2.0);
        assert!(worst_ulps(Unary::Log, f64::ln, 0.0) < 2.0);
        assert!(worst_ulps(Unary::Log2, f64::log2, 0.0) < 2.0);
    }

    /// Near a zero far from the origin, only the absolute error is small.
    #[test]
    fn sine_and_cosine_are_within_three_ulps_or_a_billionth() {
        assert!(worst_ulps(Unary::Sin, f64::sin, 3e-10) < 3.0);
        assert!(worst_ulps(Unary::Cos, f64::cos, 3e-10) < 3.0);
    }
}
