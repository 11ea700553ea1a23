//! Depthwise convolution and its gradients.
//!
//! A task transposes one tile of a vector of groups into its core's cache, so that groups fill the
//! lanes whatever the image's size, stride and dilation. It slides the filters over that window.

use std::ops::Range;

use tripod::Result;

use super::Host;
use super::axes::{Axes, Blocks, strided_offsets};
use super::convolution::Convolution;
use super::images::Images;
use super::microkernels::{Epilogue, Scattered, Strided};
use super::words::Words;

/// With fewer groups, most lanes would be idle.
const MIN_GROUPS: usize = 4;
/// About the pixels of a tile, and its greatest width. Larger tiles would leave the L2 cache, and
/// smaller ones would overlap more.
const TILE_PIXELS: usize = 2048;
const TILE_WIDTH: usize = 128;
/// A huge dilation or stride can make a window larger than this, and nearly all of it unused.
const MAX_WINDOW_PIXELS: usize = 1 << 16;
/// The tasks of a filter's gradient. Rounding depends on it, so it must not depend on the threads.
const GRADIENT_TASKS: usize = 32;

/// Whether this is a depthwise convolution whose groups fill vectors better than a group's outputs.
pub(super) fn suits(it: &Convolution) -> bool {
    let fits = |slide: Slide| slide.window_pixels() <= MAX_WINDOW_PIXELS;
    it.inputs == 1
        && it.groups >= it.outputs.max(MIN_GROUPS)
        && fits(Slide::forward(it))
        && fits(Slide::backward(it))
}

pub(super) fn forward(
    host: &Host,
    it: &Convolution,
    input: Images,
    filters: Words,
    output: Images,
    epilogue: Epilogue,
) -> Result<()> {
    Slide::forward(it).convolve(host, input, filters, output, epilogue)
}

pub(super) fn input_gradient(
    host: &Host,
    it: &Convolution,
    input: Images,
    filters: Words,
    output: Images,
) -> Result<()> {
    Slide::backward(it).convolve(host, output, filters, input, Epilogue::default())
}

/// Each tile of each run of images is a split-K slice.
pub(super) fn weight_gradient(
    host: &Host,
    it: &Convolution,
    input: Images,
    filters: Words,
    output: Images,
) -> Result<()> {
    let (slide, microkernels) = (Slide::forward(it), host.microkernels);
    let (lanes, taps) = (microkernels.lanes(), it.filter_len());
    let (tiles, blocks) = (slide.tile_count(), it.groups.div_ceil(lanes));
    let images = Blocks::about(GRADIENT_TASKS.div_ceil(tiles * blocks), input.batch, 1);
    let splits = tiles * images.count();
    let blocks = Blocks::about(GRADIENT_TASKS.div_ceil(splits), blocks, 1);
    let weights = it.outputs * taps;
    let (in_memory, in_lanes) = (strided_offsets(weights, 1), strided_offsets(weights, lanes));
    let scratch = [slide.window_pixels(), slide.tile_pixels(), weights].map(|it| it * lanes);
    let tasks = [tiles, images.count(), blocks.count()];
    let cost = slide.cost(lanes).saturating_mul(images.size * blocks.size);
    let len = it.groups * weights;
    host.with_split_k(splits, filters, len, |partials| {
        host.for_each_task(
            tasks,
            cost,
            scratch,
            |[place, run, part], [window, grad, sums]| {
                let tile = slide.tile(place, lanes);
                let Phase {
                    pixels,
                    taps: tap_offsets,
                    ..
                } = &tile.phases[0];
                let left = Scattered {
                    words: window,
                    rows: tap_offsets,
                    columns: pixels,
                };
                let grad = Strided::adjacent(grad, &tile.sums);
                window.fill_zero();
                for block in blocks.get(part) {
                    let groups = slide.block(block, lanes);
                    sums.fill_zero();
                    for image in images.get(run) {
                        let from = slide.channels(input, image, &groups, 0, &tile.sources);
                        microkernels.pack_lanes(
                            from,
                            Strided::adjacent(window, &tile.places),
                            groups.len(),
                        );
                        for (filter, rows) in in_lanes.chunks(taps).enumerate() {
                            let from =
                                slide.channels(output, image, &groups, filter, &tile.targets);
                            microkernels.pack_lanes(from, grad, groups.len());
                            microkernels.multiply_lanes(
                                left,
                                grad,
                                Strided::adjacent(sums, rows),
                                true,
                            );
                        }
                    }
                    let partial = partials.skip((run * tiles + place) * len);
                    let (from, to) = (
                        Strided::adjacent(sums, &in_lanes),
                        by_group(partial, &groups, &in_memory),
                    );
                    microkernels.unpack(from, to, groups.len(), Epilogue::default());
                }
            },
        )
    })
}

