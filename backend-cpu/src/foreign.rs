//! Host memory that another library allocated.
//!
//! Kernels take aligned, whole words. An array of 16-bit numbers may start or end halfway through one,
//! and the other half is not Tripod's to touch. So a launch works on a copy of such an array.

use crate::locks::Access;
use crate::memory::{HostBuffer, Words};

/// A range of adopted bytes.
#[derive(Clone, Copy)]
pub(crate) struct Foreign {
    start: *mut u8,
    bytes: u64,
}

// SAFETY: the caller of `new` lets any thread use the memory, by the rules in `memory.rs`.
unsafe impl Send for Foreign {}
// SAFETY: as above.
unsafe impl Sync for Foreign {}

impl Foreign {
    /// # Safety
    ///
    /// For as long as this or a part of it lives, the range meets the contract of `interop::adopt`.
    pub(crate) unsafe fn new(start: *mut u8, bytes: u64) -> Self {
        Self { start, bytes }
    }

    pub(crate) fn start(self) -> *mut u8 {
        self.start
    }

    /// A part of it, or `None` if that is not inside it.
    #[inline]
    pub(crate) fn part(self, offset: u64, bytes: u64) -> Option<Self> {
        let start = self.start.wrapping_add(offset as usize);
        (offset.checked_add(bytes)? <= self.bytes).then_some(Self { start, bytes })
    }

    /// Whether it is whole words, and starts at a multiple of `alignment`, which is 4 or 8.
    #[inline]
    pub(crate) fn is_words(self, alignment: usize) -> bool {
        self.start.addr() & (alignment - 1) == 0 && self.bytes.is_multiple_of(4)
    }

    /// A part of it, or `None` if that is not whole, aligned words inside it.
    #[inline]
    pub(crate) fn words(&self, offset: u64, bytes: u64) -> Option<Words<'_>> {
        let part = self.part(offset, bytes).filter(|it| it.is_words(4))?;
        // SAFETY: the words are aligned, and valid while `self` lives.
        Some(unsafe { Words::from_raw(part.start.cast(), (bytes / 4) as usize) })
    }
}

/// An aligned copy of foreign memory, for one launch.
pub(crate) struct Staged {
    original: Foreign,
    copy: HostBuffer,
    access: Access,
}

impl Staged {
    /// `None` if the system has no memory for it.
    pub(crate) fn new(original: Foreign, access: Access) -> Option<Self> {
        Some(Self {
            original,
            copy: HostBuffer::new(original.bytes)?,
            access,
        })
    }

    pub(crate) fn words(&self) -> Words<'_> {
        self.copy.all().holding(self.original.bytes)
    }

    /// The caller holds the original's lock.
    pub(crate) fn copy_in(&self) {
        let Foreign { start, bytes } = self.original;
        // SAFETY: both hold that many bytes, and the copy is an allocation of its own.
        unsafe { start.copy_to_nonoverlapping(self.words().start().cast(), bytes as usize) }
    }

    /// The caller holds the original's lock. What the kernel only reads may be read-only memory.
    pub(crate) fn copy_out(&self) {
        let Foreign { start, bytes } = self.original;
        if self.access == Access::Write {
            // SAFETY: as above, and memory that is bound for writing is writable.
            unsafe { start.copy_from_nonoverlapping(self.words().start().cast(), bytes as usize) }
        }
    }
}
