//! Batch norm of images while training, in as few passes over them as it can be.

use tripod::{Call, ViewMut};

use super::norm::Standardised;
use crate::{Result, Tensor};

tripod::kernels!(mod op = ["kernels/batch_norm.wgsl", "kernels/relu.wgsl"]);

const NAME: &str = "batch_norm";
/// A workgroup's elements. Each invocation adds a few dozen of them in turn.
const BLOCK: usize = 4096;
/// A smaller plane would leave most of a workgroup idle.
const FEWEST_PIXELS: usize = 32;

/// What follows the norm.
#[derive(Clone, Copy)]
pub(crate) enum Then<'a> {
    Nothing,
    /// ReLU, after adding a residual of the same shape if there is one.
    Relu(Option<&'a Tensor>),
}

impl Then<'_> {
    /// Does it as operations of its own.
    pub(crate) fn apply(self, output: Tensor) -> Result<Tensor> {
        match self {
            Self::Nothing => Ok(output),
            Self::Relu(None) => output.relu(),
            Self::Relu(Some(residual)) => output.add(residual)?.relu(),
        }
    }
}

/// A contiguous (images, channels, ...), cut into the kernels' blocks.
struct Planes {
    input: Tensor,
    job: op::Planes,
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
            job: op::Planes::new(sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], 0, 0),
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
        self.input.device().launch(call.groups(self.groups))
    }

    /// The values of one channel.
    fn count(&self) -> usize {
        self.job.images as usize * self.job.pixels as usize
    }

    /// Each channel's mean and variance. Deviations are taken from the first image's mean, which
    /// is at most √images standard deviations from the true one, so little cancels.
    fn moments(&self) -> Result<[Tensor; 2]> {
        let estimate = self.input.select(0, 0)?.flatten(1)?.mean(1)?.contiguous()?;
        let (input, numbers) = (self.input.buffer::<f32>()?, estimate.buffer::<f32>()?);
        let [sum, squares] =
            self.sums(|result| self.launch(op::moments(self.job, input, numbers, result)))?;
        let error = sum.div(self.count())?;
        let variance = squares
            .div(self.count())?
            .sub(error.square()?)?
            .maximum(0.0)?;
        Ok([estimate.add(error)?, variance])
    }

    /// The gradients of the input, if that is wanted, the weight and the bias. `grad` is contiguous,
    /// and counts only where `gate` is not zero.
    fn gradients(
        &self,
        [mean, scale, gain]: [&Tensor; 3],
        grad: &Tensor,
        gate: Option<&Tensor>,
        wants_input: bool,
    ) -> Result<[Option<Tensor>; 3]> {
        let job = op::Planes {
            rectifies: gate.is_some().into(),
            ..self.job
        };
        let (input, gate) = (
            self.input.buffer::<f32>()?,
            gate.unwrap_or(grad).buffer::<f32>()?,
        );
        let (grad, means) = (grad.buffer::<f32>()?, mean.buffer::<f32>()?);
        let [of_bias, products] = self
            .sums(|result| self.launch(op::gradient_sums(job, input, means, gate, grad, result)))?;
        let of_weight = products.mul(scale)?;
        let of_input = || {
            let share = gain.div(-(self.count() as f64))?;
            let (slope, shift) = (of_weight.mul(scale)?.mul(&share)?, of_bias.mul(&share)?);
            let numbers = Tensor::cat(&[mean, gain, &slope, &shift], 0)?;
            let numbers = numbers.buffer::<f32>()?;
            self.run(self.input.shape(), |result| {
                self.launch(op::input_gradient(job, input, numbers, gate, grad, result))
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
    /// Whether [`Self::batch_norm`] takes it and a residual. The shape has a channel axis.
    pub(crate) fn suits_batch_norm(&self, then: Then<'_>) -> bool {
        let fits = |it: &Self| it.expect_alike(NAME, self).is_ok() && it.shape() == self.shape();
        self.numel() > 0
            && self.layout.around(1)[2] >= FEWEST_PIXELS
            && !matches!(then, Then::Relu(Some(residual)) if !fits(residual))
    }

    /// Standardises each channel, with a weight and a bias of one axis.
    pub(crate) fn batch_norm(
        &self,
        [weight, bias]: [&Self; 2],
        epsilon: f32,
        then: Then<'_>,
    ) -> Result<Standardised> {
        super::norm::expect_epsilon(NAME, epsilon)?;
        let planes = Planes::new(self)?;
        let [mean, variance] = planes.moments()?;
        let scale = variance.add(epsilon)?.rsqrt()?;
        let gain = scale.mul(weight.detach())?;

        let (rectifies, residual) = match then {
            Then::Nothing => (false, None),
            Then::Relu(residual) => (true, residual),
        };
        let job = op::Planes {
            adds_residual: residual.is_some().into(),
            rectifies: rectifies.into(),
            ..planes.job
        };
        let numbers = Self::cat(&[&mean, &gain, &bias.detach()], 0)?;
        let other = residual.unwrap_or(&planes.input).contiguous()?;
        let output = planes.run(self.shape(), |result| {
            let [input, numbers, other] =
                [&planes.input, &numbers, &other].map(Self::buffer::<f32>);
            planes.launch(op::normalise(job, input?, numbers?, other?, result))
        })?;

        let (gate, kept_mean) = (rectifies.then(|| output.clone()), mean.clone());
        let inputs = [Some(self), Some(weight), Some(bias), residual];
        let output =
            output.with_gradient(inputs, move |grad, [wants_input, .., wants_residual]| {
                // The residual's gradient is the gated one, which the norm can then share.
                let (grad, gate) = match &gate {
                    Some(gate) if wants_residual => (gate.gated(NAME, grad, 0.0)?, None),
                    gate => (grad.contiguous()?, gate.as_ref()),
                };
                let [of_input, of_weight, of_bias] =
                    planes.gradients([&kept_mean, &scale, &gain], &grad, gate, wants_input)?;
                Ok([of_input, of_weight, of_bias, wants_residual.then_some(grad)])
            });
        Ok(Standardised {
            output,
            mean,
            variance,
        })
    }
}
