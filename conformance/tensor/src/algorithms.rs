//! `tripod::algorithms`, at sizes that just reach each of its passes.

use std::cmp::Ordering;
use std::fmt::Debug;

use tripod::algorithms::{self, Number, Operation, Order, Segments};
use tripod::bytemuck::{cast_slice, cast_vec};
use tripod::{Buffer, Stream};
use tripod_tensor::{Device, Rng};

use crate::check::{Check, cases, equal, wrong};

cases!(
    reductions_and_scans_of_each_type,
    reductions_and_scans_of_each_shape,
    nan_wins_a_minimum_and_a_maximum,
    a_scan_of_floats_is_monotonic,
    compaction_keeps_the_order,
    short_rows_are_sorted_stably,
    long_rows_are_sorted_stably,
    top_k_prefers_the_lower_index,
);

fn random<T>(len: usize, mut value: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    let mut rng = Rng::new(len as u64);
    (0..len).map(|_| value(&mut rng)).collect()
}

/// Checks that a buffer has exactly these bits.
#[track_caller]
fn holds<T: Number + Debug>(stream: &Stream, buffer: &Buffer<T>, expected: &[T]) -> Check {
    let found = stream.download(buffer)?;
    equal(found.len(), expected.len())?;
    let mut pairs = cast_slice::<T, u32>(&found)
        .iter()
        .zip(cast_slice(expected));
    match pairs.position(|(a, b): (_, &u32)| a != b) {
        None => Ok(()),
        Some(at) => wrong(format!(
            "at {at}, expected {:?}, found {:?}",
            expected[at], found[at]
        )),
    }
}

fn check_folds<T: Number + Debug>(
    device: &Device,
    shape @ [outer, len, inner]: [usize; 3],
    data: &[T],
    (operation, identity, combine): (Operation, T, fn(T, T) -> T),
) -> Check {
    let mut totals = vec![identity; outer * inner];
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for (at, &value) in data.iter().enumerate() {
        let total = &mut totals[at / (len * inner) * inner + at % inner];
        before.push(*total);
        *total = combine(*total, value);
        after.push(*total);
    }
    let check = || {
        let (stream, segments) = (device.stream(), Segments::MiddleAxis(shape));
        let (input, mut output) = (stream.upload(data)?, device.alloc(shape)?);
        algorithms::scan(stream, operation, segments, &input, &mut output)?;
        holds(stream, &output, &after)?;
        algorithms::exclusive_scan(stream, operation, segments, &input, &mut output)?;
        holds(stream, &output, &before)?;
        let mut output = device.alloc([outer, inner])?;
        algorithms::reduce(stream, operation, segments, &input, &mut output)?;
        holds(stream, &output, &totals)
    };
    check().map_err(|stop| stop.about(format!("{operation:?} of {shape:?}")))
}

fn reductions_and_scans_of_each_type(device: &Device) -> Check {
    use Operation::{Max, Min, Sum};
    for shape @ [outer, len, _] in [[2, 70, 1], [2, 0, 1]] {
        let unsigned = random(outer * len, |rng| rng.bits() as u32);
        check_folds(device, shape, &unsigned, (Sum, 0, u32::wrapping_add))?;
        check_folds(device, shape, &unsigned, (Min, u32::MAX, u32::min))?;
        check_folds(device, shape, &unsigned, (Max, 0, u32::max))?;
        let signed = cast_vec::<_, i32>(unsigned);
        check_folds(device, shape, &signed, (Sum, 0, i32::wrapping_add))?;
        check_folds(device, shape, &signed, (Min, i32::MAX, i32::min))?;
        check_folds(device, shape, &signed, (Max, i32::MIN, i32::max))?;
        // Sums of these are exact in any order.
        let floats = random(outer * len, |rng| rng.below(100) as f32 - 49.5);
        check_folds(device, shape, &floats, (Sum, 0.0, |a, b| a + b))?;
        check_folds(device, shape, &floats, (Min, f32::INFINITY, f32::min))?;
        check_folds(device, shape, &floats, (Max, f32::NEG_INFINITY, f32::max))?;
    }
    Ok(())
}

