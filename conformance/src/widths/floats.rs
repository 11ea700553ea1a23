//! Operators and built-ins on `f16` and `f64`. Each may have the error that WGSL allows an `f32`,
//! counted in the units of its own type.

use std::fmt::Debug;

use half::f16;
use tripod::{Element, F64};

use crate::arithmetic::flags;
use crate::case::Group;
use crate::extensions::refused_without;
use crate::random;
use crate::table::{Column, EntryPoints, Table, Wanted, entry_points};

tripod::kernels! {
    mod halves = ["kernels/widths/floats.wgsl", "kernels/table.wgsl"] { alias Word = f16; };
    mod doubles = ["kernels/widths/floats.wgsl", "kernels/table.wgsl"] { alias Word = f64; };
}

trait Float: Element + Debug + Into<f64> {
    const EPSILON: f64;
    const MIN_NORMAL: f64;
    const MAX: f64;

    fn nearest(value: f64) -> Self;

    /// `value`, with an error of `units` in the last place of `size`. A subnormal may be flushed.
    fn near(value: f64, size: f64, units: f64) -> Wanted {
        let may_flush = units > 0.0 && value.abs() < Self::MIN_NORMAL * 2.0;
        let error = units * Self::EPSILON * size + if may_flush { Self::MIN_NORMAL } else { 0.0 };
        match size <= Self::MAX {
            true => Wanted::Near(value, error),
            false => Wanted::Anything,
        }
    }

    fn exactly(value: f64) -> Wanted {
        Self::near(value, value.abs(), 0.0)
    }

    /// The result of one IEEE 754 operation, which may overflow or be a NaN.
    fn ulps(value: f64, count: f64) -> Wanted {
        match Self::nearest(value).into().is_finite() {
            true => Self::near(value, value.abs(), count),
            false => Wanted::NonFinite(value, 0.0),
        }
    }

    /// The sum of `terms`, each of which has been through at most `roundings` roundings.
    fn sum(terms: &[f64], roundings: f64) -> Wanted {
        let size: f64 = terms.iter().map(|term| term.abs()).sum();
        // Any term may have been flushed.
        let flushed = terms.len() as f64 * Self::MIN_NORMAL / Self::EPSILON;
        Self::near(terms.iter().sum(), size + flushed, roundings)
    }
}

impl Float for f16 {
    const EPSILON: f64 = 1.0 / 1024.0;
    const MIN_NORMAL: f64 = 1.0 / 16_384.0;
    const MAX: f64 = 65_504.0;

    fn nearest(value: f64) -> Self {
        Self::from_f64(value)
    }
}

impl Float for F64 {
    const EPSILON: f64 = f64::EPSILON;
    const MIN_NORMAL: f64 = f64::MIN_POSITIVE;
    const MAX: f64 = f64::MAX;

    fn nearest(value: f64) -> Self {
        Self(value)
    }
}

/// A column whose reference takes its operands as f64, and states a result only where a test holds.
macro_rules! column {
    ($name:literal, |$x:ident $(, $y:ident)?| $wanted:expr $(, if $is_stated:expr)?) => {
        ($name, |left, _right| {
            let $x: f64 = left.into();
            $(let $y: f64 = _right.into();)?
            $(let is_stated: bool = $is_stated;
            if !is_stated {
                return Wanted::Anything;
            })?
            $wanted
        })
    };
}

/// The exponent that `frexp` gives.
fn exponent(x: f64) -> i32 {
    match x.abs().to_bits() >> 52 {
        0 => 0,
        biased => biased as i32 - 1022,
    }
}

/// `x` times two to this power, in two steps so that neither factor overflows.
fn scale(x: f64, power: i32) -> f64 {
    x * f64::from(power / 2).exp2() * f64::from(power - power / 2).exp2()
}

/// Whether the geometry's squares and products are far from both ends of every type.
fn is_moderate(x: f64, y: f64) -> bool {
    [x, y].iter().all(|it| (0.1..100.0).contains(&it.abs()))
}

