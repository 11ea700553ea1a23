//! Depthwise convolution and its gradients.
//!
//! A task transposes one tile of a vector of groups into its core's cache, so that groups fill the
//! lanes whatever the image's size, stride and dilation. It slides the filters over that window.

mod slide;

use tripod::Result;

use self::slide::{Slide, Tile};
use super::Host;
use super::axes::{Blocks, strided_offsets};
use super::convolution::Convolution;
use super::images::Images;
use super::microkernels::{Epilogue, Microkernels, Scattered, Strided};
use super::words::Words;

/// With fewer groups, most lanes would be idle.
const MIN_GROUPS: usize = 4;
/// A huge dilation or stride can make a window larger than this, and nearly all of it unused.
const MAX_WINDOW_PIXELS: usize = 1 << 16;
/// Each tile has partial sums of its own for the filters' gradient.
const MAX_PARTIAL_SUMS: usize = 1 << 26;
/// The tasks of the filters' gradient. Rounding depends on it, so it must not depend on the threads.
const GRADIENT_TASKS: usize = 32;

/// Whether this is a depthwise convolution whose groups fill vectors better than a group's outputs.
pub(super) fn suits(it: &Convolution) -> bool {
    let fits = |slide: Slide| slide.window_pixels() <= MAX_WINDOW_PIXELS;
    let weights = it.groups * it.outputs * it.kernel[0] * it.kernel[1];
    it.inputs == 1
        && it.groups >= it.outputs.max(MIN_GROUPS)
        && fits(Slide::forward(it))
        && fits(Slide::backward(it))
        && Slide::forward(it).tile_count().saturating_mul(weights) <= MAX_PARTIAL_SUMS
}

pub(super) fn forward(
    host: &Host,
    it: &Convolution,
    input: Images,
    filters: Words,
    output: Images,
    epilogue: Epilogue,
) -> Result<()> {
    Pass::new(host, it, Slide::forward(it)).convolve(input, filters, output, epilogue)
}

pub(super) fn input_gradient(
    host: &Host,
    it: &Convolution,
    input: Images,
    filters: Words,
    output: Images,
) -> Result<()> {
    let pass = Pass::new(host, it, Slide::backward(it));
    pass.convolve(output, filters, input, Epilogue::default())
}

pub(super) fn weight_gradient(
    host: &Host,
    it: &Convolution,
    input: Images,
    filters: Words,
    output: Images,
) -> Result<()> {
    Pass::new(host, it, Slide::forward(it)).weight_gradient(input, filters, output)
}

/// What the tasks of a launch share.
struct Pass<'a> {
    host: &'a Host<'a>,
    slide: Slide,
    lanes: usize,
    groups: usize,
    /// The filters of one group.
    multiplier: usize,
    /// The offsets of a group's weights, in memory and with a vector for each.
    in_memory: Vec<u32>,
    in_lanes: Vec<u32>,
}

/// A vector of groups. Each has its part of some words, `stride` after that of the one before.
#[derive(Clone, Copy)]
struct Lanes<'a> {
    words: Words<'a>,
    stride: usize,
    count: usize,
}

impl<'a> Pass<'a> {
    fn new(host: &'a Host<'a>, it: &Convolution, slide: Slide) -> Self {
        let (lanes, weights) = (host.microkernels.lanes(), it.outputs * slide.taps());
        Self {
            host,
            slide,
            lanes,
            groups: it.groups,
            multiplier: it.outputs,
            in_memory: strided_offsets(weights, 1),
            in_lanes: strided_offsets(weights, lanes),
        }
    }

