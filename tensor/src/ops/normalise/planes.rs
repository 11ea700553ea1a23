//! Batch norm while training, and group norm. Each direction takes two passes.

use tripod::{Buffer, View};

use super::{MAX_WIDTH, MIN_WIDTH, Sharing, Tasks, dense, expect_epsilon, is_cpu, launch};
use crate::layout::{Layout, Shape};
use crate::tensor::BINDING_ALIGNMENT;
use crate::{DType, Device, Error, Result, Tensor};

tripod::kernels! {
    mod shared = ["kernels/normalise/shared.wgsl", "kernels/normalise/planes.wgsl", "kernels/narrow.wgsl", "kernels/relu.wgsl"];
    mod alone = ["kernels/normalise/alone.wgsl", "kernels/normalise/planes.wgsl", "kernels/narrow.wgsl", "kernels/relu.wgsl"];
    mod statistics = "kernels/normalise/statistics.wgsl";
}

pub(super) use shared::{BF16, F16};

/// The words of a task that a workgroup shares, and of one that an invocation has alone.
const SHARED_BLOCK: usize = 4096;
const ALONE_BLOCK: usize = 64;
/// A block's pixels are a multiple of this.
const PIXEL_UNIT: usize = 32;
/// The workgroups that fill a GPU's multiprocessor.
const GROUPS_EACH: usize = 8;
/// About the fewest and the most runs that a GPU's invocation takes. More would make its sums too long.
const ITERATIONS: [usize; 2] = [4, 24];

/// What is applied to the norm's output.
#[derive(Clone, Copy)]
pub(crate) enum NormEpilogue<'a> {
    Identity,
    /// ReLU, after adding a residual if there is one.
    Relu(Option<&'a Tensor>),
}

impl NormEpilogue<'_> {
    /// Applies it as separate operations.
    pub(crate) fn apply(self, output: Tensor) -> Result<Tensor> {
        match self {
            Self::Identity => Ok(output),
            Self::Relu(None) => output.relu(),
            Self::Relu(Some(residual)) => output.add(residual)?.relu(),
        }
    }
}

/// A batch norm's running statistics.
pub(crate) struct Running {
    pub(crate) mean: Tensor,
    pub(crate) variance: Tensor,
    pub(crate) batches: Tensor,
}

/// A contiguous (images, channels, ...) that is not empty, cut into the kernels' blocks.
struct Planes {
    input: Tensor,
    tasks: Tasks,
    planes: shared::Planes,
    sets: statistics::Sets,
}

impl Planes {
    /// With no `groups`, each channel is normalised over the whole batch.
    fn new(input: &Tensor, groups: Option<usize>, epsilon: f32) -> Result<Self> {
        let [images, channels, pixels] = input.layout.around(1);
        // The kernels need planes of whole words.
        let input = &match pixels.is_multiple_of(input.dtype().per_word()) {
            true => dense(input)?,
            false => dense(&input.detach().widened()?)?,
        };
        let (device, words) = (input.device(), input.dtype().words(pixels));
        let sharing = (words > 1).then(|| sharing(device, words, groups.is_none()));
        let pixels = words / sharing.map_or(1, |it| it.run);
        let block_pixels = pixels
            .div_ceil(words.div_ceil(SHARED_BLOCK))
            .next_multiple_of(PIXEL_UNIT);
        let block_images = match (groups, sharing) {
            (Some(_), _) => 1,
            (None, None) => ALONE_BLOCK,
            (None, Some(_)) if is_cpu(device) => SHARED_BLOCK / block_pixels,
            // No more blocks than fill it, since one invocation then combines a channel's.
            (None, Some(Sharing { width, rows, .. })) => {
                let processors = device.raw().info().limits.multiprocessors.max(1) as usize;
                let blocks =
                    (GROUPS_EACH * processors).div_ceil(channels * pixels.div_ceil(block_pixels));
                let passes = block_pixels.div_ceil(width / rows);
                let [min, max] = ITERATIONS.map(|it| it.div_ceil(passes));
                rows * images.div_ceil(blocks * rows).clamp(min, max)
            }
        };
        let (pixel_blocks, image_blocks) =
            (pixels.div_ceil(block_pixels), images.div_ceil(block_images));
        let (count, members, repeats) = match groups {
            Some(groups) => (images * groups, channels / groups, 1),
            None => (channels, 1, image_blocks),
        };
        // So that each row of coefficients can be bound by itself.
        let pitch = ((count * members) as u32).next_multiple_of(BINDING_ALIGNMENT);
        Ok(Self {
            input: input.clone(),
            tasks: Tasks {
                device: device.clone(),
                grid: [channels * pixel_blocks, image_blocks],
                length: block_images.min(images) * words.div_ceil(pixel_blocks),
                sharing,
                dtype: input.dtype(),
            },
            planes: shared::Planes {
                images: images as u32,
                channels: channels as u32,
                pixels: pixels as u32,
                block_images: block_images as u32,
                block_pixels: block_pixels as u32,
                pixel_blocks: pixel_blocks as u32,
                pitch,
                image_pitch: groups.map_or(0, |_| channels as u32),
                adds_residual: 0,
                relu: 0,
            },
            sets: statistics::Sets {
                count: count as u32,
                members: members as u32,
                elements: (input.numel() / count) as f32,
                channels: channels as u32,
                pixel_blocks: pixel_blocks as u32,
                repeats: repeats as u32,
                pitch,
                epsilon,
                momentum: 0.0,
            },
        })
    }

