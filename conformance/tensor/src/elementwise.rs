//! Arithmetic, functions and comparisons of each element.

use tripod::ndarray::Zip;
use tripod_tensor::{DType, Device, Result, Tensor};

use crate::check::{Check, cases, equal, holds, wrong};
use crate::compare::{Array, close, differentiable, noise, upload, upload_strided};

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

fn arithmetic_broadcasts(device: &Device) -> Check {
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
            differentiable(
                device,
                inputs,
                |[a, b]| operation(a, b),
                |[a, b]| zipped(a, b, function),
            )?;
        }
    }
    let inputs = [noise(&[2, 3, 5], 1), noise(&[3, 1], 2), noise(&[5], 3)];
    differentiable(
        device,
        inputs,
        |[a, b, c]| a.mul_add(b, c),
        |[a, b, c]| a * b + c,
    )
}

fn plain_numbers_on_either_side(device: &Device) -> Check {
    differentiable(
        device,
        [positive(&[7], 1)],
        |[x]| (1.5 - (2.0 / x)?)? + (-(3.0 * (0.5 + ((x - 1)? / 4usize)?)?)?)?,
        |[x]| x.mapv(|x| 1.5 - 2.0 / x - 3.0 * (0.5 + (x - 1.0) / 4.0)),
    )
}

fn rows_of_every_length(device: &Device) -> Check {
    for length in [1, 2, 23, 24, 63, 65, 256, 257, 600] {
        let (a, b, c) = (
            noise(&[2, 3, length], 1),
            noise(&[3, 1], 2),
            noise(&[2, 1, length], 3),
        );
        for upload in [upload, upload_strided] {
            let found = upload(device, &a)?.mul_add(upload(device, &b)?, upload(device, &c)?)?;
            close("a * b + c", &found, &(&a * &b + &c), 1e-6)?;
        }
    }
    let a = noise(&[2, 3, 2, 1, 2, 3, 2, 2], 1);
    close("eight axes", &upload_strided(device, &a)?.neg()?, &-a, 0.0)
}

fn functions_and_their_gradients(device: &Device) -> Check {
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
        differentiable(device, [input], |[x]| operation(x), |[x]| x.mapv(function))
            .map_err(|stop| stop.about(name))?;
    }
    Ok(())
}

fn functions_keep_their_digits_near_zero_and_far_out(device: &Device) -> Check {
    let sizes = [
        1e-20f32, 1e-8, 1e-4, 0.03, 0.32, 0.34, 0.49, 0.51, 2.5, 9.0, 9.2, 30.0, 80.0,
    ];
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
        let found = operation(&Tensor::new(device, &inputs)?)?.to_vec::<f32>()?;
        // Anything smaller is subnormal, and may be flushed.
        let epsilon = 1e-38;
        for (x, found) in inputs.into_iter().zip(found) {
            let expected = function(x.into()) as f32;
            if !approx::relative_eq!(found, expected, epsilon = epsilon, max_relative = 2e-5) {
                return crate::check::wrong(format!(
                    "{name}({x}): expected {expected}, found {found}"
                ));
            }
        }
    }
    Ok(())
}

/// WGSL promises only 2^-11 for `sin` and `cos`, and for a logarithm near 1 no digit at all.
fn waves_and_logarithms_are_good_to_the_last_places(device: &Device) -> Check {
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
    let inputs = Vec::from_iter(sizes.flat_map(|size| [size, -size]));
    let x = Tensor::new(device, &inputs)?;
    let chosen = FUNCTIONS
        .into_iter()
        .filter(|it| matches!(it.0, "sin" | "cos" | "log" | "log1p"));
    for (name, operation, function, _) in chosen {
        for (&x, found) in inputs.iter().zip(operation(&x)?.to_vec::<f32>()?) {
            let expected = function(x.into()) as f32;
            let is_close = found.to_bits().abs_diff(expected.to_bits()) <= 4;
            if !(is_close || found.is_nan() && expected.is_nan()) {
                return crate::check::wrong(format!(
                    "{name}({x:e}): expected {expected:e}, found {found:e}"
                ));
            }
        }
    }
    Ok(())
}

fn powers_and_remainders(device: &Device) -> Check {
    let inputs = [positive(&[3, 5], 1), noise(&[5], 2)];
    differentiable(
        device,
        inputs,
        |[a, b]| a.pow(b),
        |[a, b]| zipped(a, b, f64::powf),
    )?;
    for exponent in [-3, 0, 1, 2, 19] {
        let inputs = [-positive(&[5], 1)];
        differentiable(
            device,
            inputs,
            |[x]| x.pow(exponent),
            |[x]| x.mapv(|x| x.powi(exponent)),
        )?;
    }
    let inputs = [noise(&[3, 5], 1) * 9.0, positive(&[5], 2)];
    differentiable(
        device,
        inputs,
        |[a, b]| a % b,
        |[a, b]| zipped(a, b, |a, b| a % b),
    )?;

    let largest = [f32::MAX, f32::MIN, 3.4e38];
    holds(&Tensor::new(device, largest)?.pow(1)?, &largest)?;
    let root = 1.844_674_3e19_f32;
    holds(&Tensor::new(device, [root])?.pow(2)?, &[root * root])?;

    let zero = Tensor::new(device, [0.0])?.requires_grad()?;
    holds(zero.pow(0)?.backward()?.of(&zero)?, &[0.0])?;
    holds(
        Tensor::zeros(device, [1])?
            .pow(zero.add(2)?)?
            .backward()?
            .of(&zero)?,
        &[0.0],
    )
}

