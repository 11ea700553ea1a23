//! Batch norm and layer norm.

use super::{Init, Module, Store};
use crate::axes::AxisSet;
use crate::layout::Shape;
use crate::ops::NormEpilogue;
use crate::{Error, Parameter, Result, Tensor};

/// Standardises each channel of (batch, channels, ...) over all the other axes.
///
/// It uses and updates the batch's statistics only while the store is training and its weight is
/// not frozen. So freezing it freezes all of it, which in PyTorch takes `eval()` as well.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BatchNorm {
    /// The scale of each channel.
    pub weight: Parameter,
    /// The shift of each channel.
    pub bias: Parameter,
    /// What evaluation takes as the mean.
    pub running_mean: Parameter,
    /// What evaluation takes as the variance.
    pub running_var: Parameter,
    /// How many batches those have seen.
    pub num_batches_tracked: Parameter,
    /// The share of a new batch in the running statistics. It starts as 0.1.
    pub momentum: f32,
    /// What is added to the variance. It starts as 1e-5.
    pub epsilon: f32,
    store: Store,
}

impl BatchNorm {
    /// Adds the parameters and buffers, under the names of the fields.
    pub fn new(store: &Store, channels: usize) -> Result<Self> {
        let device = store.device();
        Ok(Self {
            weight: store.parameter("weight", [channels], Init::Constant(1.0))?,
            bias: store.parameter("bias", [channels], Init::Constant(0.0))?,
            running_mean: store.buffer("running_mean", &Tensor::zeros(device, [channels])?)?,
            running_var: store.buffer("running_var", &Tensor::ones(device, [channels])?)?,
            num_batches_tracked: store.buffer("num_batches_tracked", &Tensor::new(device, 0)?)?,
            momentum: 0.1,
            epsilon: 1e-5,
            store: store.clone(),
        })
    }

    /// The norm, plus a `residual`, and then [`Tensor::relu`]. While training on images that takes
    /// less time and memory than three operations.
    pub fn forward_relu(&self, input: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        self.forward_with_epilogue(input, NormEpilogue::Relu(residual))
    }

    /// The scale and the shift of each channel, unless they depend on the batch.
    pub(crate) fn fixed_affine(&self) -> Result<Option<[Tensor; 2]>> {
        if self.store.is_training() && !self.weight.is_frozen() {
            return Ok(None);
        }
        let deviation = self.running_var.tensor().add(self.epsilon)?.sqrt()?;
        let scale = self.weight.tensor().div(deviation)?;
        let shift = self
            .bias
            .tensor()
            .sub(scale.mul(self.running_mean.tensor())?)?;
        Ok(Some([scale, shift]))
    }

    fn update_running(&self, running: &Parameter, batch: &Tensor, correction: f32) -> Result<()> {
        let share = batch.flatten(0)?.mul(self.momentum * correction)?;
        running.set(&running.tensor().mul_add(1.0 - self.momentum, share)?)
    }

    /// The norm and its epilogue, fused where that is possible.
    pub(crate) fn forward_with_epilogue(
        &self,
        input: &Tensor,
        epilogue: NormEpilogue<'_>,
    ) -> Result<Tensor> {
        const NAME: &str = "batch_norm";
        let weight = self.weight.tensor();
        weight.expect_alike(NAME, input)?;
        if input.shape().get(1) != Some(&weight.numel()) {
            let rule = "axis 1 must be the layer's channels";
            return Err(Error::shapes(NAME, input.shape(), weight.shape(), rule));
        }
        let mut per_channel = Shape::from_elem(1, input.rank());
        per_channel[1] = weight.numel();
        if let Some([scale, shift]) = self.fixed_affine()? {
            return epilogue
                .apply(input.mul_add(scale.reshape(&per_channel)?, shift.reshape(&per_channel)?)?);
        }

        let others = AxisSet(input.axes(NAME, &..)?.0 & !0b10);
        let count = input.count(others);
        if count < 2 {
            let problem = format!(
                "shape {:?} has under 2 values a channel to train on",
                input.shape()
            );
            return Err(Error::invalid(NAME, problem));
        }
        let bias = self.bias.tensor();
        let batch = if input.suits_batch_norm(epilogue) {
            input.batch_norm([&weight, &bias], self.epsilon, epilogue)?
        } else {
            let affine = [&weight.reshape(&per_channel)?, &bias.reshape(&per_channel)?];
            let mut batch = input.standardised(NAME, others, self.epsilon, Some(affine))?;
            batch.output = epilogue.apply(batch.output)?;
            batch
        };
        self.update_running(&self.running_mean, &batch.mean, 1.0)?;
        self.update_running(
            &self.running_var,
            &batch.variance,
            count as f32 / (count - 1) as f32,
        )?;
        self.num_batches_tracked
            .set(&self.num_batches_tracked.tensor().add(1)?)?;
        Ok(batch.output)
    }
}

impl Module for BatchNorm {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        self.forward_with_epilogue(input, NormEpilogue::Identity)
    }
}

/// Standardises each sample over its last axes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LayerNorm {
    /// The scale of each element of those axes.
    pub weight: Parameter,
    /// The shift of each.
    pub bias: Option<Parameter>,
    /// What is added to the variance. It starts as 1e-5.
    pub epsilon: f32,
}

impl LayerNorm {
    /// Adds `weight` and `bias`, in the shape of the last axes.
    pub fn new(store: &Store, shape: impl AsRef<[usize]>) -> Result<Self> {
        let mut layer = Self::without_bias(store, &shape)?;
        layer.bias = Some(store.parameter("bias", &shape, Init::Constant(0.0))?);
        Ok(layer)
    }

    /// Adds only `weight`.
    pub fn without_bias(store: &Store, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(Self {
            weight: store.parameter("weight", shape, Init::Constant(1.0))?,
            bias: None,
            epsilon: 1e-5,
        })
    }
}

impl Module for LayerNorm {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        const NAME: &str = "layer_norm";
        let weight = self.weight.tensor();
        weight.expect_alike(NAME, input)?;
        if !input.shape().ends_with(weight.shape()) {
            let rule = "the input must end in the layer's shape";
            return Err(Error::shapes(NAME, input.shape(), weight.shape(), rule));
        }
        let last: Shape = (input.rank() - weight.rank()..input.rank()).collect();
        let standard = input.standardize(&last[..], self.epsilon)?;
        match &self.bias {
            Some(bias) => standard.mul_add(&weight, bias.tensor()),
            None => standard.mul(&weight),
        }
    }
}