    /// Either the source or the target has a channel for each filter, and the other for each group.
    fn convolve(
        &self,
        source: Images,
        filters: Words,
        target: Images,
        epilogue: Epilogue,
    ) -> Result<()> {
        let (host, lanes, tiles) = (self.host, self.lanes, self.slide.tile_count());
        let [sources, targets] = [source, target].map(|it| it.channels / self.groups);
        let weights = self.in_lanes.len();
        // A task has one tile of a run of images and blocks, which share its offsets and its zeros.
        let items = self.groups.div_ceil(lanes) * source.batch;
        let runs = Blocks::about((4 * host.context.threads()).div_ceil(tiles), items, 1);
        let task = |[tile, run, _]: [usize; 3], [window, sums, packed, scale, bias]: [Words; 5]| {
            let (task, items) = (self.task(tile, window, sums), runs.get(run));
            for item in items.clone() {
                let (block, image) = (item / source.batch, item % source.batch);
                if item == items.start || image == 0 {
                    self.pack(Some(filters), block, weights, packed);
                    self.pack(epilogue.scale, block, targets, scale);
                    self.pack(epilogue.bias, block, targets, bias);
                }
                let planes = |images, channel| self.planes(images, image, block, channel);
                for filter in 0..self.multiplier {
                    if filter < sources {
                        task.pack_source(planes(source, filter));
                    }
                    let add = sources > 1 && filter > 0;
                    task.slide(packed.skip(filter * self.slide.taps() * lanes), add);
                    // The sums are whole once they have every source.
                    if let Some(channel) = (filter + 1).checked_sub(sources) {
                        let residual = |words| planes(target.of(words), channel).words;
                        let epilogue = Epilogue {
                            scale: epilogue.scale.and(Some(scale.skip(channel * lanes))),
                            bias: epilogue.bias.and(Some(bias.skip(channel * lanes))),
                            residual: epilogue.residual.map(residual),
                            relu: epilogue.relu,
                        };
                        task.unpack_target(planes(target, channel), epilogue);
                    }
                }
            }
        };
        let [window, sums] = [self.slide.window_pixels(), self.slide.tile_pixels()];
        let scratch = [window, sums, weights, targets, targets].map(|it| it * lanes);
        host.for_each_task(
            [tiles, runs.count(), 1],
            self.cost(runs.size),
            scratch,
            task,
        )
    }

    /// Each tile of each run of images is a split-K slice.
    fn weight_gradient(&self, input: Images, filters: Words, output: Images) -> Result<()> {
        let (host, weights) = (self.host, self.in_lanes.len());
        let (tiles, blocks) = (self.slide.tile_count(), self.groups.div_ceil(self.lanes));
        let images = Blocks::about(GRADIENT_TASKS.div_ceil(tiles * blocks), input.batch, 1);
        let (splits, len) = (tiles * images.count(), self.groups * weights);
        let blocks = Blocks::about(GRADIENT_TASKS.div_ceil(splits), blocks, 1);
        let tasks = [tiles, images.count(), blocks.count()];
        let scratch = [
            self.slide.window_pixels(),
            self.slide.tile_pixels(),
            weights,
        ];
        let scratch = scratch.map(|it| it * self.lanes);
        host.with_split_k(splits, filters, len, |partials| {
            let task = |[tile, run, part]: [usize; 3], [window, grad, sums]: [Words; 3]| {
                let task = self.task(tile, window, grad);
                for block in blocks.get(part) {
                    sums.fill_zero();
                    for image in images.get(run) {
                        task.pack_source(self.planes(input, image, block, 0));
                        for (filter, taps) in self.in_lanes.chunks(self.slide.taps()).enumerate() {
                            let grad = self.planes(output, image, block, filter);
                            task.add_gradient(grad, Strided::adjacent(sums, taps));
                        }
                    }
                    let to = self.block(partials.skip((run * tiles + tile) * len), block, weights);
                    let (from, none) =
                        (Strided::adjacent(sums, &self.in_lanes), Epilogue::default());
                    host.microkernels
                        .unpack(from, to.at(&self.in_memory), to.count, none);
                }
            };
            host.for_each_task(tasks, self.cost(images.size * blocks.size), scratch, task)
        })
    }

