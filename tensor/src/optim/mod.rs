//! Optimisers, schedules, weight averaging, gradient clipping and loss scaling. Only the last waits for the device.
//!
//! ```
//! use tripod_tensor::optim::{Optimizer, Schedule, Sgd, clip_norm};
//! use tripod_tensor::{Device, Parameter, Tensor};
//!
//! let device = Device::open("cpu")?;
//! let x = Parameter::new(&Tensor::new(&device, 5.0)?);
//! let mut optimizer = Optimizer::new([x.clone()], Sgd::new(0.1).momentum(0.5))?
//!     .schedule(Schedule::warm_up(10));
//! for _ in 0..100 {
//!     let mut gradients = x.tensor().sub(3.0)?.square()?.backward()?;
//!     clip_norm(&optimizer.parameters(), &mut gradients, 1.0)?;
//!     optimizer.step(&gradients)?;
//! }
//! assert!((x.tensor().item::<f32>()? - 3.0).abs() < 1e-4);
//! # Ok::<(), tripod_tensor::Error>(())
//! ```

mod built_in;
mod clip;
mod ema;
mod loss_scaler;
mod multi_tensor;
mod rules;
mod schedule;

use std::collections::BTreeSet;
use std::sync::Arc;

use built_in::BuiltIn;
pub use clip::clip_norm;
pub(crate) use clip::overflow_check;
pub use ema::Ema;
pub(crate) use ema::EmaState;
pub use loss_scaler::LossScaler;
pub(crate) use loss_scaler::ScalerState;
use rules::expect_non_negative;
pub use rules::{Adam, Rule, Sgd, Update};
pub use schedule::Schedule;

use crate::fusion::flush;
use crate::{DType, Error, Gradients, Parameter, Result, Tensor, no_grad};

/// Moves parameters along their gradients, each by the [`Rule`] of its group.
#[derive(Debug)]
pub struct Optimizer {
    pub(crate) slots: Vec<Slot>,
    pub(crate) steps: u64,
    schedule: Schedule,
    pub(crate) scaler: Option<LossScaler>,
    pub(crate) ema: Option<Ema>,
}

#[derive(Debug)]
pub(crate) struct Slot {
    pub(crate) parameter: Parameter,
    pub(crate) rule: Arc<dyn Rule>,
    built_in: Option<BuiltIn>,
    /// In `f32`. It is empty until the first update, so that a frozen parameter costs nothing.
    pub(crate) state: Vec<Tensor>,
    pub(crate) updates: u64,
}

impl Optimizer {
    /// An optimiser with one group of parameters.
    pub fn new(
        parameters: impl IntoIterator<Item = Parameter>,
        rule: impl Rule + 'static,
    ) -> Result<Self> {
        let empty = Self {
            slots: Vec::new(),
            steps: 0,
            schedule: Schedule::default(),
            scaler: None,
            ema: None,
        };
        empty.group(parameters, rule)
    }

    /// The parameters of all its groups.
    pub fn parameters(&self) -> Vec<Parameter> {
        self.slots
            .iter()
            .map(|slot| slot.parameter.clone())
            .collect()
    }

    /// Adds other parameters, with a rule of their own.
    pub fn group(
        mut self,
        parameters: impl IntoIterator<Item = Parameter>,
        rule: impl Rule + 'static,
    ) -> Result<Self> {
        expect_non_negative("the learning rate", rule.lr())?;
        rule.check()?;
        let built_in = BuiltIn::of(&rule);
        let (rule, before): (Arc<dyn Rule>, _) = (Arc::new(rule), self.slots.len());
        self.slots
            .extend(parameters.into_iter().map(|parameter| Slot {
                parameter,
                rule: rule.clone(),
                built_in,
                state: Vec::new(),
                updates: 0,
            }));
        if self.slots.len() == before {
            let problem = "there are no parameters; make the model before its optimiser";
            return Err(Error::invalid("optimizer", problem));
        }
        let mut seen = BTreeSet::new();
        if let Some(slot) = self
            .slots
            .iter()
            .find(|slot| !seen.insert(slot.parameter.id()))
        {
            let value = slot.parameter.tensor();
            let problem = format!("a parameter of shape {:?} is given twice", value.shape());
            return Err(Error::invalid("optimizer", problem));
        }
        Ok(self)
    }

    /// Scales the learning rate of every group, step by step.
    #[must_use]
    pub fn schedule(self, schedule: Schedule) -> Self {
        Self { schedule, ..self }
    }

    /// Scales the loss in [`Self::backward`], and skips each step whose gradients are not finite. A
    /// checkpoint holds the scaler's state.
    #[must_use]
    pub fn loss_scaler(self, scaler: LossScaler) -> Self {
        let scaler = Some(scaler);
        Self { scaler, ..self }
    }

    /// Updates this average after each step that is not skipped. A checkpoint holds it.
    #[must_use]
    pub fn ema(self, ema: &Ema) -> Self {
        let ema = Some(ema.clone());
        Self { ema, ..self }
    }

    /// The scale in the next step, if it has a [`LossScaler`].
    pub fn loss_scale(&self) -> Option<f32> {
        self.scaler.map(|it| it.state.scale)
    }

