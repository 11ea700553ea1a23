//! The transcendental functions as inline polynomials, for native code and the interpreter alike.
//!
//! Each reduces its argument to a range where a short Taylor series is good to the last bit or
//! two, and gives IEEE's answers for zeros, subnormals, infinities and NaN.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LN_2, LOG2_E};

use fearless_simd::prelude::*;

/// A vector of floats, of any width.
pub(crate) trait Floats<S: Simd>:
    SimdFloat<S, Element = f32, Bits: SimdInt<S, Signed = Self::Signed>> + SimdCvtFloat<Self::Signed>
{
    type Signed: SimdInt<S, Element = i32, Unsigned = Self::Bits>;
}

impl<S: Simd, F, Signed> Floats<S> for F
where
    F: SimdFloat<S, Element = f32, Bits: SimdInt<S, Signed = Signed>> + SimdCvtFloat<Signed>,
    Signed: SimdInt<S, Element = i32, Unsigned = F::Bits>,
{
    type Signed = Signed;
}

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
const LARGEST_REDUCED_ANGLE: f32 = 8192.0;

/// Horner's rule, with the constant term first.
#[inline(always)]
fn polynomial<S: Simd, F: Floats<S>, const N: usize>(s: S, x: F, coefficients: [f32; N]) -> F {
    let mut sum = F::splat(s, coefficients[N - 1]);
    for at in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[at]);
    }
    sum
}

/// `yes` where the mask is set.
#[inline(always)]
fn replace<S: Simd, F: Floats<S>>(s: S, mask: F::Mask, yes: f32, x: F) -> F {
    mask.select(F::splat(s, yes), x)
}

/// Clamps, and keeps NaN.
#[inline(always)]
fn limit<S: Simd, F: Floats<S>>(s: S, x: F, low: f32, high: f32) -> F {
    let x = replace(s, x.simd_lt(low), low, x);
    replace(s, x.simd_gt(high), high, x)
}

/// `e^r * 2^n` for `|r| <= ln(2) / 2`, given `n + ROUNDER`.
#[inline(always)]
fn scaled_exp<S: Simd, F: Floats<S>>(s: S, r: F, rounded: F) -> F {
    let series = [
        1.0,
        1.0,
        1.0 / 2.0,
        1.0 / 6.0,
        1.0 / 24.0,
        1.0 / 120.0,
        1.0 / 720.0,
        1.0 / 5040.0,
    ];
    // Two factors reach overflow and the subnormals, where one exponent field cannot.
    let both_exponents = rounded.to_bits() - (ROUNDER.to_bits() - 2 * 127);
    let half = both_exponents >> 1;
    polynomial(s, r, series)
        * F::from_bits(half << 23)
        * F::from_bits((both_exponents - half) << 23)
}

#[inline(always)]
pub(crate) fn exp<S: Simd, F: Floats<S>>(s: S, x: F) -> F {
    let x = limit(s, x, -105.0, 89.0);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let n = rounded - ROUNDER;
    scaled_exp(s, n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, x)), rounded)
}

#[inline(always)]
pub(crate) fn exp2<S: Simd, F: Floats<S>>(s: S, x: F) -> F {
    let x = limit(s, x, -152.0, 129.0);
    let rounded = x + ROUNDER;
    scaled_exp(s, (x - (rounded - ROUNDER)) * LN_2, rounded)
}

/// `n` and `ln(m)` for `x = m * 2^n`, with `m` between the square roots of a half and of two.
#[inline(always)]
fn split_log<S: Simd, F: Floats<S>>(x: F) -> (F, F) {
    let subnormal = x.simd_lt(f32::MIN_POSITIVE);
    let bits = subnormal.select(x * (1 << 24) as f32, x).to_bits();
    let exponent = (bits - FRAC_1_SQRT_2.to_bits()).cast_signed() >> 23;
    let f = F::from_bits(bits - (exponent << 23).cast_unsigned()) - 1.0;
    let n: F = exponent.to_float();
    // ln(1 + f) = 2 atanh(t), and 2t = f - t f keeps the leading term exact.
    let t = f / (f + 2.0);
    let square = t * t;
    let tail = square
        .mul_add(2.0 / 9.0, 2.0 / 7.0)
        .mul_add(square, 2.0 / 5.0)
        .mul_add(square, 2.0 / 3.0);
    (
        subnormal.select(n - 24.0, n),
        t.mul_add(tail.mul_sub(square, f), f),
    )
}

#[inline(always)]
fn log_specials<S: Simd, F: Floats<S>>(s: S, x: F, ordinary: F) -> F {
    let result = x.simd_lt(f32::INFINITY).select(ordinary, x);
    replace(
        s,
        x.simd_lt(0.0),
        f32::NAN,
        replace(s, x.simd_eq(0.0), f32::NEG_INFINITY, result),
    )
}

