//! A run's settings, and its summary.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::ranks::SingleProcess;
use super::{Outcome, Ranks, Record, checkpoint};
use crate::nn::Store;
use crate::optim::Optimizer;
use crate::{Gradients, Precision, Result, Tensor};

pub(super) type Scores = BTreeMap<String, f64>;
type GradientHook<'a> = Box<dyn FnMut(&mut Gradients) -> Outcome<()> + 'a>;
type RecordHook<'a, T> = Box<dyn FnMut(&Record) -> T + 'a>;

/// Runs the training loop. A period of 0, which is the default, means only after the last step.
#[must_use]
pub struct Trainer<'a> {
    pub(super) store: Store,
    pub(super) optimizer: Optimizer,
    pub(super) steps: u64,
    pub(super) batches_per_step: usize,
    pub(super) folder: Option<PathBuf>,
    pub(super) resume: bool,
    pub(super) checkpoint_period: u64,
    pub(super) evaluation_period: u64,
    pub(super) evaluate: Option<Box<dyn FnMut() -> Outcome<Scores> + 'a>>,
    pub(super) clip_norm: Option<f32>,
    pub(super) precision: Option<Precision>,
    pub(super) gradient_hooks: Vec<GradientHook<'a>>,
    pub(super) stop_hooks: Vec<RecordHook<'a, bool>>,
    pub(super) step_hooks: Vec<RecordHook<'a, Outcome<()>>>,
    pub(super) ranks: &'a dyn Ranks,
    pub(super) quiet: bool,
    pub(super) catch_signals: bool,
    pub(super) metadata: Value,
}

impl<'a> Trainer<'a> {
    /// Trains the store's model until the optimiser has taken `steps` steps in all.
    pub fn new(store: &Store, optimizer: Optimizer, steps: u64) -> Self {
        Self {
            store: store.clone(),
            optimizer,
            steps,
            batches_per_step: 1,
            folder: None,
            resume: false,
            checkpoint_period: 0,
            evaluation_period: 0,
            evaluate: None,
            clip_norm: None,
            precision: None,
            gradient_hooks: Vec::new(),
            stop_hooks: Vec::new(),
            step_hooks: Vec::new(),
            ranks: &SingleProcess,
            quiet: false,
            catch_signals: true,
            metadata: Value::Null,
        }
    }

    /// Keeps `checkpoint.safetensors` and `metrics.jsonl` there. Without one, nothing is written.
    pub fn folder(mut self, path: impl AsRef<Path>) -> Self {
        self.folder = Some(path.as_ref().to_owned());
        self
    }

    /// Whether to resume from the folder's checkpoint if it has one, which is otherwise an error.
    pub fn resume(self, resume: bool) -> Self {
        Self { resume, ..self }
    }

    /// Replaces the checkpoint after every so many steps, and also whenever the run ends well.
    pub fn checkpoint_every(mut self, steps: u64) -> Self {
        self.checkpoint_period = steps;
        self
    }

    /// Stores this in each checkpoint, for [`super::Checkpoint::metadata`]. It must suit JSON:
    /// finite numbers come back exactly, and any other becomes null, with a warning.
    pub fn metadata(mut self, metadata: &impl Serialize) -> Result<Self> {
        self.metadata = checkpoint::to_json(metadata)?;
        Ok(self)
    }

    /// Gets named scores after every so many steps, and after the last. `evaluate` runs on rank 0
    /// under [`Store::evaluate`], and what it draws from the store's generator is undone.
    pub fn evaluate_every<S, N, V>(
        mut self,
        steps: u64,
        mut evaluate: impl FnMut() -> Outcome<S> + 'a,
    ) -> Self
    where
        S: IntoIterator<Item = (N, V)>,
        N: Into<String>,
        V: Into<f64>,
    {
        self.evaluation_period = steps;
        self.evaluate = Some(Box::new(move || {
            let scores = evaluate()?.into_iter();
            Ok(scores.map(|(name, it)| (name.into(), it.into())).collect())
        }));
        self
    }

