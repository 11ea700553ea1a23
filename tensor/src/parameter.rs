//! Values that training changes.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};
use tripod::ViewMut;

use crate::autograd::{Node, sealed};
use crate::recompute::{Source, is_replaying, journaled};
use crate::{Leaf, Result, Tensor};

/// A tensor that can be replaced, and that has a gradient unless it is frozen. Clones are the same
/// parameter. A tensor that was read from it keeps its value.
#[derive(Clone)]
pub struct Parameter {
    shared: Arc<Shared>,
    /// Counts the clones of the handle that a store gave to a layer.
    _holder: Option<Arc<()>>,
}

struct Shared {
    value: Mutex<Tensor>,
    leaf: Arc<Node>,
    is_frozen: AtomicBool,
}

impl Parameter {
    /// A parameter that starts as `value`. One that is not a float never has a gradient.
    pub fn new(value: &Tensor) -> Self {
        let shared = Arc::new(Shared {
            value: Mutex::new(value.detach()),
            leaf: Node::leaf(value.shape()),
            is_frozen: false.into(),
        });
        Self {
            shared,
            _holder: None,
        }
    }

    /// A clone, and a weak reference whose strong count is the number of that clone's own clones.
    pub(crate) fn counted(&self) -> (Self, Weak<()>) {
        let (shared, holder) = (self.shared.clone(), Arc::new(()));
        let (count, _holder) = (Arc::downgrade(&holder), Some(holder));
        (Self { shared, _holder }, count)
    }

    /// A clone that is left out of that count.
    pub(crate) fn uncounted(&self) -> Self {
        let (shared, _holder) = (self.shared.clone(), None);
        Self { shared, _holder }
    }

    pub(crate) fn shape(&self) -> &[usize] {
        self.shared.leaf.shape()
    }

    /// Its value now, to compute with.
    pub fn tensor(&self) -> Tensor {
        let mut value = journaled(Source::Value(self.id()), || self.lock().clone());
        if !self.is_frozen() && value.dtype().is_float() {
            value.node = Some(self.shared.leaf.clone());
        }
        value
    }

    /// Replaces its value by one of the same shape and type, on the same device.
    pub fn set(&self, value: &Tensor) -> Result<()> {
        let mut current = self.shared.value.lock();
        current.expect_alike("set", value)?;
        current.expect_same_shape("set", value)?;
        if !is_replaying() {
            *current = value.detach();
        }
        Ok(())
    }

    /// Lends its elements to a kernel that changes them in place, as an optimiser's does. It is
    /// locked meanwhile, so `change` must not use it in another way.
    pub fn update(&self, change: impl FnOnce(ViewMut<'_, f32>) -> Result<()>) -> Result<()> {
        match is_replaying() {
            true => Ok(()),
            false => change(self.shared.value.lock().buffer_mut()?),
        }
    }

    /// Its value, to change in place.
    pub(crate) fn lock(&self) -> MutexGuard<'_, Tensor> {
        self.shared.value.lock()
    }

    /// Whether it gets no gradient, so that optimisers leave it alone.
    pub fn is_frozen(&self) -> bool {
        let read = || self.shared.is_frozen.load(Ordering::Relaxed);
        journaled(Source::IsFrozen(self.id()), read)
    }

    /// Freezes or thaws it, for the tensors that are read from it from now on.
    pub fn set_frozen(&self, is_frozen: bool) {
        self.shared.is_frozen.store(is_frozen, Ordering::Relaxed);
    }

    /// The same for clones, and different for any other parameter.
    pub(crate) fn id(&self) -> u64 {
        self.shared.leaf.id()
    }
}

impl Leaf for Parameter {}

impl sealed::Identity for Parameter {
    fn leaf_id(&self) -> Option<u64> {
        Some(self.id())
    }
}

impl fmt::Debug for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let frozen = if self.is_frozen() { ", frozen" } else { "" };
        write!(f, "Parameter({:?}{frozen})", self.tensor())
    }
}
