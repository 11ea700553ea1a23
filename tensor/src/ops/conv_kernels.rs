//! Launches a convolution and its two gradients.

use std::sync::LazyLock;

use tripod::{Kernel, View, host};

use super::product::{MAX_THIN_ROWS, Operand, Operation, Plan, Products, Rounding};
use super::product::{forward, runs_host_routines};
use super::routines::convolution::{self as routines, Method, Pass};
use crate::layout::Layout;
use crate::{Conv2dOptions, DType, Device, Result, Tensor};

static FORWARD: LazyLock<Routines> =
    LazyLock::new(|| Routines::new(Pass::Forward, Operation::Forward));
static OF_INPUT: LazyLock<Routines> =
    LazyLock::new(|| Routines::new(Pass::InputGradient, Operation::InputGradient));
static OF_WEIGHT: LazyLock<Routines> =
    LazyLock::new(|| Routines::new(Pass::WeightGradient, Operation::WeightGradient));

/// From the axes of filters to the order that puts their channels last, and back.
const CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];
const CHANNELS_FIRST: [usize; 4] = [0, 3, 1, 2];

/// One pass's kernel with each host routine.
struct Routines {
    pass: Pass,
    direct: Kernel,
    depthwise: Kernel,
    pointwise: Kernel,
    winograd: Kernel,
}

impl Routines {
    fn new(pass: Pass, operation: Operation) -> Self {
        let kernel = operation.tiled();
        let with =
            |name, method| host::attach(kernel, name, move |it| routines::run(it, pass, method));
        Self {
            pass,
            direct: with("direct", Method::Direct),
            depthwise: with("depthwise", Method::Depthwise),
            pointwise: with("pointwise", Method::Pointwise),
            winograd: with("winograd", Method::Winograd),
        }
    }

    fn choose(&self, convolution: &Convolution) -> Option<&Kernel> {
        let choose = || Method::choose(self.pass, &convolution.sizes());
        Some(match convolution.on_host.then(choose)?? {
            Method::Direct => &self.direct,
            Method::Depthwise => &self.depthwise,
            Method::Pointwise => &self.pointwise,
            Method::Winograd => &self.winograd,
        })
    }
}

/// What a convolution applies to its sums before it stores them, in this order.
#[derive(Clone, Copy, Default)]
pub(crate) struct Epilogue<'a> {
    /// An `f32` for each output channel, on the same device. It gets no gradient.
    pub scale: Option<&'a Tensor>,
    pub bias: Option<&'a Tensor>,
    pub residual: Option<&'a Tensor>,
    pub relu: bool,
}

/// A convolution's checked shapes and options. Its methods take contiguous images, and filters from
/// [`Self::arranged`]. They record no gradient.
pub(super) struct Convolution {
    input: [usize; 4],
    filters: [usize; 4],
    output: [usize; 4],
    options: Conv2dOptions,
    dtype: DType,
    on_host: bool,
}

impl Convolution {
    pub fn new(
        device: &Device,
        dtype: DType,
        [input, filters, output]: [[usize; 4]; 3],
        options: Conv2dOptions,
    ) -> Result<Self> {
        Layout::dense(&output)?;
        Ok(Self {
            input,
            filters,
            output,
            options,
            dtype,
            on_host: runs_host_routines(device)?,
        })
    }

    /// The filters, in the order that the kernels read them.
    pub fn arranged(&self, filters: &Tensor) -> Result<Tensor> {
        match self.has_channels_last() {
            true => filters.detach().permute(CHANNELS_LAST)?.contiguous(),
            false => filters.detach().contiguous(),
        }
    }

    /// The tiled kernels walk along a filter's channels first. With many, they gain more from reading
    /// them side by side than the copy costs.
    fn has_channels_last(&self) -> bool {
        let is_large = self.filters[1] >= 8 && self.outputs() > MAX_THIN_ROWS;
        !self.on_host && is_large && self.taps() > 1
    }

