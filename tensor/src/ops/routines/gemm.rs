//! Cuts a batch of matrix products into tasks, and each task into blocks that fit the caches.

use std::ops::Range;

use tripod::Result;

use super::Host;
use super::axes::{Axes, Blocks, strided_offsets};
use super::microkernels::{Epilogue, Panels, Scattered, Strided};
use super::words::Words;

/// A block of the right operand, with a task's sums, should stay in the L2 cache.
const MAX_DEPTH: usize = 256;
/// The rows and columns of a task that writes its result directly. The columns are counted in
/// vectors, since processors with wider ones have larger caches.
const MAX_IN_PLACE: [usize; 2] = [4096, 32];
/// The rows and columns of a task whose sums are transposed into the result.
const MAX_TRANSPOSED: [usize; 2] = [768, 128];
/// A block's rows are a multiple of this, and so of every microkernel tile's height.
const ROW_UNIT: usize = 24;
/// Each task packs its own right operand, which costs as much as a few rows.
const ROWS_WORTH_PACKING: usize = 384;
/// The rows of a transposed left operand that are copied together.
const COPIED_ROWS: usize = 48;
const COPIED_WIDTH: usize = COPIED_ROWS.next_power_of_two();

/// A batch of matrices. The left operand's columns may have three axes too.
#[derive(Clone, Copy)]
pub(super) struct Matrices<'a, Columns> {
    pub words: Words<'a>,
    pub batch: Axes,
    pub rows: Axes,
    /// `Axes`, or one stride.
    pub columns: Columns,
}

impl<'a, Columns> Matrices<'a, Columns> {
    pub fn matrix(&self, index: usize) -> Words<'a> {
        self.words.skip(self.batch.offset(index))
    }
}

/// A batch of products, in which no size is zero.
pub(super) struct Product<'a> {
    pub left: Matrices<'a, Axes>,
    pub right: Matrices<'a, usize>,
    pub result: Matrices<'a, usize>,
    pub columns: usize,
    /// Its scale and bias have `columns` numbers for each product of the batch.
    pub epilogue: Epilogue<'a>,
}

/// The number of split-K slices, so that a small result still gives many threads work. Rounding
/// depends on it, so it must not depend on the thread count.
fn split_count(result_len: usize, depth: usize) -> usize {
    const MAX_SPLITS: usize = 64;
    const MAX_WORDS: usize = 1 << 18;
    const MIN_DEPTH: usize = 2048;
    let max = (MAX_WORDS / result_len).min(depth / MIN_DEPTH);
    1 << max.clamp(1, MAX_SPLITS).ilog2()
}

impl Product<'_> {
    pub fn run(&self, host: &Host) -> Result<()> {
        if self.is_thin(host.microkernels.lanes()) {
            return self.run_thin(host);
        }
        let whole = Blocks::about(1, self.left.columns.len(), 1);
        self.run_splits(host, whole, 0)
    }

    /// Like `run`, but with split-K where that helps. The result must be `len` consecutive words,
    /// with no epilogue.
    pub fn run_split_k(self, host: &Host, len: usize) -> Result<()> {
        let depth = self.left.columns.len();
        let splits = Blocks::about(split_count(len, depth), depth, 1);
        host.with_split_k(splits.count(), self.result.words, len, |words| {
            let result = Matrices {
                words,
                ..self.result
            };
            Product { result, ..self }.run_splits(host, splits, len)
        })
    }

    /// Whether the microkernel can write the result itself.
    fn is_in_place(&self) -> bool {
        self.result.columns == 1 && self.epilogue.is_identity()
    }

    /// Blocks of rows and of columns: as large as the caches allow, but enough for the threads.
    fn blocks(&self, host: &Host, products: usize) -> (Blocks, Blocks) {
        let (rows, width) = (self.left.rows.len(), host.microkernels.panel_width());
        let [max_rows, max_columns] = match self.is_in_place() {
            true => [MAX_IN_PLACE[0], MAX_IN_PLACE[1] * host.microkernels.lanes()],
            false => MAX_TRANSPOSED,
        };
        let threads = host.context.threads();
        let wanted = if threads == 1 { 1 } else { 4 * threads };
        let tall = rows.div_ceil(max_rows).max(rows / ROWS_WORTH_PACKING / 2);
        let across = wanted
            .div_ceil(products * tall)
            .max(self.columns.div_ceil(max_columns));
        let columns = Blocks::about(across, self.columns, width);
        let others = products * columns.count();
        let down = wanted.div_ceil(others).min(rows / ROWS_WORTH_PACKING);
        let down = host.balanced(down.max(rows.div_ceil(max_rows)), others);
        (Blocks::about(down, rows, ROW_UNIT), columns)
    }

    /// Each split's partial result is written `split_stride` words after the previous one.
    fn run_splits(&self, host: &Host, splits: Blocks, split_stride: usize) -> Result<()> {
        let batch = self.left.batch.len();
        let (rows, columns) = self.blocks(host, batch * splits.count());
        let depths = Blocks::at_most(MAX_DEPTH, splits.size, 1);
        let sums = if self.is_in_place() {
            0
        } else {
            rows.size * columns.size
        };
        let scratch = [depths.size * columns.size, depths.size * COPIED_WIDTH, sums];
        let tasks = [columns.count(), rows.count(), batch * splits.count()];
        let cost = splits.size.saturating_mul(rows.size * columns.size);
        host.for_each_task(tasks, cost, scratch, |[column, row, product], scratch| {
            let (index, split) = (product % batch, product / batch);
            let task = Task {
                product: self,
                host,
                index,
                rows: rows.get(row),
                columns: columns.get(column),
            };
            let result = self.result.matrix(index).skip(split * split_stride);
            task.run(depths.within(splits.get(split)), result, scratch);
        })
    }
}