fn choices_pass_the_gradient_to_what_was_chosen(device: &Device) -> Check {
    let inputs = || [noise(&[3, 1, 5], 1), noise(&[2, 5], 2)];
    differentiable(
        device,
        inputs(),
        |[a, b]| a.maximum(b),
        |[a, b]| zipped(a, b, f64::max),
    )?;
    differentiable(
        device,
        inputs(),
        |[a, b]| a.minimum(b),
        |[a, b]| zipped(a, b, f64::min),
    )?;
    differentiable(
        device,
        inputs(),
        |[a, b]| a.gt(0)?.where_cond(a, b),
        |[a, b]| zipped(a, b, |a, b| if a > 0.0 { a } else { b }),
    )?;
    differentiable(
        device,
        inputs(),
        |[a, b]| a.clamp(b, 1.0),
        |[a, b]| zipped(a, b, |a, b| a.max(b).min(1.0)),
    )?;
    holds(
        &Tensor::new(device, [true, false])?.where_cond(1.5, 2)?,
        &[1.5, 2.0],
    )
}

fn ties_share_the_gradient(device: &Device) -> Check {
    let x = Tensor::new(device, [-1.0, 0.0, 1.0])?.requires_grad()?;
    let gradient = |y: Tensor| y.sum(..)?.backward()?.of(&x).cloned();
    holds(&gradient(x.maximum(0)?)?, &[0.0, 0.5, 1.0])?;
    holds(&gradient(x.relu()?)?, &[0.0, 0.0, 1.0])?;
    holds(&gradient(x.abs()?)?, &[-1.0, 0.0, 1.0])?;
    holds(&gradient(x.clamp(0, 1)?)?, &[0.0, 1.0, 1.0])?;
    holds(&gradient(x.abs()?.max(..)?)?, &[-0.5, 0.0, 0.5])
}

/// Checks an operation on every pair of `values`.
pub(crate) fn on_all_pairs<T, U>(
    device: &Device,
    values: &[T],
    operation: Binary,
    function: impl Fn(T, T) -> U,
) -> Check
where
    T: tripod_tensor::Value,
    U: tripod_tensor::Value + PartialOrd + std::fmt::Debug,
{
    let row = Tensor::new(device, values)?;
    let pairs = values
        .iter()
        .flat_map(|&a| values.iter().map(move |&b| (a, b)));
    let expected: Vec<U> = pairs.map(|(a, b)| function(a, b)).collect();
    holds(&operation(&row.unsqueeze(1)?, &row)?, &expected)
}

const SIGNED: [i32; 9] = [i32::MIN, -769, -1, 0, 1, 7, 768, 16_777_217, i32::MAX];
const UNSIGNED: [u32; 6] = [0, 1, 7, 16_777_217, 1 << 31, u32::MAX];

fn integers_wrap(device: &Device) -> Check {
    macro_rules! of_type {
        ($values:expr, $integer:ty) => {
            on_all_pairs(device, $values, |a, b| a + b, <$integer>::wrapping_add)?;
            on_all_pairs(device, $values, |a, b| a - b, <$integer>::wrapping_sub)?;
            on_all_pairs(device, $values, |a, b| a * b, <$integer>::wrapping_mul)?;
            on_all_pairs(
                device,
                $values,
                |a, b| a / b,
                |a, b| a.checked_div(b).unwrap_or(a),
            )?;
            on_all_pairs(
                device,
                $values,
                |a, b| a % b,
                |a, b| a.checked_rem(b).unwrap_or(0),
            )?;
            on_all_pairs(device, $values, |a, b| a.maximum(b), <$integer>::max)?;
            on_all_pairs(device, $values, |a, b| a.minimum(b), <$integer>::min)?;
        };
    }
    of_type!(&SIGNED, i32);
    of_type!(&UNSIGNED, u32);
    let x = Tensor::new(device, SIGNED)?;
    holds(&x.abs()?, &SIGNED.map(i32::wrapping_abs))?;
    holds(&x.neg()?, &SIGNED.map(i32::wrapping_neg))?;
    holds(&x.sign()?, &SIGNED.map(i32::signum))?;
    holds(&x.round()?, &SIGNED)?;
    holds(
        &x.mul_add(3, -2)?,
        &SIGNED.map(|x| x.wrapping_mul(3).wrapping_sub(2)),
    )
}

