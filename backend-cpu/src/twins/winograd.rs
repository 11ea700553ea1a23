//! 3x3 convolutions by Winograd's F(4x4, 3x3), which needs a quarter of the multiplications.
//!
//! Images are cut into tiles of 4x4 outputs. Once tiles and filters are transformed, each of the 36
//! points of a tile has a matrix product of its own. A task transforms only what it is about to
//! multiply, so the transformed values never leave its core's cache.

use std::ops::Range;

use super::Twins;
use super::axes::{Axes, Blocks, steps};
use super::images::{Frame, Images};
use super::product::splits;
use super::routines::{Finish, Panels, Scattered, Strided, Tiles, Transform};
use crate::memory::Words;

const SIDE: usize = 4;
const POINTS: usize = 36;
const TAPS: usize = 9;

/// The sizes of one point's product. All 36 of them should fit the second cache together.
const MOST_ROWS: usize = 48;
const DEPTH: usize = 32;
const COLUMNS: usize = 64;
/// One cache line between points keeps them out of each other's sets.
const LEFT_STRIDE: usize = MOST_ROWS * DEPTH + 16;
const RIGHT_STRIDE: usize = DEPTH * COLUMNS + 16;
const SUMS_STRIDE: usize = MOST_ROWS * COLUMNS + 16;
const SCRATCH: [usize; 3] = [
    POINTS * LEFT_STRIDE,
    POINTS * RIGHT_STRIDE,
    POINTS * SUMS_STRIDE,
];

/// Whether it is faster than the direct product. The batch has no say, so that an image's result
/// does not depend on its company.
pub(super) fn pays(input: Images, output: Images) -> bool {
    let tiles = output.size[0].div_ceil(SIDE) * output.size[1].div_ceil(SIDE);
    input.channels.min(output.channels) >= 16 && 2 * tiles * POINTS <= output.area() * TAPS
}

pub(super) fn forward(
    twins: &Twins,
    input: Images,
    filters: Words,
    output: Images,
    finish: Finish,
) -> Option<()> {
    let filters = Filters {
        words: filters,
        strides: [TAPS, input.channels * TAPS],
        transform: Transform::Filter,
    };
    convolve(twins, input, filters, output, finish)
}

/// It is a convolution too, by the filters turned round and with their channels exchanged.
pub(super) fn input_gradient(
    twins: &Twins,
    input: Images,
    filters: Words,
    output: Images,
) -> Option<()> {
    let filters = Filters {
        words: filters,
        strides: [input.channels * TAPS, TAPS],
        transform: Transform::TurnedFilter,
    };
    convolve(twins, output, filters, input, Finish::default())
}

#[derive(Clone, Copy)]
struct Filters<'a> {
    words: Words<'a>,
    /// Between the channels that are read, and between those that are written.
    strides: [usize; 2],
    transform: Transform,
}

/// A batch of images in vectors of channels, seen as tiles.
struct Tiled<'a> {
    words: Words<'a>,
    tiles: Axes,
    plane: usize,
    row_stride: usize,
    lanes: usize,
}

impl Tiled<'_> {
    /// Frames `images` for the tiles of `output`, each of which reaches `halo` further than 4x4.
    fn with(
        twins: &Twins,
        images: Images,
        output: Images,
        halo: usize,
        work: impl FnOnce(&Tiled) -> Option<()>,
    ) -> Option<()> {
        let lanes = twins.routines.lanes();
        let [down, across] = output.size.map(|size| size.div_ceil(SIDE));
        let frame = Frame {
            before: [0, 1].map(|axis| (output.size[axis] + halo - images.size[axis]) / 2),
            size: [down, across].map(|tiles| tiles * SIDE + halo),
        };
        images.in_vectors(twins, frame, |words| {
            let row_stride = frame.size[1] * lanes;
            let plane = frame.size[0] * row_stride;
            let strides = [
                images.channels.div_ceil(lanes) * plane,
                SIDE * row_stride,
                SIDE * lanes,
            ];
            let tiles = Axes::new([images.batch, down, across], strides);
            work(&Tiled {
                words,
                tiles,
                plane,
                row_stride,
                lanes,
            })
        })
    }

    /// The vector that starts at `channel`, of the tiles at `starts`.
    fn tiles<'a>(&'a self, channel: usize, starts: &'a [u32]) -> Tiles<'a> {
        Tiles {
            words: self.words.skip(channel / self.lanes * self.plane),
            starts,
            row_stride: self.row_stride,
            column_stride: self.lanes,
        }
    }
}

/// Squares with this side whose elements are `stride` apart, row by row.
fn squares<'a>(words: Words<'a>, starts: &'a [u32], side: usize, stride: usize) -> Tiles<'a> {
    Tiles {
        words,
        starts,
        row_stride: side * stride,
        column_stride: stride,
    }
}

