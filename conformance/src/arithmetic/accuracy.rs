//! The terms in which WGSL's section "Floating Point Accuracy" bounds an error.

use crate::table::Wanted;

/// The most that one unit in the last place is, relative to its value.
pub(super) const EPSILON: f64 = f32::EPSILON as f64;

const SMALLEST_NORMAL: f64 = f32::MIN_POSITIVE as f64;

/// `value` with an absolute error. A result that is subnormal may also be flushed to zero.
pub(super) fn within(value: f64, error: f64) -> Wanted {
    if !(value as f32).is_finite() {
        return Wanted::NonFinite(value, 0.0);
    }
    let may_flush = value != 0.0 && value.abs() - error < SMALLEST_NORMAL;
    Wanted::Near(
        value,
        if may_flush {
            error + SMALLEST_NORMAL
        } else {
            error
        },
    )
}

/// `value` within `count` units in the last place.
pub(super) fn ulps(value: f64, count: f64) -> Wanted {
    let unit = value.abs().log2().floor().exp2() * EPSILON;
    within(value, if unit == 0.0 { 0.0 } else { count * unit })
}

/// WGSL's "correctly rounded": the value itself if an f32 can hold it, or else either neighbour.
pub(super) fn rounded(value: f64) -> Wanted {
    ulps(
        value,
        if f64::from(value as f32) == value {
            0.0
        } else {
            1.0
        },
    )
}

/// The sum of `terms`, each of which has been through at most `roundings` roundings.
pub(super) fn sum(terms: &[f64], roundings: f64) -> Wanted {
    let size: f64 = terms.iter().map(|term| term.abs()).sum();
    // Whether a term overflows depends on whether its product is fused with the sum.
    only_if(
        (size as f32).is_finite(),
        within(
            terms.iter().sum(),
            roundings * EPSILON * size + SMALLEST_NORMAL,
        ),
    )
}

pub(super) fn only_if(is_stated: bool, wanted: Wanted) -> Wanted {
    if is_stated { wanted } else { Wanted::Anything }
}

/// `wanted`, for a computation that meets these values on its way.
pub(super) fn through(values: &[f64], wanted: Wanted) -> Wanted {
    match wanted {
        Wanted::Near(value, error) if values.iter().any(|&it| !(it as f32).is_finite()) => {
            Wanted::NonFinite(value, error)
        }
        other => other,
    }
}