fn columns<T: Float>() -> [Column<T, Wanted>; 36] {
    fn is_divisor<T: Float>(y: f64) -> bool {
        (T::MIN_NORMAL..=T::MIN_NORMAL.recip()).contains(&y.abs())
    }
    [
        column!("add", |x, y| T::ulps(x + y, 1.0)),
        column!("subtract", |x, y| T::ulps(x - y, 1.0)),
        column!("multiply", |x, y| T::ulps(x * y, 1.0)),
        column!("divide", |x, y| T::ulps(x / y, 2.5), if y == 0.0 || is_divisor::<T>(y)),
        // Inherited from `x - y * trunc(x / y)`, where the quotient is clear of a whole number.
        column!("remainder", |x, y| T::sum(&[x, -y * (x / y).trunc()], 2.0),
            if is_divisor::<T>(y) && ((x / y) - (x / y).round()).abs() > 2.5 * T::EPSILON * (x / y).abs()),
        column!("negate", |x| T::exactly(-x)),
        column!("literal", |x| T::sum(&[x, 0.1], 2.0)),
        column!("compare", |x, y| T::exactly(
            flags([x < y, x <= y, x > y, x >= y, x == y, x != y]).into()
        )),
        column!("select", |x, y| T::exactly(x.min(y))),
        column!("max", |x, y| T::exactly(x.max(y))),
        column!("clamp", |x, y| T::exactly(x.clamp(-y.abs(), y.abs()))),
        column!("saturate", |x| T::exactly(x.clamp(0.0, 1.0))),
        column!("sign", |x| T::exactly(if x == 0.0 {
            0.0
        } else {
            x.signum()
        })),
        column!("floor", |x| T::exactly(x.floor())),
        column!("ceil", |x| T::exactly(x.ceil())),
        column!("trunc", |x| T::exactly(x.trunc())),
        column!("round", |x| T::exactly(x.round_ties_even())),
        column!("fract", |x| T::ulps(x - x.floor(), 1.0)),
        column!("step", |x, y| T::exactly((x <= y).into())),
        column!("fma", |x, y| T::sum(&[x * y, 0.75], 2.0)),
        column!("mix", |x, y| T::sum(&[x, -0.25 * x, 0.25 * y], 3.0), if (y - x).abs() <= T::MAX),
        column!("smoothstep", |x| {
            let t = ((x + 1.0) / 4.0).clamp(0.0, 1.0);
            T::sum(&[3.0 * t * t, -2.0 * t * t * t], 13.5)
        }),
        column!("sqrt", |x| T::ulps(x.sqrt(), 4.5)),
        // The reference's own two roundings add a unit.
        column!("inverse_sqrt", |x| T::ulps(x.sqrt().recip(), 3.0), if x > 0.0),
        column!("ldexp", |x, y| T::ulps(scale(x, y as i32), 1.0), if y.abs() < T::MAX.log2() - 2.0),
        column!("frexp_fraction", |x| T::exactly(scale(x, -exponent(x)))),
        column!("frexp_exponent", |x| T::exactly(exponent(x).into())),
        column!("modf_fraction", |x| T::exactly(x.fract())),
        column!("modf_whole", |x| T::exactly(x.trunc())),
        column!("dot", |x, y| T::sum(&[x * y, -3.0 * y, 2.0 * x], 3.0)),
        column!("cross", |x, y| T::sum(&[-3.0 * x, -y * y], 2.0)),
        column!("length", |x, y| T::ulps(x.hypot(y).hypot(2.0), 7.5), if is_moderate(x, y)),
        column!("normalize", |x, y| T::ulps(y / x.hypot(y).hypot(2.0), 10.0), if is_moderate(x, y)),
        column!("matrix_times_vector", |x, y| T::sum(
            &[2.0 * y, 5.0 * x],
            2.0
        )),
        column!("matrix_times_matrix", |x, y| T::sum(
            &[x * y, -3.0 * y, 2.0 * x],
            3.0
        )),
        column!("determinant", |x, y| T::sum(&[-3.0 * x, -y * y], 2.0), if is_moderate(x, y)),
    ]
}

fn add_table<T: Float>(group: &mut Group, prefix: &str, entry_points: EntryPoints) {
    // From here on every number is whole.
    let whole = T::EPSILON.recip();
    let lefts = [
        0.0,
        T::MIN_NORMAL,
        0.1,
        0.5 - T::EPSILON / 4.0,
        0.5,
        1.0 + T::EPSILON,
        1.5,
        2.5,
        3.7,
        whole - 0.5,
        whole + 1.0,
        T::MAX,
    ];
    let rights = [0.0, 0.3, 2.5, 11.0, 768.0];
    let both_signs =
        |sizes: &[f64]| Vec::from_iter(sizes.iter().flat_map(|&it| [it, -it]).map(T::nearest));
    let others = random::longs(51, 6)
        .into_iter()
        .map(|it| T::nearest(it as i64 as f64 / 2e17));
    let table = Table {
        entry_points,
        lefts: both_signs(&lefts).into_iter().chain(others).collect(),
        rights: both_signs(&rights),
    };
    table.add(group, prefix, &columns());
}

pub(super) fn add(group: &mut Group) {
    group.plain("without_f64", |rig| {
        refused_without(rig, doubles::mixed_operands::kernel(), "f64")
    });
    add_table::<f16>(group, "f16_", entry_points!(halves));
    add_table::<F64>(group, "f64_", entry_points!(doubles));
}
