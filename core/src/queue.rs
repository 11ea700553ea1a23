//! What memory remembers of the streams that use it, and what each stream is known to follow.
//!
//! A stream's work is divided into epochs, one of which ends at each event and each wait by the
//! host. Work needs no new event if its epoch has finished, or has already been waited for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::raw::RawStream;

/// How many other streams one remembers having waited for. Forgetting only costs an event.
const MAX_WAITED: usize = 8;

/// The part of a stream that buffers refer to. It holds no `Device`, which would make a reference
/// cycle through the pool.
pub(crate) struct Queue {
    pub(crate) raw: RawStream,
    /// Set when the user's stream is dropped, after which nothing more is queued.
    pub(crate) closed: AtomicBool,
    /// The stream's number on its device, which a profile shows.
    pub(crate) number: u32,
    /// Held by the thread whose work the profiler is timing.
    pub(crate) timing_lock: Mutex<()>,
    /// The stated cost of the launches that the backend may still be gathering into one submission.
    pub(crate) unsubmitted_cost: AtomicU64,
    /// Whether it can run beside other streams. If not, uses are not stamped with their epochs.
    pub(crate) is_concurrent: bool,
    epoch: AtomicU64,
    /// The host has seen every epoch before this one finish.
    finished: AtomicU64,
    /// Other streams' numbers, each with the last of its epochs that this one has waited for.
    waited: Mutex<SmallVec<[(u32, u64); MAX_WAITED]>>,
}

impl Queue {
    pub(crate) fn new(raw: RawStream, number: u32, is_concurrent: bool) -> Self {
        Self {
            raw,
            closed: false.into(),
            number,
            timing_lock: Mutex::new(()),
            unsubmitted_cost: 0.into(),
            is_concurrent,
            epoch: 0.into(),
            finished: 0.into(),
            waited: Mutex::default(),
        }
    }

    /// Returns the epoch that it ends. An event or a wait that comes after this call covers it.
    pub(crate) fn end_epoch(&self) -> u64 {
        self.epoch.fetch_add(1, Ordering::SeqCst)
    }

    pub(crate) fn note_finished(&self, epoch: u64) {
        self.finished.fetch_max(epoch + 1, Ordering::SeqCst);
    }

    /// Notes that the work queued from now on waits for an epoch of `other`.
    pub(crate) fn note_wait(&self, other: &Self, epoch: u64) {
        let mut waited = self.waited.lock();
        if let Some((_, last)) = waited.iter_mut().find(|it| it.0 == other.number) {
            *last = epoch.max(*last);
            return;
        }
        if waited.len() == MAX_WAITED {
            waited.remove(0);
        }
        waited.push((other.number, epoch));
    }
}

/// A stream's last use of some memory.
pub(crate) struct Use {
    pub(crate) queue: Arc<Queue>,
    /// Unknown while the work is being queued, and on a device whose streams are not concurrent.
    pub(crate) epoch: Option<u64>,
}

impl Use {
    pub(crate) fn new(queue: &Arc<Queue>) -> Self {
        Self {
            queue: queue.clone(),
            epoch: None,
        }
    }

    pub(crate) fn is_on(&self, queue: &Queue) -> bool {
        std::ptr::eq(&*self.queue, queue)
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.queue.closed.load(Ordering::Acquire)
    }

    /// Call this once the work has been queued.
    pub(crate) fn stamp(&mut self) {
        self.epoch = Some(self.queue.epoch.load(Ordering::SeqCst));
    }

    /// Whether the host has seen it finish.
    pub(crate) fn has_finished(&self) -> bool {
        let finished = || self.queue.finished.load(Ordering::SeqCst);
        self.epoch.is_some_and(|epoch| epoch < finished())
    }

    /// Whether work that `queue` is given now will run after this, with no new event.
    #[inline]
    pub(crate) fn precedes(&self, queue: &Queue) -> bool {
        let is_covered = |epoch| {
            let covers =
                |&(number, last): &(u32, u64)| number == self.queue.number && epoch <= last;
            queue.waited.lock().iter().any(covers)
        };
        self.is_on(queue) || self.has_finished() || self.epoch.is_some_and(is_covered)
    }
}

/// The stream that last wrote some memory, and the others that have read it since.
#[derive(Default)]
pub(crate) struct Users {
    pub(crate) writer: Option<Use>,
    pub(crate) readers: SmallVec<[Use; 2]>,
}

impl Users {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Use> {
        self.writer.iter().chain(&self.readers)
    }

    pub(crate) fn on(&mut self, queue: &Queue) -> Option<&mut Use> {
        let mut all = self.writer.iter_mut().chain(&mut self.readers);
        all.find(|it| it.is_on(queue))
    }
}