    /// The multiplications that this many tiles are worth, with their transposes.
    fn cost(&self, tiles: usize) -> usize {
        let pixels = self.slide.tile_pixels() * self.multiplier;
        let vectors = pixels * self.slide.taps() + 16 * (pixels + self.slide.window_pixels());
        tiles.saturating_mul(vectors * self.lanes)
    }

    /// One block of groups, of which each has `len` consecutive words.
    fn block<'b>(&self, words: Words<'b>, block: usize, len: usize) -> Lanes<'b> {
        let first = block * self.lanes;
        Lanes {
            words: words.skip(first * len),
            stride: len,
            count: self.lanes.min(self.groups - first),
        }
    }

    /// One channel of each group of a block.
    fn planes<'b>(
        &self,
        images: Images<'b>,
        image: usize,
        block: usize,
        channel: usize,
    ) -> Lanes<'b> {
        let words = images
            .words
            .skip((image * images.channels + channel) * images.area());
        self.block(words, block, images.channels / self.groups * images.area())
    }

    /// Copies a block's `len` numbers for each group, if there are any, into `len` vectors.
    fn pack(&self, numbers: Option<Words>, block: usize, len: usize, to: Words) {
        if let Some(from) = numbers.map(|it| self.block(it, block, len)) {
            let (rows, to) = (
                &self.in_memory[..len],
                Strided::adjacent(to, &self.in_lanes[..len]),
            );
            self.host
                .microkernels
                .pack_lanes(from.at(rows), to, from.count);
        }
    }

    fn task<'b>(&'b self, tile: usize, window: Words<'b>, sums: Words<'b>) -> Task<'b> {
        window.fill_zero();
        Task {
            microkernels: self.host.microkernels,
            tile: self.slide.tile(tile, self.lanes),
            window,
            sums,
        }
    }
}

impl<'a> Lanes<'a> {
    /// A matrix with a row for each of `offsets`, and a column for each group.
    fn at(self, offsets: &'a [u32]) -> Strided<'a> {
        Strided {
            words: self.words,
            rows: offsets,
            column_stride: self.stride,
        }
    }
}

/// One tile, with a vector for each pixel of its window and of its target.
struct Task<'a> {
    microkernels: &'a dyn Microkernels,
    tile: Tile,
    window: Words<'a>,
    sums: Words<'a>,
}

impl Task<'_> {
    fn pack_source(&self, planes: Lanes) {
        let (from, to) = (
            planes.at(&self.tile.sources),
            Strided::adjacent(self.window, &self.tile.places),
        );
        self.microkernels.pack_lanes(from, to, planes.count);
    }

    /// Sets the sums to the window convolved with a packed filter, or adds that to them.
    fn slide(&self, filter: Words, add: bool) {
        for phase in &self.tile.phases {
            let left = Scattered {
                words: self.window,
                rows: &phase.pixels,
                columns: &phase.taps,
            };
            let right = Strided::adjacent(filter, &phase.weights);
            let sums = Strided::adjacent(self.sums, &phase.sums);
            self.microkernels.multiply_lanes(left, right, sums, add);
        }
    }

    fn unpack_target(&self, planes: Lanes, epilogue: Epilogue) {
        let (from, to) = (
            Strided::adjacent(self.sums, &self.tile.sums),
            planes.at(&self.tile.targets),
        );
        self.microkernels.unpack(from, to, planes.count, epilogue);
    }

    /// Adds to a filter's gradient, given the target's. The forward pass has only one phase.
    fn add_gradient(&self, grad: Lanes, taps: Strided) {
        let (phase, packed) = (
            &self.tile.phases[0],
            Strided::adjacent(self.sums, &self.tile.sums),
        );
        self.microkernels
            .pack_lanes(grad.at(&self.tile.targets), packed, grad.count);
        let left = Scattered {
            words: self.window,
            rows: &phase.taps,
            columns: &phase.pixels,
        };
        self.microkernels.multiply_lanes(left, packed, taps, true);
    }
}