/// A matrix with a column for each of `groups`, of which each has a word for each of `rows`.
fn by_group<'a>(words: Words<'a>, groups: &Range<usize>, rows: &'a [u32]) -> Strided<'a> {
    Strided {
        words: words.skip(groups.start * rows.len()),
        rows,
        column_stride: rows.len(),
    }
}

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
    fn taps_of(&self, pixel: usize) -> Vec<usize> {
        let position = |tap| (pixel * self.step + tap * self.dilation) as isize - self.before;
        let lands = |&tap: &usize| position(tap) % self.spacing as isize == 0;
        (0..self.taps).filter(lands).collect()
    }
}

/// A depthwise convolution from a source to a target, cut into tiles of the target.
struct Slide {
    axes: [Axis; 2],
    tiles: [Blocks; 2],
    groups: usize,
    /// The filters of one group.
    multiplier: usize,
    is_flipped: bool,
}

/// The offsets that a tile uses. Those into a task's own memory count whole vectors of words.
struct Tile {
    /// The source's pixels, in a plane and in the window.
    sources: Vec<u32>,
    places: Vec<u32>,
    /// The target's pixels, in a plane and among the sums.
    targets: Vec<u32>,
    sums: Vec<u32>,
    phases: Vec<Phase>,
}

/// The pixels of a tile that have the same taps.
struct Phase {
    /// In the window, and among the sums.
    pixels: Vec<u32>,
    sums: Vec<u32>,
    /// In the window from a pixel, and in a filter.
    taps: Vec<u32>,
    weights: Vec<u32>,
}

