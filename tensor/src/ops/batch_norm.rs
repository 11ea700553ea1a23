//! Batch norm of images while training, in two passes for each direction.

use tripod::{Call, ViewMut};

use super::norm::Standardised;
use crate::{Result, Tensor};

tripod::kernels!(mod op = ["kernels/batch_norm.wgsl", "kernels/relu.wgsl"]);

const NAME: &str = "batch_norm";
/// A workgroup's elements. Each invocation adds a few dozen of them in turn.
const BLOCK: usize = 4096;
/// A smaller plane would leave most of a workgroup idle.
const MIN_PIXELS: usize = 32;

/// What is applied to the norm's output.
#[derive(Clone, Copy)]
pub(crate) enum NormEpilogue<'a> {
    Identity,
    /// ReLU, after adding a residual of the same shape if there is one.
    Relu(Option<&'a Tensor>),
}

impl NormEpilogue<'_> {
    /// Applies it unfused, as separate operations.
    pub(crate) fn apply(self, output: Tensor) -> Result<Tensor> {
        match self {
            Self::Identity => Ok(output),
            Self::Relu(None) => output.relu(),
            Self::Relu(Some(residual)) => output.add(residual)?.relu(),
        }
    }
}

/// A contiguous (images, channels, ...), cut into the kernels' blocks.
struct Planes {
    input: Tensor,
    params: op::Params,
    groups: [u32; 3],
}

