//! Transposed convolution: a convolution whose forward pass and input gradient have changed places.

use super::conv_kernels::{Convolution, Epilogue};
use crate::layout::Layout;
use crate::{Conv2dOptions, Error, Pair, Result, Tensor};

const NAME: &str = "conv_transpose2d";

impl Tensor {
    /// Spreads each pixel over a patch, as PyTorch's `conv_transpose2d` does. That is the gradient of
    /// [`Self::conv2d`] with these options.
    ///
    /// The images are (batch, channels, height, width), or one without the batch. `weight` is
    /// (channels, outputs / groups, height, width), and `bias` is (outputs). `output_padding` adds
    /// rows at the bottom and columns on the right, fewer than the stride or the dilation.
    ///
    /// ```
    /// # use tripod_tensor::{Conv2dOptions, Device, Tensor};
    /// # let device = Device::open("cpu")?;
    /// let images = Tensor::ones(&device, [8, 16, 10, 10])?;
    /// let weight = Tensor::ones(&device, [16, 4, 3, 3])?;
    /// let options = Conv2dOptions::default().stride(2).padding(1);
    /// assert_eq!(images.conv_transpose2d(&weight, None, options, 1)?.shape(), [8, 4, 20, 20]);
    /// # Ok::<(), tripod_tensor::Error>(())
    /// ```
    pub fn conv_transpose2d(
        &self,
        weight: &Self,
        bias: Option<&Self>,
        options: Conv2dOptions,
        output_padding: impl Pair,
    ) -> Result<Self> {
        if self.rank() == 3 {
            let batch = self.unsqueeze(0)?;
            return batch
                .conv_transpose2d(weight, bias, options, output_padding)?
                .squeeze(0);
        }
        let [input, weight] = self.factors(NAME, weight)?;
        let output = input.spread(&weight, options, output_padding.pair())?;
        let Some(bias) = bias else { return Ok(output) };
        input.expect_alike_or_f32(NAME, bias)?;
        if bias.shape() != &output.shape()[1..2] {
            let rule = "the bias needs one number for each output channel";
            return Err(Error::shapes(NAME, output.shape(), bias.shape(), rule));
        }
        output.in_32_bits(|it| it.add(bias.widened()?.reshape([bias.numel(), 1, 1])?))
    }

    fn spread(&self, weight: &Self, options: Conv2dOptions, extra: [usize; 2]) -> Result<Self> {
        let (own, filters): ([_; 4], [_; 4]) = (self.expect_rank(NAME)?, weight.expect_rank(NAME)?);
        let ([batch, channels, ..], groups) = (own, options.groups);
        if channels != filters[0] {
            let rule = "the input's axis 1 must be the weight's axis 0";
            return Err(Error::shapes(NAME, &own, &filters, rule));
        }
        if groups == 0 || !channels.is_multiple_of(groups) {
            let problem = format!("{channels} input channels do not make {groups} equal groups");
            return Err(Error::invalid(NAME, problem));
        }
        let side = |axis: usize| {
            options.transposed_size(axis, own[2 + axis], filters[2 + axis], extra[axis])
        };
        let shape = [batch, filters[1].saturating_mul(groups), side(0)?, side(1)?];
        Layout::dense(&shape)?;
        // Where the output's padding has room for further patches, their pixels are zeros.
        let missing = |axis: usize| {
            let patches = options.output_size(NAME, axis, shape[2 + axis], filters[2 + axis])?;
            Result::<_>::Ok([0, patches - own[2 + axis]])
        };
        let padded = match [missing(0)?, missing(1)?] {
            [[0, 0], [0, 0]] => self.clone(),
            widths => self.pad(widths, 0)?,
        };
        let shapes = [shape, filters, padded.dims()?];
        let convolution = Convolution::new(self.device(), self.dtype(), shapes, options)?;
        let (input, filters) = (padded.detach().contiguous()?, convolution.arranged(weight)?);
        let output = convolution.input_gradient(&filters, &input)?;

        // Each is kept only for the other's gradient.
        let input = weight.is_tracked().then_some(input);
        let filters = padded.is_tracked().then_some(filters);
        Ok(output.with_gradient([&padded, weight], move |grad, _| {
            let grad = grad.contiguous()?;
            let of_input = |it| convolution.forward(&grad, it, Epilogue::default());
            let of_weight = |it| convolution.weight_gradient(&grad, it);
            Ok([
                filters.as_ref().map(of_input).transpose()?,
                input.as_ref().map(of_weight).transpose()?,
            ])
        }))
    }
}

impl Conv2dOptions {
    /// The height or width of a transposed convolution's output.
    fn transposed_size(
        &self,
        axis: usize,
        input: usize,
        kernel: usize,
        extra: usize,
    ) -> Result<usize> {
        let (stride, padding, dilation) =
            (self.stride[axis], self.padding[axis], self.dilation[axis]);
        let span = |count: usize, step: usize| count.saturating_sub(1).saturating_mul(step);
        let terms = [span(input, stride), span(kernel, dilation), extra];
        let full = terms.into_iter().fold(1, usize::saturating_add);
        let (size, side) = (
            full.saturating_sub(padding.saturating_mul(2)),
            ["height", "width"][axis],
        );
        let problem = if extra >= stride.max(dilation) {
            format!("an output padding of {extra} is not less than the stride or the dilation")
        } else if input == 0 || size == 0 {
            format!("a {side} of {input} with a padding of {padding} leaves no output")
        } else {
            return Ok(size);
        };
        Err(Error::invalid(NAME, problem))
    }
}
