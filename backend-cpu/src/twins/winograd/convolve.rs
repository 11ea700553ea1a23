//! A convolution, or its gradient for the input. Each point's product has a row for each tile, and
//! sums over the channels that are read.

use std::ops::Range;

use super::{COLUMNS, DEPTH, RIGHT_WORDS, ROWS, SCRATCH, SIDE, TAPS};
use super::{Products, Tiled, set_right, squares, tile_count};
use crate::memory::Words;
use crate::twins::Twins;
use crate::twins::axes::{Axes, Blocks, steps};
use crate::twins::images::Images;
use crate::twins::routines::{Finish, Panels, Routines, Strided, Transform};

/// With this many blocks of tiles, the filters are transformed once for all of them...
const BLOCKS_WORTH_SHARING: usize = 4;
/// ...if that stays in the last cache.
const MOST_SHARED_WORDS: usize = 3 << 20;

pub(in crate::twins) fn forward(
    twins: &Twins,
    input: Images,
    filters: Words,
    output: Images,
    finish: Finish,
) -> Option<()> {
    let strides = [TAPS, input.channels * TAPS];
    let filters = Filters::new(filters, strides, Transform::Filter);
    Convolution::new(twins, input, filters, output, finish).run(input)
}

/// It is a convolution too, by the filters turned round and with their channels exchanged.
pub(in crate::twins) fn input_gradient(
    twins: &Twins,
    input: Images,
    filters: Words,
    output: Images,
) -> Option<()> {
    let strides = [input.channels * TAPS, TAPS];
    let filters = Filters::new(filters, strides, Transform::TurnedFilter);
    Convolution::new(twins, output, filters, input, Finish::default()).run(output)
}

struct Filters<'a> {
    words: Words<'a>,
    /// Between the channels that are read, and between those that are written.
    strides: [usize; 2],
    transform: Transform,
    /// The offset of each tap of a block of channels that are read.
    taps: Vec<u32>,
}

impl<'a> Filters<'a> {
    fn new(words: Words<'a>, strides: [usize; 2], transform: Transform) -> Self {
        let taps = Axes::new([1, DEPTH, TAPS], [0, strides[0], 1]).offsets(0..DEPTH * TAPS);
        Self {
            words,
            strides,
            transform,
            taps,
        }
    }

    /// The runs of words that hold the filters from some channels to some others.
    fn block(&self, read: Range<usize>, written: Range<usize>) -> Vec<Words<'a>> {
        let (outer, inner, stride) = match self.strides {
            [TAPS, stride] => (written, read, stride),
            [stride, _] => (read, written, stride),
        };
        let (start, len) = (inner.start * TAPS, inner.len() * TAPS);
        outer
            .map(|at| self.words.skip(at * stride + start).first(len))
            .collect()
    }

    /// Makes the right operands from such a block, by way of `spare`.
    fn set_right(
        &self,
        routines: &dyn Routines,
        [read, written]: [Range<usize>; 2],
        right: Words,
        spare: Words,
    ) {
        let lanes = routines.lanes();
        let starts = steps(read.len(), TAPS * lanes);
        for channel in written.clone().step_by(lanes) {
            let from = Strided {
                words: self
                    .words
                    .skip(read.start * self.strides[0] + channel * self.strides[1]),
                rows: &self.taps[..read.len() * TAPS],
                column_stride: self.strides[1],
            };
            let packed = Panels {
                words: spare,
                width: lanes,
                stride: 0,
            };
            routines.pack(from, packed, lanes.min(written.end - channel));
            let from = squares(spare, &starts, 3, lanes);
            set_right(
                routines,
                self.transform,
                from,
                right,
                channel - written.start,
            );
        }
    }
}

struct Convolution<'a> {
    twins: &'a Twins<'a>,
    filters: Filters<'a>,
    output: Images<'a>,
    finish: Finish<'a>,
    rows: Blocks,
    depths: Blocks,
    columns: Blocks,
}

impl<'a> Convolution<'a> {
    fn new(
        twins: &'a Twins,
        input: Images,
        filters: Filters<'a>,
        output: Images<'a>,
        finish: Finish<'a>,
    ) -> Self {
        let columns = Blocks::at_most(COLUMNS, output.channels, twins.routines.panel_width());
        let tiles = tile_count(output);
        let down = twins.evenly(tiles.div_ceil(ROWS), columns.count());
        Self {
            twins,
            filters,
            output,
            finish,
            rows: Blocks::about(down, tiles, 2),
            depths: Blocks::at_most(DEPTH, input.channels, twins.routines.lanes()),
            columns,
        }
    }

