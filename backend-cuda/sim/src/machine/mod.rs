//! The simulated GPU: runs decoded kernels.
//!
//! Blocks run one after another. Within a block each warp runs alone up to the next barrier, which
//! is as far apart as hardware may let warps drift, so a missing barrier gives a wrong answer.

pub mod collective;
pub mod heap;
pub mod kernel;
pub mod lanes;
mod layout;
mod spaces;
pub mod types;
mod warp;

use std::sync::Arc;

use heap::Heap;
use kernel::{Kernel, Special};
use lanes::{Mask, WARP};
use spaces::Spaces;
use types::Space;
use warp::Warp;

/// [`crate::POISON`] in both halves, which is also a NaN as an `f64`.
pub const POISON: u64 = crate::POISON as u64 * 0x1_0000_0001;

pub fn poison(bytes: &mut [u8]) {
    let pattern = POISON.to_le_bytes();
    let (words, rest) = bytes.as_chunks_mut();
    words.fill(pattern);
    rest.copy_from_slice(&pattern[..rest.len()]);
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("thread {thread} is out of bounds: {size} bytes at {address:#x} in {space:?} memory")]
    OutOfBounds {
        thread: usize,
        space: Space,
        address: u64,
        size: usize,
    },
    #[error("thread {thread} is misaligned: {size} bytes at {address:#x} in {space:?} memory")]
    Misaligned {
        thread: usize,
        space: Space,
        address: u64,
        size: usize,
    },
    #[error("threads wait here for others that never arrive")]
    Divergence,
    #[error("thread {thread} is not in its own member mask")]
    NotAMember { thread: usize },
    #[error("a matrix instruction needs a whole warp, but only the lanes {lanes:#010x} take it")]
    PartialWarp { lanes: Mask },
    #[error("the step limit was reached")]
    StepLimit,
    #[error("trap")]
    Trap,
}

#[derive(Debug, thiserror::Error)]
#[error("kernel {kernel}, PTX line {line}, block {block:?}: {cause}")]
pub struct Fault {
    kernel: String,
    line: u32,
    block: [u32; 3],
    pub cause: Cause,
}

pub struct Launch {
    pub kernel: Arc<Kernel>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    pub parameters: Vec<u8>,
}

impl Launch {
    /// `step_limit` is the most instructions that the warps of one block may take between them.
    /// Returns how many `mma.sync` instructions ran.
    pub fn run(&self, heap: &mut Heap, step_limit: u64) -> Result<u64, Fault> {
        let threads = self.threads();
        let mut spaces = Spaces::new(self, heap);
        let mut warps: Vec<_> = (0..threads)
            .step_by(WARP)
            .map(|first| Warp::new(first, threads))
            .collect();
        let thread_ids: Vec<_> = positions(self.block).collect();
        for block in positions(self.grid) {
            spaces.start_block();
            let start = |warp: &mut Warp| self.start(warp, block, &thread_ids);
            self.run_block(&mut warps, &mut spaces, start, step_limit)
                .map_err(|(line, cause)| Fault {
                    kernel: self.kernel.name.clone(),
                    line,
                    block,
                    cause,
                })?;
        }
        Ok(warps.iter().map(|warp| warp.mma_count).sum())
    }

    fn threads(&self) -> usize {
        self.block.iter().map(|&size| size as usize).product()
    }

    fn run_block(
        &self,
        warps: &mut [Warp],
        spaces: &mut Spaces,
        start: impl Fn(&mut Warp),
        mut budget: u64,
    ) -> Result<(), (u32, Cause)> {
        let mut started = false;
        loop {
            let mut first_stop = None;
            for warp in &mut *warps {
                if started {
                    warp.pass_barrier();
                } else {
                    start(warp);
                }
                let stop = warp.run(&self.kernel, spaces, &mut budget);
                let stop = stop.map_err(|cause| (warp.line, cause))?;
                let first = *first_stop.get_or_insert(stop);
                if let Some(barrier) = first.or(stop).filter(|_| first != stop) {
                    return Err((self.kernel.steps[barrier].line, Cause::Divergence));
                }
            }
            if first_stop.flatten().is_none() {
                return Ok(());
            }
            started = true;
        }
    }

    fn start(&self, warp: &mut Warp, block: [u32; 3], thread_ids: &[[u32; 3]]) {
        warp.start(&self.kernel);
        let thread_ids = &thread_ids[warp.first_thread..];
        for &(register, special) in &self.kernel.specials {
            for (lane, (value, thread)) in (0..).zip(warp.rows[register].iter_mut().zip(thread_ids))
            {
                *value = u64::from(match special {
                    Special::Thread(axis) => thread[axis],
                    Special::BlockSize(axis) => self.block[axis],
                    Special::Block(axis) => block[axis],
                    Special::GridSize(axis) => self.grid[axis],
                    Special::Warp => (warp.first_thread / WARP) as u32,
                    Special::OfLane(function) => function(lane),
                    Special::DynamicShared => self.dynamic_shared,
                });
            }
        }
    }
}

fn positions([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}