impl Planes {
    fn new(input: &Tensor) -> Result<Self> {
        let [images, channels, pixels] = input.layout.around(1);
        let across = pixels.div_ceil(BLOCK);
        let block_pixels = pixels.div_ceil(across).next_multiple_of(op::WIDTH as usize);
        let block_images = BLOCK / block_pixels;
        let sizes = [images, channels, pixels, block_images, block_pixels].map(|it| it as u32);
        let groups = [
            pixels.div_ceil(block_pixels),
            channels,
            images.div_ceil(block_images),
        ];
        Ok(Self {
            input: input.detach().contiguous()?,
            params: op::Params::new(sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], 0, 0),
            groups: groups.map(|it| it as u32),
        })
    }

    /// Runs a kernel that writes all of a tensor of this shape.
    fn run(
        &self,
        shape: &[usize],
        launch: impl FnOnce(ViewMut<'_, f32>) -> Result<()>,
    ) -> Result<Tensor> {
        let device = self.input.device();
        let mut result = device.alloc(shape)?;
        launch(result.view_mut().overwritten())?;
        Tensor::from_buffer(device, result, shape)
    }

    /// Runs a kernel of two sums, and gives their totals for each channel.
    fn sums(&self, launch: impl FnOnce(ViewMut<'_, f32>) -> Result<()>) -> Result<[Tensor; 2]> {
        let [across, channels, down] = self.groups.map(|it| it as usize);
        let totals = self
            .run(&[2, channels, across * down * op::WIDTH as usize], launch)?
            .sum(2)?;
        Ok([totals.select(0, 0)?, totals.select(0, 1)?])
    }

    fn launch(&self, call: Call<'_>) -> Result<()> {
        self.input.device().enqueue(call.groups(self.groups))
    }

    /// The number of values in one channel.
    fn count(&self) -> usize {
        self.params.images as usize * self.params.pixels as usize
    }

    /// Each channel's mean and variance. Deviations are taken from the first image's mean, which is
    /// at most √images standard deviations from the true one, so there is little cancellation.
    fn moments(&self) -> Result<[Tensor; 2]> {
        let estimate = self.input.select(0, 0)?.flatten(1)?.mean(1)?.contiguous()?;
        let (input, coefficients) = (self.input.elements::<f32>()?, estimate.elements::<f32>()?);
        let [sum, squares] = self.sums(|result| {
            self.launch(op::batch_norm_moments(
                self.params,
                input,
                coefficients,
                result,
            ))
        })?;
        let error = sum.div(self.count())?;
        let variance = squares
            .div(self.count())?
            .sub(error.square()?)?
            .maximum(0.0)?;
        Ok([estimate.add(error)?, variance])
    }

    /// The gradients of the input, if that is wanted, the weight and the bias. `grad` is
    /// contiguous, and is masked to where `relu_output` is not zero.
    fn gradients(
        &self,
        [mean, scale, gain]: [&Tensor; 3],
        grad: &Tensor,
        relu_output: Option<&Tensor>,
        wants_input: bool,
    ) -> Result<[Option<Tensor>; 3]> {
        let params = op::Params {
            relu: relu_output.is_some().into(),
            ..self.params
        };
        let (input, relu_output) = (
            self.input.elements::<f32>()?,
            relu_output.unwrap_or(grad).elements::<f32>()?,
        );
        let (grad, means) = (grad.elements::<f32>()?, mean.elements::<f32>()?);
        let [of_bias, products] = self.sums(|result| {
            self.launch(op::batch_norm_gradient_sums(
                params,
                input,
                means,
                relu_output,
                grad,
                result,
            ))
        })?;
        let of_weight = products.mul(scale)?;
        let of_input = || {
            let share = gain.div(-(self.count() as f64))?;
            let (slope, shift) = (of_weight.mul(scale)?.mul(&share)?, of_bias.mul(&share)?);
            let coefficients = Tensor::cat(&[mean, gain, &slope, &shift], 0)?;
            let coefficients = coefficients.elements::<f32>()?;
            self.run(self.input.shape(), |result| {
                self.launch(op::batch_norm_input_gradient(
                    params,
                    input,
                    coefficients,
                    relu_output,
                    grad,
                    result,
                ))
            })
        };
        Ok([
            wants_input.then(of_input).transpose()?,
            Some(of_weight),
            Some(of_bias),
        ])
    }
}

impl Tensor {
    /// Whether [`Self::batch_norm`] can take this input and epilogue. The input must have a channel
    /// axis.
    pub(crate) fn suits_batch_norm(&self, epilogue: NormEpilogue<'_>) -> bool {
        let fits = |it: &Self| it.expect_alike(NAME, self).is_ok() && it.shape() == self.shape();
        self.numel() > 0
            && self.layout.around(1)[2] >= MIN_PIXELS
            && !matches!(epilogue, NormEpilogue::Relu(Some(residual)) if !fits(residual))
    }

    /// Standardises each channel, with a weight and a bias of one axis.
    pub(crate) fn batch_norm(
        &self,
        [weight, bias]: [&Self; 2],
        epsilon: f32,
        epilogue: NormEpilogue<'_>,
    ) -> Result<Standardised> {
        super::norm::expect_epsilon(NAME, epsilon)?;
        let planes = Planes::new(self)?;
        let [mean, variance] = planes.moments()?;
        let scale = variance.add(epsilon)?.rsqrt()?;
        let gain = scale.mul(weight.detach())?;

        let (relu, residual) = match epilogue {
            NormEpilogue::Identity => (false, None),
            NormEpilogue::Relu(residual) => (true, residual),
        };
        let params = op::Params {
            adds_residual: residual.is_some().into(),
            relu: relu.into(),
            ..planes.params
        };
        let coefficients = Self::cat(&[&mean, &gain, &bias.detach()], 0)?;
        let other = residual.unwrap_or(&planes.input).contiguous()?;
        let output = planes.run(self.shape(), |result| {
            let [input, coefficients, other] =
                [&planes.input, &coefficients, &other].map(Self::elements::<f32>);
            planes.launch(op::batch_norm(
                params,
                input?,
                coefficients?,
                other?,
                result,
            ))
        })?;

        let (relu_output, kept_mean) = (relu.then(|| output.clone()), mean.clone());
        let inputs = [Some(self), Some(weight), Some(bias), residual];
        let output =
            output.with_gradient(inputs, move |grad, [wants_input, .., wants_residual]| {
                // The residual needs the gradient after ReLU's backward pass, so the norm reuses
                // that.
                let (grad, relu_output) = match &relu_output {
                    Some(relu_output) if wants_residual => {
                        (relu_output.relu_backward(NAME, grad, 0.0)?, None)
                    }
                    relu_output => (grad.contiguous()?, relu_output.as_ref()),
                };
                let [of_input, of_weight, of_bias] = planes.gradients(
                    [&kept_mean, &scale, &gain],
                    &grad,
                    relu_output,
                    wants_input,
                )?;
                Ok([of_input, of_weight, of_bias, wants_residual.then_some(grad)])
            });
        Ok(Standardised {
            output,
            mean,
            variance,
        })
    }
}