    pub fn forward(
        &self,
        input: &Tensor,
        filters: &Tensor,
        epilogue: Epilogue<'_>,
    ) -> Result<Tensor> {
        let device = input.device();
        let dense = |it: Option<&Tensor>, dtype| {
            it.map(|it| it.detach().cast(dtype)?.contiguous())
                .transpose()
        };
        let bias = dense(epilogue.bias, DType::F32)?;
        let residual = dense(epilogue.residual, self.read_type())?;
        if self.has_no_terms() {
            let bias = bias.map(|it| it.reshape([it.numel(), 1, 1])).transpose()?;
            let zeros = Tensor::zeros(device, self.output)?;
            let add = |sum: Tensor, term: &Tensor| sum.add(term.cast(DType::F32)?);
            let sum = bias.iter().chain(&residual).try_fold(zeros, add)?;
            let output = if epilogue.relu { sum.relu()? } else { sum };
            return output.cast_now(self.dtype);
        }
        let scale = dense(epilogue.scale, DType::F32)?;
        let flags = [
            (scale.is_some(), forward::SCALE),
            (bias.is_some(), forward::ADD_BIAS),
            (residual.is_some(), forward::ADD_RESIDUAL),
            (epilogue.relu, forward::RELU),
        ];
        let flags = flags
            .iter()
            .map(|&(is_set, flag)| u32::from(is_set) * flag)
            .sum();
        let (filters, input) = (&self.readable(filters)?, self.readable(input)?);
        let products = Products {
            operation: Operation::Forward,
            dtype: self.read_type(),
            rounding: Rounding::Usual,
            count: self.options.groups,
            rows: self.outputs(),
            columns: self.output_pixels(),
            depth: self.filter_len(),
            operands: [
                self.filter_operand(filters.words()?, true),
                self.patches(input.words()?, false, self.filters[1]),
            ],
            result_alignment: area(self.output),
            relu: epilogue.relu,
            routine: FORWARD.choose(self),
        };
        // A binding that is not used must still be given something.
        let [scale, bias, residual] =
            [&scale, &bias, &residual].map(|it| it.as_ref().unwrap_or(filters).words());
        let others = [("scale", scale?), ("bias", bias?), ("residual", residual?)];
        let output = products.run(device, &self.output, &others, |it| self.params(it, flags))?;
        output.cast_now(self.dtype)
    }

    pub fn input_gradient(&self, filters: &Tensor, grad: &Tensor) -> Result<Tensor> {
        let device = grad.device();
        if self.has_no_terms() {
            return Tensor::filled(device, &self.input, self.dtype, 0);
        }
        let [batch, _, height, width] = self.input;
        let Conv2dOptions {
            stride, dilation, ..
        } = self.options;
        // Those that touch one phase.
        let taps = [0, 1].map(|axis| match dilation[axis] {
            1 => self.filters[2 + axis].div_ceil(stride[axis]),
            _ => self.filters[2 + axis],
        });
        let (filters, grad) = (self.readable(filters)?, self.readable(grad)?);
        let products = Products {
            operation: Operation::InputGradient,
            dtype: self.read_type(),
            rounding: Rounding::Usual,
            count: self.options.groups * stride[0].min(height) * stride[1].min(width),
            rows: self.filters[1],
            columns: batch * height.div_ceil(stride[0]) * width.div_ceil(stride[1]),
            depth: self.outputs() * taps[0] * taps[1],
            operands: [
                self.filter_operand(filters.words()?, false),
                self.patches(grad.words()?, false, self.outputs()),
            ],
            result_alignment: if stride == [1; 2] { height * width } else { 1 },
            relu: false,
            routine: OF_INPUT.choose(self),
        };
        let result = products.run(device, &self.input, &[], |it| self.params(it, 0))?;
        result.cast_now(self.dtype)
    }

