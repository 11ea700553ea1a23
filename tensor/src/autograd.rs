//! Reverse-mode differentiation.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::autocast::Mode;
use crate::fusion::flush;
use crate::layout::Shape;
use crate::recompute::{Segment, rule_to_keep};
use crate::{DType, Error, Result, Tensor};

type Function = dyn Fn(&Tensor, &[bool]) -> Result<Vec<Option<Tensor>>> + Send + Sync;

/// Takes the input's gradient so far, in `f32`, whether that is still all zeros, and the output's gradient.
type Accumulator = dyn Fn(&mut Tensor, bool, &Tensor) -> Result<()> + Send + Sync;

pub(crate) enum Rule {
    Function(Box<Function>),
    /// The output is a part of the one input, such as a slice or some rows of a table. Its gradient
    /// is added in place, since one of the input's size for each of many parts would take quadratic
    /// time.
    Part(Box<Accumulator>),
    /// Activation checkpointing will make it again. It has this place among its segment's.
    Dropped(Arc<Segment>, usize),
}

/// A tensor's node in the graph. It holds none of the tensor's memory, unless a rule needs it.
pub(crate) struct Node {
    /// Higher than those of its inputs, so descending ids are a reverse topological order.
    id: u64,
    shape: Shape,
    /// `None` for a leaf. The step is taken out when its gradient has been passed on.
    step: Option<Mutex<Option<Step>>>,
}

struct Step {
    rule: Rule,
    inputs: Vec<Option<Edge>>,
}

/// An input's node, and the type that its gradient must have. A parameter can change its type.
type Edge = (Arc<Node>, DType);

impl Node {
    fn new(shape: &[usize], step: Option<Step>) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            shape: shape.into(),
            step: step.map(|step| Mutex::new(Some(step))),
        })
    }

    pub(crate) fn leaf(shape: &[usize]) -> Arc<Self> {
        Self::new(shape, None)
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn take_inputs(&mut self) -> Vec<Option<Edge>> {
        let step = self.step.take().and_then(Mutex::into_inner);
        step.map(|step| step.inputs).unwrap_or_default()
    }
}

/// Drops the inputs in a loop, since recursing down a long chain would overflow the stack.
impl Drop for Node {
    fn drop(&mut self) {
        let mut orphans = self.take_inputs();
        while let Some(orphan) = orphans.pop() {
            if let Some(mut node) = orphan.and_then(|(node, _)| Arc::into_inner(node)) {
                let inputs = node.take_inputs();
                // With no memory left, this one step recurses.
                if orphans.try_reserve(inputs.len()).is_ok() {
                    orphans.extend(inputs);
                }
            }
        }
    }
}

thread_local!(static IS_RECORDING: Cell<bool> = const { Cell::new(true) });

/// Runs `work` on this thread without recording gradients, which saves memory.
pub fn no_grad<T>(work: impl FnOnce() -> T) -> T {
    with_recording(false, work)
}

pub(crate) fn is_recording() -> bool {
    IS_RECORDING.get()
}

pub(crate) fn with_recording<T>(is_recording: bool, work: impl FnOnce() -> T) -> T {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            IS_RECORDING.set(self.0);
        }
    }

    let _restore = Restore(IS_RECORDING.replace(is_recording));
    work()
}

impl Tensor {
    /// The same values, as a new leaf whose gradient [`Self::backward`] will give.
    pub fn requires_grad(&self) -> Result<Self> {
        self.expect_floats("requires_grad")?;
        let mut leaf = self.detach();
        leaf.node = Some(Node::leaf(self.shape()));
        Ok(leaf)
    }

    /// The same values, through which no gradient flows.
    #[must_use]
    pub fn detach(&self) -> Self {
        self.with_layout(self.layout)
    }

    /// Whether an operation on it would now be recorded for [`Self::backward`].
    pub fn is_tracked(&self) -> bool {
        self.node.is_some() && IS_RECORDING.get()
    }

    /// Makes this the output of a differentiable operation of your own.
    ///
    /// `rule` gets the output's gradient, which may be a strided view, and which inputs want
    /// theirs. It returns each one in its input's shape, as any type of float; `None` stands for zero. What it captures
    /// is freed once it has run. An input may be given as an `Option`.
    ///
    /// ```
    /// # use tripod_tensor::{Device, Tensor};
    /// # let device = Device::open("cpu")?;
    /// let x = Tensor::new(&device, [0.4, 1.7])?.requires_grad()?;
    /// // Rounding, with the gradient passed straight through.
    /// let y = x.round()?.with_gradient([&x], |grad, _| Ok([Some(grad.clone())]));
    /// assert_eq!(y.sum(..)?.backward()?.of(&x)?.to_vec::<f32>()?, [1.0, 1.0]);
    /// # Ok::<(), tripod_tensor::Error>(())
    /// ```
    #[must_use]
    pub fn with_gradient<'a, const N: usize>(
        self,
        inputs: [impl Into<Option<&'a Self>>; N],
        rule: impl Fn(&Self, [bool; N]) -> Result<[Option<Self>; N]> + Send + Sync + 'static,
    ) -> Self {
        self.with_gradients(&inputs.map(Into::into), move |grad, wanted| {
            Ok(rule(grad, std::array::from_fn(|at| wanted[at]))?.into())
        })
    }

