//! What memory remembers of the streams that use it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::raw::RawStream;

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
}

/// The stream that last wrote some memory, and the others that have read it since.
#[derive(Default)]
pub(crate) struct Users {
    pub(crate) writer: Option<Arc<Queue>>,
    pub(crate) readers: SmallVec<[Arc<Queue>; 2]>,
}
