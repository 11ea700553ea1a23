//! A device's worker threads. The child of a `fork` has none of them, so it starts its own.

use std::{mem, process};

use parking_lot::Mutex;
use rayon_core::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

/// The interpreter recurses once for each level of nesting.
const STACK_BYTES: usize = 16 << 20;

pub(crate) struct Workers {
    count: usize,
    pool: Mutex<Pool>,
}

struct Pool {
    process: u32,
    /// `None` in a child that could start no threads.
    threads: Option<ThreadPool>,
}

fn start(count: usize) -> Result<ThreadPool, ThreadPoolBuildError> {
    ThreadPoolBuilder::new()
        .num_threads(count)
        .stack_size(STACK_BYTES)
        .thread_name(|index| format!("tripod-cpu-{index}"))
        .build()
}

impl Workers {
    pub(crate) fn start(count: usize) -> Result<Self, ThreadPoolBuildError> {
        let pool = Mutex::new(Pool {
            process: process::id(),
            threads: Some(start(count)?),
        });
        Ok(Self { count, pool })
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    /// Offers `job` to a worker. The caller must not rely on its running.
    pub(crate) fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        let (mut pool, process) = (self.pool.lock(), process::id());
        if pool.process != process {
            let threads = start(self.count).ok();
            *pool = Pool { process, threads };
        }
        if let Some(threads) = &pool.threads {
            threads.spawn(job);
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // Stopping the parent's threads would take locks that they may have held at the fork.
        if self.process != process::id() {
            mem::forget(self.threads.take());
        }
    }
}
