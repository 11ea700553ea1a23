//! The host routines of a convolution and its two gradients.
//!
//! The direct ones are products whose left operand is patches of images, read in place, and whose
//! columns are channels. So vectors are full whatever the image's size, stride and dilation.

use tripod::Result;
use tripod::host::Context;

use super::axes::Axes;
use super::gemm::{Channels, Matrices, Product};
use super::images::{Images, Padding, Shape};
use super::microkernels::{Epilogue, MAX_LANES};
use super::words::Words;
use super::{Host, depthwise, winograd};
use crate::ops::product::forward::{ADD_BIAS, ADD_RESIDUAL, Convolution as Params, RELU, SCALE};

/// Which of the three kernels a routine stands in for.
#[derive(Clone, Copy)]
pub(in crate::ops) enum Pass {
    Forward,
    InputGradient,
    WeightGradient,
}

#[derive(Clone, Copy)]
pub(in crate::ops) enum Method {
    Direct,
    Depthwise,
    Pointwise,
    Winograd,
}

impl Method {
    /// The faster method for these params, in which no size is zero. There is none if a padded copy
    /// of the images would be too large.
    pub fn choose(pass: Pass, params: &Params) -> Option<Self> {
        let it = Convolution::new(params);
        let can_pad = match pass {
            Pass::InputGradient => it.output.can_pad(it.output_padding()),
            _ => it.input.can_pad(it.input_padding()),
        };
        // `direct` can fill its lanes with a row's pixels, which beats vectors that lack channels.
        let (target, channels) = match pass {
            Pass::InputGradient => (it.input, it.inputs),
            _ => (it.output, it.outputs),
        };
        let is_sliding = !matches!(pass, Pass::WeightGradient);
        let has_long_rows =
            is_sliding && can_pad && it.stride == [1; 2] && target.size[1] >= 2 * MAX_LANES;
        let has_idle_lanes = 4 * it.groups < 3 * it.groups.next_multiple_of(MAX_LANES);
        if it.suits_winograd() {
            Some(Self::Winograd)
        } else if depthwise::suits(&it) && !(has_long_rows && has_idle_lanes) {
            Some(Self::Depthwise)
        } else if it.suits_pointwise() && is_sliding && !(has_long_rows && 4 * channels < MAX_LANES)
        {
            Some(Self::Pointwise)
        } else {
            can_pad.then_some(Self::Direct)
        }
    }
}

/// Runs a launch for which `Method::choose` gave `method`.
pub(in crate::ops) fn run(context: &Context, pass: Pass, method: Method) -> Result<()> {
    let params: Params = context.value("params")?;
    let it = Convolution::new(&params);
    Host::with(context, |host| {
        let (left, images) = (host.input("left_values")?, host.input("right_values")?);
        let result = host.output("result")?;
        let (input, filters, output) = match pass {
            Pass::Forward => (images, left, result),
            Pass::InputGradient => (result, left, images),
            Pass::WeightGradient => (images, result, left),
        };
        let (input, output) = (it.input.of(input), it.output.of(output));
        match (pass, method) {
            (Pass::Forward, Method::Direct) => {
                it.forward(host, input, filters, output, epilogue(host, &params)?)
            }
            (Pass::Forward, Method::Depthwise) => {
                depthwise::forward(host, &it, input, filters, output, epilogue(host, &params)?)
            }
            (Pass::Forward, Method::Pointwise) => pointwise(
                input,
                filters,
                [it.inputs, 1],
                output,
                epilogue(host, &params)?,
            )
            .run(host),
            (Pass::Forward, Method::Winograd) => {
                winograd::forward(host, input, filters, output, epilogue(host, &params)?)
            }
            (Pass::InputGradient, Method::Direct) => {
                it.input_gradient(host, input, filters, output)
            }
            (Pass::InputGradient, Method::Depthwise) => {
                depthwise::input_gradient(host, &it, input, filters, output)
            }
            (Pass::InputGradient, Method::Pointwise) => {
                pointwise(output, filters, [1, it.inputs], input, Epilogue::default()).run(host)
            }
            (Pass::InputGradient, Method::Winograd) => {
                winograd::input_gradient(host, input, filters, output)
            }
            (Pass::WeightGradient, Method::Direct | Method::Pointwise) => {
                it.weight_gradient(host, input, filters, output)
            }
            (Pass::WeightGradient, Method::Depthwise) => {
                depthwise::weight_gradient(host, &it, input, filters, output)
            }
            (Pass::WeightGradient, Method::Winograd) => {
                winograd::weight_gradient(host, input, filters, output)
            }
        }
    })
}