    pub fn weight_gradient(&self, input: &Tensor, grad: &Tensor) -> Result<Tensor> {
        let device = grad.device();
        if self.has_no_terms() {
            return Tensor::filled(device, &self.filters, self.dtype, 0);
        }
        let (grad, input) = (self.readable(grad)?, self.readable(input)?);
        let planes = Operand {
            words: grad.words()?,
            depth_is_adjacent: true,
            alignment: area(self.output),
            stretch: self.outputs(),
            is_flipped: false,
        };
        let products = Products {
            operation: Operation::WeightGradient,
            dtype: self.read_type(),
            rounding: Rounding::Usual,
            count: self.options.groups,
            rows: self.outputs(),
            columns: self.filter_len(),
            depth: self.output_pixels(),
            operands: [planes, self.patches(input.words()?, true, self.filters[1])],
            result_alignment: self.filter_alignment(),
            relu: false,
            routine: OF_WEIGHT.choose(self),
        };
        let run = |shape: [usize; 4]| products.run(device, &shape, &[], |it| self.params(it, 0));
        if !self.has_channels_last() {
            return run(self.filters)?.cast_now(self.dtype);
        }
        let result = run(CHANNELS_LAST.map(|axis| self.filters[axis]))?;
        result
            .permute(CHANNELS_FIRST)?
            .cast_now(self.dtype)?
            .contiguous()
    }

    /// The type that the kernels read. The host routines take only `f32`s.
    fn read_type(&self) -> DType {
        if self.on_host { DType::F32 } else { self.dtype }
    }

    fn readable(&self, tensor: &Tensor) -> Result<Tensor> {
        tensor.cast(self.read_type())?.contiguous()
    }

    fn filter_operand<'a>(&self, words: View<'a, u32>, depth_is_adjacent: bool) -> Operand<'a> {
        Operand {
            words,
            depth_is_adjacent,
            alignment: self.filter_alignment(),
            stretch: self.outputs(),
            is_flipped: false,
        }
    }

    fn filter_alignment(&self) -> usize {
        match self.has_channels_last() || self.taps() == 1 {
            true => self.filters[1],
            false => 1,
        }
    }

    /// Those of images with this many channels in a group.
    fn patches<'a>(
        &self,
        words: View<'a, u32>,
        depth_is_adjacent: bool,
        channels: usize,
    ) -> Operand<'a> {
        let Conv2dOptions {
            stride, padding, ..
        } = self.options;
        let are_pixels = self.taps() == 1 && stride == [1; 2] && padding == [0; 2];
        Operand {
            words,
            depth_is_adjacent,
            // Any other patches overlap, and start anywhere.
            alignment: if are_pixels { area(self.input) } else { 1 },
            stretch: channels,
            is_flipped: false,
        }
    }

    fn taps(&self) -> usize {
        area(self.filters)
    }

    fn has_no_terms(&self) -> bool {
        self.input.contains(&0) || self.filters.contains(&0)
    }

    /// The output channels of one group.
    fn outputs(&self) -> usize {
        self.filters[0] / self.options.groups
    }

    fn output_pixels(&self) -> usize {
        self.output[0] * self.output[2] * self.output[3]
    }

    fn filter_len(&self) -> usize {
        self.filters[1..].iter().product()
    }

    fn params(&self, plan: &Plan, epilogue: u32) -> forward::Convolution {
        forward::Convolution {
            splits: plan.splits,
            lanes: plan.lanes,
            tiles_across: plan.tiles_across,
            epilogue,
            ..self.sizes()
        }
    }

    fn sizes(&self) -> forward::Convolution {
        let words = |pair: [usize; 2]| pair.map(|it| it as u32);
        let size = |[_, _, height, width]: [usize; 4]| words([height, width]);
        let [channel_stride, tap_stride] = match self.has_channels_last() {
            true => words([1, self.filters[1]]),
            false => words([self.taps(), 1]),
        };
        forward::Convolution {
            batch: self.input[0] as u32,
            groups: self.options.groups as u32,
            inputs: self.filters[1] as u32,
            outputs: self.outputs() as u32,
            input_size: size(self.input),
            output_size: size(self.output),
            kernel: size(self.filters),
            stride: words(self.options.stride),
            padding: words(self.options.padding),
            dilation: words(self.options.dilation),
            channel_stride,
            tap_stride,
            ..Default::default()
        }
    }
}

fn area([_, _, height, width]: [usize; 4]) -> usize {
    height.saturating_mul(width)
}
