//! Kinds of wrong answer that other libraries have given.

use std::f32::consts::LN_2;

use tripod_tensor::loss::{self, Reduction};
use tripod_tensor::{Order, Tensor};

use crate::check::{Check, Stop, cases, equal, fails, has_non_finite_arithmetic, wrong};
use crate::elementwise::{FUNCTIONS, on_all_pairs};
use crate::target::Target;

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

fn comparing_empty_tensors(on: &Target) -> Check {
    let empty = on.zeros([2, 1, 1, 0])?;
    for result in [empty.eq(&empty)?, empty.lt(on.ones([1])?)?, empty.is_nan()?] {
        equal(result.shape(), &[2, 1, 1, 0])?;
        on.holds::<bool>(&result, &[])?;
    }
    Ok(())
}

fn twenty_million_values_are_all_written(on: &Target) -> Check {
    const COUNT: usize = 20_000_000;
    if on.raw().info().limits.storage_binding_bytes < 4 * COUNT as u64 {
        return Err(Stop::Skip(
            "`storage_binding_bytes` is below 80 MB".to_owned(),
        ));
    }
    let found = Tensor::full(on, [COUNT], 41u32)?.add(1)?.to_vec::<u32>()?;
    equal(
        (found.len(), found.iter().position(|&it| it != 42)),
        (COUNT, None),
    )
}

fn functions_saturate_and_keep_nan(on: &Target) -> Check {
    on.holds(
        &on.tensor([45.0, -45.0, on.finite(1e38)])?.tanh()?,
        &[1.0, -1.0, 1.0],
    )?;
    let inputs = [
        0.0, -0.0, -1.0, -2.0, 200.0, -200.0, INFINITY, -INFINITY, NAN, -NAN,
    ];
    let x = on.tensor(inputs)?;
    for (name, operation, function, _) in FUNCTIONS {
        for (x, found) in inputs.into_iter().zip(on.read(&operation(&x)?)?) {
            let expected = function(x.into()) as f32;
            let is_arithmetic = matches!(name, "square" | "recip" | "rsqrt");
            if is_arithmetic && !(x + expected).is_finite() && !has_non_finite_arithmetic(on) {
                continue;
            }
            if !on.is_close(found, expected.into(), 1e-30, 2e-5) {
                return wrong(format!("{name}({x}): expected {expected}, found {found}"));
            }
        }
    }
    Ok(())
}

fn powers_of_negative_numbers(on: &Target) -> Check {
    let (bases, exponents) = ([-1.0, -3.0, -2.0, -1.0, 10.0], [2.0, 3.0, 0.5, 1e9, 6.0]);
    let powers = on.tensor(bases)?.pow(on.tensor(exponents)?)?;
    on.holds(&powers, &[1.0, -27.0, NAN, 1.0, 1e6])?;
    let specials = [-INFINITY, -2.0, -1.0, -0.0, 0.0, 1.0, 2.0, INFINITY, NAN];
    on_all_pairs(on, &specials, |a, b| a.pow(b), f32::powf)
}

fn remainders_have_the_sign_of_the_dividend(on: &Target) -> Check {
    on.holds(&on.tensor([-1, -769])?.rem(768)?, &[-1, -1])?;
    let floats = [
        -769.0,
        -1.0,
        0.0,
        on.pick([1e-42, 1e-7, 1e-40]),
        on.pick([3e-38, 1e-4, 3e-38]),
        0.1,
        3.0,
        768.0,
        on.pick([1e20, 1e4, 1e20]),
        on.finite(f32::MAX),
        INFINITY,
        NAN,
    ];
    on_all_pairs(on, &floats, |a, b| a % b, |a, b| a % b)
}

fn halves_round_to_even(on: &Target) -> Check {
    // Adding a half to either of these would round up.
    let (below_half, odd) = (
        0.5 - 0.5 * on.unit_roundoff(),
        0.5 / on.unit_roundoff() + 1.0,
    );
    let x = on.tensor([0.5, 2.5, 1.5, -0.5, -2.5, below_half, odd])?;
    on.holds(&x.round()?, &[0.0, 2.0, 2.0, 0.0, -2.0, 0.0, odd])
}

fn nan_wins_wherever_it_is(on: &Target) -> Check {
    on.holds(&on.tensor([1.0, NAN, 3.0])?.max(0)?, &[NAN])?;
    on.holds(&on.tensor([0.0, NAN])?.argmax(0)?, &[1u32])?;
    for (length, at) in [(3, 0), (40, 39), (4200, 77), (4200, 4199)] {
        let mut values = vec![INFINITY; length];
        values[at] = -NAN;
        let x = on.tensor(values)?;
        let mut results = vec![x.max(0)?, x.min(0)?];
        if has_non_finite_arithmetic(on) {
            results.extend([x.sum(0)?, x.softmax(0)?.max(0)?]);
        }
        for nan in results {
            on.holds(&nan, &[NAN])?;
        }
        on.holds(
            &Tensor::stack(&[x.argmax(0)?, x.argmin(0)?], 0)?,
            &[at as u32; 2],
        )?;
    }
    let or_nan = |a: f32, b: f32, it: f32| if a.is_nan() || b.is_nan() { NAN } else { it };
    on_all_pairs(
        on,
        &[-1.0, NAN, 2.0],
        |a, b| a.maximum(b),
        |a, b| or_nan(a, b, a.max(b)),
    )?;
    on_all_pairs(
        on,
        &[-1.0, NAN, 2.0],
        |a, b| a.minimum(b),
        |a, b| or_nan(a, b, a.min(b)),
    )?;
    on.holds(&on.tensor([NAN])?.clamp(0, 1)?, &[NAN])
}

