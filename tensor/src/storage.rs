//! A tensor's memory, which may not have been computed yet.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tripod::Buffer;

use crate::fusion::Pending;
use crate::random::Draw;
use crate::{Device, Error, Result};

pub(crate) struct Storage {
    pub(crate) device: Device,
    /// Pending expressions that read it share this.
    words: OnceLock<Arc<Buffer<u32>>>,
    deferred: Mutex<Option<Deferred>>,
}

/// Work that is put off until its result is needed. It reads only memory that has been computed.
pub(crate) enum Deferred {
    Expression(Pending),
    /// A parameter's first values, which loading a model replaces unseen.
    Random(Draw),
}

impl Storage {
    pub(crate) fn new(device: &Device, words: Buffer<u32>) -> Arc<Self> {
        Self::of(device, Arc::new(words).into(), None)
    }

    pub(crate) fn deferred(device: &Device, work: Deferred) -> Arc<Self> {
        Self::of(device, OnceLock::new(), Some(work))
    }

    #[inline]
    fn of(device: &Device, words: OnceLock<Arc<Buffer<u32>>>, work: Option<Deferred>) -> Arc<Self> {
        Arc::new(Self {
            device: device.clone(),
            words,
            deferred: Mutex::new(work),
        })
    }

    /// Its memory, once any deferred work has been queued. If that fails, it stays deferred.
    pub(crate) fn words(&self) -> Result<&Arc<Buffer<u32>>> {
        let deferred = &mut *self.deferred.lock();
        let words = match (self.words.get(), &*deferred) {
            (Some(words), _) => words,
            (None, Some(work)) => {
                let words = match work {
                    Deferred::Expression(pending) => pending.expression.evaluate(&self.device)?,
                    Deferred::Random(draw) => draw.run(&self.device)?,
                };
                self.words.get_or_init(|| Arc::new(words))
            }
            (None, None) => return Err(Error::invalid("read", "the tensor has no memory")),
        };
        if !matches!(deferred, Some(Deferred::Expression(it)) if !it.finish()) {
            *deferred = None;
        }
        Ok(words)
    }

    /// Lends its pending expression, if it has one.
    pub(crate) fn with_pending<T>(&self, f: impl FnOnce(&mut Pending) -> Option<T>) -> Option<T> {
        match &mut *self.deferred.lock() {
            Some(Deferred::Expression(pending)) => f(pending),
            _ => None,
        }
    }

    /// The random numbers that it stands for, if they have not been drawn yet.
    pub(crate) fn draw(&self) -> Option<Draw> {
        match &*self.deferred.lock() {
            Some(Deferred::Random(draw)) => Some(*draw),
            _ => None,
        }
    }

    /// Whether nothing else can read it, now or later.
    pub(crate) fn is_unique(this: &mut Arc<Self>) -> bool {
        // A list of pending tensors may still have a weak reference. Moving leaves that behind.
        if Arc::strong_count(this) == 1 && Arc::weak_count(this) > 0 {
            let empty = Self::of(&this.device, OnceLock::new(), None);
            let moved = Arc::try_unwrap(std::mem::replace(this, empty));
            *this = moved.map_or_else(|shared| shared, Arc::new);
        }
        let is_shared = |words: &Arc<_>| Arc::strong_count(words) > 1;
        Arc::get_mut(this).is_some_and(|it| !it.words.get().is_some_and(is_shared))
    }

    /// Its memory to change, if it is unique.
    pub(crate) fn words_mut(this: &mut Arc<Self>) -> Result<&mut Buffer<u32>> {
        this.words()?;
        Self::is_unique(this);
        let words = Arc::get_mut(this).and_then(|storage| {
            *storage.deferred.get_mut() = None;
            Arc::get_mut(storage.words.get_mut()?)
        });
        words.ok_or_else(|| Error::invalid("buffer_mut", "the tensor is shared"))
    }
}
