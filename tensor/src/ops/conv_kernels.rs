//! Launches a convolution and its two gradients.

use std::sync::LazyLock;

use tripod::bytemuck::cast;
use tripod::{Kernel, host};

use super::product::{Kernels, Plan, Products, forward, of_input, of_weight, runs_host_routines};
use super::routines::convolution::{self as routines, Method, Pass};
use crate::layout::Layout;
use crate::{Conv2dOptions, Device, Result, Tensor};

static FORWARD: LazyLock<Forms> = LazyLock::new(|| {
    let thin = forward::conv2d_thin::kernel();
    Forms::new(Pass::Forward, forward::conv2d::kernel(), thin)
});
static OF_INPUT: LazyLock<Forms> = LazyLock::new(|| {
    let tiled = of_input::conv2d_input_gradient::kernel();
    let thin = of_input::conv2d_input_gradient_thin::kernel();
    Forms::new(Pass::InputGradient, tiled, thin)
});
static OF_WEIGHT: LazyLock<Forms> = LazyLock::new(|| {
    let tiled = of_weight::conv2d_weight_gradient::kernel();
    let thin = of_weight::conv2d_weight_gradient_thin::kernel();
    Forms::new(Pass::WeightGradient, tiled, thin)
});

/// One pass's kernels, plain and with each host routine.
struct Forms {
    pass: Pass,
    tiled: &'static Kernel,
    thin: &'static Kernel,
    direct: Kernel,
    depthwise: Kernel,
    pointwise: Kernel,
    winograd: Kernel,
}

impl Forms {
    fn new(pass: Pass, tiled: &'static Kernel, thin: &'static Kernel) -> Self {
        let with =
            |name, method| host::attach(tiled, name, move |it| routines::run(it, pass, method));
        Self {
            pass,
            tiled,
            thin,
            direct: with("direct", Method::Direct),
            depthwise: with("depthwise", Method::Depthwise),
            pointwise: with("pointwise", Method::Pointwise),
            winograd: with("winograd", Method::Winograd),
        }
    }

    fn kernels(&self, device: &Device, params: &forward::Convolution) -> Result<Kernels<'_>> {
        let method = runs_host_routines(device)?.then(|| Method::choose(self.pass, params));
        Ok(Kernels {
            tiled: self.tiled,
            thin: self.thin,
            routine: method.flatten().map(|method| match method {
                Method::Direct => &self.direct,
                Method::Depthwise => &self.depthwise,
                Method::Pointwise => &self.pointwise,
                Method::Winograd => &self.winograd,
            }),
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

/// A convolution's checked shapes and options. Its methods take contiguous tensors, and record no gradient.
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

    pub fn forward(
        &self,
        input: &Tensor,
        filters: &Tensor,
        epilogue: Epilogue<'_>,
    ) -> Result<Tensor> {
        let device = input.device();
        let dense = |it: Option<&Tensor>| it.map(|it| it.detach().contiguous()).transpose();
        let (bias, residual) = (dense(epilogue.bias)?, dense(epilogue.residual)?);
        if self.has_no_terms() {
            let bias = bias.map(|it| it.reshape([it.numel(), 1, 1])).transpose()?;
            let zeros = Tensor::zeros(device, self.output)?;
            let sum = bias
                .iter()
                .chain(&residual)
                .try_fold(zeros, |sum, term| sum.add(term))?;
            return if epilogue.relu { sum.relu() } else { Ok(sum) };
        }
        let scale = dense(epilogue.scale)?;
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
        let products = Products {
            count: self.options.groups,
            rows: self.outputs(),
            columns: self.output_pixels(),
            depth: self.filter_len(),
            right_along_depth: false,
            relu: epilogue.relu,
        };
        let kernels = FORWARD.kernels(device, &self.sizes())?;
        products.run(device, kernels, &self.output, |plan, result| {
            // A binding that is not used must still be given something.
            let [scale, bias, residual] = [&scale, &bias, &residual]
                .map(|it| it.as_ref().unwrap_or(filters).elements::<f32>());
            let (filters, input) = (filters.elements::<f32>()?, input.elements::<f32>()?);
            let call = forward::conv2d(
                self.params(plan, flags),
                filters,
                input,
                scale?,
                bias?,
                residual?,
                result,
                device.vectors(filters)?,
            );
            device.enqueue(plan.of(call))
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
            right_along_depth: false,
            relu: false,
        };
        let kernels = OF_INPUT.kernels(device, &self.sizes())?;
        products.run(device, kernels, &self.input, |plan, result| {
            let (filters, grad) = (filters.elements::<f32>()?, grad.elements::<f32>()?);
            let params = cast(self.params(plan, 0));
            let call = of_input::conv2d_input_gradient(
                params,
                filters,
                grad,
                result,
                device.vectors(filters)?,
            );
            device.enqueue(plan.of(call))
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
            right_along_depth: true,
            relu: false,
        };
        let kernels = OF_WEIGHT.kernels(device, &self.sizes())?;
        products.run(device, kernels, &self.filters, |plan, result| {
            let (grad, input) = (grad.elements::<f32>()?, input.elements::<f32>()?);
            let params = cast(self.params(plan, 0));
            let call = of_weight::conv2d_weight_gradient(
                params,
                grad,
                input,
                result,
                device.vectors(grad)?,
            );
            device.enqueue(plan.of(call))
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

    fn params(&self, plan: &Plan<'_>, epilogue: u32) -> forward::Convolution {
        forward::Convolution {
            splits: plan.splits,
            lanes: plan.lanes,
            epilogue,
            ..self.sizes()
        }
    }

    fn sizes(&self) -> forward::Convolution {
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
            ..Default::default()
        }
    }
}