fn comparisons_of_every_type(device: &Device) -> Check {
    fn all<T: tripod_tensor::Value + PartialOrd>(device: &Device, values: &[T]) -> Check {
        on_all_pairs(device, values, |a, b| a.eq(b), |a, b| a == b)?;
        on_all_pairs(device, values, |a, b| a.ne(b), |a, b| a != b)?;
        on_all_pairs(device, values, |a, b| a.lt(b), |a, b| a < b)?;
        on_all_pairs(device, values, |a, b| a.le(b), |a, b| a <= b)?;
        on_all_pairs(device, values, |a, b| a.gt(b), |a, b| a > b)?;
        on_all_pairs(device, values, |a, b| a.ge(b), |a, b| a >= b)
    }
    let (infinity, nan) = (f32::INFINITY, f32::NAN);
    let floats = [-infinity, -1.5, -0.0, 0.0, 1e-40, 1.5, infinity, nan, -nan];
    all(device, &floats)?;
    all(device, &SIGNED)?;
    all(device, &UNSIGNED)?;
    all(device, &[false, true])?;
    holds(
        &Tensor::new(device, floats)?.is_nan()?,
        &floats.map(f32::is_nan),
    )?;
    holds(
        &Tensor::new(device, floats)?.is_finite()?,
        &floats.map(f32::is_finite),
    )
}

fn logic_and_bits(device: &Device) -> Check {
    on_all_pairs(
        device,
        &[false, true],
        |a, b| a.and(b.not()?),
        |a, b| a & !b,
    )?;
    on_all_pairs(
        device,
        &[false, true],
        |a, b| a.or(b)?.xor(true),
        |a, b| !(a | b),
    )?;
    on_all_pairs(device, &SIGNED, |a, b| a.xor(b)?.not(), |a, b| !(a ^ b))?;
    on_all_pairs(device, &UNSIGNED, |a, b| a.and(b.not()?), |a, b| a & !b)
}

fn casts_are_as_in_rust(device: &Device) -> Check {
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
    ];
    let x = Tensor::new(device, floats)?;
    holds(&x.cast(DType::I32)?, &floats.map(|x| x as i32))?;
    holds(&x.cast(DType::U32)?, &floats.map(|x| x as u32))?;
    holds(&x.cast(DType::Bool)?, &floats.map(|x| x != 0.0))?;
    let x = Tensor::new(device, [-769, 0, 1 << 30])?;
    holds(&x.cast(DType::F32)?, &[-769.0, 0.0, 1_073_741_824.0])?;
    holds(&x.cast(DType::U32)?, &[-769i32 as u32, 0, 1 << 30])?;
    holds(&x.cast(DType::Bool)?.cast(DType::F32)?, &[1.0, 0.0, 1.0])?;
    equal(
        Tensor::new(device, 1u32 << 31)?.cast(DType::F32)?.item()?,
        2_147_483_648.0,
    )
}

fn powers_that_a_float_can_hold_are_exact(device: &Device) -> Check {
    let (mut bases, mut exponents, mut expected) = (Vec::new(), Vec::new(), Vec::new());
    let roots = (1..70).chain([127, 181, 255, 1447, 4095]).map(f64::from);
    for root in roots.flat_map(|it| [it, it / 64.0, it * 4.0]) {
        // The base is the root, its square or its fourth power.
        for (degree, power) in [1, 2, 4]
            .into_iter()
            .flat_map(|it| (-127..128).map(move |power| (it, power)))
        {
            let is_float = |it: f64| f64::from(it as f32) == it && (it as f32).is_normal();
            let (base, result) = (root.powi(degree), root.powi(power));
            // A reciprocal is exact only for a power of two.
            if is_float(base) && is_float(result) && (power >= 0 || root.log2().fract() == 0.0) {
                bases.push(base as f32);
                exponents.push(power as f32 / degree as f32);
                expected.push(result as f32);
            }
        }
    }
    holds(
        &Tensor::new(device, bases)?.pow(Tensor::new(device, exponents)?)?,
        &expected,
    )?;
    holds(
        &Tensor::new(device, [2.0, -2.0])?.pow(19)?,
        &[524_288.0, -524_288.0],
    )
}

fn other_powers_are_within_one_place(device: &Device) -> Check {
    let (logs, sizes) = (noise(&[999], 1), noise(&[999], 2));
    let bases = Vec::from_iter(logs.iter().map(|it| (it.powi(5) * 2.0).exp() as f32));
    let exponents = bases
        .iter()
        .zip(&sizes)
        .map(|(base, size)| (*size as f32 * 15.0 / base.ln()).clamp(-1e6, 1e6));
    let exponents = Vec::from_iter(exponents);
    let found = Tensor::new(device, &bases)?
        .pow(Tensor::new(device, &exponents)?)?
        .to_vec::<f32>()?;
    for ((base, exponent), found) in bases.into_iter().zip(exponents).zip(found) {
        let expected = f64::from(base).powf(exponent.into()) as f32;
        if found.to_bits().abs_diff(expected.to_bits()) > 1 {
            return wrong(format!(
                "{base} to the {exponent} is {expected}, not {found}"
            ));
        }
    }
    Ok(())
}
