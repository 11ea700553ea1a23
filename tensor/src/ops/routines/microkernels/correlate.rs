//! A product with one column, for convolutions with too few output channels to fill a vector. The
//! lanes are then neighbouring pixels.

#![allow(clippy::needless_range_loop, reason = "plain counters always unroll")]

use super::pack::{Epilogue, relu};
use super::vectors::{MulAdd, Vectors};
use super::{Strided, checked, last_offset, max_offset};
use crate::ops::routines::words::Words;

/// Enough independent sums to hide their latency.
const SUMS: usize = 6;

/// Up to a vector of rows that are adjacent both in the left operand and in the result.
#[derive(Clone, Copy)]
pub(in crate::ops::routines) struct Span {
    pub left: u32,
    pub result: u32,
    pub rows: u32,
}

/// A left operand whose rows come in spans.
#[derive(Clone, Copy)]
pub(in crate::ops::routines) struct Spans<'a> {
    pub words: Words<'a>,
    pub spans: &'a [Span],
    pub columns: &'a [u32],
}

#[inline(always)]
pub(super) fn correlate<S: Vectors>(
    simd: S,
    left: Spans,
    right: Strided,
    result: Words,
    epilogue: Epilogue,
) {
    let reach = |offset: fn(&Span) -> u32| {
        let ends = left
            .spans
            .iter()
            .map(|span| u128::from(offset(span)) + last_offset(span.rows as usize, 1));
        ends.max().unwrap_or(0)
    };
    let source = checked(
        left.words,
        reach(|span| span.left) + max_offset(left.columns),
    )
    .as_ptr();
    let (weights, result_reach) = (right.checked(1).as_ptr(), reach(|span| span.result));
    let target = checked(result, result_reach).as_mut_ptr();
    let residual = epilogue
        .residual
        .map(|words| checked(words, result_reach).as_ptr());
    let (scale, bias) = epilogue.scale_and_bias(0);

    for spans in left.spans.chunks(SUMS) {
        let (mut starts, mut lanes) = ([source; SUMS], [0; SUMS]);
        let mut sums = [simd.splat(0.0); SUMS];
        // SAFETY: each span's rows were checked at every column, and in the result and the residual.
        // So was each weight. A missing span has no lanes.
        unsafe {
            for at in 0..SUMS {
                if let Some(span) = spans.get(at) {
                    (starts[at], lanes[at]) =
                        (source.add(span.left as usize), S::first(span.rows as usize));
                }
            }
            for (&column, &weight) in left.columns.iter().zip(right.rows) {
                let weight = simd.splat(weights.add(weight as usize).read());
                for at in 0..SUMS {
                    let values = simd.load_lanes(starts[at].add(column as usize), lanes[at]);
                    sums[at] = values.mul_add(weight, sums[at]);
                }
            }
            for at in 0..SUMS {
                let Some(span) = spans.get(at) else { break };
                let mut sum = sums[at].mul_add(scale, simd.splat(bias));
                if let Some(residual) = residual {
                    sum = sum + simd.load_lanes(residual.add(span.result as usize), lanes[at]);
                }
                let sum = relu(simd, sum, epilogue.relu);
                simd.store_lanes(target.add(span.result as usize), lanes[at], sum);
            }
        }
    }
}
