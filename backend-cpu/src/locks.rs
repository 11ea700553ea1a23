//! Keeps calls from different threads from racing in a buffer.
//!
//! The handle orders them too, but the backend's methods are safe and can be called directly.

use parking_lot::RwLock;
use tripod_core::backend;

use crate::foreign::Foreign;
use crate::memory::HostBuffer;

/// What a `RawBuffer` of this backend holds.
pub(crate) struct Buffer {
    pub(crate) memory: Memory,
    lock: RwLock<()>,
}

pub(crate) enum Memory {
    Own(HostBuffer),
    Foreign(Foreign),
}

impl Memory {
    pub(crate) fn start(&self) -> *mut u8 {
        match self {
            Self::Own(memory) => memory.all().start().cast(),
            Self::Foreign(memory) => memory.start(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

impl Buffer {
    pub(crate) fn new(memory: Memory) -> Self {
        let lock = RwLock::new(());
        Self { memory, lock }
    }
}

/// Calls `work` while no other thread has a conflicting use. A buffer may be listed many times.
#[inline]
pub(crate) fn with_locks<'a, T>(
    uses: &mut [(&'a Buffer, Access)],
    work: impl FnOnce(&[(&'a Buffer, Access)]) -> T,
) -> T {
    backend::with_locks(uses, |it| (&it.0.lock, it.1 == Access::Write), work)
}

/// Whether a buffer that is written is listed more than once.
pub(crate) fn has_aliased_write(uses: &[(&Buffer, Access)]) -> bool {
    let count = |buffer| uses.iter().filter(|it| std::ptr::eq(it.0, buffer)).count();
    uses.iter()
        .any(|it| it.1 == Access::Write && count(it.0) > 1)
}