/// A task's 36 products.
struct Products<'a> {
    twins: &'a Twins<'a>,
    left: Words<'a>,
    right: Panels<'a>,
    sums: Words<'a>,
    right_rows: Vec<u32>,
    sum_rows: Vec<u32>,
    columns: usize,
}

impl<'a> Products<'a> {
    fn new(
        twins: &'a Twins,
        [left, right, sums]: [Words<'a>; 3],
        rows: usize,
        columns: usize,
    ) -> Self {
        let width = twins.routines.panel_width();
        Self {
            twins,
            left,
            right: Panels {
                words: right,
                width,
                stride: DEPTH * width,
            },
            sums,
            right_rows: steps(DEPTH, width),
            sum_rows: steps(rows, COLUMNS),
            columns,
        }
    }

    /// Where each vector of columns starts.
    fn vectors(&self) -> impl Iterator<Item = usize> + use<> {
        (0..self.columns).step_by(self.twins.routines.lanes())
    }

    /// Makes the left operands from some channels of some tiles, each tile at one of `starts`.
    fn set_left(&self, images: &Tiled, channels: Range<usize>, tiles: &[u32], starts: &[u32]) {
        for at in (0..channels.len()).step_by(images.lanes) {
            let from = images.tiles(channels.start + at, tiles);
            let to = squares(self.left.skip(at), starts, 6, LEFT_STRIDE);
            self.twins.routines.transform(Transform::Input, from, to);
        }
    }

    /// Makes one vector of columns of the right operands, with a row for each of `from`.
    fn set_right(&self, transform: Transform, from: Tiles, column: usize) {
        let words = self.right.words.skip(self.right.offset(column));
        let to = squares(words, &self.right_rows, 6, RIGHT_STRIDE);
        self.twins.routines.transform(transform, from, to);
    }

    fn multiply(&self, rows: &[u32], depths: &[u32], add: bool) {
        for point in 0..POINTS {
            let left = Scattered {
                words: self.left.skip(point * LEFT_STRIDE),
                rows,
                columns: depths,
            };
            let right = Panels {
                words: self.right.words.skip(point * RIGHT_STRIDE),
                ..self.right
            };
            let sums = Strided::adjacent(self.sums.skip(point * SUMS_STRIDE), &self.sum_rows);
            self.twins
                .routines
                .multiply(left, right, sums, self.columns, add);
        }
    }

    /// Transforms one vector of columns of the sums, to a square of vectors with this side for each
    /// row. They are consecutive, in memory that the right operands no longer need.
    fn finish(&self, transform: Transform, column: usize, side: usize) -> Words<'a> {
        let lanes = self.twins.routines.lanes();
        let from = squares(self.sums.skip(column), &self.sum_rows, 6, SUMS_STRIDE);
        let starts = steps(self.sum_rows.len(), side * side * lanes);
        let to = squares(self.right.words, &starts, side, lanes);
        self.twins.routines.transform(transform, from, to);
        self.right.words
    }
}