    /// Takes each step on the mean of this many batches' gradients, and holds one batch's activations at
    /// a time. For a loss that is a mean over samples, that equals one batch of them all.
    #[doc(alias = "gradient_accumulation_steps")]
    pub fn accumulate(mut self, batches: usize) -> Self {
        self.batches_per_step = batches;
        self
    }

    /// Clips the gradients with [`crate::optim::clip_norm`], and records their norm.
    pub fn clip_norm(mut self, limit: f32) -> Self {
        self.clip_norm = Some(limit);
        self
    }

    /// Computes each loss under [`autocast`](crate::autocast()). For `f16`, an optimiser that has no
    /// [`LossScaler`](crate::optim::LossScaler) gets the default one. Evaluation stays in `f32`.
    #[doc(alias = "amp")]
    pub fn mixed_precision(mut self, precision: Precision) -> Self {
        self.precision = Some(precision);
        self
    }

    /// Adds a hook that may change the gradients, after the ranks' average and before clipping.
    pub fn on_gradients(mut self, hook: impl FnMut(&mut Gradients) -> Outcome<()> + 'a) -> Self {
        self.gradient_hooks.push(Box::new(hook));
        self
    }

    /// Adds a hook that runs on rank 0 after each step, once its line and checkpoint are written.
    pub fn after_step(mut self, hook: impl FnMut(&Record) -> Outcome<()> + 'a) -> Self {
        self.step_hooks.push(Box::new(hook));
        self
    }

    /// Ends the run early, with a checkpoint, after a step for which this holds on rank 0.
    pub fn stop_when(mut self, condition: impl FnMut(&Record) -> bool + 'a) -> Self {
        self.stop_hooks.push(Box::new(condition));
        self
    }

    /// Trains together with other processes. All start from the state of rank 0, which alone
    /// evaluates, prints and uses the folder.
    pub fn ranks(self, ranks: &'a dyn Ranks) -> Self {
        Self { ranks, ..self }
    }

    /// Whether to print nothing on standard error.
    pub fn quiet(self, quiet: bool) -> Self {
        Self { quiet, ..self }
    }

    /// Whether Ctrl-C and SIGTERM end the run after the step, with a checkpoint, as they do by
    /// default. Turn it off if your program handles them itself, and use [`Self::stop_when`].
    pub fn catch_signals(self, catch_signals: bool) -> Self {
        Self {
            catch_signals,
            ..self
        }
    }
}

impl fmt::Debug for Trainer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Trainer({} steps of {:?})", self.steps, self.store)
    }
}

/// What a step minimises: a tensor of one number, or an array or a `Vec` of them with names.
#[derive(Clone, Debug)]
pub struct Losses(pub(super) Vec<(Option<String>, Tensor)>);

impl From<Tensor> for Losses {
    fn from(loss: Tensor) -> Self {
        Self(vec![(None, loss)])
    }
}

impl<S: Into<String>> From<Vec<(S, Tensor)>> for Losses {
    fn from(parts: Vec<(S, Tensor)>) -> Self {
        let parts = parts.into_iter();
        Self(parts.map(|(name, it)| (Some(name.into()), it)).collect())
    }
}

impl<S: Into<String>, const N: usize> From<[(S, Tensor); N]> for Losses {
    fn from(parts: [(S, Tensor); N]) -> Self {
        Vec::from(parts).into()
    }
}

/// How a run went.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// Why it ended.
    pub ending: Ending,
    /// The number of steps taken, with those before a resume.
    pub step: u64,
    /// The latest scores, on rank 0. A run that was already finished is evaluated again.
    pub evaluation: BTreeMap<String, f64>,
}

/// Why a run ended without an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// It took all its steps.
    Finished,
    /// [`Trainer::stop_when`] said so.
    Stopped,
    /// Ctrl-C or SIGTERM came, on any rank.
    Interrupted,
}
