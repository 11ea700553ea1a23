//! Runs Tripod without the GIL, and keeps that safe across a `fork`.
//!
//! A child has one thread, so a lock that another held would stay held for ever. A fork therefore waits
//! for the work on CPU devices, which then go on in the child. GPU drivers do not survive it, so there
//! their objects are refused, and leaked.
#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use pyo3::prelude::*;

use crate::error::{Error, raise};

/// The forks between the first process and this one.
static GENERATION: AtomicU32 = AtomicU32::new(0);
/// The threads whose work a fork must wait for.
static BUSY: AtomicUsize = AtomicUsize::new(0);

/// Tells a process from its ancestors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Generation(u32);

impl Generation {
    #[inline]
    pub(crate) fn current() -> Self {
        Self(GENERATION.load(Relaxed))
    }
}

/// Whether a child process may go on with what some work uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fork {
    Survives,
    Breaks,
}

pub(crate) fn watch_forks() {
    #[cfg(unix)]
    {
        // Python forks with the GIL held, so no more work can start meanwhile.
        extern "C" fn before() {
            while BUSY.load(SeqCst) > 0 {
                std::thread::sleep(std::time::Duration::from_micros(100));
            }
        }
        extern "C" fn in_child() {
            BUSY.store(0, SeqCst);
            GENERATION.fetch_add(1, SeqCst);
        }
        // SAFETY: both only use atomics and sleep, and Python never unloads a module.
        unsafe { libc::pthread_atfork(Some(before), None, Some(in_child)) };
    }
}

/// Calls `work` with the GIL released. It must not ask for the GIL, which a fork holds while it waits.
#[inline]
pub(crate) fn released<T: Send>(
    py: Python<'_>,
    fork: Fork,
    work: impl FnOnce() -> tripod::Result<T> + Send,
) -> PyResult<T> {
    let count = usize::from(fork == Fork::Survives);
    BUSY.fetch_add(count, SeqCst);
    let outcome = py.detach(|| {
        let outcome = catch_unwind(AssertUnwindSafe(work));
        BUSY.fetch_sub(count, SeqCst);
        outcome
    });
    // pyo3 would raise a BaseException, which `except Exception` lets through.
    let outcome = outcome.map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        let text = text.unwrap_or("no message");
        Error::new_err(format!(
            "Tripod panicked ({text}). This is a bug: please report it"
        ))
    })?;
    outcome.map_err(raise)
}
