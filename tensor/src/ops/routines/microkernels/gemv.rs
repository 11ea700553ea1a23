//! Products of a few rows with a matrix that streams from memory, along either of its sides.

#![allow(clippy::needless_range_loop, reason = "plain counters always unroll")]

use std::ops::Range;

use super::streams::Streams;
use super::vectors::{Float, MAX_LANES, MulAdd, Vectors};
use super::{Strided, starts};

/// The most rows of the left operand. With more, it pays to pack the right one.
pub(in crate::ops::routines) const MAX_ROWS: usize = 16;

#[inline(always)]
pub(super) fn dot_rows<S: Vectors, T: Float>(
    simd: S,
    left: Strided,
    right: Strided,
    result: Strided,
    depth: usize,
) {
    match left.rows.len() {
        1 => dot_tiles::<S, T, 1>(simd, left, right, result, depth),
        _ => dot_tiles::<S, T, 4>(simd, left, right, result, depth),
    }
}

/// A tile has as many sums as a vector has lanes, so that one transpose adds up the lanes of all.
#[inline(always)]
fn dot_tiles<S: Vectors, T: Float, const ROWS: usize>(
    simd: S,
    left: Strided,
    right: Strided,
    result: Strided,
    depth: usize,
) {
    assert!([left, right, result].iter().all(|it| it.column_stride == 1));
    let (width, columns) = (S::LANES / ROWS, right.rows.len());
    let (factors, target) = (
        left.checked(depth).as_ptr(),
        result.checked(columns).as_mut_ptr(),
    );
    right.checked(depth);
    let run = columns.div_ceil(width);
    for step in 0..run {
        let streams = Streams::<T>::new(right, depth, step, run, width);
        for (rows, result_rows) in left.rows.chunks(ROWS).zip(result.rows.chunks(ROWS)) {
            let rows: [_; ROWS] = starts(factors, rows);
            let mut sums = [simd.splat(0.0); MAX_LANES];
            for at in (0..depth).step_by(S::LANES) {
                for stream in 0..width {
                    // SAFETY: every row of both operands was checked for `depth` words.
                    unsafe {
                        let values = streams.load(simd, stream, at);
                        for row in 0..ROWS {
                            let factor = simd.load_lanes(rows[row].add(at), S::first(depth - at));
                            let sum = &mut sums[row * width + stream];
                            *sum = values.mul_add(factor, *sum);
                        }
                    }
                }
            }
            simd.transpose(&mut sums);
            let (mut total, mut totals) = (sums[0], [0.0; MAX_LANES]);
            for lane in 1..S::LANES {
                total = total + sums[lane];
            }
            // SAFETY: `totals` holds any vector, and each row of the result was checked for `columns`.
            unsafe {
                simd.store(totals.as_mut_ptr(), total);
                for (&row, totals) in result_rows.iter().zip(totals.chunks(width)) {
                    for stream in 0..width {
                        let column = step + stream * run;
                        if column < columns {
                            target.add(row as usize + column).write(totals[stream]);
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
pub(super) fn add_rows<S: Vectors, T: Float>(
    simd: S,
    left: Strided,
    right: Strided,
    result: Strided,
    columns: usize,
) {
    let depth = right.rows.len();
    let whole = depth / S::LANES * S::LANES;
    add_streams::<S, T>(simd, left, right, result, columns, 0..whole, S::LANES);
    add_streams::<S, T>(simd, left, right, result, columns, whole..depth, 1);
}

/// Adds the products at `depths`, as `count` streams. Those from a depth of zero set the result.
#[inline(always)]
fn add_streams<S: Vectors, T: Float>(
    simd: S,
    left: Strided,
    right: Strided,
    result: Strided,
    columns: usize,
    depths: Range<usize>,
    count: usize,
) {
    assert!([left, right, result].iter().all(|it| it.column_stride == 1));
    let source = left.checked(depths.end).as_ptr();
    let target = result
        .checked(columns.next_multiple_of(S::LANES))
        .as_mut_ptr();
    right.checked(columns);
    let (run, mut factors) = (depths.len() / count, [[0.0; MAX_LANES]; MAX_ROWS]);
    let factors = &mut factors[..left.rows.len()];
    for first in depths.take(run) {
        let streams = Streams::<T>::new(right, columns, first, run, count);
        for (factors, &row) in factors.iter_mut().zip(left.rows) {
            for stream in 0..count {
                // SAFETY: the row was checked for `depths`.
                factors[stream] = unsafe { source.add(row as usize + first + stream * run).read() };
            }
        }
        for at in (0..columns).step_by(S::LANES) {
            let mut values = [simd.splat(0.0); MAX_LANES];
            for stream in 0..count {
                // SAFETY: the matrix was checked for `columns`.
                values[stream] = unsafe { streams.load(simd, stream, at) };
            }
            for (factors, &row) in factors.iter().zip(result.rows) {
                // Two chains hide each other's latency.
                let mut sums = [simd.splat(0.0); 2];
                for stream in 0..count {
                    sums[stream % 2] = values[stream].mul_add(factors[stream], sums[stream % 2]);
                }
                // SAFETY: the row was checked for whole vectors.
                unsafe {
                    let (to, sum) = (target.add(row as usize + at), sums[0] + sums[1]);
                    simd.store(to, if first == 0 { sum } else { sum + simd.load(to) });
                }
            }
        }
    }
}
