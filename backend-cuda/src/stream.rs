//! Streams and events.
#![allow(unsafe_code)]

use std::any::Any;
use std::ptr::null_mut;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use cudarc::driver::sys::{CUevent, CUevent_flags, CUstream, CUstream_flags};
use parking_lot::Mutex;

use crate::context::{Context, Handle, Owned};
use crate::driver::call;
use crate::failure::{Failure, NOT_READY};
use crate::memory::Memory;

/// `CU_STREAM_PER_THREAD`, which names another stream on each thread.
const PER_THREAD: usize = 2;

pub(crate) struct Stream {
    pub(crate) handle: Owned<CUstream>,
    /// Holds uniform values that are too large for parameters. Work on a stream runs in order, so
    /// its launches can take turns with one block.
    pub(crate) overflow: Mutex<Option<Memory>>,
    /// The only thread on which the handle names this stream, if it does not on all.
    pub(crate) thread: Option<ThreadId>,
    /// What keeps an adopted stream alive.
    _owner: Option<Box<dyn Any + Send + Sync>>,
}

pub(crate) struct Event(pub(crate) Owned<CUevent>);

impl Handle for CUstream {
    const OUTLIVES_WORK: bool = false;

    unsafe fn destroy(self) -> Result<(), Failure> {
        // SAFETY: the caller's promise.
        unsafe { call!(cuStreamDestroy_v2(self)) }
    }
}

impl Handle for CUevent {
    const OUTLIVES_WORK: bool = false;

    unsafe fn destroy(self) -> Result<(), Failure> {
        // SAFETY: the caller's promise.
        unsafe { call!(cuEventDestroy_v2(self)) }
    }
}

// The methods below need the context to be current, and fail cleanly if it is not.

impl Stream {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self, Failure> {
        // Other libraries' work on the default stream should not hold this one up.
        let (mut raw, flags) = (null_mut(), CUstream_flags::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuStreamCreate(&mut raw, flags)) }?;
        Ok(Self {
            // SAFETY: it has just been made.
            handle: unsafe { Owned::new(context, raw) },
            overflow: Mutex::new(None),
            thread: None,
            _owner: None,
        })
    }

    /// # Safety
    /// `raw` is a stream of `context` for as long as `owner` lives.
    pub(crate) unsafe fn foreign(
        context: &Arc<Context>,
        raw: CUstream,
        owner: Box<dyn Any + Send + Sync>,
    ) -> Self {
        Self {
            // SAFETY: the caller's promise. The driver keeps a destroyed stream until its work is done.
            handle: unsafe { Owned::foreign(context, raw) },
            overflow: Mutex::new(None),
            thread: (raw.addr() == PER_THREAD).then(|| thread::current().id()),
            _owner: Some(owner),
        }
    }

    pub(crate) fn record(&self, event: &Event) -> Result<(), Failure> {
        // SAFETY: both are alive.
        unsafe { call!(cuEventRecord(event.0.raw, self.handle.raw)) }
    }

    pub(crate) fn wait(&self, event: &Event) -> Result<(), Failure> {
        // SAFETY: both are alive.
        unsafe { call!(cuStreamWaitEvent(self.handle.raw, event.0.raw, 0)) }
    }

    pub(crate) fn synchronize(&self) -> Result<(), Failure> {
        // SAFETY: it is alive.
        unsafe { call!(cuStreamSynchronize(self.handle.raw)) }
    }
}

impl Event {
    pub(crate) fn new(context: &Arc<Context>, flags: CUevent_flags) -> Result<Self, Failure> {
        let mut raw = null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuEventCreate(&mut raw, flags as u32)) }?;
        // SAFETY: it has just been made.
        Ok(Self(unsafe { Owned::new(context, raw) }))
    }

    pub(crate) fn is_done(&self) -> Result<bool, Failure> {
        // SAFETY: it is alive.
        match unsafe { call!(cuEventQuery(self.0.raw)) } {
            Err(failure) if failure.code == NOT_READY => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    pub(crate) fn synchronize(&self) -> Result<(), Failure> {
        // SAFETY: it is alive.
        unsafe { call!(cuEventSynchronize(self.0.raw)) }
    }
}
