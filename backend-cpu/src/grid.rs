//! Spreads a launch's workgroups over threads.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::RwLock;
use rayon_core::ThreadPoolBuildError;

use crate::cost::{CostHistory, ESTIMATE_MARGIN, MIN_THREAD_COST, cost_of, threads_for};
use crate::workers::Workers;

/// The cost of the smallest chunk that is worth an update of the shared counter.
const MIN_CHUNK_COST: u64 = 1 << 16;

/// One launch's workgroups, and how many of them the threads have taken.
struct Grid {
    size: [u32; 3],
    total: u64,
    taken: AtomicU64,
    /// The most threads that may join in.
    max_threads: u64,
    min_chunk: AtomicU64,
}

impl Grid {
    fn new(size: [u32; 3], max_threads: u64) -> Self {
        let total = count(size);
        Self {
            size,
            total,
            taken: 0.into(),
            max_threads: max_threads.min(total),
            min_chunk: 1.into(),
        }
    }

    fn left(&self) -> u64 {
        self.total - self.taken.load(Ordering::Relaxed)
    }

    /// The length of the chunk at `start`. The first is never a large share of the grid, so that a
    /// cost that was expected too low shows early.
    fn chunk_at(&self, start: u64) -> u64 {
        let left = self.total - start;
        let min = match (self.max_threads, start) {
            (1, _) => return left,
            (_, 0) => 1,
            _ => self.min_chunk.load(Ordering::Relaxed),
        };
        (left / (4 * self.max_threads)).max(min).min(left)
    }

    fn groups<'a>(&'a self, between_chunks: Option<&'a dyn Fn(u64)>) -> Groups<'a> {
        Groups {
            grid: self,
            between_chunks,
            taken: 0,
            next: [0; 3],
            left_in_chunk: 0,
        }
    }
}

/// The workgroups in a grid.
fn count([x, y, z]: [u32; 3]) -> u64 {
    (u64::from(x) * u64::from(y)).saturating_mul(z.into())
}

/// The ids of the workgroups that one thread runs. It takes them in chunks that shrink towards the
/// end of the grid, so that threads finish together.
pub struct Groups<'a> {
    grid: &'a Grid,
    /// Called after each chunk with the number of workgroups that this thread has run.
    between_chunks: Option<&'a dyn Fn(u64)>,
    taken: u64,
    next: [u32; 3],
    left_in_chunk: u64,
}

impl Groups<'_> {
    /// Takes a chunk: the id of its first workgroup, and how many it has in all, which is at least
    /// one. They follow each other with `x` fastest, and may run on into later rows and layers.
    #[inline(never)]
    pub(crate) fn next_chunk(&mut self) -> Option<([u32; 3], u64)> {
        if self.left_in_chunk > 0 {
            return Some((self.next, std::mem::take(&mut self.left_in_chunk)));
        }
        let (grid, mut len) = (self.grid, 0);
        if let Some(between_chunks) = self.between_chunks.filter(|_| self.taken > 0) {
            between_chunks(self.taken);
        }
        let advance = |start| {
            (start < grid.total).then(|| {
                len = grid.chunk_at(start);
                start + len
            })
        };
        let start = grid
            .taken
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance)
            .ok()?;
        self.taken += len;
        let [x, y, _] = grid.size.map(u64::from);
        let first = [start % x, start / x % y, start / x / y];
        Some((first.map(|axis| axis as u32), len))
    }
}

impl Iterator for Groups<'_> {
    type Item = [u32; 3];

    #[inline]
    fn next(&mut self) -> Option<[u32; 3]> {
        if self.left_in_chunk == 0 {
            (self.next, self.left_in_chunk) = self.next_chunk()?;
        }
        self.left_in_chunk -= 1;
        let ([x, y, z], size) = (self.next, self.grid.size);
        self.next = match (x + 1 < size[0], y + 1 < size[1]) {
            (true, _) => [x + 1, y, z],
            (false, true) => [0, y + 1, z],
            (false, false) => [0, 0, z + 1],
        };
        Some([x, y, z])
    }
}

