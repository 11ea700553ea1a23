//! Activation checkpointing.
//!
//! A *segment* runs twice. The first pass builds the usual graph, but drops each node's rule, and with
//! it the tensors that the rule saved. When `backward` reaches one of those nodes, a replay makes all
//! the rules again, and each node takes its own. So gradients are added in the usual order.
//!
//! What the first pass reads of parameters, modes and generators goes into a journal. The replay
//! reads that instead, and changes none of them.

use std::any::Any;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHasher;

use crate::autocast::Mode;
use crate::autograd::{Rule, is_recording, with_recording};
use crate::nn::Module;
use crate::{Error, Result, Tensor};

const NAME: &str = "checkpoint_activations";

/// Runs `work` without keeping its activations, and runs it again during [`Tensor::backward`].
///
/// The gradients are the same bit for bit. The second run sees the parameters, modes, random numbers
/// and [`autocast`](crate::autocast()) that the first saw, and sets no parameter, so batch norm counts
/// the batch once. Anything else that `work` changes, it changes twice. It must run the same operations
/// both times, on the calling thread.
///
/// ```
/// use tripod_tensor::nn::{Linear, Module, Store};
/// use tripod_tensor::{Device, Tensor, checkpoint_activations};
///
/// let store = Store::new(&Device::open("cpu")?, 0);
/// let (layer, x) = (Linear::new(&store, 4, 4)?, Tensor::ones(store.device(), [2, 4])?);
/// let own = layer.clone();
/// let y = checkpoint_activations([&x], move |[x]| own.forward(x)?.tanh()?.add(x))?;
/// assert_eq!(y.sum(..)?.backward()?.of(&layer.weight)?.shape(), [4, 4]);
/// # Ok::<(), tripod_tensor::Error>(())
/// ```
#[doc(alias = "gradient_checkpointing", alias = "remat")]
pub fn checkpoint_activations<const N: usize, T>(
    inputs: [&Tensor; N],
    work: impl Fn([&Tensor; N]) -> Result<T> + Send + Sync + 'static,
) -> Result<T> {
    // An outer segment drops everything anyway. This one becomes a segment in that one's replay.
    if !is_recording() || with_passes(|it| it.first.is_some()) == Some(true) {
        return work(inputs);
    }
    let mut kept = Vec::new();
    for input in inputs {
        // Pending, it would keep its own inputs alive.
        input.evaluate()?;
        kept.push(match input.is_tracked() {
            true => input.requires_grad()?,
            false => input.detach(),
        });
    }
    let (segment, mode) = (Arc::new(Segment::default()), Mode::current());
    let first = FirstPass {
        segment: segment.clone(),
        journal: Journal::new(),
        trace: Trace::default(),
    };
    // With a scope of its own, autocast's copies go too.
    let (output, first) = within(
        |it| &mut it.first,
        Some(first),
        || mode.scope(|| work(inputs)),
    );
    if let Some(FirstPass { journal, trace, .. }) = first {
        let again = move || {
            let inputs = std::array::from_fn(|at| &kept[at]);
            mode.scope(|| with_recording(true, || work(inputs).map(drop)))
        };
        *segment.0.lock() = State::Waiting(Box::new(again), journal, trace.summary());
    }
    output
}

/// A module that runs under [`checkpoint_activations`].
pub struct Checkpointed<M>(Arc<M>);

impl<M> Checkpointed<M> {
    /// Its parameters keep their names.
    pub fn new(module: M) -> Self {
        Self(Arc::new(module))
    }
}

impl<M: Module + Send + Sync + 'static> Module for Checkpointed<M> {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let module = self.0.clone();
        checkpoint_activations([input], move |[input]| module.forward(input))
    }
}

impl<M> Clone for Checkpointed<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M: fmt::Debug> fmt::Debug for Checkpointed<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Checkpointed").field(&self.0).finish()
    }
}

type Journal = VecDeque<Box<dyn Any + Send>>;

/// Stands for a pass's reads and nodes, to tell whether another had the same.
#[derive(Default)]
struct Trace {
    nodes: usize,
    hasher: FxHasher,
}

impl Trace {
    fn add_node(&mut self, output: &Tensor, inputs: &[Option<&Tensor>]) {
        self.nodes += 1;
        for tensor in inputs.iter().chain([&Some(output)]) {
            let outline = tensor.map(|it| (it.shape(), it.dtype(), it.is_tracked()));
            outline.hash(&mut self.hasher);
        }
    }

    fn summary(&self) -> (usize, u64) {
        (self.nodes, self.hasher.finish())
    }
}

#[derive(Default)]
pub(crate) struct Segment(Mutex<State>);