    fn moments(&self) -> Result<Buffer<[f32; 4]>> {
        let mut sums = self.input.device().alloc(self.tasks.grid)?;
        let output = sums.view_mut().overwritten();
        launch!(
            self.tasks,
            plane_moments(self.planes, runs(&self.input)?, output)
        )?;
        Ok(sums)
    }

    /// Runs a kernel of `statistics.wgsl` that writes this many rows.
    fn rows(
        &self,
        count: u32,
        launch: impl FnOnce(tripod::ViewMut<'_, u32>) -> Result<()>,
    ) -> Result<Tensor> {
        let layout = Layout::dense(&[count as usize, self.sets.pitch as usize])?;
        let mut words = self.input.device().alloc_for(&layout)?;
        launch(words.view_mut().overwritten())?;
        Ok(Tensor::wrap(self.input.device(), words, DType::F32, layout))
    }

    /// The shape of a row of coefficients that broadcasts to the input.
    fn coefficient_shape(&self) -> Shape {
        let mut shape = Shape::from_elem(1, self.input.rank());
        shape[1] = self.sets.channels as usize;
        shape[0] = (self.sets.count * self.sets.members) as usize / shape[1];
        shape
    }

    /// Applies the coefficients, and records the gradient. `inputs` are the input, the weight and
    /// the bias.
    fn normalise(
        self,
        inputs: [&Tensor; 3],
        coefficients: Tensor,
        relu: bool,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        let x = &self.input;
        let output = if !relu && x.device().generates_kernels()? {
            // As an expression, it fuses with whatever activation follows.
            let shape = self.coefficient_shape();
            let row = |row| row_of(&coefficients, row, shape[0] * shape[1])?.reshape(&shape);
            x.in_32_bits(|x| {
                x.sub(row(statistics::MEAN)?)?
                    .mul_add(row(statistics::GAIN)?, row(statistics::BIAS)?)
            })?
        } else {
            let planes = shared::Planes {
                adds_residual: residual.is_some().into(),
                relu: relu.into(),
                ..self.planes
            };
            let other = dense(&residual.unwrap_or(x).cast(x.dtype())?)?;
            let (input, coefficients, other) = (runs(x)?, coefficients.elements()?, runs(&other)?);
            x.words_written_by(|y| {
                launch!(
                    self.tasks,
                    plane_norm(planes, input, coefficients, other, y.cast()?)
                )
            })?
        };
        let relu_output = relu.then(|| output.clone());
        let [input, weight, bias] = inputs.map(Some);
        let dtype = inputs[0].dtype();
        output
            .with_gradient(
                [input, weight, bias, residual],
                move |grad, [wants_input, .., wants_residual]| {
                    // The residual needs the gradient after ReLU's backward pass, so the norm reuses that.
                    let (grad, relu_output) = match &relu_output {
                        Some(output) if wants_residual => {
                            (output.relu_backward("relu_backward", grad, 0.0)?, None)
                        }
                        output => (dense(grad)?, output.as_ref()),
                    };
                    let [of_input, of_weight, of_bias] =
                        self.gradients(&coefficients, &grad, relu_output, wants_input)?;
                    Ok([of_input, of_weight, of_bias, wants_residual.then_some(grad)])
                },
            )
            .cast(dtype)
    }

    /// The gradients of the input, if that is wanted, the weight and the bias. `grad` is
    /// contiguous, and is masked to where `relu_output` is not zero.
    fn gradients(
        &self,
        coefficients: &Tensor,
        grad: &Tensor,
        relu_output: Option<&Tensor>,
        wants_input: bool,
    ) -> Result<[Option<Tensor>; 3]> {
        let planes = shared::Planes {
            relu: relu_output.is_some().into(),
            ..self.planes
        };
        let (device, x, coefficients) =
            (grad.device(), runs(&self.input)?, coefficients.elements()?);
        let (other, grad) = (runs(relu_output.unwrap_or(grad))?, runs(grad)?);
        let mut sums = device.alloc(self.tasks.grid)?;
        let output = sums.view_mut().overwritten();
        launch!(
            self.tasks,
            plane_gradient_sums(planes, x, coefficients, other, grad, output)
        )?;

        let shape = &self.coefficient_shape()[..2];
        let mut of_affine = [device.alloc::<f32>(shape)?, device.alloc(shape)?];
        let slopes = self.rows(2, |slopes| {
            let [of_weight, of_bias] = of_affine.each_mut().map(|it| it.view_mut().overwritten());
            let call = statistics::plane_norm_slopes(
                self.sets,
                &sums,
                coefficients,
                slopes,
                of_weight,
                of_bias,
            );
            device.enqueue(call.over(self.sets.count))
        })?;
        let [of_weight, of_bias] =
            of_affine.map(|it| Tensor::from_buffer(device, it, shape)?.sum(0));
        let of_input = || {
            self.input.words_written_by(|it| {
                launch!(
                    self.tasks,
                    plane_norm_backward(
                        planes,
                        x,
                        coefficients,
                        slopes.elements()?,
                        other,
                        grad,
                        it.cast()?
                    )
                )
            })
        };
        Ok([
            wants_input.then(of_input).transpose()?,
            Some(of_weight?),
            Some(of_bias?),
        ])
    }
}

/// For planes of this many words. A GPU reaches its bandwidth only with wide loads from many invocations.
fn sharing(device: &Device, words: usize, spans_images: bool) -> Sharing {
    if is_cpu(device) {
        return Sharing::PRECOMPILED;
    }
    let run = 1 << words.trailing_zeros().min(2);
    let across = (words / run)
        .clamp(MIN_WIDTH, MAX_WIDTH)
        .next_power_of_two();
    let rows = if spans_images { MAX_WIDTH / across } else { 1 };
    let width = across * rows;
    Sharing { width, rows, run }
}

/// As the precompiled kernels take them.
fn runs(tensor: &Tensor) -> Result<View<'_, [u32; 1]>> {
    Ok(tensor.words()?.cast()?)
}

