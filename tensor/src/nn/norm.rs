//! The norms.

use super::{Init, Module, Store};
use crate::axes::AxisSet;
use crate::ops::{NormEpilogue, Running};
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
        let wide = |it: &Parameter| it.tensor().widened();
        let deviation = wide(&self.running_var)?.add(self.epsilon)?.sqrt()?;
        let scale = wide(&self.weight)?.div(deviation)?;
        let shift = wide(&self.bias)?.sub(scale.mul(wide(&self.running_mean)?)?)?;
        Ok(Some([scale, shift]))
    }

    /// The norm and its epilogue, fused where that is possible.
    pub(crate) fn forward_with_epilogue(
        &self,
        input: &Tensor,
        epilogue: NormEpilogue<'_>,
    ) -> Result<Tensor> {
        const NAME: &str = "batch_norm";
        let weight = self.weight.tensor();
        input.expect_one_for_each_channel(NAME, &[&weight])?;
        if let Some([scale, shift]) = self.fixed_affine()? {
            return epilogue.apply(input.scale_channels(&scale, &shift)?);
        }

        let others = AxisSet(input.axes(NAME, &..)?.0 & !0b10);
        if input.count(others) < 2 {
            let problem = format!(
                "shape {:?} has under 2 values a channel to train on",
                input.shape()
            );
            return Err(Error::invalid(NAME, problem));
        }
        let running = Running {
            mean: self.running_mean.tensor(),
            variance: self.running_var.tensor(),
            batches: self.num_batches_tracked.tensor(),
        };
        let (affine, settings) = (
            [&weight, &self.bias.tensor()],
            [self.epsilon, self.momentum],
        );
        let (output, running) = input.batch_norm(affine, running, settings, epilogue)?;
        self.running_mean.set(&running.mean)?;
        self.running_var.set(&running.variance)?;
        self.num_batches_tracked.set(&running.batches)?;
        Ok(output)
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
        let bias = self.bias.as_ref().map(Parameter::tensor);
        input.layer_norm(&self.weight.tensor(), bias.as_ref(), self.epsilon)
    }
}

/// [`Tensor::rms_norm`] with its weight.
#[derive(Clone, Debug)]
#[doc(alias = "RMSNorm")]
#[non_exhaustive]
pub struct RmsNorm {
    /// The scale of each element of the last axes.
    pub weight: Parameter,
    /// What is added to the mean square. It starts as `f32::EPSILON`.
    pub epsilon: f32,
}

impl RmsNorm {
    /// Adds `weight`, in the shape of the last axes.
    pub fn new(store: &Store, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(Self {
            weight: store.parameter("weight", shape, Init::Constant(1.0))?,
            epsilon: f32::EPSILON,
        })
    }
}

impl Module for RmsNorm {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        input.rms_norm(&self.weight.tensor(), self.epsilon)
    }
}

/// [`Tensor::group_norm`] with its parameters.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GroupNorm {
    /// The scale of each channel.
    pub weight: Parameter,
    /// The shift of each channel.
    pub bias: Parameter,
    /// What is added to the variance. It starts as 1e-5.
    pub epsilon: f32,
    groups: usize,
}

impl GroupNorm {
    /// Adds `weight` and `bias`.
    pub fn new(store: &Store, groups: usize, channels: usize) -> Result<Self> {
        if groups == 0 || !channels.is_multiple_of(groups) {
            let problem = format!("{channels} channels do not make {groups} equal groups");
            return Err(Error::invalid("group_norm", problem));
        }
        Ok(Self {
            weight: store.parameter("weight", [channels], Init::Constant(1.0))?,
            bias: store.parameter("bias", [channels], Init::Constant(0.0))?,
            epsilon: 1e-5,
            groups,
        })
    }
}

impl Module for GroupNorm {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let (weight, bias) = (self.weight.tensor(), self.bias.tensor());
        input.group_norm(self.groups, &weight, Some(&bias), self.epsilon)
    }
}
