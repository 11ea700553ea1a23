//! The host routines of the matrix product and convolution, which the CPU runs in place of the WGSL
//! in `kernels/product/`.
//!
//! A routine takes its kernel's params and bindings, and ignores the grid. Which one runs is decided
//! before the launch, from the params. Only `microkernels` and `words` have `unsafe` code, and they
//! check every range, so wrong params give an error and never a stray access.
//!
//! The order of every sum follows from the shapes and the instruction set, never from the threads.

mod axes;
pub(super) mod convolution;
mod depthwise;
mod gemm;
mod gemv;
mod images;
pub(super) mod matmul;
mod microkernels;
mod thin;
mod winograd;
mod words;

use tripod::Result;
use tripod::host::Context;

use self::microkernels::Microkernels;
use self::words::Words;

/// The words in a cache line.
const LINE_WORDS: usize = 16;
/// The largest padded copy of a tensor. Offsets into one have 32 bits.
const MAX_WORKSPACE_WORDS: usize = i32::MAX as usize;

/// A launch's context, with the microkernels for its instruction set.
struct Host<'a> {
    context: &'a Context<'a>,
    microkernels: &'a dyn Microkernels,
}

impl<'a> Host<'a> {
    fn with(context: &Context, work: impl FnOnce(&Host) -> Result<()>) -> Result<()> {
        let microkernels = &*microkernels::select(context.instruction_set());
        work(&Host {
            context,
            microkernels,
        })
    }

    fn input(&self, name: &str) -> Result<Words<'a>> {
        self.context.input(name).map(Words::read_only)
    }

    fn output(&self, name: &str) -> Result<Words<'a>> {
        self.context.output(name).map(Words::writable)
    }

    /// Runs a grid of tasks, each of about `cost` multiplications, on the device's threads. Each
    /// gets scratch memory of the sizes in `scratch`, with arbitrary values.
    ///
    /// No task may write a word that another reads or writes.
    fn for_each_task<const PIECES: usize>(
        &self,
        [x, y, z]: [usize; 3],
        cost: usize,
        scratch: [usize; PIECES],
        task: impl Fn([usize; 3], [Words; PIECES]) + Sync,
    ) -> Result<()> {
        let scratch = scratch.map(|len| len.next_multiple_of(LINE_WORDS));
        self.context.for_each(x * y * z, cost as u64 / 2, |index| {
            let run = |memory: &mut [f32]| {
                let mut rest = Words::writable(memory);
                let pieces = scratch.map(|len| {
                    let piece = rest.first(len);
                    rest = rest.skip(len);
                    piece
                });
                task([index % x, index / x % y, index / x / y], pieces);
                Ok(())
            };
            match PIECES {
                0 => run(&mut []),
                _ => self.context.with_thread_scratch(scratch.iter().sum(), run),
            }
        })
    }

    /// Cuts `words` into parts, and calls `task` with the offset of each and the part. The task
    /// moves about `moves` words through memory for each of its own.
    fn for_each_part(
        &self,
        words: Words,
        moves: usize,
        task: impl Fn(usize, Words) + Sync,
    ) -> Result<()> {
        const MOVES_PER_PART: usize = 1 << 16;
        let len = MOVES_PER_PART.div_ceil(moves).next_multiple_of(LINE_WORDS);
        let (parts, cost) = (words.len().div_ceil(len), 8 * MOVES_PER_PART);
        self.for_each_task([parts, 1, 1], cost, [], |[part, ..], []| {
            let start = part * len;
            task(start, words.skip(start).first(len));
        })
    }

    /// Whether this many equal tasks give each thread the same work. With many, the load balances
    /// anyway.
    fn is_balanced(&self, tasks: usize) -> bool {
        let threads = self.context.threads();
        tasks >= 4 * threads || tasks.is_multiple_of(threads)
    }

    /// The smallest number of blocks, from `min` up, that is balanced when each block has
    /// `tasks_per_block` tasks.
    fn balanced(&self, min: usize, tasks_per_block: usize) -> usize {
        (min..)
            .find(|blocks| self.is_balanced(blocks * tasks_per_block))
            .unwrap_or(min)
    }

    /// Lends `len` words with arbitrary values, which all of a launch's threads share.
    fn with_workspace(&self, len: usize, work: impl FnOnce(Words) -> Result<()>) -> Result<()> {
        self.context
            .with_scratch(len, |memory| work(Words::writable(memory)))
    }

    /// Has `work` write `splits` consecutive partial results of `len` words, and sets `result` to
    /// their sum.
    fn with_split_k(
        &self,
        splits: usize,
        result: Words,
        len: usize,
        work: impl FnOnce(Words) -> Result<()>,
    ) -> Result<()> {
        if splits == 1 {
            return work(result);
        }
        self.with_workspace(splits * len, |partials| {
            work(partials)?;
            self.for_each_part(result.first(len), splits, |start, part| {
                self.microkernels
                    .add_splits(partials.skip(start), splits, len, part);
            })
        })
    }
}
