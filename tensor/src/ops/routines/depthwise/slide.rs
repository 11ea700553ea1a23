//! Cuts a depthwise convolution into tiles, and lists the offsets that each uses.

use std::ops::Range;

use crate::ops::routines::axes::{Axes, Blocks};
use crate::ops::routines::convolution::Convolution;

/// About the pixels of a tile's window, and its width. A larger one would leave the L2 cache, and
/// smaller ones would overlap more.
const WINDOW_PIXELS: usize = 2048;
const WINDOW_WIDTH: usize = 128;

/// How filters slide along one axis, over a padded copy of the source. Its pixel `i` lies at
/// `before + i * spacing`, and a tap of the target's pixel `i` reads at `i * step + tap * dilation`.
#[derive(Clone, Copy)]
struct Axis {
    source: usize,
    target: usize,
    before: isize,
    spacing: usize,
    step: usize,
    taps: usize,
    dilation: usize,
}

impl Axis {
    /// The length of the window that this many of the target's pixels read.
    fn window(&self, pixels: usize) -> usize {
        (pixels - 1) * self.step + (self.taps - 1) * self.dilation + 1
    }

    /// The source's pixels in the window of `targets`, and where in it the first of them lies.
    fn sources(&self, targets: &Range<usize>) -> (Range<usize>, usize) {
        let start = (targets.start * self.step) as isize - self.before;
        let end = start + self.window(targets.len()) as isize;
        let [first, end] = [start, end].map(|it| (it.max(0) as usize).div_ceil(self.spacing));
        let place = (first * self.spacing) as isize - start;
        (first..end.min(self.source).max(first), place as usize)
    }

    /// The taps of a target's pixel that do not fall between the source's pixels.
    fn taps_of(self, pixel: usize) -> impl Iterator<Item = usize> {
        let position = move |tap| (pixel * self.step + tap * self.dilation) as isize - self.before;
        let lands = move |&tap: &usize| position(tap) % self.spacing as isize == 0;
        (0..self.taps).filter(lands)
    }
}

/// A depthwise convolution from a source to a target, cut into tiles of the target.
pub(super) struct Slide {
    axes: [Axis; 2],
    tiles: [Blocks; 2],
    is_flipped: bool,
}

/// The offsets that a tile uses. The window and the sums have a vector for each pixel.
pub(super) struct Tile {
    /// The source's pixels, in a plane and in the window.
    pub sources: Vec<u32>,
    pub places: Vec<u32>,
    /// The target's pixels, in a plane and among the sums.
    pub targets: Vec<u32>,
    pub sums: Vec<u32>,
    pub phases: Vec<Phase>,
}

/// The pixels of a tile that have the same taps.
pub(super) struct Phase {
    /// In the window, and among the sums.
    pub pixels: Vec<u32>,
    pub sums: Vec<u32>,
    /// In the window from a pixel, and in a filter.
    pub taps: Vec<u32>,
    pub weights: Vec<u32>,
}

impl Slide {
    pub fn forward(it: &Convolution) -> Self {
        Self::new(false, |axis| Axis {
            source: it.input.size[axis],
            target: it.output.size[axis],
            before: it.padding[axis] as isize,
            spacing: 1,
            step: it.stride[axis],
            taps: it.kernel[axis],
            dilation: it.dilation[axis],
        })
    }

    /// The input's gradient: flipped filters slide over the output's, spread out by the stride.
    pub fn backward(it: &Convolution) -> Self {
        Self::new(true, |axis| Axis {
            source: it.output.size[axis],
            target: it.input.size[axis],
            before: it.span(axis) as isize - it.padding[axis] as isize,
            spacing: it.stride[axis],
            step: 1,
            taps: it.kernel[axis],
            dilation: it.dilation[axis],
        })
    }