    fn run(&self, input: Images) -> Option<()> {
        let (twins, blocks) = (self.twins, [self.depths.count(), self.columns.count(), 1]);
        let shared_words = (blocks[0] * blocks[1]).saturating_mul(RIGHT_WORDS);
        Tiled::with(twins, input, self.output, 2, |input| {
            if self.rows.count() < BLOCKS_WORTH_SHARING || shared_words > MOST_SHARED_WORDS {
                return self.each_task(input, None);
            }
            twins.with_shared(shared_words, |shared| {
                let spare = [DEPTH * TAPS * twins.routines.lanes()];
                twins.each_task(
                    blocks,
                    16 * RIGHT_WORDS,
                    spare,
                    |[depth, column, _], [spare]| {
                        let block = [self.depths.get(depth), self.columns.get(column)];
                        let right = self.shared_block(shared, depth, column);
                        self.filters.set_right(twins.routines, block, right, spare);
                    },
                )?;
                self.each_task(input, Some(shared))
            })
        })
    }

    fn shared_block<'b>(&self, shared: Words<'b>, depth: usize, column: usize) -> Words<'b> {
        shared.skip((column * self.depths.count() + depth) * RIGHT_WORDS)
    }

    fn each_task(&self, input: &Tiled, shared: Option<Words>) -> Option<()> {
        let tasks = [self.rows.count(), self.columns.count(), 1];
        let cost = self.rows.size * RIGHT_WORDS * self.depths.count();
        self.twins.each_task(
            tasks,
            cost,
            SCRATCH,
            |[row, column, _], [left, own_right, sums]| {
                let (rows, columns) = (self.rows.get(row), self.columns.get(column));
                let products = Products::new(self.twins, [left, sums], rows.len(), columns.len());
                let (tiles, left_rows) =
                    (input.tiles.offsets(rows.clone()), steps(rows.len(), DEPTH));
                for depth in 0..self.depths.count() {
                    let depths = self.depths.get(depth);
                    let (right, ahead) = match shared {
                        Some(shared) => (self.shared_block(shared, depth, column), Vec::new()),
                        None => {
                            let block = [depths.clone(), columns.clone()];
                            self.filters
                                .set_right(products.routines, block, own_right, left);
                            (
                                own_right,
                                self.filters
                                    .block(self.depths.get(depth + 1), columns.clone()),
                            )
                        }
                    };
                    let left_depths = steps(depths.len(), 1);
                    products.set_left(input, depths, &tiles, &left_rows);
                    products.multiply([&left_rows, &left_depths], right, depth > 0, &ahead);
                }
                self.write(&products, rows, columns);
            },
        )
    }

    fn write(&self, products: &Products, tiles: Range<usize>, channels: Range<usize>) {
        let (lanes, area) = (products.routines.lanes(), self.output.area());
        let (sources, targets) = pixels(self.output, tiles, lanes);
        for channel in channels.clone().step_by(lanes) {
            let squares = products.finish(Transform::Output, channel - channels.start, SIDE);
            let to = Strided {
                words: self.output.words.skip(channel * area),
                rows: &targets,
                column_stride: area,
            };
            let (from, count) = (
                Strided::adjacent(squares, &sources),
                lanes.min(channels.end - channel),
            );
            products
                .routines
                .unpack(from, to, count, self.finish.skip(channel, channel * area));
        }
    }
}

/// The pixels of some tiles in the order of the images: each one's offset among consecutive squares
/// of vectors, and its offset in the images' first channel.
fn pixels(images: Images, tiles: Range<usize>, lanes: usize) -> (Vec<u32>, Vec<u32>) {
    let [height, width] = images.size;
    let [down, across] = images.size.map(|size| size.div_ceil(SIDE));
    let most = tiles.len() * SIDE * SIDE;
    let (mut sources, mut targets) = (Vec::with_capacity(most), Vec::with_capacity(most));
    for band in tiles.start / across..tiles.end.div_ceil(across) {
        let part = tiles.start.max(band * across)..tiles.end.min((band + 1) * across);
        let (top, left) = (band % down * SIDE, (part.start - band * across) * SIDE);
        let count = (part.len() * SIDE).min(width - left);
        for row in 0..SIDE.min(height - top) {
            let first = ((part.start - tiles.start) * SIDE + row) * SIDE;
            let source = |x| (first + x / SIDE * SIDE * SIDE + x % SIDE) * lanes;
            sources.extend((0..count).map(|x| source(x) as u32));
            let target = band / down * images.channels * images.area() + (top + row) * width + left;
            targets.extend(target as u32..(target + count) as u32);
        }
    }
    (sources, targets)
}
