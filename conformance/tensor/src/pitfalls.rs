//! Kinds of wrong answer that other libraries have given.

use std::f32::consts::LN_2;

use approx::relative_eq;
use tripod_tensor::loss::{self, Reduction};
use tripod_tensor::{Device, Order, Tensor};

use crate::check::{Check, Stop, cases, equal, fails, has_non_finite_arithmetic, holds, wrong};
use crate::elementwise::{FUNCTIONS, on_all_pairs};

cases!(
    comparing_empty_tensors,
    twenty_million_values_are_all_written,
    functions_saturate_and_keep_nan,
    powers_of_negative_numbers,
    remainders_have_the_sign_of_the_dividend,
    halves_round_to_even,
    nan_wins_wherever_it_is,
    extremes_start_from_no_sentinel,
    a_million_values_sum_accurately,
    scatter_from_a_broadcast_view,
    a_bad_index_is_an_error_and_writes_nothing,
    equal_values_keep_their_order,
    k_above_the_length_is_an_error,
    cross_entropy_of_huge_logits,
    a_tensor_above_the_binding_limit_names_it,
);

const INFINITY: f32 = f32::INFINITY;
const NAN: f32 = f32::NAN;

fn comparing_empty_tensors(device: &Device) -> Check {
    let empty = Tensor::zeros(device, [2, 1, 1, 0])?;
    for result in [
        empty.eq(&empty)?,
        empty.lt(Tensor::ones(device, [1])?)?,
        empty.is_nan()?,
    ] {
        equal(result.shape(), &[2, 1, 1, 0])?;
        holds::<bool>(&result, &[])?;
    }
    Ok(())
}

fn twenty_million_values_are_all_written(device: &Device) -> Check {
    const COUNT: usize = 20_000_000;
    if device.raw().info().limits.storage_binding_bytes < 4 * COUNT as u64 {
        return Err(Stop::Skip(
            "`storage_binding_bytes` is below 80 MB".to_owned(),
        ));
    }
    let found = Tensor::full(device, [COUNT], 41u32)?
        .add(1)?
        .to_vec::<u32>()?;
    equal(
        (found.len(), found.iter().position(|&it| it != 42)),
        (COUNT, None),
    )
}

fn functions_saturate_and_keep_nan(device: &Device) -> Check {
    holds(
        &Tensor::new(device, [45.0, -45.0, 1e38])?.tanh()?,
        &[1.0, -1.0, 1.0],
    )?;
    let inputs = [
        0.0, -0.0, -1.0, -2.0, 200.0, -200.0, INFINITY, -INFINITY, NAN, -NAN,
    ];
    let x = Tensor::new(device, inputs)?;
    for (name, operation, function, _) in FUNCTIONS {
        for (x, found) in inputs.into_iter().zip(operation(&x)?.to_vec::<f32>()?) {
            let expected = function(x.into()) as f32;
            let is_arithmetic = matches!(name, "square" | "recip" | "rsqrt");
            if is_arithmetic && !(x + expected).is_finite() && !has_non_finite_arithmetic(device) {
                continue;
            }
            let is_close = relative_eq!(found, expected, epsilon = 1e-30, max_relative = 2e-5);
            if !(is_close || found.is_nan() && expected.is_nan()) {
                return wrong(format!("{name}({x}): expected {expected}, found {found}"));
            }
        }
    }
    Ok(())
}

fn powers_of_negative_numbers(device: &Device) -> Check {
    let (bases, exponents) = ([-1.0, -3.0, -2.0, -1.0, 10.0], [2.0, 3.0, 0.5, 1e9, 6.0]);
    let powers = Tensor::new(device, bases)?.pow(Tensor::new(device, exponents)?)?;
    holds(&powers, &[1.0, -27.0, NAN, 1.0, 1e6])?;
    let specials = [-INFINITY, -2.0, -1.0, -0.0, 0.0, 1.0, 2.0, INFINITY, NAN];
    on_all_pairs(device, &specials, |a, b| a.pow(b), f32::powf)
}