    /// [`Tensor::backward`] at the loss scale, if there is one. The gradients come back at their true
    /// size, ready to be clipped.
    pub fn backward(&self, loss: &Tensor) -> Result<Gradients> {
        let Some(scale) = self.loss_scale() else {
            return loss.backward();
        };
        if (self.slots.iter()).any(|it| it.parameter.tensor().dtype() == DType::F16) {
            let problem = "the gradients of f16 weights would vanish again as they are unscaled; \
                           keep the weights in f32, and use `autocast`";
            return Err(Error::invalid("loss_scaler", problem));
        }
        let mut gradients = loss.widened()?.mul(scale)?.backward()?;
        clip::unscale(&mut gradients, scale)?;
        gradients.overflow_check = Some(overflow_check(loss.device(), &gradients)?);
        Ok(gradients)
    }

    /// How many steps it has taken, with any that were skipped.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The first group's learning rate in the next step.
    pub fn lr(&self) -> f64 {
        self.slots[0].rule.lr() * self.schedule.at(self.steps)
    }

    /// Updates each parameter that has a gradient and is not frozen. With a [`LossScaler`] it first
    /// waits to learn whether they were finite when [`Self::backward`] gave them.
    pub fn step(&mut self, gradients: &Gradients) -> Result<()> {
        let device = self.slots[0].parameter.tensor().device().clone();
        let has_overflowed = match (self.scaler, &gradients.overflow_check) {
            (None, _) => false,
            (_, Some(check)) => !check.item::<f32>()?.is_finite(),
            (_, None) => !overflow_check(&device, gradients)?
                .item::<f32>()?
                .is_finite(),
        };
        self.step_unless(has_overflowed, gradients)
    }

    /// A step that is skipped still advances the schedule.
    pub(crate) fn step_unless(
        &mut self,
        has_overflowed: bool,
        gradients: &Gradients,
    ) -> Result<()> {
        let factor = self.schedule.at(self.steps);
        expect_non_negative("the schedule's factor", factor)?;
        // Pending work that reads a parameter would have it copied before it is changed.
        flush(None)?;
        let mut due = Vec::new();
        for slot in self.slots.iter_mut().filter(|it| !it.parameter.is_frozen()) {
            if let Some(gradient) = gradients.get(&slot.parameter).filter(|_| !has_overflowed) {
                due.push((slot, gradient));
            }
        }
        for alike in due.chunk_by_mut(|a, b| a.0.goes_with(b.0)) {
            let size = alike[0]
                .0
                .built_in
                .map_or(1, |it| it.batch_size(alike[0].1.device()));
            for batch in alike.chunks_mut(size) {
                let batch = batch
                    .iter_mut()
                    .map(|(slot, it)| Ok((&mut **slot, it.widened()?.contiguous()?)));
                no_grad(|| update(&mut batch.collect::<Result<Vec<_>>>()?, factor))?;
            }
        }
        if let Some(ema) = self.ema.as_ref().filter(|_| !has_overflowed) {
            ema.update()?;
        }
        self.steps = self.steps.saturating_add(1);
        if let Some(scaler) = &mut self.scaler {
            scaler.update(has_overflowed);
        }
        Ok(())
    }
}

impl Slot {
    /// Counts an update, and gives what the rule needs for it.
    fn begin<'a>(
        &'a mut self,
        parameter: &'a Parameter,
        gradient: &'a Tensor,
        factor: f64,
    ) -> Result<Update<'a>> {
        while self.state.len() < self.rule.state_names().len() {
            self.state.push(gradient.zeros_like()?);
        }
        self.updates = self.updates.saturating_add(1);
        Ok(Update {
            parameter,
            gradient,
            state: &mut self.state,
            lr: self.rule.lr() * factor,
            count: self.updates,
        })
    }

    /// Whether one launch can update both.
    fn goes_with(&self, other: &Self) -> bool {
        self.built_in.is_some()
            && Arc::ptr_eq(&self.rule, &other.rule)
            && self.updates == other.updates
            && self.parameter.tensor().device() == other.parameter.tensor().device()
    }
}

/// Updates parameters that go together, or one by a rule of the user's.
fn update(batch: &mut [(&mut Slot, Tensor)], factor: f64) -> Result<()> {
    let (rule, built_in) = (batch[0].0.rule.clone(), batch[0].0.built_in);
    let device = batch[0].1.device().clone();
    // A rule sees only `f32`s, so a parameter of 16 bits has a stand-in.
    let wide = batch.iter().map(|(slot, _)| match slot.parameter.tensor() {
        value if value.dtype().is_packed() => Ok(Parameter::new(&value.widened()?)),
        _ => Ok(slot.parameter.clone()),
    });
    let wide = wide.collect::<Result<Vec<_>>>()?;
    let updates = batch
        .iter_mut()
        .zip(&wide)
        .map(|((slot, gradient), parameter)| slot.begin(parameter, gradient, factor));
    let mut updates = updates.collect::<Result<Vec<_>>>()?;
    match built_in {
        Some(rule) => rule.apply_to_all(&mut updates)?,
        None => {
            updates.into_iter().try_for_each(|it| rule.apply(it))?;
            // Otherwise the new values would keep the old ones, and the gradient, alive.
            flush(Some(&device))?;
        }
    }
    for ((slot, _), wide) in batch.iter().zip(wide) {
        if wide.id() != slot.parameter.id() {
            let value = &mut *slot.parameter.lock();
            *value = wide.tensor().cast_now(value.dtype())?;
        }
    }
    Ok(())
}
