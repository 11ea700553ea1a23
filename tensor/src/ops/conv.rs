//! Convolution of images: its options, its checks and its gradient.

use super::conv_kernels::{Convolution, Epilogue};
use crate::layout::MAX_ELEMENTS;
use crate::{DType, Error, Pair, Result, Tensor};

const NAME: &str = "conv2d";

/// How [`Tensor::conv2d`] moves its filters. The default is a stride and a dilation of 1, no
/// padding, and one group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Conv2dOptions {
    pub(crate) stride: [usize; 2],
    pub(crate) padding: [usize; 2],
    pub(crate) dilation: [usize; 2],
    pub(crate) groups: usize,
}

impl Default for Conv2dOptions {
    fn default() -> Self {
        Self {
            stride: [1; 2],
            padding: [0; 2],
            dilation: [1; 2],
            groups: 1,
        }
    }
}

impl Conv2dOptions {
    /// Sets the step from one output pixel's patch to the next one's.
    pub fn stride(self, stride: impl Pair) -> Self {
        let stride = stride.pair();
        Self { stride, ..self }
    }

    /// Sets the zeros on each side of the input.
    pub fn padding(self, padding: impl Pair) -> Self {
        let padding = padding.pair();
        Self { padding, ..self }
    }

    /// Sets the step between the pixels of a patch.
    pub fn dilation(self, dilation: impl Pair) -> Self {
        let dilation = dilation.pair();
        Self { dilation, ..self }
    }

    /// Cuts the channels into groups, each of whose outputs sees only its own group's inputs.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// The output's height or width.
    pub(super) fn output_size(
        &self,
        operation: &'static str,
        axis: usize,
        input: usize,
        kernel: usize,
    ) -> Result<usize> {
        let (stride, padding, dilation) =
            (self.stride[axis], self.padding[axis], self.dilation[axis]);
        let side = ["height", "width"][axis];
        let refuse = |problem: String| Err(Error::invalid(operation, problem));
        for (name, value) in [
            ("kernel", kernel),
            ("stride", stride),
            ("dilation", dilation),
        ] {
            if !(1..=MAX_ELEMENTS).contains(&value) {
                return refuse(format!(
                    "the {name}'s {side} is {value}, not 1 to {MAX_ELEMENTS}"
                ));
            }
        }
        let padded = padding.saturating_mul(2).saturating_add(input);
        let reach = (kernel - 1).saturating_mul(dilation).saturating_add(1);
        if padded > MAX_ELEMENTS {
            return refuse(format!(
                "a padding of {padding} makes the {side} more than {MAX_ELEMENTS}"
            ));
        }
        if reach > padded {
            return refuse(format!(
                "the kernel spans a {side} of {reach}, but the padded input has only {padded}"
            ));
        }
        Ok((padded - reach) / stride + 1)
    }
}

impl Tensor {
    /// Slides filters over images, as PyTorch's `conv2d` does.
    ///
    /// The images are (batch, channels, height, width), or one without the batch. `weight` is
    /// (outputs, channels / groups, height, width), and `bias` is (outputs). They have one type,
    /// which the result has too. The sums are always `f32`.
    ///
    /// ```
    /// # use tripod_tensor::{Conv2dOptions, Device, Tensor};
    /// # let device = Device::open("cpu")?;
    /// let images = Tensor::ones(&device, [8, 3, 32, 32])?;
    /// let weight = Tensor::ones(&device, [16, 3, 3, 3])?;
    /// let options = Conv2dOptions::default().stride(2).padding(1);
    /// assert_eq!(images.conv2d(&weight, None, options)?.shape(), [8, 16, 16, 16]);
    /// # Ok::<(), tripod_tensor::Error>(())
    /// ```
    pub fn conv2d(
        &self,
        weight: &Self,
        bias: Option<&Self>,
        options: Conv2dOptions,
    ) -> Result<Self> {
        self.conv2d_with_epilogue(
            weight,
            Epilogue {
                bias,
                ..Epilogue::default()
            },
            options,
        )
    }

    /// [`Self::conv2d`], plus a `residual` of its shape, and then [`Self::relu`], in one pass.
    pub fn conv2d_relu(
        &self,
        weight: &Self,
        bias: Option<&Self>,
        residual: Option<&Self>,
        options: Conv2dOptions,
    ) -> Result<Self> {
        let epilogue = Epilogue {
            scale: None,
            bias,
            residual,
            relu: true,
        };
        self.conv2d_with_epilogue(weight, epilogue, options)
    }