fn row_of(rows: &Tensor, row: u32, length: usize) -> Result<Tensor> {
    rows.select(0, row as usize)?.narrow(0, 0, length)
}

impl Tensor {
    /// Standardises each of `groups` equal groups of channels of (batch, channels, ...), in each
    /// sample. Then it scales and shifts each channel by its `weight` and `bias`.
    pub fn group_norm(
        &self,
        groups: usize,
        weight: &Self,
        bias: Option<&Self>,
        epsilon: f32,
    ) -> Result<Self> {
        const NAME: &str = "group_norm";
        let bias = &bias.cloned().map_or_else(|| weight.zeros_like(), Ok)?;
        self.expect_one_for_each_channel(NAME, &[weight, bias])?;
        expect_epsilon(NAME, epsilon)?;
        if groups == 0 || !weight.numel().is_multiple_of(groups) {
            let problem = format!(
                "{} channels do not make {groups} equal groups",
                weight.numel()
            );
            return Err(Error::invalid(NAME, problem));
        }
        if self.is_widened_by_autocast() {
            return self
                .widened()?
                .group_norm(groups, weight, Some(bias), epsilon);
        }
        let (weight, bias) = (&weight.widened()?, &bias.widened()?);
        if self.numel() == 0 {
            return self.scale_channels(weight, bias);
        }
        let (planes, weights, biases) = (
            Planes::new(self, Some(groups), epsilon)?,
            dense(weight)?,
            dense(bias)?,
        );
        let (sums, sets) = (planes.moments()?, planes.sets);
        let coefficients = planes.rows(statistics::SCALE + 1, |rows| {
            let call = statistics::group_norm_statistics(
                sets,
                &sums,
                weights.elements()?,
                biases.elements()?,
                rows,
            );
            self.device().enqueue(call.over(sets.count))
        })?;
        planes.normalise([self, weight, bias], coefficients, false, None)
    }