fn epilogue<'a>(host: &Host<'a>, params: &Params) -> Result<Epilogue<'a>> {
    let has = |flag| params.epilogue & flag != 0;
    let optional = |flag, name| has(flag).then(|| host.input(name)).transpose();
    Ok(Epilogue {
        scale: optional(SCALE, "scale")?,
        bias: optional(ADD_BIAS, "bias")?,
        residual: optional(ADD_RESIDUAL, "residual")?,
        relu: has(RELU),
    })
}

/// Filters of one tap times each image, whose pixels fill the lanes, so that no result is
/// transposed. The filters' `strides` are along the target's channels and the source's.
fn pointwise<'a>(
    source: Images<'a>,
    filters: Words<'a>,
    strides: [usize; 2],
    target: Images<'a>,
    epilogue: Epilogue<'a>,
) -> Product<'a> {
    let planes = |images: Images<'a>| Matrices {
        words: images.words,
        batch: Axes::line(images.batch, images.channels * images.area()),
        rows: Axes::line(images.channels, images.area()),
        columns: 1,
    };
    Product {
        left: Matrices {
            words: filters,
            batch: Axes::line(source.batch, 0),
            rows: Axes::line(target.channels, strides[0]),
            columns: Axes::line(source.channels, strides[1]),
        },
        right: planes(source),
        result: planes(target),
        columns: target.area(),
        epilogue,
        channels: Channels::Rows,
    }
}

/// The sizes in a convolution's params. Pairs are `[height, width]`.
pub(super) struct Convolution {
    pub input: Shape,
    pub output: Shape,
    pub groups: usize,
    /// The channels of one group.
    pub inputs: usize,
    pub outputs: usize,
    pub kernel: [usize; 2],
    pub stride: [usize; 2],
    pub padding: [usize; 2],
    pub dilation: [usize; 2],
}

/// Along one axis, the input's pixels with one remainder by the stride, and the taps that touch them.
struct Phase {
    first_pixel: usize,
    pixels: usize,
    first_tap: usize,
    taps: usize,
    tap_step: usize,
    /// The padded output's pixel that links the first tap to the first pixel.
    first_source: usize,
    /// How far that pixel moves back for each later tap.
    source_step: usize,
}

impl Convolution {
    fn new(params: &Params) -> Self {
        let pair = |pair: [u32; 2]| pair.map(|it| it as usize);
        let shape = |channels: u32, size| Shape {
            batch: params.batch as usize,
            channels: (params.groups * channels) as usize,
            size: pair(size),
        };
        Self {
            input: shape(params.inputs, params.input_size),
            output: shape(params.outputs, params.output_size),
            groups: params.groups as usize,
            inputs: params.inputs as usize,
            outputs: params.outputs as usize,
            kernel: pair(params.kernel),
            stride: pair(params.stride),
            padding: pair(params.padding),
            dilation: pair(params.dilation),
        }
    }

    fn forward(
        &self,
        host: &Host,
        input: Images,
        filters: Words,
        output: Images,
        epilogue: Epilogue,
    ) -> Result<()> {
        input.with_padding(host, self.input_padding(), |input| {
            let product = Product {
                left: self.patches(input),
                right: self.filter_columns(filters),
                result: self.channel_columns(output),
                columns: self.outputs,
                epilogue,
                channels: Channels::Columns,
            };
            product.run(host)
        })
    }

    fn weight_gradient(
        &self,
        host: &Host,
        input: Images,
        filters: Words,
        output: Images,
    ) -> Result<()> {
        input.with_padding(host, self.input_padding(), |input| {
            let mut left = self.patches(input);
            (left.rows, left.columns) = (left.columns, left.rows);
            let product = Product {
                left,
                right: self.channel_columns(output),
                result: self.filter_columns(filters),
                columns: self.outputs,
                epilogue: Epilogue::default(),
                channels: Channels::Columns,
            };
            product.run_split_k(host, output.channels * self.filter_len())
        })
    }