impl Slide {
    fn forward(it: &Convolution) -> Self {
        Self::new(it, false, |axis| Axis {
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
    fn backward(it: &Convolution) -> Self {
        Self::new(it, true, |axis| Axis {
            source: it.output.size[axis],
            target: it.input.size[axis],
            before: it.span(axis) as isize - it.padding[axis] as isize,
            spacing: it.stride[axis],
            step: 1,
            taps: it.kernel[axis],
            dilation: it.dilation[axis],
        })
    }

    fn new(it: &Convolution, is_flipped: bool, axis: impl Fn(usize) -> Axis) -> Self {
        // A tile is at least as large as a filter, or its window would be mostly overlap.
        let cut = |axis: Axis, len: usize| {
            let len = len.max(axis.window(1)).div_ceil(axis.step);
            Blocks::at_most(len, axis.target.max(1), 1)
        };
        let [y, x] = [0, 1].map(axis);
        let across = cut(x, TILE_WIDTH);
        Self {
            axes: [y, x],
            tiles: [cut(y, TILE_PIXELS / x.window(across.size)), across],
            groups: it.groups,
            multiplier: it.outputs,
            is_flipped,
        }
    }

    fn tile_count(&self) -> usize {
        self.tiles[0].count() * self.tiles[1].count()
    }

    fn tile_pixels(&self) -> usize {
        self.tiles[0].size * self.tiles[1].size
    }

    fn window_pixels(&self) -> usize {
        let [height, width] = [0, 1].map(|at| self.axes[at].window(self.tiles[at].size));
        height.saturating_mul(width)
    }

    fn taps(&self) -> usize {
        self.axes[0].taps * self.axes[1].taps
    }

    /// The multiplications that one tile of one image is worth, with its transposes.
    fn cost(&self, lanes: usize) -> usize {
        let pixels = self.tile_pixels() * self.multiplier;
        lanes * (pixels * self.taps() + 16 * (pixels + self.window_pixels()))
    }

    /// The groups that share a vector.
    fn block(&self, index: usize, lanes: usize) -> Range<usize> {
        index * lanes..self.groups.min((index + 1) * lanes)
    }

    /// A row for each of `pixels`, and a column for one channel of each of `groups`.
    fn channels<'a>(
        &self,
        images: Images<'a>,
        image: usize,
        groups: &Range<usize>,
        channel: usize,
        pixels: &'a [u32],
    ) -> Strided<'a> {
        let per_group = images.channels / self.groups;
        let plane = image * images.channels + groups.start * per_group + channel;
        Strided {
            words: images.words.skip(plane * images.area()),
            rows: pixels,
            column_stride: per_group * images.area(),
        }
    }

    fn tile(&self, index: usize, lanes: usize) -> Tile {
        let ([y, x], across) = (self.axes, self.tiles[1].count());
        let (rows, columns) = (
            self.tiles[0].get(index / across),
            self.tiles[1].get(index % across),
        );
        let ((source_rows, top), (source_columns, left)) = (y.sources(&rows), x.sources(&columns));
        // From a pixel to the one below it, in the window and among the sums.
        let (down, sums_down) = (x.window(columns.len()) * lanes, columns.len() * lanes);
        let grid = |[rows, columns]: [usize; 2], [down, across]: [usize; 2], start| {
            let axes = Axes::new([1, rows.max(1), columns.max(1)], [0, down, across]);
            axes.starting_at(start).offsets(0..rows * columns)
        };
        let phase = |row: usize, column: usize| {
            let size = [
                (rows.len() - row).div_ceil(y.spacing),
                (columns.len() - column).div_ceil(x.spacing),
            ];
            let (mut taps, mut weights) = (Vec::new(), Vec::new());
            let tap_columns = x.taps_of(columns.start + column);
            for i in y.taps_of(rows.start + row) {
                for j in &tap_columns {
                    let tap = i * x.taps + j;
                    let weight = if self.is_flipped {
                        self.taps() - 1 - tap
                    } else {
                        tap
                    };
                    taps.push((i * y.dilation * down + j * x.dilation * lanes) as u32);
                    weights.push((weight * lanes) as u32);
                }
            }
            let steps = [y.spacing * y.step * down, x.spacing * x.step * lanes];
            Phase {
                pixels: grid(size, steps, row * y.step * down + column * x.step * lanes),
                sums: grid(
                    size,
                    [y.spacing * sums_down, x.spacing * lanes],
                    row * sums_down + column * lanes,
                ),
                taps,
                weights,
            }
        };
        let [tall, wide] = [y.spacing.min(rows.len()), x.spacing.min(columns.len())];
        let (sources, targets) = (
            [source_rows.len(), source_columns.len()],
            [rows.len(), columns.len()],
        );
        Tile {
            sources: grid(
                sources,
                [x.source, 1],
                source_rows.start * x.source + source_columns.start,
            ),
            places: grid(
                sources,
                [y.spacing * down, x.spacing * lanes],
                top * down + left * lanes,
            ),
            targets: grid(
                targets,
                [x.target, 1],
                rows.start * x.target + columns.start,
            ),
            sums: grid(targets, [sums_down, lanes], 0),
            phases: (0..tall * wide)
                .map(|at| phase(at / wide, at % wide))
                .collect(),
        }
    }

    /// Either the source or the target has a channel for each filter, and the other for each group.
    fn convolve(
        &self,
        host: &Host,
        source: Images,
        filters: Words,
        target: Images,
        epilogue: Epilogue,
    ) -> Result<()> {
        let (microkernels, lanes) = (host.microkernels, host.microkernels.lanes());
        let (tiles, weights) = (self.tile_count(), self.multiplier * self.taps());
        let [sources, targets] = [source, target].map(|it| it.channels / self.groups);
        // A task has one tile of a run of planes, which share its offsets and its window's zeros.
        let planes = self.groups.div_ceil(lanes) * source.batch;
        let runs = Blocks::about((4 * host.context.threads()).div_ceil(tiles), planes, 1);
        let (in_memory, in_lanes) = (strided_offsets(weights, 1), strided_offsets(weights, lanes));
        let scratch = [
            self.window_pixels(),
            self.tile_pixels(),
            weights,
            self.multiplier,
            self.multiplier,
        ];
        let (tasks, cost) = (
            [tiles, runs.count(), 1],
            self.cost(lanes).saturating_mul(runs.size),
        );
        host.for_each_task(
            tasks,
            cost,
            scratch.map(|it| it * lanes),
            |[place, run, _], scratch| {
                let [window, sums, packed, scale, bias] = scratch;
                let (tile, planes) = (self.tile(place, lanes), runs.get(run));
                window.fill_zero();
                for plane in planes.clone() {
                    let (groups, image) = (
                        self.block(plane / source.batch, lanes),
                        plane % source.batch,
                    );
                    if plane == planes.start || image == 0 {
                        for (from, to, len) in [
                            (Some(filters), packed, weights),
                            (epilogue.scale, scale, targets),
                            (epilogue.bias, bias, targets),
                        ] {
                            let Some(from) = from else { continue };
                            let from = by_group(from, &groups, &in_memory[..len]);
                            microkernels.pack_lanes(
                                from,
                                Strided::adjacent(to, &in_lanes[..len]),
                                groups.len(),
                            );
                        }
                    }
                    for filter in 0..self.multiplier {
                        if filter < sources {
                            let from = self.channels(source, image, &groups, filter, &tile.sources);
                            microkernels.pack_lanes(
                                from,
                                Strided::adjacent(window, &tile.places),
                                groups.len(),
                            );
                        }
                        for phase in &tile.phases {
                            let left = Scattered {
                                words: window,
                                rows: &phase.pixels,
                                columns: &phase.taps,
                            };
                            let right = Strided::adjacent(
                                packed.skip(filter * self.taps() * lanes),
                                &phase.weights,
                            );
                            let add = sources > 1 && filter > 0;
                            microkernels.multiply_lanes(
                                left,
                                right,
                                Strided::adjacent(sums, &phase.sums),
                                add,
                            );
                        }
                        // The sums are whole once they have every source.
                        let Some(channel) = (filter + 1).checked_sub(sources) else {
                            continue;
                        };
                        let of = |words| {
                            self.channels(target.of(words), image, &groups, channel, &tile.targets)
                        };
                        let epilogue = Epilogue {
                            scale: epilogue.scale.map(|_| scale.skip(channel * lanes)),
                            bias: epilogue.bias.map(|_| bias.skip(channel * lanes)),
                            residual: epilogue.residual.map(|it| of(it).words),
                            relu: epilogue.relu,
                        };
                        let from = Strided::adjacent(sums, &tile.sums);
                        microkernels.unpack(from, of(target.words), groups.len(), epilogue);
                    }
                }
            },
        )
    }
}