fn reductions_and_scans_of_each_shape(device: &Device) -> Check {
    let rows = [
        [1, 1, 1],
        [300, 5, 1],
        [1, 2048, 1],
        [2, 4100, 1],
        [0, 3, 1],
    ];
    let columns = [[3, 7, 5], [1, 1030, 3], [2, 130, 33]];
    for shape in rows.into_iter().chain(columns) {
        let data = random(shape.iter().product(), |rng| rng.bits() as u32);
        check_folds(device, shape, &data, (Operation::Sum, 0, u32::wrapping_add))?;
    }
    Ok(())
}

fn nan_wins_a_minimum_and_a_maximum(device: &Device) -> Check {
    let (stream, nan) = (device.stream(), f32::NAN);
    let (input, mut output) = (stream.upload(&[1.0, nan, 2.0, 0.0])?, device.alloc([4])?);
    for operation in [Operation::Min, Operation::Max] {
        algorithms::scan(stream, operation, Segments::Whole, &input, &mut output)?;
        holds(stream, &output, &[1.0, nan, nan, nan])?;
        let mut total = device.alloc([1])?;
        algorithms::reduce(stream, operation, Segments::Whole, &input, &mut total)?;
        holds(stream, &total, &[nan])?;
    }
    Ok(())
}

fn a_scan_of_floats_is_monotonic(device: &Device) -> Check {
    for shape @ [_, len, inner] in [[1, 8200, 1], [1, 330, 17]] {
        // Most are zeros or too small to count, so a sum that is rounded in two ways would show.
        let data = random(len * inner, |rng| {
            [0.0, 1e-7, 1.0][rng.below(3)] * rng.uniform()
        });
        let (stream, segments) = (device.stream(), Segments::MiddleAxis(shape));
        let (input, mut output) = (stream.upload(&data)?, device.alloc(shape)?);
        algorithms::scan(stream, Operation::Sum, segments, &input, &mut output)?;
        let sums = stream.download(&output)?;
        for at in inner..data.len() {
            let (before, after) = (sums[at - inner], sums[at]);
            if after < before || data[at] == 0.0 && after != before {
                return wrong(format!("at {at}, {before} + {} gave {after}", data[at]));
            }
        }
    }
    Ok(())
}

fn compaction_keeps_the_order(device: &Device) -> Check {
    let stream = device.stream();
    for (len, room) in [(0, 2), (9, 0), (70, 70), (2048, 100), (4100, 4100)] {
        let flags = random(len, |rng| [0.0, -0.0, f32::NAN, -1.0, 1e-42][rng.below(5)]);
        let values = random(len, |rng| rng.bits() as i32);
        let set = Vec::from_iter((0..len).filter(|&at| flags[at] != 0.0));
        let (flags, mut count) = (stream.upload(&flags)?, stream.upload(&[7])?);

        let mut kept = stream.upload(&vec![7; room])?;
        algorithms::compact(
            stream,
            &flags,
            &stream.upload(&values)?,
            &mut kept,
            &mut count,
        )?;
        let expected = (0..room).map(|at| set.get(at).map_or(7, |&at| values[at]));
        holds(stream, &kept, &Vec::from_iter(expected))?;
        holds(stream, &count, &[set.len() as u32])?;

        let mut indexes = device.alloc([set.len()])?;
        algorithms::nonzero(stream, &flags, &mut indexes, &mut count)?;
        holds(
            stream,
            &indexes,
            &Vec::from_iter(set.iter().map(|&at| at as u32)),
        )?;
    }
    Ok(())
}

/// The indexes of the first `k` of each sorted row, from the start of `keys`.
fn first_k<K: PartialOrd>(keys: &[K], len: usize, k: usize, order: Order) -> Vec<usize> {
    let is_nan = |key: &K| key.partial_cmp(key).is_none();
    let ascending = |a: &K, b: &K| a.partial_cmp(b).unwrap_or(is_nan(a).cmp(&is_nan(b)));
    let compare = |&a: &usize, &b: &usize| -> Ordering {
        match order {
            Order::Ascending => ascending(&keys[a], &keys[b]),
            Order::Descending => ascending(&keys[b], &keys[a]),
        }
    };
    let mut all = Vec::from_iter(0..keys.len());
    all.chunks_mut(len).for_each(|row| row.sort_by(compare));
    all.chunks(len).flat_map(|row| &row[..k]).copied().collect()
}

