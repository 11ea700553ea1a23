//! Float operators and functions, against f64. A comment that says "inherited" gives the expression
//! from which WGSL derives the accuracy.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};
use std::f64::consts::LN_2;

use super::accuracy::{EPSILON, only_if, rounded, sum, through, ulps, within};
use super::integers::flags;
use crate::case::Group;
use crate::random;
use crate::table::{Column, Table, Wanted, entry_points};

tripod::kernels! {
    mod operators = ["kernels/table.wgsl", "kernels/table_32.wgsl", "kernels/arithmetic/floats.wgsl"];
    mod functions = ["kernels/table.wgsl", "kernels/table_32.wgsl", "kernels/arithmetic/functions.wgsl"];
}

/// A column whose reference takes its one or two operands as f64.
macro_rules! float_column {
    ($name:literal, |$x:ident $(, $y:ident)?| $wanted:expr) => {
        ($name, |left, _right| {
            let $x = f64::from(left);
            $(let $y = f64::from(_right);)?
            through(&[$x $(, $y)?], $wanted)
        })
    };
}
pub(super) use float_column;

/// IEEE 754 has several answers for these, and GPUs use more than one.
fn unless_nan(operands: &[f64], value: f64) -> Wanted {
    only_if(!operands.iter().any(|it| it.is_nan()), rounded(value))
}

/// Inherited from `x - y * trunc(x / y)`, which is off by `y` if the quotient rounds past a whole
/// number.
fn remainder(x: f64, y: f64) -> Wanted {
    let quotient = x / y;
    let is_clear = quotient.abs() < 0.5
        || (quotient - quotient.round()).abs() > 2.5 * EPSILON * quotient.abs();
    only_if(
        is_clear && is_divisor(y),
        sum(&[x, -y * quotient.trunc()], 2.0),
    )
}

fn is_divisor(y: f64) -> bool {
    (-126.0..=126.0).contains(&y.abs().log2())
}

const OPERATORS: &[Column<f32, Wanted>] = &[
    float_column!("add", |x, y| rounded(x + y)),
    float_column!("subtract", |x, y| rounded(x - y)),
    float_column!("multiply", |x, y| rounded(x * y)),
    float_column!("divide", |x, y| only_if(
        is_divisor(y) || !y.is_normal(),
        ulps(x / y, 2.5)
    )),
    float_column!("remainder", |x, y| remainder(x, y)),
    float_column!("negate", |x| rounded(-x)),
    float_column!("compare", |x, y| rounded(
        flags([x < y, x <= y, x > y, x >= y, x == y]).into()
    )),
    float_column!("not_equal", |x, y| unless_nan(&[x, y], (x != y).into())),
    float_column!("select", |x, y| rounded(if x < y { x } else { y })),
    float_column!("min", |x, y| unless_nan(&[x, y], x.min(y))),
    float_column!("max", |x, y| unless_nan(&[x, y], x.max(y))),
    float_column!("clamp", |x, y| unless_nan(
        &[x, y],
        x.max(-y.abs()).min(y.abs())
    )),
    float_column!("saturate", |x| unless_nan(&[x], x.clamp(0.0, 1.0))),
    float_column!("abs", |x| rounded(x.abs())),
    float_column!("sign", |x| unless_nan(
        &[x],
        if x == 0.0 { 0.0 } else { x.signum() }
    )),
    float_column!("floor", |x| rounded(x.floor())),
    float_column!("ceil", |x| rounded(x.ceil())),
    float_column!("trunc", |x| rounded(x.trunc())),
    float_column!("round", |x| rounded(x.round_ties_even())),
    // Inherited from `x - floor(x)`. For a tiny negative `x`, f64 too rounds that up to 1.
    float_column!("fract", |x| ulps(x - x.floor(), 1.0)),
    float_column!("step", |x, y| unless_nan(&[x, y], (x <= y).into())),
    float_column!("fma", |x, y| sum(&[x * y, 0.75], 2.0)),
    float_column!("subtract_product", |x, y| sum(&[y, -3.0 * x], 2.0)),
    float_column!("subtract_from_product", |x, y| sum(&[5.0 * x, -y], 2.0)),
    // Inherited from `x * (1 - z) + y * z` or from `x + (y - x) * z`.
    float_column!("mix", |x, y| through(
        &[y - x],
        sum(&[x, -0.25 * x, 0.25 * y], 3.0)
    )),
    // Inherited from `t * t * (3 - 2 * t)`, with `t` from a subtraction and a division.
    float_column!("smoothstep", |x| {
        let t = ((x + 1.0) / 4.0).clamp(0.0, 1.0);
        only_if(!x.is_nan(), sum(&[3.0 * t * t, -2.0 * t * t * t], 13.5))
    }),
    // Inherited from a product with a rounded constant.
    float_column!("radians", |x| sum(&[x.to_radians()], 2.0)),
    float_column!("degrees", |x| sum(&[x.to_degrees()], 2.0)),
];