    pub(crate) fn with_unary_gradient(
        self,
        input: &Self,
        rule: impl Fn(&Self) -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        self.with_gradients(&[Some(input)], move |grad, _| Ok(vec![Some(rule(grad)?)]))
    }

    pub(crate) fn with_gradients(
        self,
        inputs: &[Option<&Self>],
        rule: impl Fn(&Self, &[bool]) -> Result<Vec<Option<Self>>> + Send + Sync + 'static,
    ) -> Self {
        self.with_rule(inputs, || Rule::Function(Box::new(rule)))
    }

    pub(crate) fn with_part_gradient(
        self,
        whole: &Self,
        add: impl Fn(&mut Self, bool, &Self) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.with_rule(&[Some(whole)], || Rule::Part(Box::new(add)))
    }

    fn edge(&self) -> Option<Edge> {
        Some((self.node.clone()?, self.dtype()))
    }

    fn with_rule(mut self, inputs: &[Option<&Self>], rule: impl FnOnce() -> Rule) -> Self {
        let is_recorded = is_recording() && self.dtype().is_float();
        let any =
            |holds: fn(&Self) -> bool| is_recorded && inputs.iter().flatten().any(|it| holds(it));
        self.is_from_gradient = any(|it| it.is_from_gradient);
        self.node = None;
        if any(Self::is_tracked) {
            let step = rule_to_keep(&self, inputs, rule()).map(|rule| Step {
                rule,
                inputs: inputs.iter().map(|&input| input?.edge()).collect(),
            });
            self.node = Some(Node::new(self.shape(), step));
        }
        self
    }

    /// The same values as a gradient, which is a constant that [`Self::backward`] warns of.
    pub(crate) fn as_gradient(&self) -> Self {
        let mut gradient = self.detach();
        gradient.is_from_gradient = true;
        gradient
    }

    /// The gradients of this one number with respect to the parameters and other leaves that it
    /// came from. The graph is freed on the way, so it can be used only once.
    ///
    /// A gradient is a constant. The first call on a result that was computed from one warns, unless
    /// that gradient was [detached](Self::detach).
    pub fn backward(&self) -> Result<Gradients> {
        if self.numel() != 1 {
            let problem = format!(
                "shape {:?} is not one number; reduce it, or use `backward_with`",
                self.shape()
            );
            return Err(Error::invalid("backward", problem));
        }
        self.backward_with(&Self::ones(self.device(), self.shape())?)
    }

    /// The same for any shape, given this tensor's own gradient.
    pub fn backward_with(&self, grad: &Self) -> Result<Gradients> {
        self.expect_alike_or_f32("backward", grad)?;
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        if self.is_from_gradient && !HAS_WARNED.swap(true, Ordering::Relaxed) {
            tripod::backend::warn(
                "backward: the result was computed from a gradient, which is a constant, so a term \
                 such as a gradient penalty trains nothing; if a constant is meant, `detach` the gradient",
            );
        }
        let root = self.edge().ok_or_else(|| {
            let problem = "the tensor depends on nothing that wants a gradient: its parameters \
                           are frozen, or it was detached or made under `no_grad`";
            Error::invalid("backward", problem)
        })?;
        let gradients = Mode::Promote.scope(|| no_grad(|| propagate(root, grad.detach())))?;
        // A pending gradient would keep activations alive, and a sum of several batches' all of its
        // terms.
        flush(Some(self.device()))?;
        Ok(gradients)
    }
}

fn propagate(root: Edge, grad: Tensor) -> Result<Gradients> {
    let (mut pending, mut leaves) = (BTreeMap::new(), BTreeMap::new());
    accumulate(&mut pending, root, grad)?;
    while let Some((id, ((node, dtype), grad))) = pending.pop_last() {
        let grad = grad.cast_keeping_strides(dtype)?;
        let Some(step) = &node.step else {
            leaves.insert(id, grad.as_gradient());
            continue;
        };
        let step = step.lock().take().ok_or_else(|| {
            let problem = "an earlier `backward` freed part of this graph; add the losses and \
                           call it once, or `detach` what they share";
            Error::invalid("backward", problem)
        })?;
        pass_on(&mut pending, step, grad)?;
    }
    Ok(Gradients {
        leaves,
        overflow_check: None,
    })
}

/// The nodes that have been reached, by id, each with the sum of its gradients so far.
type Pending = BTreeMap<u64, (Edge, Tensor)>;

