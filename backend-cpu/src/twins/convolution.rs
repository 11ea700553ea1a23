//! The twins of tripod-tensor's convolution and its two gradients.
//!
//! Each is a product whose left operand is patches of images, read where they lie, and whose
//! columns are channels. So vectors are full whatever the image's size, stride and dilation.

use super::axes::Axes;
use super::images::{Frame, Images};
use super::product::{Matrices, Product};
use super::routines::Finish;
use super::{Twins, holds, uniform, winograd};
use crate::memory::Words;

const ADD_BIAS: usize = 1;
const ADD_RESIDUAL: usize = 2;
const RECTIFY: usize = 4;
const SCALE: usize = 8;

/// The uniform of `convolution.wgsl`, with the tensors that were found to fit it.
struct Convolution<'a> {
    input: Images<'a>,
    output: Images<'a>,
    filters: Words<'a>,
    groups: usize,
    /// The channels of one group.
    inputs: usize,
    outputs: usize,
    kernel: [usize; 2],
    stride: [usize; 2],
    padding: [usize; 2],
    dilation: [usize; 2],
    finish: usize,
}

pub(super) fn forward(twins: &Twins, bindings: &[Words]) -> Option<()> {
    let &[job, filters, input, scale, bias, residual, output, ..] = bindings else {
        return None;
    };
    let it = Convolution::new(job, input, filters, output)?;
    let optional = |flag: usize, words, len| match it.finish & flag {
        0 => Some(None),
        _ => holds(words, &[len]).map(|_| Some(words)),
    };
    let finish = Finish {
        scale: optional(SCALE, scale, it.output.channels)?,
        bias: optional(ADD_BIAS, bias, it.output.channels)?,
        residual: optional(ADD_RESIDUAL, residual, it.output.len())?,
        rectify: it.finish & RECTIFY != 0,
    };
    if it.suits_winograd() {
        return winograd::forward(twins, it.input, filters, it.output, finish);
    }
    it.input.padded(twins, it.frame(), |input| {
        let product = Product {
            left: it.patches(input),
            right: it.filter_columns(),
            result: it.channel_columns(it.output),
            columns: it.outputs,
            finish,
        };
        product.run(twins)
    })
}

pub(super) fn weight_gradient(twins: &Twins, bindings: &[Words]) -> Option<()> {
    let &[job, output, input, filters, ..] = bindings else {
        return None;
    };
    let it = Convolution::new(job, input, filters, output)?;
    if it.suits_winograd() {
        return winograd::weight_gradient(twins, it.input, filters, it.output);
    }
    it.input.padded(twins, it.frame(), |input| {
        let mut left = it.patches(input);
        (left.rows, left.columns) = (left.columns, left.rows);
        let product = Product {
            left,
            right: it.channel_columns(it.output),
            result: it.filter_columns(),
            columns: it.outputs,
            finish: Finish::default(),
        };
        product.run_split(twins, it.output.channels * it.filter_len())
    })
}

/// Like the WGSL, it has one product for each phase: each remainder of a pixel by the stride.
pub(super) fn input_gradient(twins: &Twins, bindings: &[Words]) -> Option<()> {
    let &[job, filters, output, input, ..] = bindings else {
        return None;
    };
    let it = Convolution::new(job, input, filters, output)?;
    if it.suits_winograd() {
        return winograd::input_gradient(twins, it.input, filters, it.output);
    }
    let before =
        [0, 1].map(|axis| it.span(axis).saturating_sub(it.padding[axis]) / it.stride[axis]);
    let size = [0, 1].map(|axis| {
        let last = (it.input.size[axis] - 1 + it.padding[axis]) / it.stride[axis];
        before[axis] + it.output.size[axis].max(last + 1)
    });
    let phases = [0, 1].map(|axis| {
        let count = it.stride[axis].min(it.input.size[axis]);
        (0..count)
            .map(|phase| it.phase(axis, phase, before[axis]))
            .collect::<Vec<_>>()
    });
    if phases.iter().flatten().any(Option::is_none) {
        input.first(it.input.len()).fill(0);
    }
    it.output.padded(twins, Frame { before, size }, |output| {
        for y in phases[0].iter().flatten() {
            for x in phases[1].iter().flatten() {
                it.phase_product(output, y, x).run(twins)?;
            }
        }
        Some(())
    })
}

/// Along one axis, the input's pixels with one remainder by the stride, and the taps that meet them.
struct Phase {
    first_pixel: usize,
    pixels: usize,
    first_tap: usize,
    taps: usize,
    tap_step: usize,
    /// The padded output's pixel at which the first tap meets the first pixel.
    first_source: usize,
    /// How much earlier the next tap does.
    source_step: usize,
}

