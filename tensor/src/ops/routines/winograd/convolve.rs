//! A convolution, or its gradient for the input. Each point's product has a row for each tile, and
//! sums over the channels that are read.

use std::ops::Range;

use tripod::Result;

use super::{COLUMNS, DEPTH, RIGHT_WORDS, ROWS, SCRATCH, SIDE, TAPS};
use super::{Products, Tiled, set_right, squares, tile_count};
use crate::ops::routines::Host;
use crate::ops::routines::axes::{Axes, Blocks, strided_offsets};
use crate::ops::routines::images::Images;
use crate::ops::routines::microkernels::{Epilogue, Microkernels, Panels, Strided, Transform};
use crate::ops::routines::words::Words;

/// With this many blocks of tiles, the filters are transformed once for all of them.
const BLOCKS_WORTH_SHARING: usize = 4;
/// Transformed filters are shared only up to this size, so that they stay in the last-level cache.
const MAX_SHARED_WORDS: usize = 3 << 20;

pub(in crate::ops::routines) fn forward(
    host: &Host,
    input: Images,
    filters: Words,
    output: Images,
    epilogue: Epilogue,
) -> Result<()> {
    let strides = [TAPS, input.channels * TAPS];
    let filters = Filters::new(filters, strides, Transform::Filter);
    Convolution::new(host, input, filters, output, epilogue).run(input)
}

/// It is a convolution too, by the filters rotated by 180 degrees and with their channels swapped.
pub(in crate::ops::routines) fn input_gradient(
    host: &Host,
    input: Images,
    filters: Words,
    output: Images,
) -> Result<()> {
    let strides = [input.channels * TAPS, TAPS];
    let filters = Filters::new(filters, strides, Transform::RotatedFilter);
    Convolution::new(host, output, filters, input, Epilogue::default()).run(output)
}

struct Filters<'a> {
    words: Words<'a>,
    /// The strides of the source channels and of the destination channels.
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

    /// Transforms such a block into the right operands, using `spare` as scratch.
    fn set_right(
        &self,
        microkernels: &dyn Microkernels,
        [read, written]: [Range<usize>; 2],
        right: Words,
        spare: Words,
    ) {
        let lanes = microkernels.lanes();
        let starts = strided_offsets(read.len(), TAPS * lanes);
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
            microkernels.pack(from, packed, lanes.min(written.end - channel));
            let from = squares(spare, &starts, 3, lanes);
            set_right(
                microkernels,
                self.transform,
                from,
                right,
                channel - written.start,
            );
        }
    }
}

struct Convolution<'a> {
    host: &'a Host<'a>,
    filters: Filters<'a>,
    output: Images<'a>,
    epilogue: Epilogue<'a>,
    rows: Blocks,
    depths: Blocks,
    columns: Blocks,
}

impl<'a> Convolution<'a> {
    fn new(
        host: &'a Host,
        input: Images,
        filters: Filters<'a>,
        output: Images<'a>,
        epilogue: Epilogue<'a>,
    ) -> Self {
        let columns = Blocks::at_most(COLUMNS, output.channels, host.microkernels.panel_width());
        let tiles = tile_count(output.shape);
        let down = host.balanced(tiles.div_ceil(ROWS), columns.count());
        Self {
            host,
            filters,
            output,
            epilogue,
            rows: Blocks::about(down, tiles, 2),
            depths: Blocks::at_most(DEPTH, input.channels, host.microkernels.lanes()),
            columns,
        }
    }

    fn run(&self, input: Images) -> Result<()> {
        let (host, blocks) = (self.host, [self.depths.count(), self.columns.count(), 1]);
        let shared_words = (blocks[0] * blocks[1]).saturating_mul(RIGHT_WORDS);
        Tiled::with(host, input, self.output, 2, |input| {
            if self.rows.count() < BLOCKS_WORTH_SHARING || shared_words > MAX_SHARED_WORDS {
                return self.for_each_task(input, None);
            }
            host.with_workspace(shared_words, |shared| {
                let spare = [DEPTH * TAPS * host.microkernels.lanes()];
                host.for_each_task(
                    blocks,
                    16 * RIGHT_WORDS,
                    spare,
                    |[depth, column, _], [spare]| {
                        let block = [self.depths.get(depth), self.columns.get(column)];
                        let right = self.shared_block(shared, depth, column);
                        self.filters
                            .set_right(host.microkernels, block, right, spare);
                    },
                )?;
                self.for_each_task(input, Some(shared))
            })
        })
    }

    fn shared_block<'b>(&self, shared: Words<'b>, depth: usize, column: usize) -> Words<'b> {
        shared.skip((column * self.depths.count() + depth) * RIGHT_WORDS)
    }

    fn for_each_task(&self, input: &Tiled, shared: Option<Words>) -> Result<()> {
        let tasks = [self.rows.count(), self.columns.count(), 1];
        let cost = self.rows.size * RIGHT_WORDS * self.depths.count();
        self.host.for_each_task(
            tasks,
            cost,
            SCRATCH,
            |[row, column, _], [left, own_right, sums]| {
                let (rows, columns) = (self.rows.get(row), self.columns.get(column));
                let products = Products::new(self.host, [left, sums], rows.len(), columns.len());
                let (tiles, left_rows) = (
                    input.tiles.offsets(rows.clone()),
                    strided_offsets(rows.len(), DEPTH),
                );
                for depth in 0..self.depths.count() {
                    let depths = self.depths.get(depth);
                    let (right, prefetched) = match shared {
                        Some(shared) => (self.shared_block(shared, depth, column), Vec::new()),
                        None => {
                            let block = [depths.clone(), columns.clone()];
                            self.filters
                                .set_right(products.microkernels, block, own_right, left);
                            (
                                own_right,
                                self.filters
                                    .block(self.depths.get(depth + 1), columns.clone()),
                            )
                        }
                    };
                    let left_depths = strided_offsets(depths.len(), 1);
                    products.set_left(input, depths, &tiles, &left_rows);
                    products.multiply([&left_rows, &left_depths], right, depth > 0, &prefetched);
                }
                self.write(&products, rows, columns);
            },
        )
    }

    fn write(&self, products: &Products, tiles: Range<usize>, channels: Range<usize>) {
        let (lanes, area) = (products.microkernels.lanes(), self.output.area());
        let (sources, targets) = pixels(self.output, tiles, lanes);
        for channel in channels.clone().step_by(lanes) {
            let squares =
                products.transform_sums(Transform::Output, channel - channels.start, SIDE);
            let to = Strided {
                words: self.output.words.skip(channel * area),
                rows: &targets,
                column_stride: area,
            };
            let (from, count) = (
                Strided::adjacent(squares, &sources),
                lanes.min(channels.end - channel),
            );
            products.microkernels.unpack(
                from,
                to,
                count,
                self.epilogue.skip(channel, channel * area),
            );
        }
    }
}

/// For each pixel of some tiles, in image order: its offset in the transformed tiles, and its offset
/// in the images' first channel.
fn pixels(images: Images, tiles: Range<usize>, lanes: usize) -> (Vec<u32>, Vec<u32>) {
    let [height, width] = images.size;
    let [down, across] = images.size.map(|size| size.div_ceil(SIDE));
    let max = tiles.len() * SIDE * SIDE;
    let (mut sources, mut targets) = (Vec::with_capacity(max), Vec::with_capacity(max));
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