/// Adds what one node's gradient gives to each of its inputs.
fn pass_on(pending: &mut Pending, Step { rule, inputs }: Step, grad: Tensor) -> Result<()> {
    let rule = match rule {
        Rule::Function(function) => function,
        Rule::Part(add) => {
            let mut whole = inputs.into_iter().flatten();
            return whole.try_for_each(|it| accumulate_part(pending, it, &add, &grad));
        }
        Rule::Dropped(segment, place) => {
            let rule = segment.take_rule(place)?;
            return pass_on(pending, Step { rule, inputs }, grad);
        }
    };
    let wanted: Vec<bool> = inputs.iter().map(Option::is_some).collect();
    let grads = rule(&grad, &wanted)?;
    drop((rule, grad));
    for (input, grad) in inputs.into_iter().zip(grads) {
        if let Some((input, grad)) = input.zip(grad) {
            accumulate(pending, input, grad)?;
        }
    }
    Ok(())
}

fn accumulate_part(
    pending: &mut Pending,
    edge: Edge,
    add: &Accumulator,
    grad: &Tensor,
) -> Result<()> {
    match pending.entry(edge.0.id) {
        Entry::Vacant(entry) => {
            let zeros = Tensor::zeros(grad.device(), &edge.0.shape)?;
            add(&mut entry.insert((edge, zeros)).1, true, grad)
        }
        Entry::Occupied(entry) => {
            let total = &mut entry.into_mut().1;
            *total = total.widened()?;
            add(total, false, grad)
        }
    }
}

fn accumulate(pending: &mut Pending, edge: Edge, grad: Tensor) -> Result<()> {
    let node = &edge.0;
    grad.expect_floats("backward")?;
    if grad.shape() != &node.shape[..] {
        let rule = "a gradient must have the shape of its tensor";
        return Err(Error::shapes("backward", &node.shape, grad.shape(), rule));
    }
    match pending.entry(node.id) {
        Entry::Vacant(entry) => drop(entry.insert((edge, grad.detach()))),
        Entry::Occupied(mut entry) => entry.get_mut().1 = entry.get().1.widened()?.add(&grad)?,
    }
    Ok(())
}

/// What has a gradient: a [`crate::Parameter`], or a tensor from [`Tensor::requires_grad`].
pub trait Leaf: sealed::Identity {}

pub(crate) mod sealed {
    pub trait Identity {
        #[doc(hidden)]
        fn leaf_id(&self) -> Option<u64>;
    }
}

impl Leaf for Tensor {}

impl sealed::Identity for Tensor {
    fn leaf_id(&self) -> Option<u64> {
        self.node.as_ref().map(|node| node.id)
    }
}

/// The result of [`Tensor::backward`]. There is nothing to zero between steps.
#[derive(Clone, Debug, Default)]
pub struct Gradients {
    leaves: BTreeMap<u64, Tensor>,
    /// With loss scaling, a number that is not finite if they overflowed. It is taken at once, since
    /// clamping them would hide that.
    pub(crate) overflow_check: Option<Tensor>,
}

impl Gradients {
    /// The gradient of `leaf`, unless it is frozen or had no part in the result.
    pub fn get(&self, leaf: &impl Leaf) -> Option<&Tensor> {
        self.leaves.get(&leaf.leaf_id()?)
    }

    /// The same, where having none is an error.
    pub fn of(&self, leaf: &impl Leaf) -> Result<&Tensor> {
        self.get(leaf).ok_or_else(|| {
            let problem = "there is none: it is frozen, not a leaf, or had no part in the result";
            Error::invalid("gradient", problem)
        })
    }

    /// Sets the gradient of a parameter.
    pub fn insert(&mut self, parameter: &crate::Parameter, grad: &Tensor) -> Result<()> {
        let value = parameter.tensor();
        value.expect_alike("gradient", grad)?;
        value.expect_same_shape("gradient", grad)?;
        self.leaves.insert(parameter.id(), grad.as_gradient());
        Ok(())
    }

    /// Takes the gradient of `leaf` out.
    pub fn remove(&mut self, leaf: &impl Leaf) -> Option<Tensor> {
        self.leaves.remove(&leaf.leaf_id()?)
    }

    /// Adds the gradients of another batch.
    pub fn accumulate(&mut self, other: Self) -> Result<()> {
        self.overflow_check = match (self.overflow_check.clone(), other.overflow_check) {
            (Some(own), Some(theirs)) => Some(own.add(theirs.to(own.device())?)?),
            (own, theirs) => own.or(theirs),
        };
        for (id, grad) in other.leaves {
            let sum = match self.leaves.get(&id) {
                Some(earlier) => earlier.add(&grad)?,
                None => grad,
            };
            // Pending, it would keep both terms alive.
            sum.evaluate()?;
            self.leaves.insert(id, sum.as_gradient());
        }
        Ok(())
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &Tensor> {
        self.leaves.values()
    }

    pub(crate) fn values_mut(&mut self) -> Vec<&mut Tensor> {
        self.leaves.values_mut().collect()
    }

    /// Those that these parameters have, each once.
    pub(crate) fn all_mut(&mut self, parameters: &[crate::Parameter]) -> Vec<&mut Tensor> {
        let mut all = BTreeMap::from_iter(self.leaves.iter_mut().map(|(&id, grad)| (id, grad)));
        parameters
            .iter()
            .filter_map(|it| all.remove(&it.id()))
            .collect()
    }
}
