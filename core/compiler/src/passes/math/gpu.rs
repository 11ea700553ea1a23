//! The transcendental functions for NVIDIA's GPUs, from the hardware's estimates.
//!
//! | Operation | The error that the PTX manual allows | WGSL allows | So it is |
//! | --- | --- | --- | --- |
//! | `exp2`; `exp` | 2 ULP; 2 + 1.2 abs(x) ULP | 3 + 2 abs(x) ULP | kept to at most 1 below zero |
//! | `sin`, `cos` | 2^-20.5 within a turn of zero | 2^-11 | used after a reduction |
//! | `inverse_sqrt` | 2^-22.9, which is 2.1 ULP | 2 ULP | refined |
//! | `log2`, `log` | 2^-22, which is 4 ULP | 3 ULP away from 1 | replaced by a polynomial |

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, TAU};

use super::{Arithmetic, Formula, Symbolic};
use crate::ir::Binary::{And, FLt, FMin, FMul, FMulHalf, FSub, Sub};
use crate::ir::Unary::{self, FAbs, FNeg};
use crate::ir::{Convert, Type, Value};

/// The difference between tau and its nearest `f32`.
const TAU_LOW: f32 = (std::f64::consts::TAU - TAU as f64) as f32;

/// Below this, an angle is nearer to its sine than the hardware's answer is sure to be.
const SMALL_ANGLE: f32 = 1.0 / 256.0;

/// A minimax fit of `(ln(1 + f) - f) / f^2`. With it `log` is within 1.2 ULP, and `log2` within 2.1.
const LOG_COEFFICIENTS: [f32; 8] = [
    -0.499_999_9,
    0.333_339_5,
    -0.250_017_55,
    0.199_620_72,
    -0.165_705_08,
    0.149_179_73,
    -0.143_075_21,
    0.087_348_446,
];

pub(super) fn evaluate(a: &Symbolic, op: Unary, x: Value) -> Value {
    match op {
        Unary::Exp => exp2(a, a.with_float(FMul, x, LOG2_E)),
        Unary::Exp2 => exp2(a, x),
        Unary::Log | Unary::Log2 => logarithm(a, op, x),
        Unary::InverseSqrt => inverse_sqrt(a, x),
        Unary::Cos => a.unary(Unary::CosEstimate, reduce_angle(a, x)),
        Unary::Sin => {
            let estimate = a.unary(Unary::SinEstimate, reduce_angle(a, x));
            // This also keeps the sign of zero.
            a.select(
                a.with_float(FLt, a.unary(FAbs, x), SMALL_ANGLE),
                x,
                estimate,
            )
        }
        _ => a.unary(op, x),
    }
}

/// Just below 1 the floats are twice as close, so an estimate 2 ULP above 1 is too far.
fn exp2(a: &Symbolic, x: Value) -> Value {
    let (is_negative, estimate) = (a.with_float(FLt, x, 0.0), a.unary(Unary::Exp2Estimate, x));
    a.select(is_negative, a.with_float(FMin, estimate, 1.0), estimate)
}

/// Whether `x` is below the normal numbers, and `x`, times `2^bits` if it is.
fn normalise(a: &Symbolic, x: Value, bits: i32) -> (Value, Value) {
    let is_subnormal = a.with_float(FLt, x, f32::MIN_POSITIVE);
    (
        is_subnormal,
        a.select(is_subnormal, a.with_float(FMul, x, 2f32.powi(bits)), x),
    )
}

/// The hardware's estimate, and one step of Newton's method.
fn inverse_sqrt(a: &Symbolic, x: Value) -> Value {
    let (is_subnormal, x) = normalise(a, x, 24);
    let y = a.unary(Unary::InverseSqrtEstimate, x);
    let error = a.fma(a.unary(FNeg, a.binary(FMulHalf, x, y)), y, a.float(0.5));
    // For zero and infinity the error is NaN. Any positive number leaves their estimates alone.
    let y = a.fma(y, a.with_float(FMin, error, 1.0), y);
    a.select(is_subnormal, a.with_float(FMul, y, 4096.0), y)
}

/// Splits `x` into `(1 + f) * 2^n`, with `1 + f` between the square roots of a half and of two.
fn logarithm(a: &Symbolic, op: Unary, x: Value) -> Value {
    let (is_subnormal, x) = normalise(a, x, 23);
    let bias = a.select(is_subnormal, a.float(-23.0), a.float(0.0));
    // For zero, infinity, NaN and what is negative, the hardware's answer is exact.
    let special = a.unary(Unary::Log2Estimate, x);
    let is_ordinary = a.with_float(FLt, a.unary(FAbs, special), f32::INFINITY);

    let exponent = a.with_int(
        And,
        a.with_int(Sub, a.as_int(x), FRAC_1_SQRT_2.to_bits()),
        !0 << 23,
    );
    let f = a.with_float(FSub, a.as_float(a.binary(Sub, a.as_int(x), exponent)), 1.0);
    let n = a.scale_add(
        a.convert(Convert::SignedToFloat, Type::F32, exponent),
        2f32.powi(-23),
        bias,
    );
    let rest = a.fma(a.binary(FMul, a.polynomial(f, LOG_COEFFICIENTS), f), f, f);
    let ordinary = match op {
        Unary::Log => a.scale_add(n, LN_2, rest),
        _ => a.scale_add(rest, LOG2_E, n),
    };
    a.select(is_ordinary, ordinary, special)
}

/// The hardware loses a bit of accuracy each time the angle doubles, so whole turns are taken off
/// first, with 48 bits of tau. That keeps WGSL's accuracy for angles up to 10^10.
fn reduce_angle(a: &Symbolic, angle: Value) -> Value {
    let turns = a.unary(Unary::Round, a.with_float(FMul, angle, TAU.recip()));
    a.scale_add(turns, -TAU_LOW, a.scale_add(turns, -TAU, angle))
}