fn remainders_have_the_sign_of_the_dividend(device: &Device) -> Check {
    holds(&Tensor::new(device, [-1, -769])?.rem(768)?, &[-1, -1])?;
    let floats = [
        -769.0,
        -1.0,
        0.0,
        1e-42,
        3e-38,
        0.1,
        3.0,
        768.0,
        1e20,
        f32::MAX,
        INFINITY,
        NAN,
    ];
    on_all_pairs(device, &floats, |a, b| a % b, |a, b| a % b)
}

fn halves_round_to_even(device: &Device) -> Check {
    let x = Tensor::new(
        device,
        [0.5, 2.5, 1.5, -0.5, -2.5, 0.499_999_97, 8_388_609.0],
    )?;
    holds(&x.round()?, &[0.0, 2.0, 2.0, 0.0, -2.0, 0.0, 8_388_609.0])
}

fn nan_wins_wherever_it_is(device: &Device) -> Check {
    holds(&Tensor::new(device, [1.0, NAN, 3.0])?.max(0)?, &[NAN])?;
    holds(&Tensor::new(device, [0.0, NAN])?.argmax(0)?, &[1u32])?;
    for (length, at) in [(3, 0), (40, 39), (4200, 77), (4200, 4199)] {
        let mut values = vec![INFINITY; length];
        values[at] = -NAN;
        let x = Tensor::new(device, values)?;
        let mut results = vec![x.max(0)?, x.min(0)?];
        if has_non_finite_arithmetic(device) {
            results.extend([x.sum(0)?, x.softmax(0)?.max(0)?]);
        }
        for nan in results {
            holds(&nan, &[NAN])?;
        }
        holds(
            &Tensor::stack(&[x.argmax(0)?, x.argmin(0)?], 0)?,
            &[at as u32; 2],
        )?;
    }
    let or_nan = |a: f32, b: f32, it: f32| if a.is_nan() || b.is_nan() { NAN } else { it };
    on_all_pairs(
        device,
        &[-1.0, NAN, 2.0],
        |a, b| a.maximum(b),
        |a, b| or_nan(a, b, a.max(b)),
    )?;
    on_all_pairs(
        device,
        &[-1.0, NAN, 2.0],
        |a, b| a.minimum(b),
        |a, b| or_nan(a, b, a.min(b)),
    )?;
    holds(&Tensor::new(device, [NAN])?.clamp(0, 1)?, &[NAN])
}

fn extremes_start_from_no_sentinel(device: &Device) -> Check {
    holds(&Tensor::new(device, [32_768, 32_767])?.min(0)?, &[32_767])?;
    holds(
        &Tensor::new(device, [32_768.0, 32_767.0])?.min(0)?,
        &[32_767.0],
    )?;
    for length in [2, 40] {
        holds(
            &Tensor::full(device, [length], i32::MIN)?.max(0)?,
            &[i32::MIN],
        )?;
        holds(
            &Tensor::full(device, [length], u32::MAX)?.min(0)?,
            &[u32::MAX],
        )?;
        holds(
            &Tensor::full(device, [length], INFINITY)?.min(0)?,
            &[INFINITY],
        )?;
        holds(
            &Tensor::full(device, [length], -INFINITY)?.argmax(0)?,
            &[0u32],
        )?;
    }
    Ok(())
}

fn a_million_values_sum_accurately(device: &Device) -> Check {
    let x = Tensor::full(device, [1_000_000], 100.0)?;
    let halves = x.reshape([500_000, 2])?.sum(0)?;
    for sum in [x.sum(..)?, halves.sum(0)?, x.cumsum(0)?.select(0, -1)?] {
        let sum = sum.item::<f32>()?;
        if !relative_eq!(sum, 1e8, max_relative = 1e-6) {
            return wrong(format!("expected 1e8, found {sum}"));
        }
    }
    Ok(())
}

fn scatter_from_a_broadcast_view(device: &Device) -> Check {
    let indexes = Tensor::new(device, [[2, 0, 2]])?.expand([2, 3])?;
    let values = Tensor::new(device, [[1.0], [10.0]])?.expand([2, 3])?;
    let base = Tensor::new(device, 0.5)?.expand([2, 4])?;
    holds(
        &base.scatter_add(1, &indexes, &values)?,
        &[1.5, 0.5, 2.5, 0.5, 10.5, 0.5, 20.5, 0.5],
    )?;
    holds(
        &base.scatter(1, &indexes, &values)?,
        &[1.0, 0.5, 1.0, 0.5, 10.0, 0.5, 10.0, 0.5],
    )?;
    holds(&base, &[0.5; 8])
}

