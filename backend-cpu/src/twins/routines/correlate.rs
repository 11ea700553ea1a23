//! A product with one column, for convolutions with too few output channels to fill a vector. The
//! lanes are then neighbouring pixels.

#![allow(clippy::needless_range_loop, reason = "plain counters always unroll")]

use fearless_simd::prelude::*;

use super::rearrange::{Finish, rectify};
use super::vectors::Vectors;
use super::{Strided, farthest, last, reaching};
use crate::memory::Words;

/// Enough independent sums to hide their latency.
const SUMS: usize = 6;

/// Up to a vector of rows that are adjacent both in the left operand and in the result.
#[derive(Clone, Copy)]
pub(in crate::twins) struct Span {
    pub left: u32,
    pub result: u32,
    pub rows: u32,
}

/// A left operand whose rows come in spans.
#[derive(Clone, Copy)]
pub(in crate::twins) struct Spans<'a> {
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
    finish: Finish,
) {
    let reach = |offset: fn(&Span) -> u32| {
        let ends = left
            .spans
            .iter()
            .map(|span| u128::from(offset(span)) + last(span.rows as usize, 1));
        ends.max().unwrap_or(0)
    };
    let source = reaching(left.words, reach(|span| span.left) + farthest(left.columns));
    let (weights, result_reach) = (right.start(1), reach(|span| span.result));
    let target = reaching(result, result_reach);
    let residual = finish.residual.map(|words| reaching(words, result_reach));
    // SAFETY: `reaching` checks that there is a first word.
    let first = |words| unsafe { reaching(words, 0).read() };
    let (scale, bias) = (
        finish.scale.map_or(1.0, first),
        finish.bias.map_or(0.0, first),
    );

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
                let mut sum = sums[at].mul_add(scale, bias);
                if let Some(residual) = residual {
                    sum += simd.load_lanes(residual.add(span.result as usize), lanes[at]);
                }
                let sum = rectify(simd, sum, finish.rectify);
                simd.store_lanes(target.add(span.result as usize), lanes[at], sum);
            }
        }
    }
}
