//! The approximate instructions, each as wrong as the PTX manual allows.
//!
//! The direction of an error depends only on the operands, so runs repeat. Zeros, infinities and NaN
//! give the exact results that the manual lists.

use std::f64::consts::{PI, TAU};

/// How far a result may be from the truth.
enum Bound {
    /// Two to this power.
    Absolute(f64),
    /// The same, times the result.
    Relative(f64),
    /// This many units in its last place.
    Ulps(f64),
    /// This many floats away from the correctly rounded result.
    Steps(u32),
}

/// The `f32` that is farthest from `exact` within `bound`.
fn worst(operand: f64, exact: f64, bound: Bound) -> f64 {
    let nearest = exact as f32;
    let is_special = |value: f32| value == 0.0 || !value.is_finite();
    if is_special(operand as f32) || !nearest.is_finite() {
        return exact;
    }
    let upwards = (operand as f32).to_bits().wrapping_mul(0x9e37_79b9) >> 31 == 0;
    let step = |value: f32, up| {
        if up {
            value.next_up()
        } else {
            value.next_down()
        }
    };
    let error = match bound {
        Bound::Absolute(power) => power.exp2(),
        Bound::Relative(power) => power.exp2() * exact.abs(),
        Bound::Ulps(count) => count * (exact.abs().log2().floor() - 23.0).exp2(),
        Bound::Steps(count) => {
            let far = (0..count).fold(nearest, |value, _| step(value, upwards));
            let keeps_its_kind = far.is_finite() && f64::from(far) * f64::from(nearest) > 0.0;
            return if keeps_its_kind { far.into() } else { exact };
        }
    };
    let far = if upwards {
        exact + error
    } else {
        exact - error
    } as f32;
    let is_allowed = |value: &f32| (f64::from(*value) - exact).abs() <= error;
    let allowed = [far, step(far, !upwards)].into_iter().find(is_allowed);
    allowed.map_or(exact, f64::from)
}

pub fn rcp(a: f64) -> f64 {
    worst(a, a.recip(), Bound::Ulps(1.0))
}

pub fn rsqrt(a: f64) -> f64 {
    worst(a, a.sqrt().recip(), Bound::Relative(-22.9))
}

pub fn sqrt(a: f64) -> f64 {
    worst(a, a.sqrt(), Bound::Relative(-23.0))
}

pub fn ex2(a: f64) -> f64 {
    worst(a, a.exp2(), Bound::Steps(2))
}

pub fn lg2(a: f64) -> f64 {
    match a > 0.5 && a < 2.0 {
        true => worst(a, a.log2(), Bound::Absolute(-22.0)),
        false => worst(a, a.log2(), Bound::Relative(-22.0)),
    }
}

pub fn tanh(a: f64) -> f64 {
    worst(a, a.tanh(), Bound::Relative(-11.0))
}

pub fn div_full(a: f64, b: f64) -> f64 {
    worst(b, a / b, Bound::Ulps(2.0))
}

pub fn div_approx(a: f64, b: f64) -> f64 {
    match b.abs() > f64::from(f32::MIN_POSITIVE).recip() {
        // The reciprocal underflows.
        true => a * (0.0 / b),
        false => div_full(a, b),
    }
}

pub fn periodic(function: fn(f64) -> f64, angle: f64) -> f64 {
    match angle.abs() {
        size if size <= TAU => worst(angle, function(angle), Bound::Absolute(-20.5)),
        size if size <= 100.0 * PI => worst(angle, function(angle), Bound::Absolute(-14.7)),
        // Nothing is promised. Hardware first scales the angle in single precision.
        _ => function(f64::from((angle / TAU) as f32).fract() * TAU),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_come_close_to_their_bounds_in_both_directions_and_never_pass_them() {
        type Function = fn(f64) -> f64;
        let cases: [(Function, Function, f64); 4] = [
            (lg2, f64::log2, (-22f64).exp2()),
            (|a| periodic(f64::sin, a), f64::sin, (-20.5f64).exp2()),
            (rsqrt, |a| a.sqrt().recip(), (-22.9f64).exp2()),
            (ex2, f64::exp2, 2.5 * (-22f64).exp2()),
        ];
        for (approximate, exact, bound) in cases {
            let operands = (0..10_000u16).map(|at| f64::from(1.0 + f32::from(at) / 1e5));
            let errors = Vec::from_iter(operands.map(|a| (approximate(a) - exact(a)) / bound));
            assert!(errors.iter().all(|error| error.abs() <= 1.0));
            assert!(errors.iter().any(|&error| error > 0.95));
            assert!(errors.iter().any(|&error| error < -0.95));
        }
        assert_eq!([ex2(0.0), lg2(0.0)], [1.0, f64::NEG_INFINITY]);
    }
}
