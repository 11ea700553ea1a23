//! Takes the locks of several buffers at once, without deadlock.

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use smallvec::SmallVec;

#[expect(dead_code, reason = "the guards are only held")]
enum Guard<'a> {
    Shared(RwLockReadGuard<'a, ()>),
    Exclusive(RwLockWriteGuard<'a, ()>),
}

/// Calls `work` while holding the lock of each of `uses`, which it sorts.
///
/// `lock_of` gives a use's lock, and whether it needs it exclusively. Uses may share a lock.
#[inline]
pub fn with_locks<'a, U, T>(
    uses: &mut [U],
    lock_of: impl Fn(&U) -> (&'a RwLock<()>, bool),
    work: impl FnOnce(&[U]) -> T,
) -> T {
    // Every thread locks in order of address, which rules out deadlock.
    let address = |it: &U| std::ptr::from_ref(lock_of(it).0);
    uses.sort_unstable_by_key(address);
    let mut guards = SmallVec::<[Guard<'_>; 8]>::new();
    for same in uses.chunk_by(|a, b| address(a) == address(b)) {
        let (lock, _) = lock_of(&same[0]);
        guards.push(match same.iter().any(|it| lock_of(it).1) {
            true => Guard::Exclusive(lock.write()),
            false => Guard::Shared(lock.read()),
        });
    }
    work(uses)
}