impl<'a> Convolution<'a> {
    fn new(job: Words, input: Words<'a>, filters: Words<'a>, output: Words<'a>) -> Option<Self> {
        let job = uniform::<18>(job)?;
        let [batch, groups, inputs, outputs, .., splits, finish] = job;
        let pair = |at: usize| [job[at], job[at + 1]];
        let images = |words, channels, size: [usize; 2]| {
            holds(words, &[batch, groups, channels, size[0], size[1]])?;
            Some(Images {
                words,
                batch,
                channels: groups * channels,
                size,
            })
        };
        let it = Self {
            input: images(input, inputs, pair(4))?,
            output: images(output, outputs, pair(6))?,
            filters,
            groups,
            inputs,
            outputs,
            kernel: pair(8),
            stride: pair(10),
            padding: pair(12),
            dilation: pair(14),
            finish,
        };
        holds(
            filters,
            &[groups, outputs, inputs, it.kernel[0], it.kernel[1]],
        )?;
        let fits = |axis: usize| {
            let span = (it.kernel[axis] - 1).checked_mul(it.dilation[axis])?;
            let padded = it.padding[axis]
                .checked_mul(2)?
                .checked_add(it.input.size[axis])?;
            let steps = (padded - 1)
                .checked_sub(span)?
                .checked_div(it.stride[axis])?;
            (steps + 1 == it.output.size[axis]).then_some(())
        };
        fits(0).and(fits(1)).and((splits == 1).then_some(it))
    }

    /// The distance from a filter's first tap to its last.
    fn span(&self, axis: usize) -> usize {
        (self.kernel[axis] - 1) * self.dilation[axis]
    }

    fn filter_len(&self) -> usize {
        self.inputs * self.kernel[0] * self.kernel[1]
    }

    fn suits_winograd(&self) -> bool {
        (self.kernel, self.stride, self.dilation, self.groups) == ([3; 2], [1; 2], [1; 2], 1)
            && self.padding[0].max(self.padding[1]) <= 2
            && winograd::pays(self.input, self.output)
    }

    fn frame(&self) -> Frame {
        Frame {
            before: self.padding,
            size: [0, 1].map(|axis| self.input.size[axis] + 2 * self.padding[axis]),
        }
    }

    /// A row for each pixel of the output, and a column for each weight of a filter.
    fn patches<'b>(&self, padded: Images<'b>) -> Matrices<'b, Axes> {
        let (area, width) = (padded.area(), padded.size[1]);
        let ([height, across], [tall, wide]) = (self.output.size, self.kernel);
        let image = padded.channels * area;
        Matrices {
            words: padded.words,
            batch: Axes::line(self.groups, self.inputs * area),
            rows: Axes::new(
                [padded.batch, height, across],
                [image, self.stride[0].wrapping_mul(width), self.stride[1]],
            ),
            columns: Axes::new(
                [self.inputs, tall, wide],
                [area, self.dilation[0].wrapping_mul(width), self.dilation[1]],
            ),
        }
    }

    /// A row for each weight of a filter, and a column for each filter.
    fn filter_columns(&self) -> Matrices<'a, usize> {
        Matrices {
            words: self.filters,
            batch: Axes::line(self.groups, self.outputs * self.filter_len()),
            rows: Axes::line(self.filter_len(), 1),
            columns: self.filter_len(),
        }
    }

    /// A row for each pixel, and a column for each channel.
    fn channel_columns(&self, images: Images<'a>) -> Matrices<'a, usize> {
        let area = images.area();
        Matrices {
            words: images.words,
            batch: Axes::line(self.groups, images.channels / self.groups * area),
            rows: Axes::new([1, images.batch, area], [0, images.channels * area, 1]),
            columns: area,
        }
    }

    /// `None` if no tap meets the phase.
    fn phase(&self, axis: usize, phase: usize, padding_before: usize) -> Option<Phase> {
        let (stride, dilation) = (self.stride[axis], self.dilation[axis]);
        let reach = phase + self.padding[axis];
        let mut taps =
            (0..self.kernel[axis]).filter(|tap| tap * dilation % stride == reach % stride);
        let first_tap = taps.next()?;
        let tap_step = taps.clone().next().map_or(0, |second| second - first_tap);
        Some(Phase {
            first_pixel: phase,
            pixels: (self.input.size[axis] - phase).div_ceil(stride),
            first_tap,
            taps: 1 + taps.count(),
            tap_step,
            first_source: padding_before + reach / stride - first_tap * dilation / stride,
            source_step: tap_step * dilation / stride,
        })
    }

    fn phase_product<'b>(&'b self, padded: Images<'b>, y: &Phase, x: &Phase) -> Product<'b> {
        let (area, width) = (padded.area(), padded.size[1]);
        let (pixels, depths) = (
            [padded.batch, y.pixels, x.pixels],
            [self.outputs, y.taps, x.taps],
        );
        let back = [y.source_step * width, x.source_step].map(usize::wrapping_neg);
        let (wide, across) = (self.kernel[1], self.input.size[1]);
        let image = self.input.channels * self.input.area();
        Product {
            left: Matrices {
                words: padded.words,
                batch: Axes::line(self.groups, self.outputs * area),
                rows: Axes::new(pixels, [padded.channels * area, width, 1]),
                columns: Axes::new(depths, [area, back[0], back[1]])
                    .starting_at(y.first_source * width + x.first_source),
            },
            right: Matrices {
                rows: Axes::new(depths, [self.filter_len(), y.tap_step * wide, x.tap_step])
                    .starting_at(y.first_tap * wide + x.first_tap),
                columns: self.kernel[0] * wide,
                ..self.filter_columns()
            },
            result: Matrices {
                rows: Axes::new(
                    pixels,
                    [image, self.stride[0].wrapping_mul(across), self.stride[1]],
                )
                .starting_at(y.first_pixel * across + x.first_pixel),
                ..self.channel_columns(self.input)
            },
            columns: self.inputs,
            finish: Finish::default(),
        }
    }
}
