//! The CPU's transcendental functions, as polynomials with no branches.
//!
//! Each reduces its argument to a range where a short Taylor series is good to the last bit or
//! two, and gives IEEE's answers for zeros, subnormals, infinities and NaN.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LN_2, LOG2_E};

use super::{Arithmetic, Formula};
use crate::ir::Binary::{
    Add, And, Eq, FAdd, FDiv, FEq, FLe, FLt, FMul, FScale, FSub, Shl, ShrS, ShrU, Sub, Xor,
};
use crate::ir::{Convert, Type, Unary};

/// Adding this rounds a small float to an integer, which is then the low bits of the sum.
const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// Constants in parts. The leading ones are so short that their small multiples are exact.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
const HALF_PI_HIGH: f32 = 201.0 / 128.0;
const HALF_PI_MIDDLE: f32 = 2029.0 / 4_194_304.0;
const HALF_PI_LOW: f32 =
    (std::f64::consts::FRAC_PI_2 - HALF_PI_HIGH as f64 - HALF_PI_MIDDLE as f64) as f32;
/// Beyond this the multiples of those parts of pi are no longer exact.
const MAX_REDUCED_ANGLE: f32 = 8192.0;

/// `op` of `x`, wherever [`is_in_domain`].
#[inline(always)]
pub fn evaluate<A: Arithmetic>(a: &A, op: Unary, x: A::Value) -> A::Value {
    match op {
        Unary::Exp => {
            let x = clamp(a, x, -105.0, 89.0);
            let rounded = a.scale_add(x, LOG2_E, a.float(ROUNDER));
            let n = a.with_float(FSub, rounded, ROUNDER);
            scaled_exp(
                a,
                a.scale_add(n, -LN_2_LOW, a.scale_add(n, -LN_2_HIGH, x)),
                rounded,
            )
        }
        Unary::Exp2 => {
            let x = clamp(a, x, -152.0, 129.0);
            let rounded = a.with_float(FAdd, x, ROUNDER);
            let rest = a.binary(FSub, x, a.with_float(FSub, rounded, ROUNDER));
            scaled_exp(a, a.with_float(FMul, rest, LN_2), rounded)
        }
        Unary::Log => {
            let (n, rest) = split_log(a, x);
            log_specials(
                a,
                x,
                a.scale_add(n, LN_2_HIGH, a.scale_add(n, LN_2_LOW, rest)),
            )
        }
        Unary::Log2 => {
            let (n, rest) = split_log(a, x);
            log_specials(a, x, a.scale_add(rest, LOG2_E, n))
        }
        Unary::Sin => shifted_sine(a, x, 0),
        Unary::Cos => shifted_sine(a, x, 1),
        _ => a.unary(op, x),
    }
}

/// Whether [`evaluate`] is accurate for `x`, or `None` if it is for every operand.
#[inline(always)]
pub fn is_in_domain<A: Arithmetic>(a: &A, op: Unary, x: A::Value) -> Option<A::Value> {
    if !matches!(op, Unary::Sin | Unary::Cos) {
        return None;
    }
    let is_huge = a.binary(FLt, a.float(MAX_REDUCED_ANGLE), a.unary(Unary::FAbs, x));
    Some(a.unary(Unary::Not, is_huge))
}

/// Unlike `fmin` and `fmax`, this keeps NaN.
#[inline(always)]
fn clamp<A: Arithmetic>(a: &A, x: A::Value, low: f32, high: f32) -> A::Value {
    let (low, high) = (a.float(low), a.float(high));
    let x = a.select(a.binary(FLt, x, low), low, x);
    a.select(a.binary(FLt, high, x), high, x)
}