/// Runs one thread's workgroups, or returns `None` if it could not.
type Work<'a> = &'a (dyn Fn(Groups<'_>) -> Option<()> + Sync);

/// How a launch went on more than one thread, or on one that could have woken others.
struct Outcome {
    succeeded: bool,
    /// What the threads' time together comes to.
    cost: u64,
    /// Those that were woken, and the caller.
    #[cfg(test)]
    threads: u64,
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
    /// The calling thread is not among them.
    workers: Option<Workers>,
}

impl Threads {
    pub(crate) fn new(count: usize) -> Result<Self, ThreadPoolBuildError> {
        let workers = (count > 1).then(|| Workers::start(count - 1)).transpose()?;
        Ok(Self { workers })
    }

    /// How many there are, the calling one included.
    pub(crate) fn count(&self) -> usize {
        1 + self.workers.as_ref().map_or(0, Workers::count)
    }

    /// Calls `work` on this thread, and on as many others as the grid pays for at `cost` for each
    /// workgroup. Returns whether every call succeeded.
    pub(crate) fn run(
        &self,
        size: [u32; 3],
        cost: u64,
        work: impl Fn(Groups<'_>) -> Option<()> + Sync,
    ) -> bool {
        match threads_for(count(size), cost, self.count() as u64) {
            1 => work(Grid::new(size, 1).groups(None)).is_some(),
            threads => self.share(&Grid::new(size, threads), cost, &work).succeeded,
        }
    }

    /// [`Self::run`] for a kernel, whose `estimate` may be far out. The cost comes from the kernel's
    /// earlier launches of the same class, which `class` finds from the number of workgroups.
    pub(crate) fn run_measured(
        &self,
        size: [u32; 3],
        estimate: u64,
        (history, class): (&CostHistory, impl FnOnce(u64) -> u64),
        work: impl Fn(Groups<'_>) -> Option<()> + Sync,
    ) -> bool {
        let (total, available) = (count(size), self.count() as u64);
        let upper_estimate = estimate.saturating_mul(ESTIMATE_MARGIN);
        if threads_for(total, upper_estimate, available) == 1 {
            return work(Grid::new(size, 1).groups(None)).is_some();
        }
        let class = class(total);
        let cost = history.get(class).unwrap_or(upper_estimate);
        let outcome = self.share(&Grid::new(size, available), cost, &work);
        history.record(class, outcome.cost.div_ceil(total));
        outcome.succeeded
    }

    /// Starts with the threads that `cost` pays for, and wakes more if the caller's chunks turn out
    /// to cost more. It never waits for a thread to wake.
    ///
    /// A rayon scope would wait, and on a rayon thread it would run unrelated jobs meanwhile, which
    /// could ask for the buffers that this launch has locked.
    fn share(&self, grid: &Grid, cost: u64, work: Work<'_>) -> Outcome {
        let (failed, spent) = (AtomicBool::new(false), AtomicU64::new(0));
        let run = |groups: Groups<'_>, start: Instant| {
            if work(groups).is_none() {
                failed.store(true, Ordering::Relaxed);
            }
            spent.fetch_add(cost_of(start.elapsed()), Ordering::Relaxed);
        };
        let job: Job<'_> = &|| run(grid.groups(None), Instant::now());
        // SAFETY: helpers use the job only under the read lock, and `JoinGuard` takes it away under
        // the write lock before this function returns or unwinds.
        let job = unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) };
        let open = Arc::new(RwLock::new(Some(job)));
        let guard = JoinGuard(&open);

        let threads = Cell::new(1);
        let wake_for = |cost: u64| {
            let min_chunk = MIN_CHUNK_COST.div_ceil(cost.max(1));
            grid.min_chunk.store(min_chunk, Ordering::Relaxed);
            let wanted = threads_for(grid.left(), cost, grid.max_threads);
            while let Some(pool) = &self.workers
                && threads.get() < wanted
                && grid.left() > 0
            {
                let open = open.clone();
                pool.spawn(move || {
                    if let Some(job) = *open.read() {
                        job();
                    }
                });
                threads.set(threads.get() + 1);
            }
        };
        wake_for(cost);
        let start = Instant::now();
        let between_chunks = |done: u64| {
            if threads.get() < grid.max_threads && grid.left() > 1 {
                let so_far = cost_of(start.elapsed());
                // A shorter time says more about cold caches than about the workgroups.
                if so_far >= MIN_THREAD_COST {
                    wake_for(so_far / done);
                }
            }
        };
        run(grid.groups(Some(&between_chunks)), start);
        drop(guard);
        Outcome {
            succeeded: !failed.load(Ordering::Relaxed),
            cost: spent.load(Ordering::Relaxed),
            #[cfg(test)]
            threads: threads.get(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::time::Duration;

    use parking_lot::Mutex;

    use super::*;

    /// The compiler's estimate for the smallest loop in the smallest workgroup.
    const SMALL_LOOP: u64 = 16 * 256;

    #[test]
    fn chunks_and_ids_cover_the_grid_once_in_order() {
        let ids = Vec::from_iter((0..105).map(|at| [at % 5, at / 5 % 7, at / 35]));
        for threads in [1, 2, 64] {
            assert!(Vec::from_iter(Grid::new([5, 7, 3], threads).groups(None)) == ids);
            let grid = Grid::new([5, 7, 3], threads);
            let mut groups = grid.groups(None);
            let mut at = groups.by_ref().take(2).count();
            while let Some((first, len)) = groups.next_chunk() {
                assert!(first == ids[at] && len > 0);
                at += len as usize;
            }
            assert_eq!(at, ids.len());
            assert_eq!(Grid::new([5, 0, 3], threads).groups(None).next(), None);
        }
    }

    #[test]
    fn only_the_threads_that_the_cost_pays_for_are_woken() {
        let threads = Threads::new(8).unwrap();
        for paid_for in [1, 3, 8] {
            // No workgroup is taken, so the measured time has no say.
            let cost = paid_for * MIN_THREAD_COST / 64;
            let outcome = threads.share(&Grid::new([64, 1, 1], 8), cost, &|_| Some(()));
            assert_eq!(outcome.threads, paid_for);
        }
    }

    #[test]
    fn a_few_workgroups_with_a_loop_each_get_a_thread_in_a_new_class_of_launch() {
        let (threads, history) = (Threads::new(8).unwrap(), CostHistory::default());
        history.record(0, 1);
        let all = Barrier::new(4);
        let work = |mut groups: Groups<'_>| {
            assert!(groups.next().is_some());
            all.wait();
            Some(())
        };
        assert!(threads.run_measured([4, 1, 1], SMALL_LOOP, (&history, |_| 1), work));
        assert!(history.get(1).is_some());
    }

    #[test]
    fn a_launch_that_was_small_before_stays_on_the_caller_whatever_its_estimate() {
        let (threads, history) = (Threads::new(8).unwrap(), CostHistory::default());
        history.record(0, 1);
        let calls = AtomicU64::new(0);
        threads.run_measured([64, 1, 1], u64::MAX, (&history, |_| 0), |_| {
            calls.fetch_add(1, Ordering::Relaxed);
            // A thread that was woken would have time to arrive.
            std::thread::sleep(Duration::from_millis(10));
            Some(())
        });
        assert_eq!(calls.into_inner(), 1);
        assert_eq!(threads_for(64, history.get(0).unwrap(), 8), 8);
    }

    #[test]
    fn a_launch_that_turns_out_long_wakes_the_others_after_its_first_chunk() {
        let (threads, seen) = (Threads::new(4).unwrap(), Mutex::new(Vec::new()));
        let all = Barrier::new(4);
        let outcome = threads.share(&Grid::new([5, 1, 1], 4), 1, &|groups| {
            for [id, ..] in groups {
                match id {
                    0 => std::thread::sleep(Duration::from_millis(1)),
                    _ => _ = all.wait(),
                }
                seen.lock().push(id);
            }
            Some(())
        });
        assert_eq!((outcome.threads, seen.into_inner().len()), (4, 5));
    }
}
