//! Products with few rows, whose time goes to reading the right operand. It is read once, in place.

use tripod::Result;

use super::Host;
use super::axes::{Blocks, strided_offsets};
use super::gemm::Product;
use super::microkernels::{Epilogue, MAX_LANES, Panels, Strided};

/// The longest sum that is not split.
const MAX_DEPTH: usize = 4096;
/// A task's sums should stay in the L1 cache.
const MAX_SUMS: usize = 4096;
/// A task should read at least this much of the right operand.
const MIN_WORDS: usize = 1 << 16;

/// A side of the right operand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Depth,
    Columns,
}

impl Side {
    /// The side that has at least a vector of adjacent words, given the length and stride of each.
    pub fn adjacent(lens: [usize; 2], strides: [usize; 2]) -> Option<Self> {
        let fills_vectors = |side: usize| strides[side] == 1 && lens[side] >= MAX_LANES;
        match fills_vectors(0) {
            true => Some(Self::Depth),
            false => fills_vectors(1).then_some(Self::Columns),
        }
    }
}

/// The right operand must have an adjacent side, and the result must be `len` consecutive words.
pub(super) fn run(host: &Host, product: Product, len: usize) -> Result<()> {
    let Product {
        left,
        right,
        result,
        ..
    } = product;
    let (batch, rows, depth) = (left.batch.len(), left.rows.len(), left.columns.len());
    let strides = [right.rows.stride(), right.columns];
    let side = Side::adjacent([depth, product.columns], strides)
        .ok_or_else(|| host.context.error("the right operand has no adjacent side"))?;

    // Tasks share out the side that is not adjacent, so that each reads long runs of memory.
    let parts = (depth * product.columns).div_ceil(MIN_WORDS);
    let splits = match side {
        Side::Depth => 1,
        // Each slice adds its own sums to the traffic, so it must be long beside them.
        Side::Columns => 1 << parts.min(depth / (64 * rows * batch)).max(1).ilog2(),
    };
    let splits = Blocks::about(depth.div_ceil(MAX_DEPTH).max(splits), depth, MAX_LANES);
    let wanted = (parts * batch).min(4 * host.context.threads());
    let across = wanted.div_ceil(batch * splits.count());
    let across = across.max((rows * product.columns).div_ceil(MAX_SUMS));
    let columns = Blocks::about(across, product.columns, MAX_LANES);

    let width = splits.size.next_power_of_two();
    let (left_rows, result_rows) = (left.rows.offsets(0..rows), result.rows.offsets(0..rows));
    let [packed_rows, sum_rows] = [width, columns.size].map(|it| strided_offsets(rows, it));
    let lines = match side {
        Side::Depth => strided_offsets(columns.size, strides[1]),
        Side::Columns => strided_offsets(splits.size, strides[0]),
    };
    let tasks = [columns.count(), splits.count(), batch];
    let cost = splits.size * columns.size * (16 + rows);
    let scratch = [rows * width, rows * columns.size];
    host.with_split_k(splits.count(), result.words, len, |partials| {
        host.for_each_task(
            tasks,
            cost,
            scratch,
            |[block, split, index], [packed, sums]| {
                let (depths, columns) = (splits.get(split), columns.get(block));
                let microkernels = host.microkernels;
                let from = Strided {
                    words: left
                        .matrix(index)
                        .skip(depths.start * left.columns.stride()),
                    rows: &left_rows,
                    column_stride: left.columns.stride(),
                };
                let to = Panels {
                    words: packed,
                    width,
                    stride: 0,
                };
                microkernels.pack(from, to, depths.len());

                let left = Strided::adjacent(packed, &packed_rows);
                let corner = depths.start * strides[0] + columns.start * strides[1];
                let right =
                    |count| Strided::adjacent(right.matrix(index).skip(corner), &lines[..count]);
                let sums = Strided::adjacent(sums, &sum_rows);
                match side {
                    Side::Depth => {
                        microkernels.dot_rows(left, right(columns.len()), sums, depths.len())
                    }
                    Side::Columns => {
                        microkernels.add_rows(left, right(depths.len()), sums, columns.len())
                    }
                }

                let corner =
                    split * len + result.batch.offset(index) + columns.start * result.columns;
                let to = Strided {
                    words: partials.skip(corner),
                    rows: &result_rows,
                    column_stride: result.columns,
                };
                microkernels.unpack(sums, to, columns.len(), Epilogue::default());
            },
        )
    })
}