#[inline(always)]
pub(crate) fn log<S: Simd, F: Floats<S>>(s: S, x: F) -> F {
    let (n, rest) = split_log::<S, F>(x);
    log_specials(s, x, n.mul_add(LN_2_HIGH, n.mul_add(LN_2_LOW, rest)))
}

#[inline(always)]
pub(crate) fn log2<S: Simd, F: Floats<S>>(s: S, x: F) -> F {
    let (n, rest) = split_log::<S, F>(x);
    log_specials(s, x, rest.mul_add(LOG2_E, n))
}

/// The sine of `x` plus some quarter turns. Lanes too large to reduce here go to `exact`.
#[inline(always)]
fn turned_sine<S: Simd, F: Floats<S>>(s: S, x: F, quarter_turns: u32, exact: fn(f32) -> f32) -> F {
    let rounded = x.mul_add(FRAC_2_PI, ROUNDER);
    let n = rounded - ROUNDER;
    let r = n.mul_add(
        -HALF_PI_LOW,
        n.mul_add(-HALF_PI_MIDDLE, n.mul_add(-HALF_PI_HIGH, x)),
    );
    let square = r * r;
    let sine = r * polynomial(
        s,
        square,
        [1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0],
    );
    let cosine = polynomial(
        s,
        square,
        [1.0, -0.5, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40_320.0],
    );
    let quadrant = rounded.to_bits() + quarter_turns;
    let unsigned = (quadrant & 1).simd_eq(0).select(sine, cosine);
    let result = F::from_bits(unsigned.to_bits() ^ ((quadrant & 2) << 30));
    if x.abs().simd_gt(LARGEST_REDUCED_ANGLE).any_true() {
        let (mut mended, angles) = (result, x);
        mend_large_angles(mended.as_mut_slice(), angles.as_slice(), exact);
        return mended;
    }
    result
}

#[cold]
#[inline(never)]
fn mend_large_angles(results: &mut [f32], angles: &[f32], exact: fn(f32) -> f32) {
    for (result, &angle) in results.iter_mut().zip(angles) {
        if angle.abs() > LARGEST_REDUCED_ANGLE {
            *result = exact(angle);
        }
    }
}

#[inline(always)]
pub(crate) fn sin<S: Simd, F: Floats<S>>(s: S, x: F) -> F {
    turned_sine(s, x, 0, f32::sin)
}

#[inline(always)]
pub(crate) fn cos<S: Simd, F: Floats<S>>(s: S, x: F) -> F {
    turned_sine(s, x, 1, f32::cos)
}

/// `a / b` in a form that vectorises, since no instruction set here divides integers. An `f64`
/// quotient is close enough to round to the answer or to one more.
#[inline(always)]
pub(crate) fn divide(a: u32, b: u32) -> u32 {
    const ROUNDER: f64 = (1u64 << 52) as f64;
    let quotient = f64::from(a) / f64::from(b);
    let rounded = quotient + ROUNDER;
    (rounded.to_bits() as u32).wrapping_sub(u32::from(rounded - ROUNDER > quotient))
}

#[cfg(test)]
mod tests {
    use super::super::baseline::{self as v, Floats};

    /// The worst error in units of the last place, over floats of every sign and size.
    fn worst_ulps(ours: fn(Floats) -> Floats, exact: fn(f64) -> f64, least_unit: f64) -> f64 {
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
            let (got, wanted) = (v::first_float(ours(v::splat_float(x))), exact(x.into()));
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
        assert!(worst_ulps(v::exp, f64::exp, 0.0) < 2.0);
        assert!(worst_ulps(v::exp2, f64::exp2, 0.0) < 2.0);
        assert!(worst_ulps(v::log, f64::ln, 0.0) < 2.0);
        assert!(worst_ulps(v::log2, f64::log2, 0.0) < 2.0);
    }

    /// Near a zero far from the origin, only the absolute error is small.
    #[test]
    fn sine_and_cosine_are_within_three_ulps_or_a_billionth() {
        assert!(worst_ulps(v::sin, f64::sin, 3e-10) < 3.0);
        assert!(worst_ulps(v::cos, f64::cos, 3e-10) < 3.0);
    }

    #[test]
    fn division_through_floats_is_exact() {
        let edges = (0..32).flat_map(|bit| {
            [
                u32::MAX >> bit,
                1 << bit,
                (1 << bit) + 1,
                0xdead_beef >> bit,
            ]
        });
        for a in edges.clone().chain([0]) {
            for b in edges.clone() {
                assert_eq!(super::divide(a, b), a / b, "{a} / {b}");
            }
        }
    }
}