/// One block of one result.
struct Task<'a> {
    product: &'a Product<'a>,
    host: &'a Host<'a>,
    index: usize,
    rows: Range<usize>,
    columns: Range<usize>,
}

impl Task<'_> {
    fn run(
        &self,
        depths: impl Iterator<Item = Range<usize>>,
        result: Words,
        [packed, copied, sums]: [Words; 3],
    ) {
        let (product, microkernels) = (self.product, self.host.microkernels);
        let (columns, width) = (self.columns.len(), microkernels.panel_width());
        let column_offset = self.columns.start * product.result.columns;
        let result = Strided {
            words: result.skip(column_offset),
            rows: &product.result.rows.offsets(self.rows.clone()),
            column_stride: product.result.columns,
        };
        let own_rows;
        let sums = if product.is_in_place() {
            result
        } else {
            own_rows = strided_offsets(
                self.rows.len(),
                columns.next_multiple_of(microkernels.lanes()),
            );
            Strided::adjacent(sums, &own_rows)
        };

        let left_rows = product.left.rows.offsets(self.rows.clone());
        let right = product.right.matrix(self.index);
        let mut depths = depths.enumerate().peekable();
        while let Some((block, these)) = depths.next() {
            let from = Strided {
                words: right.skip(self.columns.start * product.right.columns),
                rows: &product.right.rows.offsets(these.clone()),
                column_stride: product.right.columns,
            };
            let panels = Panels {
                words: packed,
                width,
                stride: width * these.len(),
            };
            microkernels.pack(from, panels, columns);
            let left = Scattered {
                words: product.left.matrix(self.index),
                rows: &left_rows,
                columns: &product.left.columns.offsets(these),
            };
            let prefetched = depths
                .peek()
                .map_or(Vec::new(), |(_, next)| self.to_prefetch(from.words, next));
            self.multiply(left, panels, sums, block > 0, copied, &prefetched);
        }

        if !product.is_in_place() {
            let first_bias = self.index * product.columns + self.columns.start;
            let first_residual = product.result.batch.offset(self.index) + column_offset;
            let epilogue = product.epilogue.skip(first_bias, first_residual);
            microkernels.unpack(sums, result, columns, epilogue);
        }
    }

    /// The ranges of the right operand to prefetch for the next block. With few rows, as for one
    /// small image, waiting for the weights would otherwise take as long as using them.
    fn to_prefetch<'b>(&self, right: Words<'b>, depths: &Range<usize>) -> Vec<Words<'b>> {
        let Matrices {
            rows,
            columns: stride,
            ..
        } = self.product.right;
        if self.rows.len() > ROWS_WORTH_PACKING || rows.adjacent() < rows.len() {
            return Vec::new();
        }
        let run = |column| {
            right
                .skip(column * stride + depths.start)
                .first(depths.len())
        };
        (0..self.columns.len()).map(run).collect()
    }

    /// A transposed left operand has each depth in a cache line of its own, often all in one set of
    /// the cache. So a few dozen rows at a time are copied together first.
    fn multiply(
        &self,
        left: Scattered,
        right: Panels,
        sums: Strided,
        add: bool,
        copied: Words,
        prefetched: &[Words],
    ) {
        let (microkernels, columns) = (self.host.microkernels, self.columns.len());
        let width = COPIED_WIDTH;
        let is_far = |pair: &[u32]| pair[0].abs_diff(pair[1]) as usize > width;
        let is_adjacent = |pair: &[u32]| pair[0].wrapping_add(1) == pair[1];
        if !left.columns.windows(2).all(is_far) {
            return microkernels.multiply(left, right, sums, columns, add, prefetched);
        }
        let (own_rows, own_depths) = (
            strided_offsets(COPIED_ROWS, 1),
            strided_offsets(left.columns.len(), width),
        );
        for (rows, sum_rows) in left
            .rows
            .chunks(COPIED_ROWS)
            .zip(sums.rows.chunks(COPIED_ROWS))
        {
            let mut part = Scattered { rows, ..left };
            if rows.windows(2).all(is_adjacent) {
                let from = Strided::adjacent(left.words.skip(rows[0] as usize), left.columns);
                microkernels.pack(
                    from,
                    Panels {
                        words: copied,
                        width,
                        stride: 0,
                    },
                    rows.len(),
                );
                part = Scattered {
                    words: copied,
                    rows: &own_rows[..rows.len()],
                    columns: &own_depths,
                };
            }
            microkernels.multiply(
                part,
                right,
                Strided {
                    rows: sum_rows,
                    ..sums
                },
                columns,
                add,
                &[],
            );
        }
    }
}
