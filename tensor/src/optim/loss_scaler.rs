//! Dynamic loss scaling, which keeps small gradients from vanishing in `f16`.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Gradients that overflow at the lower end are not finite at any scale. The upper end only keeps the
/// scale itself finite.
const MIN_SCALE: f32 = 1.0 / 65_536.0;
const MAX_SCALE: f32 = (1u64 << 60) as f32;

/// The factor on the loss in the backward pass, as with PyTorch's `GradScaler`.
///
/// A step whose gradients overflow is skipped and halves it, and a run of steps that do not doubles it.
/// By default it starts at 65,536, and that run is 2,000 steps.
///
/// ```
/// use tripod_tensor::optim::{LossScaler, Optimizer, Sgd};
/// use tripod_tensor::{Device, Parameter, Precision, Tensor, autocast};
///
/// let weight = Parameter::new(&Tensor::ones(&Device::open("cpu")?, [4, 4])?);
/// let mut optimizer = Optimizer::new([weight.clone()], Sgd::new(0.1))?.loss_scaler(LossScaler::default());
/// let loss = autocast(Precision::F16, || weight.tensor().matmul(&weight.tensor())?.sum(..))?;
/// let gradients = optimizer.backward(&loss)?;
/// optimizer.step(&gradients)?;
/// // A gradient of 65,536 is too large for `f16`, so nothing moved.
/// assert_eq!(optimizer.loss_scale(), Some(32_768.0));
/// # Ok::<(), tripod_tensor::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(alias = "GradScaler")]
#[must_use]
pub struct LossScaler {
    pub(crate) state: ScalerState,
    growth_interval: u64,
}

/// What a checkpoint holds of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ScalerState {
    pub(crate) scale: f32,
    /// The steps since the scale last changed.
    steps: u64,
}

impl Default for LossScaler {
    fn default() -> Self {
        Self {
            state: ScalerState {
                scale: 65_536.0,
                steps: 0,
            },
            growth_interval: 2000,
        }
    }
}

impl LossScaler {
    /// One that starts at this scale, from 2⁻¹⁶ to 2⁶⁰. A power of two changes no digit of a gradient.
    pub fn new(scale: f32) -> Result<Self> {
        let state = ScalerState { scale, steps: 0 };
        state
            .check()
            .map_err(|problem| Error::invalid("loss_scaler", problem))?;
        Ok(Self {
            state,
            ..Self::default()
        })
    }

    /// Doubles the scale after this many steps without an overflow.
    pub fn growth_interval(self, growth_interval: u64) -> Self {
        Self {
            growth_interval,
            ..self
        }
    }

    pub(crate) fn can_back_off(&self) -> bool {
        self.state.scale > MIN_SCALE
    }

    pub(super) fn update(&mut self, has_overflowed: bool) {
        let ScalerState { scale, steps } = &mut self.state;
        *steps = steps.saturating_add(1);
        if has_overflowed || *steps >= self.growth_interval {
            let factor = if has_overflowed { 0.5 } else { 2.0 };
            (*scale, *steps) = ((*scale * factor).clamp(MIN_SCALE, MAX_SCALE), 0);
        }
    }
}

impl ScalerState {
    pub(crate) fn check(&self) -> Result<(), String> {
        match (MIN_SCALE..=MAX_SCALE).contains(&self.scale) {
            true => Ok(()),
            false => Err(format!(
                "the loss scale {} is not from 2^-16 to 2^60",
                self.scale
            )),
        }
    }
}
