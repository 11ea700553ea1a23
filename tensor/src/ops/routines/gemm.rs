//! Cuts a batch of matrix products into tasks, and each task into blocks that fit the caches.

use std::ops::Range;

use tripod::Result;

use super::axes::{Axes, Blocks, strided_offsets};
use super::microkernels::{Epilogue, MAX_LANES, Panels, Scattered, Strided, TILE_ROWS, pack_tiles};
use super::words::Words;
use super::{Host, LINE_WORDS};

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
/// The rows that a task copies, multiplies and finishes together, while they are in the cache.
const STRIP_ROWS: usize = 48;
/// A task reads the left operand again for each block of columns, so narrower ones cost more.
const COLUMNS_WORTH_READING: usize = 256;

/// A batch of matrices. The left operand's columns may have three axes too, if it has `f32`s.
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
    pub epilogue: Epilogue<'a>,
    pub channels: Channels,
}

/// What an epilogue's scale and bias have a number for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Channels {
    /// Each column of each product.
    Columns,
    /// Each row, which all products share. The result's columns must be adjacent.
    Rows,
}

/// The words from one row to the next in a strip of 16-bit floats that has been widened, as one panel.
fn copy_width(depth: usize) -> usize {
    depth.next_power_of_two().max(MAX_LANES)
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
        if self.channels == Channels::Columns && self.is_thin(host.microkernels.lanes()) {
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
        self.channels == Channels::Rows || self.result.columns == 1 && self.epilogue.is_identity()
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
        let mut across = wanted.div_ceil(products * tall);
        if self.is_in_place() {
            let wide = self.columns.div_ceil(COLUMNS_WORTH_READING);
            across = across.min(host.balanced(wide, products * tall));
        }
        let across = across.max(self.columns.div_ceil(max_columns));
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
        let copied = STRIP_ROWS * copy_width(depths.size);
        let scratch = [depths.size * columns.size, copied, sums];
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
        let result = Strided {
            words: result.skip(self.columns.start * product.result.columns),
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
            let next = depths.peek().map(|(_, next)| next);
            let step = Step {
                left,
                right: panels,
                sums,
                add: block > 0,
                finishes: next.is_none()
                    && product.is_in_place()
                    && !product.epilogue.is_identity(),
                prefetched: &next.map_or(Vec::new(), |next| self.to_prefetch(from.words, next)),
            };
            self.multiply(step, copied);
        }

        if !product.is_in_place() {
            let epilogue = self.epilogue(self.index * product.columns + self.columns.start);
            microkernels.unpack(sums, result, columns, epilogue);
        }
    }

    /// The product's epilogue, from this channel and from the task's first column.
    fn epilogue(&self, channel: usize) -> Epilogue<'_> {
        let result = self.product.result;
        let offset = result.batch.offset(self.index) + self.columns.start * result.columns;
        self.product.epilogue.skip(channel, offset)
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

    /// Runs a step in strips of rows, if they are to be copied first or finished afterwards.
    fn multiply(&self, step: Step, copied: Words) {
        let (microkernels, columns) = (self.host.microkernels, self.columns.len());
        let Step {
            left,
            right,
            sums,
            add,
            ..
        } = step;
        let widens = left.words.dtype().is_packed();
        let copies = self.is_worth_copying(left);
        if !(widens || copies || step.finishes) {
            return microkernels.multiply(left, right, sums, columns, add, step.prefetched);
        }
        let depth = left.columns.len();
        let tiles = Axes::new(
            [1, STRIP_ROWS / TILE_ROWS, TILE_ROWS],
            [0, depth * TILE_ROWS, 1],
        );
        let (own_rows, own_depths) = match widens {
            true => (
                strided_offsets(STRIP_ROWS, copy_width(depth)),
                strided_offsets(depth, 1),
            ),
            false => (
                tiles.offsets(0..STRIP_ROWS),
                strided_offsets(depth, TILE_ROWS),
            ),
        };
        for strip in
            Blocks::at_most(STRIP_ROWS, self.rows.len(), ROW_UNIT).within(0..self.rows.len())
        {
            let rows = &left.rows[strip.clone()];
            let copy = Scattered {
                words: copied,
                rows: &own_rows[..rows.len()],
                columns: &own_depths,
            };
            let mut part = Scattered { rows, ..left };
            if widens {
                let from = Strided {
                    words: left.words.skip(left.columns[0] as usize),
                    rows,
                    column_stride: self.product.left.columns.stride(),
                };
                let to = Panels {
                    words: copied,
                    width: copy_width(depth),
                    stride: 0,
                };
                microkernels.pack(from, to, depth);
                part = copy;
            } else if copies
                && rows
                    .windows(2)
                    .all(|pair| pair[0].wrapping_add(1) == pair[1])
            {
                let from = Strided::adjacent(left.words.skip(rows[0] as usize), left.columns);
                pack_tiles(from, copied, rows.len());
                part = copy;
            }
            let sums = Strided {
                rows: &sums.rows[strip.clone()],
                ..sums
            };
            let is_first = widens && strip.start == 0;
            let prefetched = if is_first { step.prefetched } else { &[] };
            microkernels.multiply(part, right, sums, columns, add, prefetched);
            if step.finishes {
                microkernels.finish_rows(
                    sums,
                    columns,
                    self.epilogue(self.rows.start + strip.start),
                );
            }
        }
    }

    /// A transposed left operand has each depth in a cache line of its own, often all in one set of
    /// the cache. One panel would read a copy only once, so then it pays only for depths that are
    /// too far apart for the processor to prefetch.
    fn is_worth_copying(&self, left: Scattered) -> bool {
        let is_one_panel = self.columns.len() <= self.host.microkernels.panel_width();
        let near = if is_one_panel { 32 } else { 4 } * LINE_WORDS;
        let is_far = |pair: &[u32]| pair[0].abs_diff(pair[1]) as usize > near;
        left.columns.len() > 1 && left.columns.windows(2).all(is_far)
    }
}

/// A task's product for one block of the depth.
#[derive(Clone, Copy)]
struct Step<'a> {
    left: Scattered<'a>,
    right: Panels<'a>,
    sums: Strided<'a>,
    /// Whether it adds to the sums, or sets them.
    add: bool,
    /// Whether it then applies the epilogue to them, in place.
    finishes: bool,
    prefetched: &'a [Words<'a>],
}
