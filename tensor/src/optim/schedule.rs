//! Learning rates that change with the step.

use std::f64::consts::PI;
use std::fmt;
use std::sync::Arc;

/// A factor on the learning rate, as a function of the number of steps already taken.
///
/// It has no state, so a resumed run needs only its step.
///
/// ```
/// use tripod_tensor::optim::Schedule;
///
/// let schedule = Schedule::warm_up(30).times(Schedule::steps([240], 0.1));
/// assert_eq!([14, 100, 240].map(|step| schedule.at(step)), [0.5, 1.0, 0.1]);
/// ```
#[derive(Clone)]
pub struct Schedule(Arc<dyn Fn(u64) -> f64 + Send + Sync>);

impl Schedule {
    /// Any function of the step, which starts at 0.
    pub fn new(factor: impl Fn(u64) -> f64 + Send + Sync + 'static) -> Self {
        Self(Arc::new(factor))
    }

    /// Rises in a line from `1 / steps` to 1 over the first `steps` steps, and stays there.
    pub fn warm_up(steps: u64) -> Self {
        Self::new(move |step| ((step as f64 + 1.0) / steps as f64).min(1.0))
    }

    /// Starts at 1, and is multiplied by `gamma` at each milestone, like PyTorch's `MultiStepLR`.
    pub fn steps(milestones: impl IntoIterator<Item = u64>, gamma: f64) -> Self {
        let milestones = Vec::from_iter(milestones);
        Self::new(move |step| {
            let passed = milestones.iter().filter(|&&milestone| milestone <= step);
            passed.map(|_| gamma).product()
        })
    }

    /// Falls along half a cosine from 1 to `floor` over `steps` steps, and stays there.
    pub fn cosine(steps: u64, floor: f64) -> Self {
        Self::new(move |step| match step < steps {
            true => floor + (1.0 - floor) * (1.0 + (PI * step as f64 / steps as f64).cos()) / 2.0,
            false => floor,
        })
    }

    /// Both at once.
    #[must_use]
    pub fn times(self, other: Self) -> Self {
        Self::new(move |step| self.at(step) * other.at(step))
    }

    /// This one for `steps` steps, and then `next` from its own step 0.
    #[must_use]
    pub fn then(self, steps: u64, next: Self) -> Self {
        Self::new(move |step| match step.checked_sub(steps) {
            Some(step) => next.at(step),
            None => self.at(step),
        })
    }

    /// The factor for the step that follows `step` finished ones.
    pub fn at(&self, step: u64) -> f64 {
        (self.0)(step)
    }
}

/// Always 1.
impl Default for Schedule {
    fn default() -> Self {
        Self::new(|_| 1.0)
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schedule").finish_non_exhaustive()
    }
}