/// `e^r * 2^n` for `|r| <= ln(2) / 2`, given `n + ROUNDER`.
#[inline(always)]
fn scaled_exp<A: Arithmetic>(a: &A, r: A::Value, rounded: A::Value) -> A::Value {
    const SERIES: [f32; 8] = [
        1.0,
        1.0,
        1.0 / 2.0,
        1.0 / 6.0,
        1.0 / 24.0,
        1.0 / 120.0,
        1.0 / 720.0,
        1.0 / 5040.0,
    ];
    if a.has_scale() {
        let n = a.with_float(FSub, rounded, ROUNDER);
        return a.binary(FScale, a.polynomial(r, SERIES), n);
    }
    // Two factors reach overflow and the subnormals, where one exponent field cannot.
    let both_exponents = a.with_int(Sub, a.as_int(rounded), ROUNDER.to_bits() - 2 * 127);
    let first = a.with_int(ShrU, both_exponents, 1);
    let second = a.binary(Sub, both_exponents, first);
    let partly = a.binary(
        FMul,
        a.polynomial(r, SERIES),
        a.as_float(a.with_int(Shl, first, 23)),
    );
    a.binary(FMul, partly, a.as_float(a.with_int(Shl, second, 23)))
}

/// `n` and `ln(m)` for `x = m * 2^n`, with `m` between the square roots of a half and of two.
#[inline(always)]
fn split_log<A: Arithmetic>(a: &A, x: A::Value) -> (A::Value, A::Value) {
    let is_subnormal = a.with_float(FLt, x, f32::MIN_POSITIVE);
    let bits = a.as_int(a.select(is_subnormal, a.with_float(FMul, x, (1 << 24) as f32), x));
    let exponent = a.with_int(ShrS, a.with_int(Sub, bits, FRAC_1_SQRT_2.to_bits()), 23);
    let m = a.as_float(a.binary(Sub, bits, a.with_int(Shl, exponent, 23)));
    let (f, n) = (
        a.with_float(FSub, m, 1.0),
        a.convert(Convert::SignedToFloat, Type::F32, exponent),
    );
    // ln(1 + f) = 2 atanh(t), and 2t = f - t f keeps the leading term exact.
    let t = a.binary(FDiv, f, a.with_float(FAdd, f, 2.0));
    let square = a.binary(FMul, t, t);
    let tail = a.polynomial(square, [2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0]);
    let log = a.fma(t, a.fma(tail, square, a.unary(Unary::FNeg, f)), f);
    (a.select(is_subnormal, a.with_float(FSub, n, 24.0), n), log)
}

#[inline(always)]
fn log_specials<A: Arithmetic>(a: &A, x: A::Value, ordinary: A::Value) -> A::Value {
    // Not `x < INFINITY`: LLVM makes that `vcmpneq_oq`, which valgrind gets wrong for NaN.
    let result = a.select(a.with_float(FLe, x, f32::MAX), ordinary, x);
    let result = a.select(
        a.with_float(FEq, x, 0.0),
        a.float(f32::NEG_INFINITY),
        result,
    );
    a.select(a.with_float(FLt, x, 0.0), a.float(f32::NAN), result)
}

/// The sine of `x` plus some quarter turns.
#[inline(always)]
fn shifted_sine<A: Arithmetic>(a: &A, x: A::Value, quarter_turns: u32) -> A::Value {
    const SINE: [f32; 5] = [1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0];
    const COSINE: [f32; 5] = [1.0, -0.5, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40_320.0];
    let rounded = a.scale_add(x, FRAC_2_PI, a.float(ROUNDER));
    let n = a.with_float(FSub, rounded, ROUNDER);
    let r = a.scale_add(n, -HALF_PI_MIDDLE, a.scale_add(n, -HALF_PI_HIGH, x));
    let r = a.scale_add(n, -HALF_PI_LOW, r);
    let square = a.binary(FMul, r, r);
    let sine = a.binary(FMul, r, a.polynomial(square, SINE));
    let quadrant = a.with_int(Add, a.as_int(rounded), quarter_turns);
    let is_even = a.with_int(Eq, a.with_int(And, quadrant, 1), 0);
    let unsigned = a.select(is_even, sine, a.polynomial(square, COSINE));
    let sign = a.with_int(Shl, a.with_int(And, quadrant, 2), 30);
    a.as_float(a.binary(Xor, a.as_int(unsigned), sign))
}
