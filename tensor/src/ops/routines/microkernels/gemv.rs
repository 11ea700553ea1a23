//! Products of a few rows with a matrix that streams from memory, along either of its sides.

#![allow(clippy::needless_range_loop, reason = "plain counters always unroll")]

use super::vectors::{MAX_LANES, MulAdd, Vectors, prefetch_far};
use super::{Strided, starts};

/// The rows of the matrix that `add_rows` reads side by side.
const STREAMS: usize = 8;

#[inline(always)]
pub(super) fn dot_rows<S: Vectors>(
    simd: S,
    left: Strided,
    right: Strided,
    result: Strided,
    depth: usize,
) {
    match left.rows.len() {
        1 => dot_tiles::<S, 1>(simd, left, right, result, depth),
        _ => dot_tiles::<S, 4>(simd, left, right, result, depth),
    }
}

/// A tile has as many sums as a vector has lanes, so that one transpose adds up the lanes of all.
#[inline(always)]
fn dot_tiles<S: Vectors, const ROWS: usize>(
    simd: S,
    left: Strided,
    right: Strided,
    result: Strided,
    depth: usize,
) {
    assert!([left, right, result].iter().all(|it| it.column_stride == 1));
    assert!(left.rows.len() == result.rows.len());
    let (factors, matrix) = (left.checked(depth).as_ptr(), right.checked(depth).as_ptr());
    let target = result.checked(right.rows.len()).as_mut_ptr();
    let width = S::LANES / ROWS;
    // Each line is prefetched while the same line of the tile before it is read.
    let ahead = right
        .rows
        .get(width)
        .map_or(0, |it| it.wrapping_sub(right.rows[0])) as usize;
    for (tile, columns) in right.rows.chunks(width).enumerate() {
        let lines: [_; MAX_LANES] = starts(matrix, columns);
        for (rows, result_rows) in left.rows.chunks(ROWS).zip(result.rows.chunks(ROWS)) {
            let rows: [_; ROWS] = starts(factors, rows);
            let mut sums = [simd.splat(0.0); MAX_LANES];
            for at in (0..depth).step_by(S::LANES) {
                let lanes = S::first(depth - at);
                for column in 0..width {
                    prefetch_far(lines[column].wrapping_add(at + ahead));
                    // SAFETY: every row of both operands was checked for `depth` words.
                    unsafe {
                        let values = simd.load_lanes(lines[column].add(at), lanes);
                        for row in 0..ROWS {
                            let factor = simd.load_lanes(rows[row].add(at), lanes);
                            let sum = &mut sums[row * width + column];
                            *sum = values.mul_add(factor, *sum);
                        }
                    }
                }
            }
            simd.transpose(&mut sums);
            let mut total = sums[0];
            for lane in 1..S::LANES {
                total = total + sums[lane];
            }
            for (row, &offset) in result_rows.iter().enumerate() {
                let start = target.wrapping_add(offset as usize + tile * width);
                let lanes = S::first(columns.len()) << (row * width);
                // SAFETY: these lanes fall on the tile's columns of a row, which were checked.
                unsafe { simd.store_lanes(start.wrapping_sub(row * width), lanes, total) };
            }
        }
    }
}

#[inline(always)]
pub(super) fn add_rows<S: Vectors>(
    simd: S,
    left: Strided,
    right: Strided,
    result: Strided,
    columns: usize,
) {
    assert!([left, right, result].iter().all(|it| it.column_stride == 1));
    let depth = right.rows.len();
    let (factors, matrix) = (
        left.checked(depth).as_ptr(),
        right.checked(columns).as_ptr(),
    );
    let target = result
        .checked(columns.next_multiple_of(S::LANES))
        .as_mut_ptr();
    // Each line is prefetched while the same line of the streams before it is read.
    let ahead = right
        .rows
        .get(STREAMS)
        .map_or(0, |it| it.wrapping_sub(right.rows[0])) as usize;
    let mut first = 0;
    while first < depth {
        let count = if depth - first >= STREAMS { STREAMS } else { 1 };
        let lines: [_; STREAMS] = starts(matrix, &right.rows[first..]);
        for at in (0..columns).step_by(S::LANES) {
            let mut values = [simd.splat(0.0); STREAMS];
            // SAFETY: the rows of `right` were checked for `columns`, those of `left` for `depth`,
            // and those of `result` for whole vectors.
            unsafe {
                for line in 0..STREAMS {
                    prefetch_far(lines[line].wrapping_add(at + ahead));
                    values[line] = simd.load_lanes(lines[line].add(at), S::first(columns - at));
                }
                for (&row, &result_row) in left.rows.iter().zip(result.rows) {
                    let factors = factors.add(row as usize + first);
                    let mut sum = values[0] * factors.read();
                    if count == STREAMS {
                        for line in 1..STREAMS {
                            sum = values[line].mul_add(factors.add(line).read(), sum);
                        }
                    }
                    let to = target.add(result_row as usize + at);
                    simd.store(to, if first == 0 { sum } else { sum + simd.load(to) });
                }
            }
        }
        first += count;
    }
}
