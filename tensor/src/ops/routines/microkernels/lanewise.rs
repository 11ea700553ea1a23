//! A product in each lane, for depthwise convolutions. The lanes are channels.

#![allow(clippy::needless_range_loop, reason = "plain counters always unroll")]

use super::vectors::{MulAdd, Vectors};
use super::{Scattered, Strided, checked, max_offset, starts};

/// Enough independent sums to hide their latency. The gradient of a 3x3 filter has just as many.
const SUMS: usize = 9;

#[inline(always)]
pub(super) fn multiply_lanes<S: Vectors>(
    simd: S,
    left: Scattered,
    right: Strided,
    result: Strided,
    add: bool,
) {
    assert!(right.column_stride == 1 && result.column_stride == 1);
    let last = max_offset(left.rows) + max_offset(left.columns) + S::LANES as u128 - 1;
    let source = checked(left.words, last).as_ptr();
    let factors = right.checked(S::LANES).as_ptr();
    let target = result.checked(S::LANES).as_mut_ptr();
    for (rows, result_rows) in left.rows.chunks(SUMS).zip(result.rows.chunks(SUMS)) {
        let rows: [_; SUMS] = starts(source, rows);
        let mut sums = [simd.splat(0.0); SUMS];
        // SAFETY: all three were checked for a whole vector at each of their offsets.
        unsafe {
            for (&column, &factor) in left.columns.iter().zip(right.rows) {
                let factor = simd.load(factors.add(factor as usize));
                for at in 0..SUMS {
                    let values = simd.load(rows[at].add(column as usize));
                    sums[at] = values.mul_add(factor, sums[at]);
                }
            }
            for at in 0..SUMS {
                let Some(&row) = result_rows.get(at) else {
                    break;
                };
                let to = target.add(row as usize);
                simd.store(
                    to,
                    if add {
                        sums[at] + simd.load(to)
                    } else {
                        sums[at]
                    },
                );
            }
        }
    }
}
