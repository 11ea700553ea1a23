//! The inverse and hyperbolic functions, `frexp` and its kin, determinants, `faceForward` and `refract`.

use super::accuracy::{EPSILON, only_if, rounded, sum, through, ulps, within};
use super::floats::{LOG_ERROR_NEAR_ONE, both_signs, float_column};
use crate::case::Group;
use crate::random;
use crate::table::{Column, Table, Wanted, entry_points};

tripod::kernels!(mod special_functions = ["kernels/table.wgsl", "kernels/table_32.wgsl", "kernels/arithmetic/special_functions.wgsl"]);

const ARCTANGENT_ULPS: f64 = 4096.0;

/// The worse of an absolute error, and what is inherited from `atan2` of `x` and `sqrt(1 - x * x)`.
fn arc(x: f64, angle: f64, error: f64) -> Wanted {
    let from_root = EPSILON / (1.0 - x * x).max(EPSILON).sqrt();
    let inherited = ARCTANGENT_ULPS * EPSILON * angle.abs() + from_root;
    only_if(x.abs() <= 1.0, within(angle, inherited.max(error)))
}

/// Inherited from half the sum or difference of `exp(x)` and `exp(-x)`.
fn hyperbolic(x: f64, value: f64) -> Wanted {
    let error = (4.0 + 2.0 * x.abs()) * EPSILON * x.cosh();
    through(&[x.abs().exp()], within(value, error))
}

/// Inherited from the logarithm of something that has this relative error.
fn logarithm(value: f64, relative: f64) -> Wanted {
    let error = LOG_ERROR_NEAR_ONE + 3.0 * EPSILON * value.abs() - (-relative).ln_1p();
    only_if(relative < 0.5, within(value, error))
}

/// The exponent that `frexp` gives for a finite number.
fn exponent(x: f64) -> f64 {
    if x == 0.0 {
        0.0
    } else {
        x.abs().log2().floor() + 1.0
    }
}

/// WGSL states no accuracy, so only whole numbers are tried, for which every way is exact.
fn determinant(x: f64, y: f64, value: f64) -> Wanted {
    let is_small_and_whole = |it: f64| it.fract() == 0.0 && it.abs() < 50.0;
    only_if(
        is_small_and_whole(x) && is_small_and_whole(y),
        rounded(value),
    )
}

const COLUMNS: &[Column<f32, Wanted>] = &[
    float_column!("asin", |x| arc(x, x.asin(), 6.81e-5)),
    float_column!("acos", |x| arc(x, x.acos(), 6.77e-5)),
    float_column!("atan", |x| ulps(x.atan(), ARCTANGENT_ULPS)),
    float_column!("atan2", |y, x| only_if(
        (y as f32).is_normal() && x != 0.0,
        ulps(y.atan2(x), ARCTANGENT_ULPS)
    )),
    float_column!("sinh", |x| hyperbolic(x, x.sinh())),
    float_column!("cosh", |x| hyperbolic(x, x.cosh())),
    // Inherited from `log(x + sqrt(x * x + 1))`, which cancels where `x` is negative.
    float_column!("asinh", |x| through(
        &[x * x],
        logarithm(x.asinh(), 7.0 * EPSILON * x.hypot(1.0) / x.asinh().exp())
    )),
    // Inherited from `log(x + sqrt(x * x - 1))`.
    float_column!("acosh", |x| through(
        &[x * x],
        logarithm(x.acosh(), EPSILON * (6.0 + x / (x * x - 1.0).sqrt()))
    )),
    // Inherited from `log((1 + x) / (1 - x)) * 0.5`.
    float_column!("atanh", |x| logarithm(x.atanh(), 4.5 * EPSILON)),
    // Correctly rounded to an f16, whose subnormals may be flushed.
    float_column!("quantize_to_f16", |x| {
        let unit = (exponent(x) - 11.0).exp2();
        let nearest = (x / unit).round() * unit;
        let either_neighbour = within(x, if nearest == x { 0.0 } else { unit });
        only_if((6.2e-5..=65_504.0).contains(&x.abs()), either_neighbour)
    }),
    float_column!("ldexp", |x, y| only_if(
        (-126.0..=128.0).contains(&y),
        rounded(x * y.trunc().exp2())
    )),
    float_column!("frexp_fraction", |x| only_if(
        x.is_finite(),
        rounded(x / exponent(x).exp2())
    )),
    float_column!("frexp_exponent", |x| only_if(
        x.is_finite(),
        rounded(exponent(x))
    )),
    float_column!("modf_fraction", |x| only_if(
        x.is_finite(),
        rounded(x.fract())
    )),
    float_column!("modf_whole", |x| rounded(x.trunc())),
    float_column!("determinant_2", |x, y| determinant(x, y, x * y - 6.0)),
    float_column!("determinant_3", |x, y| determinant(
        x,
        y,
        42.0 * x - 4.0 * x * y + 2.0 * y - 21.0
    )),
    float_column!("determinant_4", |x, y| determinant(
        x,
        y,
        -6.0 * x * y - 82.0 * x + 11.0 * y - 413.0
    )),
    float_column!("face_forward", |x, y| only_if(
        x == 0.0 || ((x * y) as f32).is_normal(),
        rounded(if x * y < 0.0 { 5.0 } else { -5.0 })
    )),
    // Inherited from its definition, in which the root loses accuracy near total reflection.
    float_column!("refract", |ratio| match 1.0 - ratio * ratio * 0.36 {
        0.25.. => sum(
            &[
                -0.8 * ratio,
                0.8 * ratio,
                -(1.0 - ratio * ratio * 0.36).sqrt()
            ],
            16.0
        ),
        -1e30..-0.25 => rounded(0.0),
        _ => Wanted::Anything,
    }),
];

pub(super) fn add(group: &mut Group) {
    let sizes = [
        0.0,
        f32::MIN_POSITIVE,
        1e-10,
        1e-3,
        0.316,
        0.317,
        0.5,
        0.999_999_94,
        1.0,
        1.000_000_1,
        2.0,
        7.0,
        87.0,
        100.0,
        2049.0,
        8193.0,
        65_504.0,
        1e30,
        f32::MAX,
        f32::INFINITY,
    ];
    let lefts = [
        both_signs(&sizes),
        random::floats(21, 24, -1.0, 1.0),
        random::floats(22, 12, -20.0, 20.0),
    ];
    let (lefts, rights) = (lefts.concat(), vec![0.0, 1.0, -3.0, 0.25, -126.0, 127.0]);
    Table {
        entry_points: entry_points!(special_functions),
        lefts,
        rights,
    }
    .add(group, "", COLUMNS);
}