    /// Standardises each channel over at least two values, and gives the new running statistics.
    pub(crate) fn batch_norm(
        &self,
        [weight, bias]: [&Self; 2],
        running: Running,
        [epsilon, momentum]: [f32; 2],
        epilogue: NormEpilogue<'_>,
    ) -> Result<(Self, Running)> {
        const NAME: &str = "batch_norm";
        self.expect_one_for_each_channel(NAME, &[weight, bias, &running.mean, &running.variance])?;
        self.expect_same_device(NAME, &running.batches)?;
        expect_epsilon(NAME, epsilon)?;
        if self.numel() == 0 {
            let batches = running.batches.add(1)?;
            return Ok((
                epilogue.apply(self.scale_channels(weight, bias)?)?,
                Running { batches, ..running },
            ));
        }
        let (weight, bias) = (&weight.widened()?, &bias.widened()?);
        let planes = Planes::new(self, None, epsilon)?;
        let (sums, sets) = (
            planes.moments()?,
            statistics::Sets {
                momentum,
                ..planes.sets
            },
        );
        let coefficients = planes.rows(statistics::BATCHES + 1, |rows| {
            let [weight, bias, mean, variance, batches] = [
                weight,
                bias,
                &running.mean,
                &running.variance,
                &running.batches,
            ]
            .map(|it| dense(&it.widened()?));
            let (weight, bias, mean, variance, batches) =
                (weight?, bias?, mean?, variance?, batches?);
            let call = statistics::batch_norm_statistics(
                sets,
                &sums,
                weight.elements()?,
                bias.elements()?,
                mean.elements()?,
                variance.elements()?,
                batches.elements()?,
                rows,
            );
            self.device().enqueue(call.over(sets.count))
        })?;
        let batches = row_of(&coefficients, statistics::BATCHES, 1)?.reinterpreted(DType::I32);
        let running = Running {
            mean: row_of(&coefficients, statistics::RUNNING_MEAN, weight.numel())?
                .cast(running.mean.dtype())?,
            variance: row_of(&coefficients, statistics::RUNNING_VARIANCE, weight.numel())?
                .cast(running.variance.dtype())?,
            batches: batches.reshape(running.batches.shape())?,
        };
        let fits = |it: &Self| it.expect_alike(NAME, self).is_ok() && it.shape() == self.shape();
        let inputs = [self, weight, bias];
        let output = match epilogue {
            NormEpilogue::Relu(residual) if residual.is_none_or(fits) => {
                planes.normalise(inputs, coefficients, true, residual)?
            }
            _ => epilogue.apply(planes.normalise(inputs, coefficients, false, None)?)?,
        };
        Ok((output, running))
    }

    /// `self * scale + shift`, each of which has a number for each index of axis 1.
    pub(crate) fn scale_channels(&self, scale: &Self, shift: &Self) -> Result<Self> {
        let mut shape = Shape::from_elem(1, self.rank());
        shape[1] = self.shape()[1];
        let [scale, shift] = [scale, shift].map(|it| it.widened()?.reshape(&shape));
        self.in_32_bits(|x| x.mul_add(scale?, shift?))
    }

    pub(crate) fn expect_one_for_each_channel(
        &self,
        name: &'static str,
        others: &[&Self],
    ) -> Result<()> {
        self.expect_floats(name)?;
        for other in others {
            self.expect_alike_or_f32(name, other)?;
            if self.shape().get(1..2) != Some(other.shape()) {
                let rule = "axis 1 must be the layer's channels";
                return Err(Error::shapes(name, self.shape(), other.shape(), rule));
            }
        }
        Ok(())
    }
}