fn extremes_start_from_no_sentinel(on: &Target) -> Check {
    on.holds(&on.tensor([32_768, 32_767])?.min(0)?, &[32_767])?;
    on.holds(&on.tensor([32_768.0, 32_767.0])?.min(0)?, &[32_767.0])?;
    for length in [2, 40] {
        on.holds(&Tensor::full(on, [length], i32::MIN)?.max(0)?, &[i32::MIN])?;
        on.holds(&Tensor::full(on, [length], u32::MAX)?.min(0)?, &[u32::MAX])?;
        on.holds(&on.full([length], INFINITY)?.min(0)?, &[INFINITY])?;
        on.holds(&on.full([length], -INFINITY)?.argmax(0)?, &[0u32])?;
    }
    Ok(())
}

fn a_million_values_sum_accurately(on: &Target) -> Check {
    // The total must stay within the type's range.
    let each = on.pick([100.0, 3.0 / 64.0, 100.0]);
    let (x, total) = (on.full([1_000_000], each)?, f64::from(each) * 1e6);
    let halves = x.reshape([500_000, 2])?.sum(0)?;
    for sum in [x.sum(..)?, halves.sum(0)?, x.cumsum(0)?.select(0, -1)?] {
        let sum = on.read(&sum)?[0];
        if !on.is_close(sum, total, 0.0, 1e-6) {
            return wrong(format!("expected {total}, found {sum}"));
        }
    }
    Ok(())
}

fn scatter_from_a_broadcast_view(on: &Target) -> Check {
    let indexes = on.tensor([[2, 0, 2]])?.expand([2, 3])?;
    let values = on.tensor([[1.0], [10.0]])?.expand([2, 3])?;
    let base = on.tensor(0.5)?.expand([2, 4])?;
    on.holds(
        &base.scatter_add(1, &indexes, &values)?,
        &[1.5, 0.5, 2.5, 0.5, 10.5, 0.5, 20.5, 0.5],
    )?;
    on.holds(
        &base.scatter(1, &indexes, &values)?,
        &[1.0, 0.5, 1.0, 0.5, 10.0, 0.5, 10.0, 0.5],
    )?;
    on.holds(&base, &[0.5; 8])
}

fn a_bad_index_is_an_error_and_writes_nothing(on: &Target) -> Check {
    let (x, ones) = (on.full([2, 3], 5.0)?, on.ones([2, 1])?);
    // Each would land in the other row if it were not checked.
    for (indexes, bad, sums) in [
        ([3, 0], 3, [5.0, 5.0, 5.0, 6.0, 5.0, 5.0]),
        ([0, -1], -1, [6.0, 5.0, 5.0, 5.0, 5.0, 5.0]),
    ] {
        let list = on.tensor(indexes)?;
        let column = list.unsqueeze(1)?;
        let message = |name| format!("{name}: index {bad} is out of range for an axis of length 3");
        let added = x.scatter_add(1, &column, &ones)?;
        fails(on.read(&added), &message("scatter_add"))?;
        on.holds(&added, &sums)?;
        fails(on.read(&x.scatter(1, &column, &ones)?), &message("scatter"))?;
        fails(on.read(&x.gather(1, &column)?), &message("gather"))?;
        fails(
            on.read(&x.index_select(1, &list)?),
            &message("index_select"),
        )?;
        fails(
            on.read(&x.index_add(1, &list, &ones.expand([2, 2])?)?),
            &message("index_add"),
        )?;
        fails(list.one_hot(3)?.to_vec::<f32>(), &message("one_hot"))?;
        loss::cross_entropy(&x, &list, Reduction::Mean)?;
        fails(on.synchronize(), &message("cross_entropy"))?;
    }
    fails(
        on.read(&x.index_select(0, &on.tensor(u32::MAX)?)?),
        "index 4294967295",
    )?;
    on.holds(&x, &[5.0; 6])
}

fn equal_values_keep_their_order(on: &Target) -> Check {
    let order = on.full([32_000], 1.0)?.argsort(0, Order::Ascending)?;
    on.holds(&order, &(0..32_000u32).collect::<Vec<_>>())
}

fn k_above_the_length_is_an_error(on: &Target) -> Check {
    let result = on.ones([2, 3])?.topk(4, 1, Order::Descending);
    fails(result, "topk: k is 4, more than axis 1 of shape [2, 3]")
}

fn cross_entropy_of_huge_logits(on: &Target) -> Check {
    let logits = on.full([2], on.finite(1e8))?.requires_grad()?;
    let loss = loss::cross_entropy(&logits, &on.tensor(0)?, Reduction::Mean)?;
    let gradient = on.read(loss.backward()?.of(&logits)?)?;
    let found = [on.read(&loss)?[0], gradient[0], gradient[1]];
    match found
        .iter()
        .zip([LN_2, -0.5, 0.5])
        .all(|(&a, b)| on.is_close(a, b.into(), 1e-6, 0.0))
    {
        true => Ok(()),
        false => wrong(format!(
            "expected ln 2 with gradient -0.5 and 0.5, found {found:?}"
        )),
    }
}

fn a_tensor_above_the_binding_limit_names_it(on: &Target) -> Check {
    let limit = on.raw().info().limits.storage_binding_bytes;
    let count = usize::try_from(limit / on.float.bytes() as u64 + 1).unwrap_or(usize::MAX);
    let expected = match count > i32::MAX as usize {
        true => "more than 2147483647 elements".to_owned(),
        false => format!(
            "the limit `storage_binding_bytes` of {} is {limit}",
            on.name()
        ),
    };
    fails(on.zeros([count]), &expected)?;
    fails(
        on.ones([1])?.expand([count]).and_then(|view| view.add(1)),
        &expected,
    )
}
