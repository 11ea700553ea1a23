//! A GPU's primary context, and the objects that live in it.
#![allow(unsafe_code)]

use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::CUcontext;
use tripod_core::{Error, Result};

use crate::driver::call;
use crate::failure::{Failure, OUT_OF_MEMORY};
use crate::gpu::Gpu;

pub(crate) struct Context {
    pub(crate) gpu: Gpu,
    pub(crate) handle: CUcontext,
    /// The first sticky failure. It is reported in place of later ones, which it caused.
    lost: OnceLock<Failure>,
}

// SAFETY: the driver lets any number of threads use a context at once.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

/// Pops the context that was pushed, even if a caller's closure panics.
struct Current;

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: the pointer is to a temporary that outlives the call.
        let _ = unsafe { call!(cuCtxPopCurrent_v2(&mut null_mut())) };
    }
}

impl Context {
    pub(crate) fn retain(gpu: Gpu) -> Result<Arc<Self>, Failure> {
        let mut handle = null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut handle, gpu.handle)) }?;
        Ok(Arc::new(Self {
            gpu,
            handle,
            lost: OnceLock::new(),
        }))
    }

    /// Runs `work` with this context current, and then restores the thread's own.
    pub(crate) fn enter<T>(&self, work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
        // SAFETY: the context is retained for as long as `self` lives.
        let pushed = unsafe { call!(cuCtxPushCurrent_v2(self.handle)) };
        let outcome = pushed.and_then(|()| {
            let _current = Current;
            work()
        });
        outcome.map_err(|failure| self.first_cause(failure))
    }

    /// Keeps a sticky failure if it is the first, and otherwise gives the first in its place.
    pub(crate) fn first_cause(&self, failure: Failure) -> Failure {
        match failure.is_sticky() {
            true => self.lost.get_or_init(|| failure).clone(),
            false => failure,
        }
    }

    /// [`Self::enter`], with a failure as the user sees it.
    pub(crate) fn run<T>(&self, work: impl FnOnce() -> Result<T, Failure>) -> Result<T> {
        self.enter(work).map_err(|failure| self.error(&failure))
    }

    pub(crate) fn error(&self, failure: &Failure) -> Error {
        let (device, reason) = (self.gpu.info.name.clone(), failure.to_string());
        match failure.is_sticky() {
            true => Error::DeviceLost { device, reason },
            false if failure.code == OUT_OF_MEMORY => Error::OutOfMemory {
                device,
                bytes: 0,
                reason,
            },
            false => Error::Backend { device, reason },
        }
    }

    /// Checks an argument that `tripod::Device` has checked too, since a backend can be called directly.
    pub(crate) fn ensure(&self, holds: bool, otherwise: &str) -> Result<()> {
        holds.then_some(()).ok_or_else(|| self.misuse(otherwise))
    }

    pub(crate) fn misuse(&self, problem: &str) -> Error {
        Error::Backend {
            device: self.gpu.info.name.clone(),
            reason: problem.to_owned(),
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: it was retained once, and everything that lives in it holds an `Arc` to `self`.
        let _ = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.gpu.handle)) };
    }
}

/// One of the driver's handles.
pub(crate) trait Handle: Copy {
    /// Whether work in flight may still need it. If not, the driver itself defers destroying it.
    const OUTLIVES_WORK: bool;

    /// # Safety
    /// It is alive, its context is current, and it is not used again.
    unsafe fn destroy(self) -> Result<(), Failure>;
}

/// A handle that is alive, with the context that it keeps alive.
pub(crate) struct Owned<H: Handle> {
    pub(crate) raw: H,
    context: Arc<Context>,
    /// Whether work in flight may need it, so that dropping it must wait.
    may_be_in_use: bool,
    /// Whether another library made it, and will destroy it.
    is_foreign: bool,
}

// SAFETY: the driver's handles belong to a context, not to a thread, and it locks what needs it.
unsafe impl<H: Handle> Send for Owned<H> {}
// SAFETY: as above.
unsafe impl<H: Handle> Sync for Owned<H> {}

impl<H: Handle> Owned<H> {
    /// # Safety
    /// `raw` was made in `context`, and has no other owner.
    pub(crate) unsafe fn new(context: &Arc<Context>, raw: H) -> Self {
        Self {
            raw,
            context: context.clone(),
            may_be_in_use: H::OUTLIVES_WORK,
            is_foreign: false,
        }
    }

    /// One that is neither waited for nor destroyed when this is dropped.
    ///
    /// # Safety
    /// `raw` can be used in `context` for as long as this lives, and until its work is done.
    pub(crate) unsafe fn foreign(context: &Arc<Context>, raw: H) -> Self {
        Self {
            raw,
            context: context.clone(),
            may_be_in_use: false,
            is_foreign: true,
        }
    }

    /// The handle, if it is one of `context`'s.
    pub(crate) fn within(&self, context: &Context) -> Result<H> {
        let ours = std::ptr::eq(&*self.context, context);
        context.ensure(ours, "it was given an object of another device")?;
        Ok(self.raw)
    }
}

/// Waits for all the work in the current context.
pub(crate) fn synchronize() -> Result<(), Failure> {
    // SAFETY: it takes no arguments.
    unsafe { call!(cuCtxSynchronize()) }
}

/// Drops objects with one wait for `context`'s work, where each would wait by itself. `handle`
/// gives an object's handle, unless it has another owner.
pub(crate) fn drop_all<T, H: Handle>(
    context: &Context,
    mut objects: Vec<T>,
    handle: impl Fn(&mut T) -> Option<&mut Owned<H>>,
) {
    // Another owner could queue work after the wait, so shared objects are dropped before it.
    objects.retain_mut(|it| handle(it).is_some_and(|it| std::ptr::eq(&*it.context, context)));
    if !objects.is_empty() && context.enter(synchronize).is_ok() {
        for owned in objects.iter_mut().filter_map(handle) {
            owned.may_be_in_use = false;
        }
    }
}

impl<H: Handle> Drop for Owned<H> {
    fn drop(&mut self) {
        if self.is_foreign {
            return;
        }
        // A sticky failure is kept for the next call. Any other can only leak the object.
        let _ = self.context.enter(|| {
            if self.may_be_in_use {
                synchronize()?;
            }
            // SAFETY: this is its only owner, and no work needs it any more.
            unsafe { self.raw.destroy() }
        });
    }
}
