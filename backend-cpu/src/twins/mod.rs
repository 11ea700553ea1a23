//! Tuned routines that stand in for the WGSL of tripod-tensor's matrix product and convolution.
//!
//! A twin takes its kernel's uniform and bindings, and ignores the grid and any bindings after the
//! result. It declines a launch whose uniform does not fit the buffers, or that it has no memory
//! for, and the WGSL then runs after all.
//! Only `routines` is `unsafe`, and it checks its own reach.
//!
//! The order of every sum follows from the shapes alone, never from the threads.

mod axes;
mod convolution;
mod images;
mod matmul;
mod product;
mod routines;
mod thin;
mod winograd;

use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tripod_core::Twin;

use self::routines::Routines;
use crate::InstructionSet;
use crate::grid::Threads;
use crate::memory::{HostBuffer, MOST_BINDING_BYTES, Words, with_scratch};

/// A cache line.
const LINE_WORDS: usize = 16;

/// What a device keeps for its twins.
pub(crate) struct Workshop {
    routines: Box<dyn Routines>,
    /// Memory that a launch's threads share, between launches.
    spare: Mutex<Vec<HostBuffer>>,
}

impl Workshop {
    pub(crate) fn new(set: InstructionSet) -> Self {
        Self {
            routines: routines::select(set),
            spare: Mutex::default(),
        }
    }

    /// Runs a twin, or declines.
    pub(crate) fn run(&self, twin: Twin, threads: &Threads, bindings: &[Words]) -> Option<()> {
        let twins = Twins {
            routines: &*self.routines,
            threads,
            spare: &self.spare,
        };
        match twin {
            Twin::Matmul => matmul::run(&twins, bindings),
            Twin::Convolution => convolution::forward(&twins, bindings),
            Twin::InputGradient => convolution::input_gradient(&twins, bindings),
            Twin::WeightGradient => convolution::weight_gradient(&twins, bindings),
        }
    }
}

/// What a twin works with. Its methods give `None` if there is no memory.
struct Twins<'a> {
    routines: &'a dyn Routines,
    threads: &'a Threads,
    spare: &'a Mutex<Vec<HostBuffer>>,
}

impl Twins<'_> {
    /// Runs a grid of tasks, each of about `cost` multiplications, on the device's threads. Each
    /// gets pieces of memory of the sizes in `scratch`, which hold any old values.
    fn each_task<const PIECES: usize>(
        &self,
        tasks: [usize; 3],
        cost: usize,
        scratch: [usize; PIECES],
        task: impl Fn([usize; 3], [Words; PIECES]) + Sync,
    ) -> Option<()> {
        let scratch = scratch.map(|len| len.next_multiple_of(LINE_WORDS));
        let tasks = tasks.map(|count| count as u32);
        let finished = self.threads.run(tasks, cost as u64 / 2, |tasks| {
            with_scratch(scratch.iter().sum(), |mut rest| {
                let pieces = scratch.map(|len| {
                    let piece = rest.first(len);
                    rest = rest.skip(len);
                    piece
                });
                tasks.for_each(|at| task(at.map(|at| at as usize), pieces));
                Some(())
            })
        });
        finished.then_some(())
    }

    /// The fewest blocks, from `least` up, that give each thread the same work when there are
    /// `others` tasks for each block. Many tasks even out by themselves.
    fn evenly(&self, least: usize, others: usize) -> usize {
        let threads = self.threads.count();
        let is_even = |tasks: usize| tasks >= 4 * threads || tasks.is_multiple_of(threads);
        (least..)
            .find(|blocks| is_even(blocks * others))
            .unwrap_or(least)
    }

    /// Lends `len` words with any old values, for all of a launch's threads.
    fn with_shared(&self, len: usize, work: impl FnOnce(Words) -> Option<()>) -> Option<()> {
        // Offsets have 32 bits here too.
        let bytes = (len as u64)
            .checked_mul(4)
            .filter(|&it| it <= MOST_BINDING_BYTES)?;
        let kept = self.spare.lock().pop().filter(|it| it.all().len() >= len);
        let memory = kept.or_else(|| HostBuffer::new(bytes))?;
        let outcome = work(memory.all().first(len));
        self.spare.lock().push(memory);
        outcome
    }

    /// Has `work` write `count` consecutive parts of `len` words, and sets `result` to their sum.
    fn add_up(
        &self,
        count: usize,
        result: Words,
        len: usize,
        work: impl FnOnce(Words) -> Option<()>,
    ) -> Option<()> {
        if count == 1 {
            return work(result);
        }
        self.with_shared(count * len, |parts| {
            work(parts)?;
            self.routines.add_parts(parts, count, result, len);
            Some(())
        })
    }
}

/// The first words of a uniform.
fn uniform<const WORDS: usize>(words: Words) -> Option<[usize; WORDS]> {
    let words = words.atomics().first_chunk::<WORDS>()?;
    Some(words.each_ref().map(|word| word.load(Relaxed) as usize))
}

/// The elements of a shape, if it has any and `words` hold them.
fn holds(words: Words, shape: &[usize]) -> Option<usize> {
    let most = words.len().min(i32::MAX as usize);
    let len = shape
        .iter()
        .try_fold(1usize, |len, &size| len.checked_mul(size))?;
    (1..=most).contains(&len).then_some(len)
}
