//! Page-locked host memory, which streams read and write asynchronously.
#![allow(unsafe_code)]

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::{Arc, Weak};

struct Block {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: the block owns its allocation, which is tied to no thread.
unsafe impl Send for Block {}
// SAFETY: the simulator touches the bytes only under the driver's lock.
unsafe impl Sync for Block {}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `start` came from the global allocator with this layout.
        unsafe { dealloc(self.start.as_ptr(), self.layout) }
    }
}

/// Part of a block. It does not keep the block alive, so that freeing it too early shows.
pub struct Span {
    block: Weak<Block>,
    offset: usize,
    pub size: usize,
}

impl Span {
    /// Returns none if the memory has been freed, or the span runs past its end.
    pub fn with_bytes(&self, action: impl FnOnce(&mut [u8])) -> Option<()> {
        let block = self.block.upgrade()?;
        if self.size > block.layout.size() - self.offset {
            return None;
        }
        // SAFETY: the span is inside the block, which is alive and initialised. As with the real
        // driver, the host must not touch these bytes while a copy is under way.
        action(unsafe {
            std::slice::from_raw_parts_mut(block.start.as_ptr().add(self.offset), self.size)
        });
        Some(())
    }
}

#[derive(Default)]
pub struct Pinned {
    blocks: BTreeMap<usize, Arc<Block>>,
}

impl Pinned {
    /// Returns poisoned memory.
    pub fn allocate(&mut self, size: usize) -> Option<*mut u8> {
        let layout = Layout::from_size_align(size.max(1), 4096).ok()?;
        // SAFETY: the layout is not empty.
        let start = NonNull::new(unsafe { alloc_zeroed(layout) })?;
        let address = start.addr().get();
        self.blocks
            .insert(address, Arc::new(Block { start, layout }));
        self.span(address, size)?
            .with_bytes(crate::machine::poison)?;
        Some(start.as_ptr())
    }

    /// Returns whether `address` was the start of a block.
    pub fn free(&mut self, address: usize) -> bool {
        self.blocks.remove(&address).is_some()
    }

    /// Returns none if `address` is in pageable memory.
    pub fn span(&self, address: usize, size: usize) -> Option<Span> {
        let (start, block) = self.blocks.range(..=address).next_back()?;
        let offset = address - start;
        (offset < block.layout.size()).then(|| Span {
            block: Arc::downgrade(block),
            offset,
            size,
        })
    }
}