fn a_bad_index_is_an_error_and_writes_nothing(device: &Device) -> Check {
    let (x, ones) = (
        Tensor::full(device, [2, 3], 5.0)?,
        Tensor::ones(device, [2, 1])?,
    );
    // Each would land in the other row if it were not checked.
    for (indexes, bad, sums) in [
        ([3, 0], 3, [5.0, 5.0, 5.0, 6.0, 5.0, 5.0]),
        ([0, -1], -1, [6.0, 5.0, 5.0, 5.0, 5.0, 5.0]),
    ] {
        let list = Tensor::new(device, indexes)?;
        let column = list.unsqueeze(1)?;
        let message = |name| format!("{name}: index {bad} is out of range for an axis of length 3");
        let added = x.scatter_add(1, &column, &ones)?;
        fails(added.to_vec::<f32>(), &message("scatter_add"))?;
        holds(&added, &sums)?;
        fails(
            x.scatter(1, &column, &ones)?.to_vec::<f32>(),
            &message("scatter"),
        )?;
        fails(x.gather(1, &column)?.to_vec::<f32>(), &message("gather"))?;
        fails(
            x.index_select(1, &list)?.to_vec::<f32>(),
            &message("index_select"),
        )?;
        fails(
            x.index_add(1, &list, &ones.expand([2, 2])?)?
                .to_vec::<f32>(),
            &message("index_add"),
        )?;
        fails(list.one_hot(3)?.to_vec::<f32>(), &message("one_hot"))?;
        loss::cross_entropy(&x, &list, Reduction::Mean)?;
        fails(device.synchronize(), &message("cross_entropy"))?;
    }
    fails(
        x.index_select(0, &Tensor::new(device, u32::MAX)?)?
            .to_vec::<f32>(),
        "index 4294967295",
    )?;
    holds(&x, &[5.0; 6])
}

fn equal_values_keep_their_order(device: &Device) -> Check {
    let order = Tensor::full(device, [32_000], 1.0)?.argsort(0, Order::Ascending)?;
    holds(&order, &(0..32_000u32).collect::<Vec<_>>())
}

fn k_above_the_length_is_an_error(device: &Device) -> Check {
    let result = Tensor::ones(device, [2, 3])?.topk(4, 1, Order::Descending);
    fails(result, "topk: k is 4, more than axis 1 of shape [2, 3]")
}

fn cross_entropy_of_huge_logits(device: &Device) -> Check {
    let logits = Tensor::new(device, [1e8, 1e8])?.requires_grad()?;
    let loss = loss::cross_entropy(&logits, &Tensor::new(device, 0)?, Reduction::Mean)?;
    let gradient = loss.backward()?.of(&logits)?.to_vec::<f32>()?;
    let found = [loss.item()?, gradient[0], gradient[1]];
    match found
        .iter()
        .zip([LN_2, -0.5, 0.5])
        .all(|(a, b)| (a - b).abs() < 1e-6)
    {
        true => Ok(()),
        false => wrong(format!(
            "expected ln 2 with gradient -0.5 and 0.5, found {found:?}"
        )),
    }
}

fn a_tensor_above_the_binding_limit_names_it(device: &Device) -> Check {
    let limit = device.raw().info().limits.storage_binding_bytes;
    let count = usize::try_from(limit / 4 + 1).unwrap_or(usize::MAX);
    let expected = match count > i32::MAX as usize {
        true => "more than 2147483647 elements".to_owned(),
        false => format!(
            "the limit `storage_binding_bytes` of {} is {limit}",
            device.name()
        ),
    };
    fails(Tensor::zeros(device, [count]), &expected)?;
    fails(
        Tensor::ones(device, [1])?
            .expand([count])
            .and_then(|view| view.add(1)),
        &expected,
    )
}
