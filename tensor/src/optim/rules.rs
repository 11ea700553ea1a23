//! How one parameter moves, given its gradient.

use std::fmt;

use super::built_in::BuiltIn;
use crate::{Error, Parameter, Result, Tensor};

tripod::kernels!(pub(super) mod kernels = "kernels/optim.wgsl");

/// An optimiser's formula with its settings. Implement it to add your own.
pub trait Rule: fmt::Debug + Send + Sync {
    /// The learning rate, before any schedule.
    fn lr(&self) -> f64;

    /// The names of the tensors that it keeps for each parameter, which checkpoints hold.
    fn state_names(&self) -> &'static [&'static str];

    /// Refuses impossible settings.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Changes one parameter and its state. It runs under [`crate::no_grad`].
    fn apply(&self, update: Update<'_>) -> Result<()>;
}

/// What a [`Rule`] gets for one parameter.
#[derive(Debug)]
#[non_exhaustive]
pub struct Update<'a> {
    /// What it changes.
    pub parameter: &'a Parameter,
    /// Contiguous, in the parameter's shape.
    pub gradient: &'a Tensor,
    /// One for each of [`Rule::state_names`]. They start as zeros in the parameter's shape.
    pub state: &'a mut [Tensor],
    /// The learning rate, after the schedule.
    pub lr: f64,
    /// How many updates the parameter has had, this one included.
    pub count: u64,
}

/// Stochastic gradient descent, as `torch.optim.SGD`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Sgd {
    lr: f64,
    momentum: f64,
    weight_decay: f64,
    nesterov: bool,
}

impl Sgd {
    /// With no momentum and no weight decay.
    pub fn new(lr: f64) -> Self {
        Self {
            lr,
            momentum: 0.0,
            weight_decay: 0.0,
            nesterov: false,
        }
    }

    /// The share of the last step's velocity that is kept.
    pub fn momentum(self, momentum: f64) -> Self {
        Self { momentum, ..self }
    }

    /// Whether the momentum is Nesterov's.
    pub fn nesterov(self, nesterov: bool) -> Self {
        Self { nesterov, ..self }
    }

    /// Adds this much of each weight to its gradient.
    pub fn weight_decay(self, weight_decay: f64) -> Self {
        Self {
            weight_decay,
            ..self
        }
    }
}

impl Rule for Sgd {
    fn lr(&self) -> f64 {
        self.lr
    }

    fn state_names(&self) -> &'static [&'static str] {
        if self.momentum > 0.0 {
            &["momentum_buffer"]
        } else {
            &[]
        }
    }

    fn check(&self) -> Result<()> {
        expect_non_negative("the momentum", self.momentum)?;
        expect_non_negative("the weight decay", self.weight_decay)
    }

    fn apply(&self, update: Update<'_>) -> Result<()> {
        BuiltIn::Sgd(*self).apply_to_all(&mut [update])
    }
}

impl Sgd {
    pub(super) fn params(&self, update: &Update<'_>) -> kernels::Sgd {
        let [lr, momentum, decay] =
            [update.lr, self.momentum, self.weight_decay].map(|it| it as f32);
        kernels::Sgd::new(lr, momentum, decay, self.nesterov.into())
    }
}

/// Adam, as `torch.optim.Adam`, or with [`Self::decoupled_decay`] as `torch.optim.AdamW`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Adam {
    lr: f64,
    betas: [f64; 2],
    epsilon: f64,
    weight_decay: f64,
    is_decoupled: bool,
}

impl Adam {
    /// With betas of 0.9 and 0.999, an epsilon of 1e-8, and no weight decay.
    pub fn new(lr: f64) -> Self {
        Self {
            lr,
            betas: [0.9, 0.999],
            epsilon: 1e-8,
            weight_decay: 0.0,
            is_decoupled: false,
        }
    }

    /// AdamW: each step also multiplies the weights by `1 - lr * weight_decay`.
    #[doc(alias = "AdamW")]
    pub fn decoupled_decay(self, weight_decay: f64) -> Self {
        Self {
            weight_decay,
            is_decoupled: true,
            ..self
        }
    }

    /// Adds this much of each weight to its gradient, in place of any decoupled decay.
    pub fn weight_decay(self, weight_decay: f64) -> Self {
        Self {
            weight_decay,
            is_decoupled: false,
            ..self
        }
    }

    /// The shares that the averages of the gradient, and of its square, keep at each step.
    pub fn betas(self, first: f64, second: f64) -> Self {
        Self {
            betas: [first, second],
            ..self
        }
    }

    /// What is added to the divisor.
    pub fn epsilon(self, epsilon: f64) -> Self {
        Self { epsilon, ..self }
    }
}

impl Rule for Adam {
    fn lr(&self) -> f64 {
        self.lr
    }

    fn state_names(&self) -> &'static [&'static str] {
        &["exp_avg", "exp_avg_sq"]
    }

    fn check(&self) -> Result<()> {
        if !self.betas.iter().all(|beta| (0.0..1.0).contains(beta)) {
            let problem = format!("the betas {:?} must be at least 0 and below 1", self.betas);
            return Err(Error::invalid("optimizer", problem));
        }
        expect_non_negative("epsilon", self.epsilon)?;
        expect_non_negative("the weight decay", self.weight_decay)
    }

    fn apply(&self, update: Update<'_>) -> Result<()> {
        BuiltIn::Adam(*self).apply_to_all(&mut [update])
    }
}

impl Adam {
    pub(super) fn params(&self, update: &Update<'_>) -> kernels::Adam {
        let [first, second] = self.betas.map(|beta| 1.0 - beta.powf(update.count as f64));
        let (weight_decay, shrinkage) = match self.is_decoupled {
            true => (0.0, update.lr * self.weight_decay),
            false => (self.weight_decay, 0.0),
        };
        kernels::Adam::new(
            (update.lr / first) as f32,
            self.betas.map(|beta| (1.0 - beta) as f32),
            second.sqrt().recip() as f32,
            self.epsilon as f32,
            weight_decay as f32,
            shrinkage as f32,
        )
    }
}

pub(super) fn expect_non_negative(what: &str, value: f64) -> Result<()> {
    if (0.0..=f32::MAX.into()).contains(&value) {
        return Ok(());
    }
    let problem = format!("{what} is {value}, but must be finite and not negative");
    Err(Error::invalid("optimizer", problem))
}
