//! Launches a convolution and its two gradients.

use std::sync::LazyLock;

use tripod::bytemuck::cast;
use tripod::{Kernel, Twin};

use super::product::Products;
use crate::layout::Layout;
use crate::{Conv2dOptions, Result, Tensor};

tripod::kernels! {
    mod forward = [
        "kernels/product/tiles.wgsl",
        "kernels/product/convolution.wgsl",
        "kernels/product/forward.wgsl",
        "kernels/rectify.wgsl",
    ];
    mod of_input = [
        "kernels/product/tiles.wgsl",
        "kernels/product/convolution.wgsl",
        "kernels/product/input_gradient.wgsl",
    ];
    mod of_weight = [
        "kernels/product/tiles.wgsl",
        "kernels/product/convolution.wgsl",
        "kernels/product/weight_gradient.wgsl",
    ];
}

static FORWARD: LazyLock<Kernel> =
    LazyLock::new(|| forward::multiply::kernel().with_twin(Twin::Convolution));
static OF_INPUT: LazyLock<Kernel> =
    LazyLock::new(|| of_input::multiply::kernel().with_twin(Twin::InputGradient));
static OF_WEIGHT: LazyLock<Kernel> =
    LazyLock::new(|| of_weight::multiply::kernel().with_twin(Twin::WeightGradient));

/// What follows the sums, in this order.
#[derive(Clone, Copy, Default)]
pub(crate) struct Finish<'a> {
    /// An `f32` for each output channel, on the same device. It gets no gradient.
    pub scale: Option<&'a Tensor>,
    pub bias: Option<&'a Tensor>,
    pub residual: Option<&'a Tensor>,
    pub rectifies: bool,
}

/// Shapes and options that go together. Its methods take contiguous tensors, and record no gradient.
pub(super) struct Convolution {
    input: [usize; 4],
    filters: [usize; 4],
    output: [usize; 4],
    options: Conv2dOptions,
}

impl Convolution {
    pub fn new(
        input: [usize; 4],
        filters: [usize; 4],
        output: [usize; 4],
        options: Conv2dOptions,
    ) -> Result<Self> {
        Layout::dense(&output)?;
        Ok(Self {
            input,
            filters,
            output,
            options,
        })
    }

    pub fn forward(&self, input: &Tensor, filters: &Tensor, finish: Finish<'_>) -> Result<Tensor> {
        let device = input.device();
        let dense = |it: Option<&Tensor>| it.map(|it| it.detach().contiguous()).transpose();
        let (bias, residual) = (dense(finish.bias)?, dense(finish.residual)?);
        if self.has_no_terms() {
            let bias = bias.map(|it| it.reshape([it.numel(), 1, 1])).transpose()?;
            let zeros = Tensor::zeros(device, self.output)?;
            let sum = bias
                .iter()
                .chain(&residual)
                .try_fold(zeros, |sum, term| sum.add(term))?;
            return if finish.rectifies {
                sum.relu()
            } else {
                Ok(sum)
            };
        }
        let scale = dense(finish.scale)?;
        let flags = [
            (scale.is_some(), forward::SCALE),
            (bias.is_some(), forward::ADD_BIAS),
            (residual.is_some(), forward::ADD_RESIDUAL),
            (finish.rectifies, forward::RECTIFY),
        ];
        let flags = flags
            .iter()
            .map(|&(is_set, flag)| u32::from(is_set) * flag)
            .sum();
        let products = Products {
            count: self.options.groups,
            rows: self.outputs(),
            columns: self.output_pixels(),
            depth: self.filter_len(),
            rectifies: finish.rectifies,
        };
        products.run(device, &FORWARD, &self.output, |splits, result, grid| {
            // A binding that is not used must still be given something.
            let [scale, bias, residual] =
                [&scale, &bias, &residual].map(|it| it.as_ref().unwrap_or(filters).buffer::<f32>());
            let (filters, input) = (filters.buffer::<f32>()?, input.buffer::<f32>()?);
            let call = forward::multiply(
                self.job(splits, flags),
                filters,
                input,
                scale?,
                bias?,
                residual?,
                result,
                device.vectors(filters)?,
            );
            device.launch(grid.of(call.with_kernel(&FORWARD)))
        })
    }

    pub fn input_gradient(&self, filters: &Tensor, grad: &Tensor) -> Result<Tensor> {
        let device = grad.device();
        if self.has_no_terms() {
            return Tensor::zeros(device, self.input);
        }
        let ([batch, _, height, width], [_, inputs, tall, wide]) = (self.input, self.filters);
        let [down, across] = self.options.stride;
        let products = Products {
            count: self.options.groups * down.min(height) * across.min(width),
            rows: inputs,
            columns: batch * height.div_ceil(down) * width.div_ceil(across),
            depth: self.outputs() * tall * wide,
            rectifies: false,
        };
        products.run(device, &OF_INPUT, &self.input, |splits, result, grid| {
            let (filters, grad) = (filters.buffer::<f32>()?, grad.buffer::<f32>()?);
            let job = cast(self.job(splits, 0));
            let call = of_input::multiply(job, filters, grad, result, device.vectors(filters)?);
            device.launch(grid.of(call.with_kernel(&OF_INPUT)))
        })
    }

    pub fn weight_gradient(&self, input: &Tensor, grad: &Tensor) -> Result<Tensor> {
        let device = grad.device();
        if self.has_no_terms() {
            return Tensor::zeros(device, self.filters);
        }
        let products = Products {
            count: self.options.groups,
            rows: self.outputs(),
            columns: self.filter_len(),
            depth: self.output_pixels(),
            rectifies: false,
        };
        products.run(device, &OF_WEIGHT, &self.filters, |splits, result, grid| {
            let (grad, input) = (grad.buffer::<f32>()?, input.buffer::<f32>()?);
            let job = cast(self.job(splits, 0));
            let call = of_weight::multiply(job, grad, input, result, device.vectors(grad)?);
            device.launch(grid.of(call.with_kernel(&OF_WEIGHT)))
        })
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

    fn job(&self, splits: u32, finish: u32) -> forward::Convolution {
        let words = |pair: [usize; 2]| pair.map(|it| it as u32);
        let size = |[_, _, height, width]: [usize; 4]| words([height, width]);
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
            splits,
            finish,
        }
    }
}
