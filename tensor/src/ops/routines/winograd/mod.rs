//! 3x3 convolutions by Winograd's F(4x4, 3x3), which needs a quarter of the multiplications.
//!
//! Images are cut into tiles of 4x4 outputs. Once tiles and filters are transformed, each of the 36
//! points of a tile has a matrix product of its own. A task transforms only the tiles that it is
//! about to multiply, so they never leave its core's cache.

mod convolve;
mod weight_gradient;

use std::ops::Range;

pub(super) use convolve::{forward, input_gradient};
pub(super) use weight_gradient::weight_gradient;

use tripod::Result;

use super::axes::{Axes, strided_offsets};
use super::images::{Images, Padding, Shape};
use super::microkernels::{MAX_LANES, Microkernels, Panels, Scattered, Strided, Tiles, Transform};
use super::{Host, MAX_WORKSPACE_WORDS};
use crate::ops::routines::words::Words;

const SIDE: usize = 4;
const POINTS: usize = 36;
const TAPS: usize = 9;

/// The sizes of one point's product. All 36 of them should fit the L2 cache together.
const ROWS: usize = 32;
const DEPTH: usize = 64;
const COLUMNS: usize = 64;
/// One cache line between points keeps them in different cache sets.
const LEFT_STRIDE: usize = ROWS * DEPTH + 16;
const RIGHT_STRIDE: usize = DEPTH * COLUMNS + 16;
const SUMS_STRIDE: usize = ROWS * COLUMNS + 16;
const RIGHT_WORDS: usize = POINTS * RIGHT_STRIDE;
const SCRATCH: [usize; 3] = [POINTS * LEFT_STRIDE, RIGHT_WORDS, POINTS * SUMS_STRIDE];

/// Whether it is faster than the direct product: the vectors are full, the tiles mostly so, and
/// there are enough of them to repay transforming the filters.
pub(super) fn is_faster(input: Shape, output: Shape) -> bool {
    let tiles = tile_count(output);
    input.channels.min(output.channels) >= 16
        && tiles >= 12
        && 2 * tiles * POINTS <= output.batch * output.area() * TAPS
}

/// Whether the padded, channel-blocked copy of these images fits, on any instruction set.
pub(super) fn fits_workspace(images: Shape) -> bool {
    // Padding adds at most two pixels on each side, and rounding up to whole tiles three more.
    let [height, width] = images.size.map(|size| size + 7);
    let factors = [
        images.batch,
        images.channels.next_multiple_of(MAX_LANES),
        height,
        width,
    ];
    factors.into_iter().fold(1, usize::saturating_mul) <= MAX_WORKSPACE_WORDS
}

fn tile_count(output: Shape) -> usize {
    output.batch * output.size[0].div_ceil(SIDE) * output.size[1].div_ceil(SIDE)
}

/// A batch of images blocked by channel, with the offset of each tile.
struct Tiled<'a> {
    words: Words<'a>,
    tiles: Axes,
    plane: usize,
    row_stride: usize,
    lanes: usize,
}

impl Tiled<'_> {
    /// Pads `images` for the tiles of `output`. Each tile is 4 + `halo` pixels on a side.
    fn with(
        host: &Host,
        images: Images,
        output: Images,
        halo: usize,
        work: impl FnOnce(&Tiled) -> Result<()>,
    ) -> Result<()> {
        let lanes = host.microkernels.lanes();
        let [down, across] = output.size.map(|size| size.div_ceil(SIDE));
        let padding = Padding {
            before: [0, 1].map(|axis| (output.size[axis] + halo - images.size[axis]) / 2),
            size: [down, across].map(|tiles| tiles * SIDE + halo),
        };
        images.with_channel_blocks(host, padding, |words| {
            let row_stride = padding.size[1] * lanes;
            let plane = padding.size[0] * row_stride;
            let image = images.channels.div_ceil(lanes) * plane;
            let strides = [image, SIDE * row_stride, SIDE * lanes];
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

/// Row-major tiles of `side` by `side` elements that are `stride` apart.
fn squares<'a>(words: Words<'a>, starts: &'a [u32], side: usize, stride: usize) -> Tiles<'a> {
    Tiles {
        words,
        starts,
        row_stride: side * stride,
        column_stride: stride,
    }
}

/// The right operand of the first point, among those of all 36 in `words`.
fn right_panels<'a>(microkernels: &dyn Microkernels, words: Words<'a>) -> Panels<'a> {
    let width = microkernels.panel_width();
    Panels {
        words,
        width,
        stride: DEPTH * width,
    }
}

/// Transforms `from` into one vector of columns of the right operands, one row for each tile.
fn set_right(
    microkernels: &dyn Microkernels,
    transform: Transform,
    from: Tiles,
    right: Words,
    column: usize,
) {
    let panels = right_panels(microkernels, right);
    let rows: [u32; DEPTH] = std::array::from_fn(|row| (row * panels.width) as u32);
    let to = squares(right.skip(panels.offset(column)), &rows, 6, RIGHT_STRIDE);
    microkernels.transform(transform, from, to);
}

/// A task's 36 products.
struct Products<'a> {
    microkernels: &'a dyn Microkernels,
    left: Words<'a>,
    sums: Words<'a>,
    sum_rows: Vec<u32>,
    columns: usize,
}

impl<'a> Products<'a> {
    fn new(host: &Host<'a>, [left, sums]: [Words<'a>; 2], rows: usize, columns: usize) -> Self {
        let (microkernels, sum_rows) = (host.microkernels, strided_offsets(rows, COLUMNS));
        Self {
            microkernels,
            left,
            sums,
            sum_rows,
            columns,
        }
    }

    /// Transforms some channels of some tiles into the left operands. Each tile goes to one of `starts`.
    fn set_left(&self, images: &Tiled, channels: Range<usize>, tiles: &[u32], starts: &[u32]) {
        for at in (0..channels.len()).step_by(images.lanes) {
            let from = images.tiles(channels.start + at, tiles);
            let to = squares(self.left.skip(at), starts, 6, LEFT_STRIDE);
            self.microkernels.transform(Transform::Input, from, to);
        }
    }

    /// Runs all 36 products, and prefetches the memory that the next transforms will read.
    fn multiply(&self, [rows, depths]: [&[u32]; 2], right: Words, add: bool, prefetched: &[Words]) {
        let mut prefetched = prefetched.chunks(prefetched.len().div_ceil(POINTS).max(1));
        for point in 0..POINTS {
            let left = Scattered {
                words: self.left.skip(point * LEFT_STRIDE),
                rows,
                columns: depths,
            };
            let right = right_panels(self.microkernels, right.skip(point * RIGHT_STRIDE));
            let sums = Strided::adjacent(self.sums.skip(point * SUMS_STRIDE), &self.sum_rows);
            let prefetched = prefetched.next().unwrap_or_default();
            self.microkernels
                .multiply(left, right, sums, self.columns, add, prefetched);
        }
    }

    /// Transforms one vector of columns of the sums. Each row gives `side` by `side` vectors, which
    /// are stored consecutively in the memory that the left operands no longer need.
    fn transform_sums(&self, transform: Transform, column: usize, side: usize) -> Words<'a> {
        let lanes = self.microkernels.lanes();
        let from = squares(self.sums.skip(column), &self.sum_rows, 6, SUMS_STRIDE);
        let starts = strided_offsets(self.sum_rows.len(), side * side * lanes);
        self.microkernels
            .transform(transform, from, squares(self.left, &starts, side, lanes));
        self.left
    }
}
