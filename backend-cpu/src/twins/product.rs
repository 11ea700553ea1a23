//! Cuts a batch of matrix products into tasks, and each task into blocks that fit the caches.

use std::ops::Range;

use super::Twins;
use super::axes::{Axes, Blocks, steps};
use super::routines::{Finish, Panels, Scattered, Strided};
use crate::memory::Words;

/// A block of the right operand, with a task's sums, should stay in the second cache.
const MOST_DEPTH: usize = 256;
/// Its columns are counted in vectors, since processors with wider ones have larger caches.
const MOST_IN_PLACE: [usize; 2] = [4096, 32];
const MOST_TRANSPOSED: [usize; 2] = [768, 128];
/// Every tile of the microkernel divides it.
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

/// No size is zero.
pub(super) struct Product<'a> {
    pub left: Matrices<'a, Axes>,
    pub right: Matrices<'a, usize>,
    pub result: Matrices<'a, usize>,
    pub columns: usize,
    /// Its scale and bias have `columns` numbers for each product of the batch.
    pub finish: Finish<'a>,
}

/// How many parts to cut a long sum into, so that a small result still gives many threads work.
/// Rounding depends on it, so it must not depend on the threads that there are.
pub(super) fn splits(result_len: usize, work_along_depth: usize) -> usize {
    const MOST: usize = 16;
    const WORDS: usize = 1 << 18;
    const LEAST_DEPTH: usize = 2048;
    let most = (WORDS / result_len).min(work_along_depth / LEAST_DEPTH);
    1 << most.clamp(1, MOST).ilog2()
}

impl Product<'_> {
    pub fn run(&self, twins: &Twins) -> Option<()> {
        if self.is_thin(twins.routines.lanes()) {
            return self.run_thin(twins);
        }
        let whole = Blocks::about(1, self.left.columns.len(), 1);
        self.run_in_parts(twins, whole, 0)
    }

    /// The same for a result that is `len` consecutive words and needs no finish, with the sum cut
    /// into parts if that helps.
    pub fn run_split(self, twins: &Twins, len: usize) -> Option<()> {
        let depth = self.left.columns.len();
        let parts = Blocks::about(splits(len, depth), depth, 1);
        twins.add_up(parts.count(), self.result.words, len, |words| {
            let result = Matrices {
                words,
                ..self.result
            };
            Product { result, ..self }.run_in_parts(twins, parts, len)
        })
    }

    /// Whether the microkernel can write the result itself.
    fn is_in_place(&self) -> bool {
        self.result.columns == 1 && self.finish.is_nothing()
    }

    /// Blocks of rows and of columns: as large as the caches allow, but enough for the threads.
    fn blocks(&self, twins: &Twins, products: usize) -> (Blocks, Blocks) {
        let (rows, width) = (self.left.rows.len(), twins.routines.panel_width());
        let [most_rows, most_columns] = match self.is_in_place() {
            true => [MOST_IN_PLACE[0], MOST_IN_PLACE[1] * twins.routines.lanes()],
            false => MOST_TRANSPOSED,
        };
        let threads = twins.threads.count();
        let wanted = if threads == 1 { 1 } else { 4 * threads };
        let tall = rows.div_ceil(most_rows).max(rows / ROWS_WORTH_PACKING / 2);
        let across = wanted
            .div_ceil(products * tall)
            .max(self.columns.div_ceil(most_columns));
        let columns = Blocks::about(across, self.columns, width);
        let others = products * columns.count();
        let down = wanted.div_ceil(others).min(rows / ROWS_WORTH_PACKING);
        let down = twins.evenly(down.max(rows.div_ceil(most_rows)), others);
        (Blocks::about(down, rows, ROW_UNIT), columns)
    }

    /// Each part of the sum is written `part_stride` after the last.
    fn run_in_parts(&self, twins: &Twins, parts: Blocks, part_stride: usize) -> Option<()> {
        let batch = self.left.batch.len();
        let (rows, columns) = self.blocks(twins, batch * parts.count());
        let depths = Blocks::at_most(MOST_DEPTH, parts.size, 1);
        let sums = if self.is_in_place() {
            0
        } else {
            rows.size * columns.size
        };
        let scratch = [depths.size * columns.size, depths.size * COPIED_WIDTH, sums];
        let tasks = [columns.count(), rows.count(), batch * parts.count()];
        let cost = parts.size.saturating_mul(rows.size * columns.size);
        twins.each_task(tasks, cost, scratch, |[column, row, product], scratch| {
            let (index, part) = (product % batch, product / batch);
            let task = Task {
                product: self,
                twins,
                index,
                rows: rows.get(row),
                columns: columns.get(column),
            };
            let result = self.result.matrix(index).skip(part * part_stride);
            task.run(depths.within(parts.get(part)), result, scratch);
        })
    }
}

/// One block of one result.
struct Task<'a> {
    product: &'a Product<'a>,
    twins: &'a Twins<'a>,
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
        let (product, routines) = (self.product, self.twins.routines);
        let (columns, width) = (self.columns.len(), routines.panel_width());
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
            own_rows = steps(self.rows.len(), columns.next_multiple_of(routines.lanes()));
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
            routines.pack(from, panels, columns);
            let left = Scattered {
                words: product.left.matrix(self.index),
                rows: &left_rows,
                columns: &product.left.columns.offsets(these),
            };
            let ahead = depths
                .peek()
                .map_or(Vec::new(), |(_, next)| self.ahead(from.words, next));
            self.multiply(left, panels, sums, block > 0, copied, &ahead);
        }

        if !product.is_in_place() {
            let first_bias = self.index * product.columns + self.columns.start;
            let first_residual = product.result.batch.offset(self.index) + column_offset;
            let finish = product.finish.skip(first_bias, first_residual);
            routines.unpack(sums, result, columns, finish);
        }
    }

    /// With few rows, as for one small image, waiting for the weights would take as long as using
    /// them. So these are the runs of the right operand that the next block will need.
    fn ahead<'b>(&self, right: Words<'b>, depths: &Range<usize>) -> Vec<Words<'b>> {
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
        ahead: &[Words],
    ) {
        let (routines, columns) = (self.twins.routines, self.columns.len());
        let width = COPIED_WIDTH;
        let is_far = |pair: &[u32]| pair[0].abs_diff(pair[1]) as usize > width;
        let is_adjacent = |pair: &[u32]| pair[0].wrapping_add(1) == pair[1];
        if !left.columns.windows(2).all(is_far) {
            return routines.multiply(left, right, sums, columns, add, ahead);
        }
        let (own_rows, own_depths) = (steps(COPIED_ROWS, 1), steps(left.columns.len(), width));
        for (rows, sum_rows) in left
            .rows
            .chunks(COPIED_ROWS)
            .zip(sums.rows.chunks(COPIED_ROWS))
        {
            let mut part = Scattered { rows, ..left };
            if rows.windows(2).all(is_adjacent) {
                let from = Strided::adjacent(left.words.skip(rows[0] as usize), left.columns);
                routines.pack(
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
            routines.multiply(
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