    /// Like the WGSL, it has one product for each phase: each remainder of a pixel by the stride.
    fn input_gradient(
        &self,
        host: &Host,
        input: Images,
        filters: Words,
        output: Images,
    ) -> Result<()> {
        let padding = self.output_padding();
        let phases = [0, 1].map(|axis| {
            let count = self.stride[axis].min(input.size[axis]);
            (0..count)
                .map(|phase| self.phase(axis, phase, padding.before[axis]))
                .collect::<Vec<_>>()
        });
        if phases.iter().flatten().any(Option::is_none) {
            host.for_each_part(input.words.first(input.len()), 1, |_, part| {
                part.fill_zero()
            })?;
        }
        output.with_padding(host, padding, |output| {
            for y in phases[0].iter().flatten() {
                for x in phases[1].iter().flatten() {
                    self.phase_product(input, filters, output, y, x).run(host)?;
                }
            }
            Ok(())
        })
    }

    /// The distance from a filter's first tap to its last.
    pub fn span(&self, axis: usize) -> usize {
        (self.kernel[axis] - 1) * self.dilation[axis]
    }

    fn filter_len(&self) -> usize {
        self.inputs * self.kernel[0] * self.kernel[1]
    }

    fn suits_winograd(&self) -> bool {
        (self.kernel, self.stride, self.dilation, self.groups) == ([3; 2], [1; 2], [1; 2], 1)
            && self.padding[0].max(self.padding[1]) <= 2
            && winograd::is_faster(self.input, self.output)
            && winograd::fits_workspace(self.input)
            && winograd::fits_workspace(self.output)
    }

    /// A smaller image would leave too many lanes of its last vectors idle.
    fn suits_pointwise(&self) -> bool {
        (self.kernel, self.stride, self.padding, self.groups) == ([1; 2], [1; 2], [0; 2], 1)
            && self.input.area() >= 8 * MAX_LANES
    }

    fn input_padding(&self) -> Padding {
        Padding {
            before: self.padding,
            size: [0, 1].map(|axis| self.input.size[axis] + 2 * self.padding[axis]),
        }
    }

    /// The padding of the output's gradient that lets every tap of every phase read inside it.
    fn output_padding(&self) -> Padding {
        let before = [0, 1]
            .map(|axis| self.span(axis).saturating_sub(self.padding[axis]) / self.stride[axis]);
        let size = [0, 1].map(|axis| {
            let last = (self.input.size[axis] - 1 + self.padding[axis]) / self.stride[axis];
            before[axis] + self.output.size[axis].max(last + 1)
        });
        Padding { before, size }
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
    fn filter_columns<'a>(&self, filters: Words<'a>) -> Matrices<'a, usize> {
        Matrices {
            words: filters,
            batch: Axes::line(self.groups, self.outputs * self.filter_len()),
            rows: Axes::line(self.filter_len(), 1),
            columns: self.filter_len(),
        }
    }

    /// A row for each pixel, and a column for each channel.
    fn channel_columns<'a>(&self, images: Images<'a>) -> Matrices<'a, usize> {
        let area = images.area();
        Matrices {
            words: images.words,
            batch: Axes::line(self.groups, images.channels / self.groups * area),
            rows: Axes::new([1, images.batch, area], [0, images.channels * area, 1]),
            columns: area,
        }
    }

    /// `None` if no tap touches the phase.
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

    fn phase_product<'b>(
        &self,
        input: Images<'b>,
        filters: Words<'b>,
        padded: Images<'b>,
        y: &Phase,
        x: &Phase,
    ) -> Product<'b> {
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
                ..self.filter_columns(filters)
            },
            result: Matrices {
                rows: Axes::new(
                    pixels,
                    [image, self.stride[0].wrapping_mul(across), self.stride[1]],
                )
                .starting_at(y.first_pixel * across + x.first_pixel),
                ..self.channel_columns(input)
            },
            columns: self.inputs,
            epilogue: Epilogue::default(),
            channels: Channels::Columns,
        }
    }
}