fn picked<T: Copy>(values: &[T], indexes: &[usize]) -> Vec<T> {
    indexes.iter().map(|&at| values[at]).collect()
}

/// Any bits, or one of a few floats that tie.
fn key(rng: &mut Rng) -> u32 {
    let ties = [
        0.0,
        -0.0,
        1.5,
        f32::NAN,
        -f32::NAN,
        f32::INFINITY,
        f32::NEG_INFINITY,
    ];
    let tie = ties.get(rng.below(2 * ties.len()));
    tie.map_or(rng.bits() as u32, |it| it.to_bits())
}

fn check_pairs<K: Number + PartialOrd + Debug>(
    device: &Device,
    shape @ [rows, len]: [usize; 2],
    order: Order,
) -> Check {
    let (stream, keys) = (device.stream(), cast_vec::<_, K>(random(rows * len, key)));
    let values = Vec::from_iter((0..keys.len()).map(|at| at as f32));
    let (mut sorted_keys, mut sorted_values) = (device.alloc(shape)?, device.alloc(shape)?);
    algorithms::sort_pairs(
        stream,
        order,
        Segments::Rows(shape),
        &stream.upload(&keys)?,
        &stream.upload(&values)?,
        &mut sorted_keys,
        &mut sorted_values,
    )?;
    let expected = first_k(&keys, len, len, order);
    holds(stream, &sorted_values, &picked(&values, &expected))
        .and_then(|()| holds(stream, &sorted_keys, &picked(&keys, &expected)))
        .map_err(|stop| stop.about(format!("{order:?} {shape:?}")))
}

fn short_rows_are_sorted_stably(device: &Device) -> Check {
    for shape in [[1, 1], [3, 2], [260, 7], [2, 300]] {
        check_pairs::<f32>(device, shape, Order::Ascending)?;
    }
    check_pairs::<f32>(device, [2, 33], Order::Descending)?;
    check_pairs::<i32>(device, [2, 33], Order::Descending)?;
    check_pairs::<u32>(device, [2, 33], Order::Ascending)?;

    let stream = device.stream();
    let (keys, mut sorted) = (stream.upload(&[0.0, 3.0, -0.0, -2.0])?, device.alloc([4])?);
    algorithms::sort(
        stream,
        Order::Ascending,
        Segments::Whole,
        &keys,
        &mut sorted,
    )?;
    holds(stream, &sorted, &[-2.0, 0.0, -0.0, 3.0])
}

/// One is merged, and the other is just long enough for the radix sort.
fn long_rows_are_sorted_stably(device: &Device) -> Check {
    check_pairs::<f32>(device, [2, 2100], Order::Ascending)?;
    check_pairs::<f32>(device, [1, 16_400], Order::Descending)
}

fn top_k_prefers_the_lower_index(device: &Device) -> Check {
    let stream = device.stream();
    for (shape @ [rows, len], k, order) in [
        ([3, 9], 0, Order::Ascending),
        ([3, 90], 4, Order::Ascending),
        ([2, 4110], 50, Order::Descending),
        ([1, 2500], 400, Order::Ascending),
    ] {
        let keys = cast_vec::<_, f32>(random(rows * len, key));
        let (mut best, mut indexes) = (device.alloc([rows, k])?, device.alloc([rows, k])?);
        let (rows, input) = (Segments::Rows(shape), stream.upload(&keys)?);
        algorithms::top_k(stream, order, rows, k, &input, &mut best, &mut indexes)?;
        let expected = first_k(&keys, len, k, order);
        let within_rows = Vec::from_iter(expected.iter().map(|at| (at % len) as u32));
        holds(stream, &indexes, &within_rows)?;
        holds(stream, &best, &picked(&keys, &expected))?;
    }
    Ok(())
}