/// Each point's product has a row for each tile, and sums over the input's channels.
fn convolve(
    twins: &Twins,
    input: Images,
    filters: Filters,
    output: Images,
    finish: Finish,
) -> Option<()> {
    let (routines, lanes) = (twins.routines, twins.routines.lanes());
    let depths = Blocks::at_most(DEPTH, input.channels, lanes);
    let columns = Blocks::at_most(COLUMNS, output.channels, routines.panel_width());
    Tiled::with(twins, input, output, 2, |input| {
        let down = twins.threads.count().div_ceil(columns.count());
        let rows = input.tiles.len();
        let rows = Blocks::about(down.max(rows.div_ceil(MOST_ROWS)), rows, 2);
        let (tasks, cost) = (
            [columns.count(), rows.count(), 1],
            POINTS * rows.size * DEPTH * COLUMNS,
        );
        twins.each_task(
            tasks,
            cost * depths.count(),
            SCRATCH,
            |[column, row, _], scratch| {
                let (rows, columns) = (rows.get(row), columns.get(column));
                let products = Products::new(twins, scratch, rows.len(), columns.len());
                let (tiles, left_rows) =
                    (input.tiles.offsets(rows.clone()), steps(rows.len(), DEPTH));
                let (left_depths, filter_starts) = (steps(DEPTH, 1), steps(DEPTH, TAPS * lanes));
                let taps = Axes::new([1, DEPTH, TAPS], [0, filters.strides[0], 1])
                    .offsets(0..DEPTH * TAPS);
                for depths in (0..depths.count()).map(|block| depths.get(block)) {
                    for column in products.vectors() {
                        // The left operands are not made yet, so their memory is free.
                        let first = depths.start * filters.strides[0]
                            + (columns.start + column) * filters.strides[1];
                        let from = Strided {
                            words: filters.words.skip(first),
                            rows: &taps[..depths.len() * TAPS],
                            column_stride: filters.strides[1],
                        };
                        let packed = Panels {
                            words: products.left,
                            width: lanes,
                            stride: 0,
                        };
                        routines.pack(from, packed, lanes.min(columns.len() - column));
                        let from = squares(packed.words, &filter_starts[..depths.len()], 3, lanes);
                        products.set_right(filters.transform, from, column);
                    }
                    products.set_left(input, depths.clone(), &tiles, &left_rows);
                    products.multiply(&left_rows, &left_depths[..depths.len()], depths.start > 0);
                }

                let (sources, targets) = pixels(output, rows, lanes);
                for column in products.vectors() {
                    let from = Strided::adjacent(
                        products.finish(Transform::Output, column, SIDE),
                        &sources,
                    );
                    let channel = columns.start + column;
                    let first = channel * output.area();
                    let to = Strided {
                        words: output.words.skip(first),
                        rows: &targets,
                        column_stride: output.area(),
                    };
                    routines.unpack(
                        from,
                        to,
                        lanes.min(columns.len() - column),
                        finish.skip(channel, first),
                    );
                }
            },
        )
    })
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
        let left = (part.start - band * across) * SIDE;
        let count = (part.len() * SIDE).min(width - left);
        let top = band % down * SIDE;
        for row in 0..SIDE.min(height - top) {
            let source = ((part.start - tiles.start) * SIDE + row) * SIDE;
            sources.extend(
                (0..count).map(|x| ((source + x / SIDE * SIDE * SIDE + x % SIDE) * lanes) as u32),
            );
            let target = band / down * images.channels * images.area() + (top + row) * width + left;
            targets.extend(target as u32..(target + count) as u32);
        }
    }
    (sources, targets)
}

/// Each point's product has a row for each of the input's channels, and sums over the tiles.
pub(super) fn weight_gradient(
    twins: &Twins,
    input: Images,
    filters: Words,
    output: Images,
) -> Option<()> {
    let (routines, lanes) = (twins.routines, twins.routines.lanes());
    let rows = Blocks::at_most(MOST_ROWS / 16 * 16, input.channels, lanes);
    let columns = Blocks::at_most(COLUMNS, output.channels, routines.panel_width());
    let filter_len = input.channels * TAPS;
    let len = output.channels * filter_len;
    let tiles = output.batch * output.size[0].div_ceil(SIDE) * output.size[1].div_ceil(SIDE);
    let parts = Blocks::about(splits(len, tiles * SIDE * SIDE), tiles, 1);
    let depths = Blocks::at_most(DEPTH, parts.size, 1);
    let tasks = [columns.count(), rows.count(), parts.count()];
    let cost = (POINTS * rows.size * COLUMNS).saturating_mul(parts.size);

    let run = |input: &Tiled, gradient: &Tiled, result: Words| {
        twins.each_task(tasks, cost, SCRATCH, |[column, row, part], scratch| {
            let (rows, columns) = (rows.get(row), columns.get(column));
            let products = Products::new(twins, scratch, rows.len(), columns.len());
            let (left_rows, left_depths) = (steps(rows.len(), 1), steps(DEPTH, MOST_ROWS));
            for (block, tiles) in depths.within(parts.get(part)).enumerate() {
                let starts = gradient.tiles.offsets(tiles.clone());
                for column in products.vectors() {
                    let from = gradient.tiles(columns.start + column, &starts);
                    products.set_right(Transform::OutputGradient, from, column);
                }
                let left_depths = &left_depths[..tiles.len()];
                products.set_left(
                    input,
                    rows.clone(),
                    &input.tiles.offsets(tiles),
                    left_depths,
                );
                products.multiply(&left_rows, left_depths, block > 0);
            }

            let (sources, targets) = (steps(rows.len() * TAPS, lanes), steps(rows.len() * TAPS, 1));
            for column in products.vectors() {
                let from = Strided::adjacent(
                    products.finish(Transform::FilterGradient, column, 3),
                    &sources,
                );
                let first = part * len + (columns.start + column) * filter_len + rows.start * TAPS;
                let to = Strided {
                    words: result.skip(first),
                    rows: &targets,
                    column_stride: filter_len,
                };
                routines.unpack(
                    from,
                    to,
                    lanes.min(columns.len() - column),
                    Finish::default(),
                );
            }
        })
    };
    Tiled::with(twins, input, output, 2, |input| {
        Tiled::with(twins, output, output, 0, |gradient| {
            twins.add_up(parts.count(), filters, len, |result| {
                run(input, gradient, result)
            })
        })
    })
}