    pub(crate) fn conv2d_with_epilogue(
        &self,
        weight: &Self,
        epilogue: Epilogue<'_>,
        options: Conv2dOptions,
    ) -> Result<Self> {
        if self.rank() == 3 {
            let residual = epilogue.residual.map(|it| it.unsqueeze(0)).transpose()?;
            let epilogue = Epilogue {
                residual: residual.as_ref(),
                ..epilogue
            };
            return self
                .unsqueeze(0)?
                .conv2d_with_epilogue(weight, epilogue, options)?
                .squeeze(0);
        }
        let residual = epilogue.residual.map(Self::lowered).transpose()?;
        let epilogue = Epilogue {
            residual: residual.as_ref(),
            ..epilogue
        };
        let [input, weight] = self.factors(NAME, weight)?;
        input.convolve(&weight, epilogue, options)
    }

    fn convolve(
        &self,
        weight: &Self,
        epilogue: Epilogue<'_>,
        options: Conv2dOptions,
    ) -> Result<Self> {
        let convolution = self.convolution(weight, epilogue, options)?;
        let (input, filters) = (self.detach().contiguous()?, convolution.arranged(weight)?);
        let output = convolution.forward(&input, &filters, epilogue)?;

        // Each is kept only for the other's gradient.
        let (input, filters) = (
            weight.is_tracked().then_some(input),
            self.is_tracked().then_some(filters),
        );
        let relu_output = epilogue.relu.then(|| output.clone());
        let scale = epilogue
            .scale
            .map(|it| it.detach().reshape([it.numel(), 1, 1]))
            .transpose()?;
        let inputs = [Some(self), Some(weight), epilogue.bias, epilogue.residual];
        Ok(
            output.with_gradient(inputs, move |grad, [_, _, of_bias, of_residual]| {
                let grad = match &relu_output {
                    Some(output) => output.relu_backward(NAME, grad, 0.0)?,
                    None => grad.contiguous()?,
                };
                let scaled = |it| grad.cast(DType::F32)?.mul(it)?.cast(grad.dtype());
                let of_sums = scale.as_ref().map_or(Ok(grad.clone()), scaled)?;
                Ok([
                    filters
                        .as_ref()
                        .map(|it| convolution.input_gradient(it, &of_sums))
                        .transpose()?,
                    input
                        .as_ref()
                        .map(|it| convolution.weight_gradient(it, &of_sums))
                        .transpose()?,
                    of_bias
                        .then(|| grad.widened()?.sum([0, 2, 3]))
                        .transpose()?,
                    of_residual.then_some(grad),
                ])
            }),
        )
    }

    /// Checks the operands.
    fn convolution(
        &self,
        weight: &Self,
        epilogue: Epilogue<'_>,
        options: Conv2dOptions,
    ) -> Result<Convolution> {
        if let Some(residual) = epilogue.residual {
            self.expect_alike(NAME, residual)?;
        }
        if let Some(bias) = epilogue.bias {
            self.expect_alike_or_f32(NAME, bias)?;
        }
        let (input, filters) = (self.expect_rank(NAME)?, weight.expect_rank(NAME)?);
        let ([batch, channels, height, width], [outputs, inputs, tall, wide]) = (input, filters);
        let groups = options.groups;
        if groups == 0 || !outputs.is_multiple_of(groups) {
            let problem = format!("{outputs} output channels do not make {groups} equal groups");
            return Err(Error::invalid(NAME, problem));
        }
        if inputs.checked_mul(groups) != Some(channels) {
            let rule = "the input's axis 1 must be the weight's times the groups";
            return Err(Error::shapes(NAME, &input, &filters, rule));
        }
        if let Some(bias) = epilogue.bias.filter(|it| it.shape() != [outputs]) {
            let rule = "the bias needs one number for each output channel";
            return Err(Error::shapes(NAME, &filters, bias.shape(), rule));
        }
        let output = [
            batch,
            outputs,
            options.output_size(NAME, 0, height, tall)?,
            options.output_size(NAME, 1, width, wide)?,
        ];
        if let Some(residual) = epilogue.residual.filter(|it| it.shape() != output) {
            let rule = "the residual must have the output's shape";
            return Err(Error::shapes(NAME, &output, residual.shape(), rule));
        }
        Convolution::new(
            self.device(),
            self.dtype(),
            [input, filters, output],
            options,
        )
    }
}
