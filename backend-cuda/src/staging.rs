//! Copies between the host and the GPU, through pinned memory.
//!
//! The GPU moves a pinned block in its own time, so an upload does not wait for it, and a download
//! empties one block while the GPU fills the next. Pinning is slow and takes memory from the whole
//! system, so blocks are reused, and are few.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::{CUdeviceptr, CUevent_flags};
use parking_lot::Mutex;

use crate::context::{Context, Handle, Owned, drop_all};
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

/// One that a failure leaves out of its list is dropped, which waits for any copy.
struct Block {
    memory: Owned<Pinned>,
    /// Recorded after its last copy.
    copied: Event,
    /// The address of that copy's stream.
    stream: usize,
    size: usize,
    _token: Arc<()>,
}

#[derive(Default)]
struct SizeClass {
    /// The blocks that no thread holds, in the order in which they should come free.
    blocks: Mutex<VecDeque<Block>>,
    /// Each block has a clone, so this counts those that threads hold too.
    token: Arc<()>,
}

/// Whose copy to wait for, when every block is in use.
enum Wait {
    ForAnyStream,
    /// A download waits for its stream anyway, so it loses little by going without a block.
    ForOwnStream,
}

pub(crate) struct Staging {
    context: Arc<Context>,
    classes: [SizeClass; SIZES.len()],
}

impl Staging {
    pub(crate) fn new(context: &Arc<Context>) -> Self {
        Self {
            context: context.clone(),
            classes: Default::default(),
        }
    }

    /// Queues a copy of `data`, which is free to change once this returns.
    ///
    /// # Safety
    /// The context is current and owns `stream`, and `data.len()` bytes at `to` are the caller's.
    pub(crate) unsafe fn upload(
        &self,
        stream: &Stream,
        mut to: CUdeviceptr,
        data: &[u8],
    ) -> Result<(), Failure> {
        for piece in data.chunks(SIZES[LARGEST].0) {
            let bytes = piece.len();
            // SAFETY: the target is the caller's, and each use below keeps its source unchanged
            // until the copy is done.
            let queue_copy =
                |from| unsafe { call!(cuMemcpyHtoDAsync_v2(to, from, bytes, stream.handle.raw)) };
            if let Some(block) = self.take(stream, bytes, Wait::ForAnyStream)? {
                let Pinned(start) = block.memory.raw;
                // SAFETY: the block is large enough, and neither the GPU nor a thread is using it.
                unsafe { start.copy_from_nonoverlapping(piece.as_ptr().cast(), bytes) };
                queue_copy(start)?;
                stream.record(&block.copied)?;
                self.classes[block.size].blocks.lock().push_back(block);
            } else {
                queue_copy(piece.as_ptr().cast_mut().cast())?;
                stream.synchronize()?;
            }
            to += bytes as u64;
        }
        Ok(())
    }

    /// Waits for the stream's earlier work, and fills `data`.
    ///
    /// # Safety
    /// The context is current and owns `stream`, and `data.len()` bytes at `from` are the caller's.
    pub(crate) unsafe fn download(
        &self,
        stream: &Stream,
        mut from: CUdeviceptr,
        data: &mut [u8],
    ) -> Result<(), Failure> {
        let finish = |(block, piece): (Block, &mut [u8])| {
            self.wait_for(&block)?;
            let Pinned(start) = block.memory.raw;
            // SAFETY: the GPU has written this much of the block, and has finished with it.
            unsafe { start.copy_to_nonoverlapping(piece.as_mut_ptr().cast(), piece.len()) };
            self.classes[block.size].blocks.lock().push_front(block);
            Ok(())
        };
        let mut in_flight = None;
        for piece in data.chunks_mut(SIZES[LARGEST].0) {
            let bytes = piece.len();
            // SAFETY: the source is the caller's, and each use below has a target of this size,
            // which it leaves alone until the copy is done.
            let queue_copy =
                |to| unsafe { call!(cuMemcpyDtoHAsync_v2(to, from, bytes, stream.handle.raw)) };
            if let Some(block) = self.take(stream, bytes, Wait::ForOwnStream)? {
                queue_copy(block.memory.raw.0)?;
                stream.record(&block.copied)?;
                in_flight.replace((block, piece)).map_or(Ok(()), finish)?;
            } else {
                queue_copy(piece.as_mut_ptr().cast())?;
                stream.synchronize()?;
            }
            from += bytes as u64;
        }
        in_flight.map_or_else(|| stream.synchronize(), finish)
    }

    /// An idle block for a copy on `stream`. There is none if the system will pin no more, or if
    /// other threads hold them all, or if none may be waited for.
    fn take(&self, stream: &Stream, bytes: usize, wait: Wait) -> Result<Option<Block>, Failure> {
        let fits = SIZES.iter().position(|it| bytes <= it.0);
        let (size, stream) = (fits.unwrap_or(LARGEST), stream.handle.raw.addr());
        let class = &self.classes[size];
        let mut blocks = class.blocks.lock();
        if blocks.front().map_or(Ok(false), |it| it.copied.is_done())? {
            return Ok(blocks.pop_front().map(|block| Block { stream, ..block }));
        }
        if Arc::strong_count(&class.token) <= SIZES[size].1 {
            let token = class.token.clone();
            drop(blocks);
            return self.pin(size, stream, token);
        }
        // Another stream's copy may be queued behind its kernels.
        let oldest = blocks.iter().position(|it| it.stream == stream);
        let oldest = oldest.or(matches!(wait, Wait::ForAnyStream).then_some(0));
        let Some(block) = oldest.and_then(|at| blocks.remove(at)) else {
            return Ok(None);
        };
        drop(blocks);
        self.wait_for(&block)?;
        Ok(Some(Block { stream, ..block }))
    }

    fn wait_for(&self, block: &Block) -> Result<(), Failure> {
        // A kernel's fault surfaces here, and must be noted before dropping the block meets it again.
        let outcome = block.copied.synchronize();
        outcome.map_err(|failure| self.context.first_cause(failure))
    }

    fn pin(&self, size: usize, stream: usize, token: Arc<()>) -> Result<Option<Block>, Failure> {
        let copied = Event::new(&self.context, CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
        let mut start = null_mut();
        // SAFETY: the pointer is to a local.
        match unsafe { call!(cuMemHostAlloc(&mut start, SIZES[size].0, 0)) } {
            Err(failure) if failure.code == OUT_OF_MEMORY => return Ok(None),
            outcome => outcome?,
        }
        Ok(Some(Block {
            // SAFETY: it has just been made.
            memory: unsafe { Owned::new(&self.context, Pinned(start)) },
            copied,
            stream,
            size,
            _token: token,
        }))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let classes = self.classes.iter_mut();
        let blocks = classes.flat_map(|it| std::mem::take(it.blocks.get_mut()));
        drop_all(&self.context, blocks.collect(), |it| Some(&mut it.memory));
    }
}