#[derive(Default)]
enum State {
    /// Its first pass has not ended, or its replay has failed.
    #[default]
    Unusable,
    Waiting(Box<dyn Fn() -> Result<()> + Send>, Journal, (usize, u64)),
    /// The rules that no node has taken yet.
    Replayed(Vec<Option<Rule>>),
}

impl Segment {
    /// The rule of the node that the first pass made at `place`.
    pub(crate) fn take_rule(&self, place: usize) -> Result<Rule> {
        let state = &mut *self.0.lock();
        let mut rules = match std::mem::take(state) {
            State::Unusable => Vec::new(),
            State::Waiting(again, journal, expected) => replay(&again, journal, expected)?,
            State::Replayed(rules) => rules,
        };
        let rule = rules.get_mut(place).and_then(Option::take);
        *state = State::Replayed(rules);
        rule.ok_or_else(|| {
            let problem = "`backward` was called inside it, or has already failed there";
            Error::invalid(NAME, problem)
        })
    }
}

fn replay(
    again: &dyn Fn() -> Result<()>,
    journal: Journal,
    expected: (usize, u64),
) -> Result<Vec<Option<Rule>>> {
    let replay = Replay {
        journal,
        trace: Trace::default(),
        rules: Vec::new(),
    };
    let run = || within(|it| &mut it.replay, Some(replay), again);
    let ((outcome, replay), _) = within(|it| &mut it.first, None, run);
    outcome?;
    let replay = replay.filter(|it| it.trace.summary() == expected);
    replay.map(|it| it.rules).ok_or_else(|| {
        let problem = "the work ran other operations the second time; move whatever changes \
                       between calls, such as a cache or a counter, out of it";
        Error::invalid(NAME, problem)
    })
}

struct FirstPass {
    segment: Arc<Segment>,
    journal: Journal,
    trace: Trace,
}

struct Replay {
    journal: Journal,
    trace: Trace,
    rules: Vec<Option<Rule>>,
}

/// A thread is in both when the replay of one segment makes another inside it.
#[derive(Default)]
struct Passes {
    first: Option<FirstPass>,
    replay: Option<Replay>,
}

fn with_passes<T>(work: impl FnOnce(&mut Passes) -> T) -> Option<T> {
    thread_local!(static PASSES: RefCell<Passes> = RefCell::default());
    PASSES.try_with(|it| work(&mut it.borrow_mut())).ok()
}

/// Runs `work` with `pass` in one of the thread's two slots, and gives the pass back.
fn within<P, T>(
    slot: fn(&mut Passes) -> &mut Option<P>,
    pass: Option<P>,
    work: impl FnOnce() -> T,
) -> (T, Option<P>) {
    struct Restore<P>(fn(&mut Passes) -> &mut Option<P>, Option<P>);

    impl<P> Drop for Restore<P> {
        fn drop(&mut self) {
            with_passes(|it| std::mem::swap(self.0(it), &mut self.1));
        }
    }

    let outer = with_passes(|it| std::mem::replace(slot(it), pass));
    let _restore = Restore(slot, outer.flatten());
    (work(), with_passes(|it| slot(it).take()).flatten())
}

/// The rule that the graph keeps for a new node. A replay's nodes need none.
pub(crate) fn rule_to_keep(
    output: &Tensor,
    inputs: &[Option<&Tensor>],
    mut rule: Rule,
) -> Option<Rule> {
    let stand_in = with_passes(|it| {
        let first = it.first.as_mut()?;
        first.trace.add_node(output, inputs);
        Some(Rule::Dropped(first.segment.clone(), first.trace.nodes - 1))
    });
    if let Some(stand_in) = stand_in.flatten() {
        rule = stand_in;
    }
    let mut rule = Some(rule);
    with_passes(|it| {
        if let Some(replay) = &mut it.replay {
            replay.trace.add_node(output, inputs);
            replay.rules.push(rule.take());
        }
    });
    rule
}

/// What is read through the journal. A parameter is given by its id.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Source {
    Rng,
    IsTraining,
    IsFrozen(u64),
    Value(u64),
}

/// Reads something that may have changed by the time of a replay, which gets the same again.
pub(crate) fn journaled<T: Clone + Send + 'static>(source: Source, read: impl FnOnce() -> T) -> T {
    let earlier = with_passes(|it| {
        let replay = it.replay.as_mut()?;
        source.hash(&mut replay.trace.hasher);
        replay.journal.pop_front()?.downcast::<T>().ok()
    });
    let value = earlier.flatten().map_or_else(read, |it| *it);
    with_passes(|it| {
        if let Some(first) = &mut it.first {
            source.hash(&mut first.trace.hasher);
            first.journal.push_back(Box::new(value.clone()));
        }
    });
    value
}

/// Whether a change would be the second of its kind, and so must not be made.
pub(crate) fn is_replaying() -> bool {
    with_passes(|it| it.replay.is_some()) == Some(true)
}