    fn new(is_flipped: bool, axis: impl Fn(usize) -> Axis) -> Self {
        // A tile is at least as large as a filter, or its window would be mostly overlap.
        let cut = |axis: Axis, len: usize| {
            let len = len.max(axis.window(1)).div_ceil(axis.step);
            Blocks::at_most(len, axis.target, 1)
        };
        let [y, x] = [0, 1].map(axis);
        let across = cut(x, WINDOW_WIDTH);
        Self {
            axes: [y, x],
            tiles: [cut(y, WINDOW_PIXELS / x.window(across.size)), across],
            is_flipped,
        }
    }

    pub fn tile_count(&self) -> usize {
        self.tiles[0].count() * self.tiles[1].count()
    }

    pub fn tile_pixels(&self) -> usize {
        self.tiles[0].size * self.tiles[1].size
    }

    pub fn window_pixels(&self) -> usize {
        let [height, width] = [0, 1].map(|at| self.axes[at].window(self.tiles[at].size));
        height.saturating_mul(width)
    }

    pub fn taps(&self) -> usize {
        self.axes[0].taps * self.axes[1].taps
    }

    /// The offsets for one tile, if a vector has this many lanes.
    pub fn tile(&self, index: usize, lanes: usize) -> Tile {
        let ([y, x], across) = (self.axes, self.tiles[1].count());
        let (rows, columns) = (
            self.tiles[0].get(index / across),
            self.tiles[1].get(index % across),
        );
        let ((source_rows, top), (source_columns, left)) = (y.sources(&rows), x.sources(&columns));
        // The steps to the pixel below and to the next one, in the window and among the sums.
        let window = [x.window(columns.len()) * lanes, lanes];
        let sums = [columns.len() * lanes, lanes];
        let phase = |[row, column]: [usize; 2]| {
            let size = [
                (rows.len() - row).div_ceil(y.spacing),
                (columns.len() - column).div_ceil(x.spacing),
            ];
            let steps = [y.step * window[0], x.step * window[1]];
            let (mut taps, mut weights) = (Vec::new(), Vec::new());
            for i in y.taps_of(rows.start + row) {
                for j in x.taps_of(columns.start + column) {
                    let tap = i * x.taps + j;
                    let weight = if self.is_flipped {
                        self.taps() - 1 - tap
                    } else {
                        tap
                    };
                    taps.push((i * y.dilation * window[0] + j * x.dilation * window[1]) as u32);
                    weights.push((weight * lanes) as u32);
                }
            }
            Phase {
                pixels: grid(steps, [row, column], size, [y.spacing, x.spacing]),
                sums: grid(sums, [row, column], size, [y.spacing, x.spacing]),
                taps,
                weights,
            }
        };
        let [tall, wide] = [y.spacing.min(rows.len()), x.spacing.min(columns.len())];
        let sources = [source_rows.len(), source_columns.len()];
        let targets = [rows.len(), columns.len()];
        Tile {
            sources: grid(
                [x.source, 1],
                [source_rows.start, source_columns.start],
                sources,
                [1; 2],
            ),
            places: grid(window, [top, left], sources, [y.spacing, x.spacing]),
            targets: grid([x.target, 1], [rows.start, columns.start], targets, [1; 2]),
            sums: grid(sums, [0; 2], targets, [1; 2]),
            phases: Vec::from_iter((0..tall * wide).map(|at| phase([at / wide, at % wide]))),
        }
    }
}

/// In a plane with these strides, the offsets of `size` pixels that are `steps` apart from `corner`.
fn grid(strides: [usize; 2], corner: [usize; 2], size: [usize; 2], steps: [usize; 2]) -> Vec<u32> {
    if size.contains(&0) {
        return Vec::new();
    }
    let [down, across] = [0, 1].map(|axis| steps[axis].wrapping_mul(strides[axis]));
    let axes = Axes::new([1, size[0], size[1]], [0, down, across]);
    let start = corner[0] * strides[0] + corner[1] * strides[1];
    axes.starting_at(start).offsets(0..axes.len())
}
