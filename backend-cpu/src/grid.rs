//! Spreads a launch's workgroups over threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::RwLock;
use rayon_core::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

/// The estimated operations below which waking a thread costs more than it saves.
const MIN_PARALLEL_COST: u64 = 1 << 20;
/// The estimated operations in the smallest chunk that is worth an update of the shared counter.
const MIN_CHUNK_COST: u64 = 1 << 16;
/// Unoptimised native code gives every value its own place on the stack.
const STACK_BYTES: usize = 16 << 20;

/// The workgroups of one launch that no thread has taken yet.
struct Remaining {
    next: AtomicU64,
    total: u64,
    min_chunk: u64,
    threads: u64,
    /// Set if a thread did not finish its workgroups.
    failed: AtomicBool,
}

/// The ids of the workgroups that one thread runs. It takes them in chunks that shrink towards the
/// end of the grid, so that threads finish together.
pub struct Groups<'a> {
    remaining: &'a Remaining,
    size: [u32; 3],
    next: [u32; 3],
    left_in_chunk: u64,
}

impl Groups<'_> {
    #[inline(never)]
    fn take_chunk(&mut self) -> Option<()> {
        let Remaining {
            next,
            total,
            min_chunk,
            threads,
            ..
        } = self.remaining;
        let end =
            |start: u64| *total.min(&(start + ((total - start) / (4 * threads)).max(*min_chunk)));
        let advance = |start| (start < *total).then(|| end(start));
        let start = next
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance)
            .ok()?;
        let [x, y, _] = self.size.map(u64::from);
        self.next = [start % x, start / x % y, start / x / y].map(|axis| axis as u32);
        self.left_in_chunk = end(start) - start;
        Some(())
    }
}

impl Iterator for Groups<'_> {
    type Item = [u32; 3];

    #[inline]
    fn next(&mut self) -> Option<[u32; 3]> {
        if self.left_in_chunk == 0 {
            self.take_chunk()?;
        }
        self.left_in_chunk -= 1;
        let [x, y, z] = self.next;
        self.next = match (x + 1 < self.size[0], y + 1 < self.size[1]) {
            (true, _) => [x + 1, y, z],
            (false, true) => [0, y + 1, z],
            (false, false) => [0, 0, z + 1],
        };
        Some([x, y, z])
    }
}

type Job<'a> = &'a (dyn Fn() + Sync);

/// On drop, stops more threads from starting a job and waits for those that have, even during a
/// panic.
struct JoinGuard<'a>(&'a RwLock<Option<Job<'static>>>);

impl Drop for JoinGuard<'_> {
    fn drop(&mut self) {
        // The other threads are on their last and smallest chunks, so spinning is cheaper than
        // sleeping.
        let soon = (0..4096).find_map(|_| {
            std::hint::spin_loop();
            self.0.try_write()
        });
        *soon.unwrap_or_else(|| self.0.write()) = None;
    }
}

pub(crate) struct Threads {
    /// The worker threads. The calling thread is not among them.
    workers: Option<ThreadPool>,
}

impl Threads {
    pub(crate) fn new(count: usize) -> Result<Self, ThreadPoolBuildError> {
        let builder = ThreadPoolBuilder::new()
            .num_threads(count - 1)
            .stack_size(STACK_BYTES);
        let builder = builder.thread_name(|index| format!("tripod-cpu-{index}"));
        Ok(Self {
            workers: (count > 1).then(|| builder.build()).transpose()?,
        })
    }

    /// How many there are, the calling one included.
    pub(crate) fn count(&self) -> usize {
        1 + self
            .workers
            .as_ref()
            .map_or(0, ThreadPool::current_num_threads)
    }

    /// Calls `work` on this thread and, if the launch is large, on others. `cost` is the estimate
    /// for one workgroup. Returns whether every call succeeded.
    pub(crate) fn run(
        &self,
        size: [u32; 3],
        cost: u64,
        work: impl Fn(Groups<'_>) -> Option<()> + Sync,
    ) -> bool {
        let total = size
            .iter()
            .fold(1u64, |all, &axis| all.saturating_mul(axis.into()))
            .min(u64::MAX >> 1);
        let pool = self
            .workers
            .as_ref()
            .filter(|_| total.saturating_mul(cost) >= MIN_PARALLEL_COST);
        let threads = pool.map_or(1, |pool| total.min(pool.current_num_threads() as u64 + 1));
        let min_chunk = if threads > 1 {
            MIN_CHUNK_COST.div_ceil(cost.max(1))
        } else {
            total
        };
        let remaining = Remaining {
            next: 0.into(),
            total,
            min_chunk,
            threads,
            failed: false.into(),
        };
        let job = || {
            if work(Groups {
                remaining: &remaining,
                size,
                next: [0; 3],
                left_in_chunk: 0,
            })
            .is_none()
            {
                remaining.failed.store(true, Ordering::Relaxed);
            }
        };
        match pool.filter(|_| threads > 1) {
            Some(pool) => run_with_helpers(pool, threads - 1, &job),
            None => job(),
        }
        !remaining.failed.into_inner()
    }
}

/// Runs `job` here, and on as many of `helpers` threads as wake before it is done.
///
/// A rayon scope would wait for every helper to wake, and on a rayon thread it would run unrelated
/// jobs meanwhile, which could ask for the buffers that this launch has locked.
fn run_with_helpers(pool: &ThreadPool, helpers: u64, job: Job<'_>) {
    // SAFETY: helpers use the job only under the read lock, and `JoinGuard` takes it away under the
    // write lock before this function returns or unwinds.
    let open = Arc::new(RwLock::new(Some(unsafe {
        std::mem::transmute::<Job<'_>, Job<'static>>(job)
    })));
    let _guard = JoinGuard(&open);
    for _ in 0..helpers {
        let open = open.clone();
        pool.spawn(move || {
            if let Some(job) = *open.read() {
                job();
            }
        });
    }
    job();
}
