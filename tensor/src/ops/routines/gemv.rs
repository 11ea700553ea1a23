//! Products with few rows, whose time goes to reading the right operand. It is read once, in place.

use tripod::Result;

use super::Host;
use super::axes::{Blocks, strided_offsets};
use super::gemm::Product;
use super::microkernels::{Epilogue, MAX_LANES, Panels, Strided};
use super::words::Words;

/// The longest sum that is not split.
const MAX_DEPTH: usize = 4096;
/// A slice's depth for each row, so that storing its sums costs little beside reading its terms.
const MIN_DEPTH: usize = 64;
/// A task's sums should stay in the L1 cache.
const MAX_SUMS: usize = 4096;
/// A task should read at least this much of the right operand.
const MIN_WORDS: usize = 1 << 16;
/// Reading a word from memory, counted in multiplications.
const READ_COST: usize = 16;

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
    let (left, right, result) = (product.left, product.right, product.result);
    let (batch, rows, depth) = (left.batch.len(), left.rows.len(), left.columns.len());
    let strides = [right.rows.stride(), right.columns];
    let side = Side::adjacent([depth, product.columns], strides)
        .ok_or_else(|| host.context.error("the right operand has no adjacent side"))?;
    let [splits, columns] = blocks(host, &product, side);

    let (microkernels, width) = (host.microkernels, splits.size.next_power_of_two());
    let (left_rows, result_rows) = (left.rows.offsets(0..rows), result.rows.offsets(0..rows));
    let [packed_rows, sum_rows] = [width, columns.size].map(|it| strided_offsets(rows, it));
    let lines = match side {
        Side::Depth => strided_offsets(columns.size, strides[1]),
        Side::Columns => strided_offsets(splits.size, strides[0]),
    };
    host.with_split_k(splits.count(), result.words, len, |partials| {
        let task = |[block, split, index]: [usize; 3], [packed, sums]: [Words; 2]| {
            let (depths, columns) = (splits.get(split), columns.get(block));
            let column_stride = left.columns.stride();
            let from = Strided {
                words: left.matrix(index).skip(depths.start * column_stride),
                rows: &left_rows,
                column_stride,
            };
            let to = Panels {
                words: packed,
                width,
                stride: 0,
            };
            microkernels.pack(from, to, depths.len());

            let corner = depths.start * strides[0] + columns.start * strides[1];
            let matrix = right.matrix(index).skip(corner);
            let right = |count| Strided::adjacent(matrix, &lines[..count]);
            let left = Strided::adjacent(packed, &packed_rows);
            let sums = Strided::adjacent(sums, &sum_rows);
            let (depth, count) = (depths.len(), columns.len());
            match side {
                Side::Depth => microkernels.dot_rows(left, right(count), sums, depth),
                Side::Columns => microkernels.add_rows(left, right(depth), sums, count),
            }

            let corner = split * len + result.batch.offset(index) + columns.start * result.columns;
            let to = Strided {
                words: partials.skip(corner),
                rows: &result_rows,
                column_stride: result.columns,
            };
            microkernels.unpack(sums, to, count, Epilogue::default());
        };
        let tasks = [columns.count(), splits.count(), batch];
        let cost = splits.size * columns.size * (READ_COST + rows);
        host.for_each_task(tasks, cost, [rows * width, rows * columns.size], task)
    })
}

/// Cuts the depth into split-K slices, and the columns into blocks. The side that is not adjacent
/// is cut first, so that each task reads long runs of memory.
fn blocks(host: &Host, product: &Product, side: Side) -> [Blocks; 2] {
    let (left, columns) = (product.left, product.columns);
    let (batch, rows, depth) = (left.batch.len(), left.rows.len(), left.columns.len());
    let parts = (depth * columns).div_ceil(MIN_WORDS);
    let splits = match side {
        Side::Depth => 1,
        Side::Columns => 1 << parts.min(depth / (MIN_DEPTH * rows * batch)).max(1).ilog2(),
    };
    let splits = Blocks::about(depth.div_ceil(MAX_DEPTH).max(splits), depth, MAX_LANES);
    let tasks = (parts * batch).min(4 * host.context.threads());
    let across = tasks.div_ceil(batch * splits.count());
    let across = across.max((rows * columns).div_ceil(MAX_SUMS));
    [splits, Blocks::about(across, columns, MAX_LANES)]
}