const SINE_ERROR: f64 = 1.0 / 2048.0;
pub(super) const LOG_ERROR_NEAR_ONE: f64 = 1.0 / 2_097_152.0;

fn logarithm(x: f64, value: f64) -> Wanted {
    match x {
        0.5..=2.0 => within(value, LOG_ERROR_NEAR_ONE),
        _ => ulps(value, 3.0),
    }
}

fn within_one_period(x: f64, wanted: Wanted) -> Wanted {
    only_if(x.abs() <= std::f64::consts::PI || !x.is_finite(), wanted)
}

/// Inherited from `exp2(y * log2(x))`.
fn power(x: f64, y: f64) -> Wanted {
    let exponent = (y * x.log2()).abs();
    let exponent_error = y.abs() * LOG_ERROR_NEAR_ONE + 4.0 * EPSILON * exponent;
    let error = LN_2 * exponent_error + (3.0 + 2.0 * exponent) * EPSILON;
    only_if(
        x > 0.0 && exponent < 126.0,
        within(x.powf(y), error * x.powf(y)),
    )
}

const FUNCTIONS: &[Column<f32, Wanted>] = &[
    // Inherited from `1 / inverseSqrt(x)`.
    float_column!("sqrt", |x| within(x.sqrt(), 4.5 * EPSILON * x.sqrt())),
    float_column!("inverse_sqrt", |x| ulps(x.sqrt().recip(), 2.0)),
    float_column!("exp", |x| ulps(x.exp(), 3.0 + 2.0 * x.abs())),
    float_column!("exp2", |x| ulps(x.exp2(), 3.0 + 2.0 * x.abs())),
    float_column!("log", |x| logarithm(x, x.ln())),
    float_column!("log2", |x| logarithm(x, x.log2())),
    float_column!("pow", |x, y| power(x, y)),
    float_column!("sin", |x| within_one_period(x, within(x.sin(), SINE_ERROR))),
    float_column!("cos", |x| within_one_period(x, within(x.cos(), SINE_ERROR))),
    // Inherited from `sin(x) / cos(x)`.
    float_column!("tan", |x| {
        let min_cosine = x.cos().abs() - SINE_ERROR;
        let error = SINE_ERROR * (1.0 + x.tan().abs()) / min_cosine + 2.5 * EPSILON * x.tan().abs();
        within_one_period(x, only_if(min_cosine > 0.0, within(x.tan(), error)))
    }),
    // The worse of 1e-5 and what is inherited from `sinh(x) / cosh(x)`.
    float_column!("tanh", |x| {
        let inherited = (10.5 + 4.0 * x.abs().min(89.0)) * EPSILON;
        through(&[x.abs().exp()], within(x.tanh(), inherited.max(1e-5)))
    }),
];

/// Each number and its negation, and a NaN.
pub(super) fn both_signs(sizes: &[f32]) -> Vec<f32> {
    sizes
        .iter()
        .flat_map(|&size| [size, -size])
        .chain([f32::NAN])
        .collect()
}

pub(super) fn add(group: &mut Group) {
    // Subnormal operands are left out, because WGSL lets a device flush them.
    let extremes = [
        0.0,
        1.0,
        f32::MIN_POSITIVE,
        1e-10,
        1e30,
        f32::MAX,
        f32::INFINITY,
    ];
    let halves = [
        0.499_999_97,
        0.5,
        1.5,
        2.5,
        3.7,
        4_194_304.5,
        8_388_607.5,
        8_388_609.0,
        3e9,
    ];
    let lefts = [
        both_signs(&[&extremes[..], &halves].concat()),
        random::floats(2, 8, -50.0, 50.0),
    ]
    .concat();
    let rights = both_signs(&[0.0, 0.3, 1.0, 2.5, 768.0, 1e30, f32::INFINITY]);
    Table {
        entry_points: entry_points!(operators),
        lefts,
        rights,
    }
    .add(group, "f32_", OPERATORS);

    let turning_points = [
        1e-4,
        0.316,
        0.317,
        0.5,
        0.999_999_94,
        1.000_000_1,
        SQRT_2,
        2.0,
        FRAC_PI_4,
        FRAC_PI_2,
        PI.next_down(),
        9.0,
        45.0,
        87.0,
        88.5,
        89.0,
        104.0,
        126.0,
        127.9,
        128.0,
        151.0,
        1000.0,
    ];
    let spread = random::floats(3, 30, -120.0, 120.0)
        .into_iter()
        .map(f32::exp2);
    let lefts = [
        both_signs(&[&extremes[..], &turning_points].concat()),
        random::floats(4, 60, -PI, PI),
        random::floats(5, 30, -88.0, 88.0),
        spread.collect(),
    ];
    let (lefts, rights) = (lefts.concat(), vec![0.0, 2.2, -3.0]);
    Table {
        entry_points: entry_points!(functions),
        lefts,
        rights,
    }
    .add(group, "", FUNCTIONS);
}
