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

use super::Twins;
use super::axes::{Axes, steps};
use super::images::{Frame, Images};
use super::routines::{Panels, Routines, Scattered, Strided, Tiles, Transform};
use crate::memory::Words;

const SIDE: usize = 4;
const POINTS: usize = 36;
const TAPS: usize = 9;

/// The sizes of one point's product. All 36 of them should fit the second cache together.
const ROWS: usize = 32;
const DEPTH: usize = 64;
const COLUMNS: usize = 64;
/// One cache line between points keeps them out of each other's sets.
const LEFT_STRIDE: usize = ROWS * DEPTH + 16;
const RIGHT_STRIDE: usize = DEPTH * COLUMNS + 16;
const SUMS_STRIDE: usize = ROWS * COLUMNS + 16;
const RIGHT_WORDS: usize = POINTS * RIGHT_STRIDE;
const SCRATCH: [usize; 3] = [POINTS * LEFT_STRIDE, RIGHT_WORDS, POINTS * SUMS_STRIDE];

/// Whether it is faster than the direct product: the vectors are full, the tiles mostly so, and
/// there are enough of them to repay transforming the filters.
pub(super) fn pays(input: Images, output: Images) -> bool {
    let tiles = tile_count(output);
    input.channels.min(output.channels) >= 16
        && tiles >= 12
        && 2 * tiles * POINTS <= output.batch * output.area() * TAPS
}

fn tile_count(output: Images) -> usize {
    output.batch * output.size[0].div_ceil(SIDE) * output.size[1].div_ceil(SIDE)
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

/// Squares with this side whose elements are `stride` apart, row by row.
fn squares<'a>(words: Words<'a>, starts: &'a [u32], side: usize, stride: usize) -> Tiles<'a> {
    Tiles {
        words,
        starts,
        row_stride: side * stride,
        column_stride: stride,
    }
}

/// The right operand of the first point, among those of all 36 in `words`.
fn right_panels<'a>(routines: &dyn Routines, words: Words<'a>) -> Panels<'a> {
    let width = routines.panel_width();
    Panels {
        words,
        width,
        stride: DEPTH * width,
    }
}

/// Makes one vector of columns of the right operands, with a row for each of `from`.
fn set_right(
    routines: &dyn Routines,
    transform: Transform,
    from: Tiles,
    right: Words,
    column: usize,
) {
    let panels = right_panels(routines, right);
    let rows: [u32; DEPTH] = std::array::from_fn(|row| (row * panels.width) as u32);
    let to = squares(right.skip(panels.offset(column)), &rows, 6, RIGHT_STRIDE);
    routines.transform(transform, from, to);
}

/// A task's 36 products.
struct Products<'a> {
    routines: &'a dyn Routines,
    left: Words<'a>,
    sums: Words<'a>,
    sum_rows: Vec<u32>,
    columns: usize,
}

impl<'a> Products<'a> {
    fn new(twins: &Twins<'a>, [left, sums]: [Words<'a>; 2], rows: usize, columns: usize) -> Self {
        let (routines, sum_rows) = (twins.routines, steps(rows, COLUMNS));
        Self {
            routines,
            left,
            sums,
            sum_rows,
            columns,
        }
    }

    /// Makes the left operands from some channels of some tiles, each tile at one of `starts`.
    fn set_left(&self, images: &Tiled, channels: Range<usize>, tiles: &[u32], starts: &[u32]) {
        for at in (0..channels.len()).step_by(images.lanes) {
            let from = images.tiles(channels.start + at, tiles);
            let to = squares(self.left.skip(at), starts, 6, LEFT_STRIDE);
            self.routines.transform(Transform::Input, from, to);
        }
    }

    /// Meanwhile it fetches `ahead`, which the next transforms would otherwise wait for.
    fn multiply(&self, [rows, depths]: [&[u32]; 2], right: Words, add: bool, ahead: &[Words]) {
        let mut ahead = ahead.chunks(ahead.len().div_ceil(POINTS).max(1));
        for point in 0..POINTS {
            let left = Scattered {
                words: self.left.skip(point * LEFT_STRIDE),
                rows,
                columns: depths,
            };
            let right = right_panels(self.routines, right.skip(point * RIGHT_STRIDE));
            let sums = Strided::adjacent(self.sums.skip(point * SUMS_STRIDE), &self.sum_rows);
            let ahead = ahead.next().unwrap_or_default();
            self.routines
                .multiply(left, right, sums, self.columns, add, ahead);
        }
    }

    /// Transforms one vector of columns of the sums, to a square of vectors with this side for each
    /// row. They are consecutive, in the memory that the left operands no longer need.
    fn finish(&self, transform: Transform, column: usize, side: usize) -> Words<'a> {
        let lanes = self.routines.lanes();
        let from = squares(self.sums.skip(column), &self.sum_rows, 6, SUMS_STRIDE);
        let starts = steps(self.sum_rows.len(), side * side * lanes);
        self.routines
            .transform(transform, from, squares(self.left, &starts, side, lanes));
        self.left
    }
}
