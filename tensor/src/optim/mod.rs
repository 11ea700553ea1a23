//! Optimisers, schedules and gradient clipping. None of them waits for the device.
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

mod rules;
mod schedule;

use std::collections::BTreeSet;
use std::sync::Arc;

use rules::expect_non_negative;
pub use rules::{Adam, Rule, Sgd, Update};
pub use schedule::Schedule;

use crate::{Error, Gradients, Parameter, Result, Tensor, no_grad};

tripod::kernels!(mod kernels = "kernels/clip.wgsl");

/// Moves parameters along their gradients, each by the [`Rule`] of its group.
#[derive(Debug)]
pub struct Optimizer {
    pub(crate) slots: Vec<Slot>,
    pub(crate) steps: u64,
    schedule: Schedule,
}

#[derive(Debug)]
pub(crate) struct Slot {
    pub(crate) parameter: Parameter,
    pub(crate) rule: Arc<dyn Rule>,
    /// Empty until the first update, so that a frozen parameter costs nothing.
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
        let (rule, before): (Arc<dyn Rule>, _) = (Arc::new(rule), self.slots.len());
        self.slots
            .extend(parameters.into_iter().map(|parameter| Slot {
                parameter,
                rule: rule.clone(),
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

    /// How many steps it has taken.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The first group's learning rate in the next step.
    pub fn lr(&self) -> f64 {
        self.slots[0].rule.lr() * self.schedule.at(self.steps)
    }

    /// Updates each parameter that has a gradient and is not frozen.
    pub fn step(&mut self, gradients: &Gradients) -> Result<()> {
        let factor = self.schedule.at(self.steps);
        expect_non_negative("the schedule's factor", factor)?;
        for slot in self.slots.iter_mut().filter(|it| !it.parameter.is_frozen()) {
            if let Some(gradient) = gradients.get(&slot.parameter) {
                no_grad(|| slot.update(gradient, factor))?;
            }
        }
        self.steps = self.steps.saturating_add(1);
        Ok(())
    }
}

impl Slot {
    fn update(&mut self, gradient: &Tensor, factor: f64) -> Result<()> {
        while self.state.len() < self.rule.state_names().len() {
            self.state.push(gradient.zeros_like()?);
        }
        self.updates = self.updates.saturating_add(1);
        self.rule.apply(Update {
            parameter: &self.parameter,
            gradient: &gradient.contiguous()?,
            state: &mut self.state,
            lr: self.rule.lr() * factor,
            count: self.updates,
        })
    }
}

/// Scales these parameters' gradients so that their norm, taken as one vector, is at most `limit`.
/// Returns the norm that they had, as PyTorch's `clip_grad_norm_` does.
pub fn clip_norm(
    parameters: &[Parameter],
    gradients: &mut Gradients,
    limit: f32,
) -> Result<Tensor> {
    if limit.is_nan() || limit <= 0.0 {
        let problem = format!("the limit is {limit}, but must be above 0");
        return Err(Error::invalid("clip_norm", problem));
    }
    let norms = parameters
        .iter()
        .filter_map(|it| Some(gradients.get(it)?.norm(..)));
    let norms = norms.collect::<Result<Vec<_>>>()?;
    if norms.is_empty() {
        return Err(Error::invalid("clip_norm", "no parameter has a gradient"));
    }
    let norm = Tensor::stack(&norms, 0)?.norm(..)?;
    let divisor = norm.add(1e-6)?.div(limit)?.maximum(1.0)?;
    for parameter in parameters {
        if let Some(mut gradient) = gradients.remove(parameter) {
            let count = gradient.numel();
            let call =
                kernels::clip_gradient(divisor.elements::<f32>()?, gradient.elements_mut::<f32>()?);
            divisor.device().enqueue(call.over(count))?;
            gradients.insert(parameter, &gradient)?;
        }
    }
    Ok(norm)
}
