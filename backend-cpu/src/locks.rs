//! Keeps calls from different threads from racing in a buffer.
//!
//! The handle orders them too, but the backend's methods are safe and can be called directly.

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use smallvec::SmallVec;

use crate::memory::HostBuffer;

/// What a `RawBuffer` of this backend holds.
pub(crate) struct Buffer {
    pub(crate) memory: HostBuffer,
    lock: RwLock<()>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

#[expect(dead_code, reason = "the guards are only held")]
enum Guard<'a> {
    Shared(RwLockReadGuard<'a, ()>),
    Exclusive(RwLockWriteGuard<'a, ()>),
}

impl Buffer {
    pub(crate) fn new(memory: HostBuffer) -> Self {
        let lock = RwLock::new(());
        Self { memory, lock }
    }
}

/// Calls `work` while no other thread has a conflicting use. A buffer may be listed many times.
#[inline]
pub(crate) fn holding<T>(uses: &mut [(&Buffer, Access)], work: impl FnOnce() -> T) -> T {
    // Locking in one order rules out deadlock.
    uses.sort_unstable_by_key(|(buffer, _)| std::ptr::from_ref(*buffer));
    let mut guards = SmallVec::<[Guard<'_>; 8]>::new();
    for same in uses.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
        let lock = &same[0].0.lock;
        guards.push(match same.iter().any(|it| it.1 == Access::Write) {
            true => Guard::Exclusive(lock.write()),
            false => Guard::Shared(lock.read()),
        });
    }
    work()
}
