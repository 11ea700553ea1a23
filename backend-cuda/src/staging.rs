//! Copies from the host that do not wait for the GPU.
//!
//! The data goes into a block of pinned memory, from which the GPU fetches it in its own time.
//! Pinning is slow and takes memory from the whole system, so blocks are reused, and are few.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::{CUdeviceptr, CUevent_flags};
use parking_lot::Mutex;

use crate::context::{Context, Handle, Owned};
use crate::driver::call;
use crate::failure::{Failure, OUT_OF_MEMORY};
use crate::stream::{Event, Stream};

/// For each size class, the bytes in a block and the maximum number of blocks: 44 MiB in all.
const SIZES: [(usize, usize); 3] = [(16 << 10, 256), (256 << 10, 32), (4 << 20, 8)];
const LARGEST: usize = SIZES.len() - 1;

#[derive(Clone, Copy)]
struct Pinned(*mut c_void);

impl Handle for Pinned {
    const OUTLIVES_WORK: bool = true;

    unsafe fn destroy(self) -> Result<(), Failure> {
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemFreeHost(self.0)) }
    }
}

struct Block {
    memory: Owned<Pinned>,
    /// Recorded after the last copy out of it.
    fetched: Event,
}

/// For each size, the blocks that no thread is filling, least recently used first.
#[derive(Default)]
pub(crate) struct Staging([Mutex<VecDeque<Block>>; SIZES.len()]);

impl Staging {
    /// Queues a copy of `data`, which is free to change once this returns.
    ///
    /// # Safety
    /// `context` is current and owns `stream`, and `data.len()` bytes at `to` are the caller's.
    pub(crate) unsafe fn upload(
        &self,
        context: &Arc<Context>,
        stream: &Stream,
        mut to: CUdeviceptr,
        data: &[u8],
    ) -> Result<(), Failure> {
        for piece in data.chunks(SIZES[LARGEST].0) {
            // SAFETY: the target is the caller's, and each use below keeps its source unchanged
            // until the copy is done.
            let queue_copy = |from| unsafe {
                call!(cuMemcpyHtoDAsync_v2(
                    to,
                    from,
                    piece.len(),
                    stream.handle.raw
                ))
            };
            let fits = SIZES.iter().position(|&(bytes, _)| piece.len() <= bytes);
            let size = fits.unwrap_or(LARGEST);
            if let Some(block) = self.take(context, size)? {
                let Pinned(start) = block.memory.raw;
                // SAFETY: the block is large enough, and neither the GPU nor a thread is using it.
                unsafe {
                    start
                        .cast::<u8>()
                        .copy_from_nonoverlapping(piece.as_ptr(), piece.len())
                };
                queue_copy(start)?;
                stream.record(&block.fetched)?;
                self.0[size].lock().push_back(block);
            } else {
                queue_copy(piece.as_ptr().cast_mut().cast())?;
                stream.synchronize()?;
            }
            to += piece.len() as u64;
        }
        Ok(())
    }

    /// A block that is not in use, unless the system will pin no more.
    fn take(&self, context: &Arc<Context>, size: usize) -> Result<Option<Block>, Failure> {
        let (bytes, max_blocks) = SIZES[size];
        let mut blocks = self.0[size].lock();
        let reuse = match blocks.front() {
            Some(oldest) => blocks.len() >= max_blocks || oldest.fetched.is_done()?,
            None => false,
        };
        let reused = blocks.pop_front_if(|_| reuse);
        drop(blocks);
        if let Some(block) = reused {
            block.fetched.synchronize()?;
            return Ok(Some(block));
        }
        let fetched = Event::new(context, CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
        let mut start = null_mut();
        // SAFETY: the pointer is to a local.
        match unsafe { call!(cuMemHostAlloc(&mut start, bytes, 0)) } {
            Err(failure) if failure.code == OUT_OF_MEMORY => return Ok(None),
            outcome => outcome?,
        }
        // SAFETY: it has just been made.
        let memory = unsafe { Owned::new(context, Pinned(start)) };
        Ok(Some(Block { memory, fetched }))
    }
}
