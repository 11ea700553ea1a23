//! Arithmetic, functions and comparisons of each element.

use tripod::half::{bf16, f16};
use tripod::ndarray::Zip;
use tripod_tensor::{DType, Result, Tensor};

use crate::check::{Check, cases, wrong};
use crate::compare::{Array, differentiable, noise, upload, upload_strided};
use crate::target::{Element, Target};

cases!(
    powers_that_a_float_can_hold_are_exact,
    other_powers_are_within_one_place,
    arithmetic_broadcasts,
    plain_numbers_on_either_side,
    rows_of_every_length,
    functions_and_their_gradients,
    functions_keep_their_digits_near_zero_and_far_out,
    waves_and_logarithms_are_good_to_the_last_places,
    powers_and_remainders,
    choices_pass_the_gradient_to_what_was_chosen,
    ties_share_the_gradient,
    integers_wrap,
    comparisons_of_every_type,
    logic_and_bits,
    casts_are_as_in_rust,
);

type Unary = fn(&Tensor) -> Result<Tensor>;
type Formula = fn(f64, f64) -> f64;
/// A name, the operation, its reference, and whether it takes negative numbers.
type Function = (&'static str, Unary, fn(f64) -> f64, bool);
type Binary = fn(&Tensor, &Tensor) -> Result<Tensor>;

fn zipped(a: &Array, b: &Array, function: Formula) -> Array {
    let zeros = (a + b).mapv(|_| 0.0);
    let pairs = Zip::from(&zeros).and_broadcast(a).and_broadcast(b);
    pairs.map_collect(|_, &a, &b| function(a, b))
}

fn positive(shape: &[usize], seed: u64) -> Array {
    noise(shape, seed).mapv(|value| value.abs() + 0.25)
}

/// By Simpson's rule.
fn erf(x: f64) -> f64 {
    let (steps, end) = (400, x.clamp(-6.0, 6.0));
    let height = |step: f64| (-(end * step / f64::from(steps)).powi(2)).exp();
    let strips = (0..steps)
        .map(f64::from)
        .map(|at| height(at) + 4.0 * height(at + 0.5) + height(at + 1.0));
    strips.sum::<f64>() * end / f64::from(6 * steps) * std::f64::consts::FRAC_2_SQRT_PI
}

pub(crate) const FUNCTIONS: [Function; 22] = [
    ("neg", Tensor::neg, |x| -x, true),
    ("abs", Tensor::abs, f64::abs, true),
    ("square", Tensor::square, |x| x * x, true),
    ("recip", Tensor::recip, f64::recip, false),
    ("sqrt", Tensor::sqrt, f64::sqrt, false),
    ("rsqrt", Tensor::rsqrt, |x| x.sqrt().recip(), false),
    ("exp", Tensor::exp, f64::exp, true),
    ("expm1", Tensor::expm1, f64::exp_m1, true),
    ("log", Tensor::log, f64::ln, false),
    ("log1p", Tensor::log1p, f64::ln_1p, false),
    ("sin", Tensor::sin, f64::sin, true),
    ("cos", Tensor::cos, f64::cos, true),
    ("erf", Tensor::erf, erf, true),
    ("tanh", Tensor::tanh, f64::tanh, true),
    (
        "sigmoid",
        Tensor::sigmoid,
        |x| 1.0 / (1.0 + (-x).exp()),
        true,
    ),
    (
        "softplus",
        Tensor::softplus,
        |x| if x > 40.0 { x } else { x.exp().ln_1p() },
        true,
    ),
    (
        "relu",
        Tensor::relu,
        |x| if x < 0.0 { 0.0 } else { x },
        true,
    ),
    (
        "sign",
        Tensor::sign,
        |x| if x == 0.0 { x } else { x.signum() },
        true,
    ),
    ("floor", Tensor::floor, f64::floor, true),
    ("ceil", Tensor::ceil, f64::ceil, true),
    ("round", Tensor::round, f64::round_ties_even, true),
    ("trunc", Tensor::trunc, f64::trunc, true),
];

fn arithmetic_broadcasts(on: &Target) -> Check {
    let operations: [(Binary, Formula); 4] = [
        (|a, b| a + b, |a, b| a + b),
        (|a, b| a - b, |a, b| a - b),
        (|a, b| a * b, |a, b| a * b),
        (|a, b| a / b, |a, b| a / b),
    ];
    let shapes: [[&[usize]; 2]; 5] = [
        [&[3, 5], &[3, 5]],
        [&[2, 1, 7], &[3, 1]],
        [&[], &[5]],
        [&[], &[]],
        [&[2, 0, 3], &[1, 3]],
    ];
    for (operation, function) in operations {
        for [left, right] in shapes {
            let inputs = [noise(left, 1), positive(right, 2)];
            // A divisor's gradient comes from the rounded quotient.
            differentiable(
                &on.with_roundings(0, 1),
                inputs,
                |[a, b]| operation(a, b),
                |[a, b]| zipped(a, b, function),
            )?;
        }
    }
    let inputs = [noise(&[2, 3, 5], 1), noise(&[3, 1], 2), noise(&[5], 3)];
    differentiable(
        on,
        inputs,
        |[a, b, c]| a.mul_add(b, c),
        |[a, b, c]| a * b + c,
    )
}

fn plain_numbers_on_either_side(on: &Target) -> Check {
    differentiable(
        &on.with_roundings(6, 4),
        [positive(&[7], 1)],
        |[x]| (1.5 - (2.0 / x)?)? + (-(3.0 * (0.5 + ((x - 1)? / 4usize)?)?)?)?,
        |[x]| x.mapv(|x| 1.5 - 2.0 / x - 3.0 * (0.5 + (x - 1.0) / 4.0)),
    )
}

fn rows_of_every_length(on: &Target) -> Check {
    for length in [1, 2, 23, 24, 63, 65, 256, 257, 600] {
        let (a, b, c) = (
            on.noise(&[2, 3, length], 1),
            on.noise(&[3, 1], 2),
            on.noise(&[2, 1, length], 3),
        );
        for upload in [upload, upload_strided] {
            let found = upload(on, &a)?.mul_add(upload(on, &b)?, upload(on, &c)?)?;
            on.close("a * b + c", &found, &(&a * &b + &c), 1e-6)?;
        }
    }
    let a = on.noise(&[2, 3, 2, 1, 2, 3, 2, 2], 1);
    on.close("eight axes", &upload_strided(on, &a)?.neg()?, &-a, 0.0)
}

fn functions_and_their_gradients(on: &Target) -> Check {
    let composed: [Function; 3] = [
        ("silu", Tensor::silu, |x| x / (1.0 + (-x).exp()), true),
        (
            "gelu",
            Tensor::gelu,
            |x| 0.5 * x * (1.0 + erf(x / 2f64.sqrt())),
            true,
        ),
        (
            "leaky_relu",
            |x| x.leaky_relu(0.25),
            |x| x.max(0.25 * x),
            true,
        ),
    ];
    for (name, operation, function, takes_negatives) in FUNCTIONS.into_iter().chain(composed) {
        let input = if takes_negatives {
            noise(&[3, 7], 1)
        } else {
            positive(&[3, 7], 1)
        };
        // Some gradients come from the rounded result.
        let on = &on.with_roundings(0, 2);
        differentiable(on, [input], |[x]| operation(x), |[x]| x.mapv(function))
            .map_err(|stop| stop.about(name))?;
    }
    Ok(())
}

fn functions_keep_their_digits_near_zero_and_far_out(on: &Target) -> Check {
    let sizes = [
        1e-20f32, 1e-8, 1e-4, 0.03, 0.32, 0.34, 0.49, 0.51, 2.5, 9.0, 9.2, 30.0, 80.0,
    ];
    let smallest = on.pick([0.0, f16::MIN_POSITIVE_SUBNORMAL.into(), 0.0]);
    let sizes = sizes.map(|size| on.round(size.max(smallest)));
    for (name, operation, function, takes_negatives) in FUNCTIONS {
        let signs: &[f32] = if takes_negatives {
            &[1.0, -1.0]
        } else {
            &[1.0]
        };
        let inputs: Vec<f32> = signs
            .iter()
            .flat_map(|sign| sizes.map(|size| sign * size))
            .collect();
        let found = on.read(&operation(&on.tensor(&inputs)?)?)?;
        // Anything smaller is subnormal, and may be flushed.
        let epsilon = 1e-38;
        for (x, found) in inputs.into_iter().zip(found) {
            let expected = function(x.into()) as f32;
            if !on.is_close(found, expected.into(), epsilon, 2e-5) {
                return crate::check::wrong(format!(
                    "{name}({x}): expected {expected}, found {found}"
                ));
            }
        }
    }
    Ok(())
}

/// WGSL promises only 2^-11 for `sin` and `cos`, and for a logarithm near 1 no digit at all.
fn waves_and_logarithms_are_good_to_the_last_places(on: &Target) -> Check {
    let every_size =
        (1..255 * 16).map(|at| f32::from_bits(at * 0x7_fffd + 0x80_0000).min(f32::MAX));
    let near_one =
        (-40..40).map(|at| f32::from_bits(1f32.to_bits().wrapping_add_signed(at * at * at)));
    let near_zeros = (1..400).map(|at| (f64::from(at * at) * std::f64::consts::FRAC_PI_2) as f32);
    // No float is closer to a quarter turn than the last.
    let sizes = every_size
        .chain(near_one)
        .chain(near_zeros)
        .chain([7.729_179e28]);
    // A type of 16 bits has few enough numbers to try them all.
    let every = |widen: fn(u16) -> f32| (0..=u16::MAX).map(widen).filter(|it| it.is_normal());
    let inputs = match on.float {
        DType::F16 => Vec::from_iter(every(|it| f16::from_bits(it).into())),
        DType::BF16 => Vec::from_iter(every(|it| bf16::from_bits(it).into())),
        _ => Vec::from_iter(sizes.flat_map(|size| [size, -size])),
    };
    let x = on.tensor(&inputs)?;
    let chosen = FUNCTIONS
        .into_iter()
        .filter(|it| matches!(it.0, "sin" | "cos" | "log" | "log1p"));
    for (name, operation, function, _) in chosen {
        for (&x, found) in inputs.iter().zip(on.read(&operation(&x)?)?) {
            let expected = function(x.into()) as f32;
            if !on.is_within_places(found, expected, 4) {
                return crate::check::wrong(format!(
                    "{name}({x:e}): expected {expected:e}, found {found:e}"
                ));
            }
        }
    }
    Ok(())
}

fn powers_and_remainders(on: &Target) -> Check {
    let inputs = [positive(&[3, 5], 1), noise(&[5], 2)];
    differentiable(
        on,
        inputs,
        |[a, b]| a.pow(b),
        |[a, b]| zipped(a, b, f64::powf),
    )?;
    for exponent in [-3, 0, 1, 2, on.pick([19, 9, 19])] {
        let inputs = [-positive(&[5], 1)];
        differentiable(
            on,
            inputs,
            |[x]| x.pow(exponent),
            |[x]| x.mapv(|x| x.powi(exponent)),
        )?;
    }
    // None is a multiple of its divisor, where the remainder jumps.
    let inputs = [
        noise(&[3, 5], 1) * 9.0 + on.pick([0.0, 0.0, 0.125]),
        positive(&[5], 2),
    ];
    differentiable(
        on,
        inputs,
        |[a, b]| a % b,
        |[a, b]| zipped(a, b, |a, b| a % b),
    )?;

    let largest = [f32::MAX, f32::MIN, 3.4e38].map(|it| on.finite(it));
    on.holds(&on.tensor(largest)?.pow(1)?, &largest)?;
    // The largest whose square is finite.
    let root = 2f32.powi(on.pick([64, 8, 64])) * (1.0 - on.unit_roundoff());
    on.holds(&on.tensor([root])?.pow(2)?, &[root * root])?;

    let zero = on.tensor([0.0])?.requires_grad()?;
    on.holds(zero.pow(0)?.backward()?.of(&zero)?, &[0.0])?;
    on.holds(
        on.zeros([1])?.pow(zero.add(2)?)?.backward()?.of(&zero)?,
        &[0.0],
    )
}

fn choices_pass_the_gradient_to_what_was_chosen(on: &Target) -> Check {
    let inputs = || [noise(&[3, 1, 5], 1), noise(&[2, 5], 2)];
    differentiable(
        on,
        inputs(),
        |[a, b]| a.maximum(b),
        |[a, b]| zipped(a, b, f64::max),
    )?;
    differentiable(
        on,
        inputs(),
        |[a, b]| a.minimum(b),
        |[a, b]| zipped(a, b, f64::min),
    )?;
    differentiable(
        on,
        inputs(),
        |[a, b]| a.gt(0)?.where_cond(a, b),
        |[a, b]| zipped(a, b, |a, b| if a > 0.0 { a } else { b }),
    )?;
    differentiable(
        on,
        inputs(),
        |[a, b]| a.clamp(b, 1.0),
        |[a, b]| zipped(a, b, |a, b| a.max(b).min(1.0)),
    )?;
    // With no tensor of floats to follow, the result is an `f32`.
    on.in_f32()
        .holds(&on.tensor([true, false])?.where_cond(1.5, 2)?, &[1.5, 2.0])
}

fn ties_share_the_gradient(on: &Target) -> Check {
    let x = on.tensor([-1.0, 0.0, 1.0])?.requires_grad()?;
    let gradient = |y: Tensor| y.sum(..)?.backward()?.of(&x).cloned();
    on.holds(&gradient(x.maximum(0)?)?, &[0.0, 0.5, 1.0])?;
    on.holds(&gradient(x.relu()?)?, &[0.0, 0.0, 1.0])?;
    on.holds(&gradient(x.abs()?)?, &[-1.0, 0.0, 1.0])?;
    on.holds(&gradient(x.clamp(0, 1)?)?, &[0.0, 1.0, 1.0])?;
    on.holds(&gradient(x.abs()?.max(..)?)?, &[-0.5, 0.0, 0.5])
}

/// Checks an operation on every pair of `values`.
pub(crate) fn on_all_pairs<T, U>(
    on: &Target,
    values: &[T],
    operation: Binary,
    function: impl Fn(T, T) -> U,
) -> Check
where
    T: Element,
    U: Element,
{
    let values = &Vec::from_iter(values.iter().map(|it| it.rounded(on)));
    let row = on.tensor(values)?;
    let pairs = values
        .iter()
        .flat_map(|&a| values.iter().map(move |&b| (a, b)));
    let expected: Vec<U> = pairs.map(|(a, b)| function(a, b)).collect();
    on.holds(&operation(&row.unsqueeze(1)?, &row)?, &expected)
}

const SIGNED: [i32; 9] = [i32::MIN, -769, -1, 0, 1, 7, 768, 16_777_217, i32::MAX];
const UNSIGNED: [u32; 6] = [0, 1, 7, 16_777_217, 1 << 31, u32::MAX];

fn integers_wrap(on: &Target) -> Check {
    macro_rules! of_type {
        ($values:expr, $integer:ty) => {
            on_all_pairs(on, $values, |a, b| a + b, <$integer>::wrapping_add)?;
            on_all_pairs(on, $values, |a, b| a - b, <$integer>::wrapping_sub)?;
            on_all_pairs(on, $values, |a, b| a * b, <$integer>::wrapping_mul)?;
            on_all_pairs(
                on,
                $values,
                |a, b| a / b,
                |a, b| a.checked_div(b).unwrap_or(a),
            )?;
            on_all_pairs(
                on,
                $values,
                |a, b| a % b,
                |a, b| a.checked_rem(b).unwrap_or(0),
            )?;
            on_all_pairs(on, $values, |a, b| a.maximum(b), <$integer>::max)?;
            on_all_pairs(on, $values, |a, b| a.minimum(b), <$integer>::min)?;
        };
    }
    of_type!(&SIGNED, i32);
    of_type!(&UNSIGNED, u32);
    let x = on.tensor(SIGNED)?;
    on.holds(&x.abs()?, &SIGNED.map(i32::wrapping_abs))?;
    on.holds(&x.neg()?, &SIGNED.map(i32::wrapping_neg))?;
    on.holds(&x.sign()?, &SIGNED.map(i32::signum))?;
    on.holds(&x.round()?, &SIGNED)?;
    on.holds(
        &x.mul_add(3, -2)?,
        &SIGNED.map(|x| x.wrapping_mul(3).wrapping_sub(2)),
    )
}

fn comparisons_of_every_type(on: &Target) -> Check {
    fn all<T: Element>(on: &Target, values: &[T]) -> Check {
        on_all_pairs(on, values, |a, b| a.eq(b), |a, b| a == b)?;
        on_all_pairs(on, values, |a, b| a.ne(b), |a, b| a != b)?;
        on_all_pairs(on, values, |a, b| a.lt(b), |a, b| a < b)?;
        on_all_pairs(on, values, |a, b| a.le(b), |a, b| a <= b)?;
        on_all_pairs(on, values, |a, b| a.gt(b), |a, b| a > b)?;
        on_all_pairs(on, values, |a, b| a.ge(b), |a, b| a >= b)
    }
    let (infinity, nan) = (f32::INFINITY, f32::NAN);
    let subnormal = on.pick([1e-40, 1e-7, 1e-40]);
    let floats = [
        -infinity, -1.5, -0.0, 0.0, subnormal, 1.5, infinity, nan, -nan,
    ];
    all(on, &floats)?;
    all(on, &SIGNED)?;
    all(on, &UNSIGNED)?;
    all(on, &[false, true])?;
    on.holds(&on.tensor(floats)?.is_nan()?, &floats.map(f32::is_nan))?;
    on.holds(
        &on.tensor(floats)?.is_finite()?,
        &floats.map(f32::is_finite),
    )
}

fn logic_and_bits(on: &Target) -> Check {
    on_all_pairs(on, &[false, true], |a, b| a.and(b.not()?), |a, b| a & !b)?;
    on_all_pairs(
        on,
        &[false, true],
        |a, b| a.or(b)?.xor(true),
        |a, b| !(a | b),
    )?;
    on_all_pairs(on, &SIGNED, |a, b| a.xor(b)?.not(), |a, b| !(a ^ b))?;
    on_all_pairs(on, &UNSIGNED, |a, b| a.and(b.not()?), |a, b| a & !b)
}

fn casts_are_as_in_rust(on: &Target) -> Check {
    let floats = [
        -3e9,
        -1.9,
        -0.0,
        0.9,
        2.5,
        3e9,
        5e9,
        f32::INFINITY,
        f32::NAN,
    ]
    .map(|it| on.round(it));
    let x = on.tensor(floats)?;
    on.holds(&x.cast(DType::I32)?, &floats.map(|x| x as i32))?;
    on.holds(&x.cast(DType::U32)?, &floats.map(|x| x as u32))?;
    on.holds(&x.cast(DType::Bool)?, &floats.map(|x| x != 0.0))?;
    let x = on.tensor([-769, 0, 1 << 30])?;
    on.holds(&x.cast(on.float)?, &[-769.0, 0.0, 1_073_741_824.0])?;
    on.holds(&x.cast(DType::U32)?, &[-769i32 as u32, 0, 1 << 30])?;
    on.holds(&x.cast(DType::Bool)?.cast(on.float)?, &[1.0, 0.0, 1.0])?;
    on.holds(&on.tensor(1u32 << 31)?.cast(on.float)?, &[2_147_483_648.0])
}

fn powers_that_a_float_can_hold_are_exact(on: &Target) -> Check {
    let (mut bases, mut exponents, mut expected) = (Vec::new(), Vec::new(), Vec::new());
    let roots = (1..70).chain([127, 181, 255, 1447, 4095]).map(f64::from);
    for root in roots.flat_map(|it| [it, it / 64.0, it * 4.0]) {
        // The base is the root, its square or its fourth power.
        for (degree, power) in [1, 2, 4]
            .into_iter()
            .flat_map(|it| (-127..128).map(move |power| (it, power)))
        {
            let is_float =
                |it: f64| f64::from(on.round(it as f32)) == it && (it as f32).is_normal();
            let (base, result) = (root.powi(degree), root.powi(power));
            // A reciprocal is exact only for a power of two.
            if is_float(base) && is_float(result) && (power >= 0 || root.log2().fract() == 0.0) {
                bases.push(base as f32);
                exponents.push(power as f32 / degree as f32);
                expected.push(result as f32);
            }
        }
    }
    on.holds(&on.tensor(bases)?.pow(on.tensor(exponents)?)?, &expected)?;
    on.holds(&on.tensor([2.0, -2.0])?.pow(19)?, &[524_288.0, -524_288.0])
}

fn other_powers_are_within_one_place(on: &Target) -> Check {
    let (logs, sizes) = (noise(&[999], 1), noise(&[999], 2));
    // The bases span most of the type's range, and the results half of it.
    let range = on.pick([1.0, 0.125, 1.0]);
    let base = |log: &f64| on.round((log.powi(5) * 2.0 * f64::from(range)).exp() as f32);
    let bases = Vec::from_iter(logs.iter().map(base));
    let exponents = bases
        .iter()
        .zip(&sizes)
        .map(|(base, size)| on.finite((*size as f32 * 15.0 * range / base.ln()).clamp(-1e6, 1e6)));
    let exponents = Vec::from_iter(exponents);
    let found = on.read(&on.tensor(&bases)?.pow(on.tensor(&exponents)?)?)?;
    for ((base, exponent), found) in bases.into_iter().zip(exponents).zip(found) {
        let expected = f64::from(base).powf(exponent.into()) as f32;
        if !on.is_within_places(found, expected, 1) {
            return wrong(format!(
                "{base} to the {exponent} is {expected}, not {found}"
            ));
        }
    }
    Ok(())
}
