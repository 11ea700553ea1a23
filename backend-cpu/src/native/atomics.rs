//! Atomic operations for native code.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use tripod_compiler::ir::AtomicOp;
use tripod_compiler::limits::TALLY_WORDS;

use crate::memory::Words;

/// An atomic operation on a word that only this thread uses. Returns its old value.
///
/// # Safety
///
/// The word must be valid, and that thread's alone.
#[inline(always)]
pub unsafe fn update_local(op: AtomicOp, word: *mut u32, value: u32, expected: u32) -> u32 {
    // SAFETY: the caller vouches for the word.
    unsafe { word.replace(op.eval(word.read(), value, expected)) }
}

/// An atomic operation on a word of a buffer. Returns its old value.
///
/// # Safety
///
/// The word must be valid.
#[inline(always)]
pub unsafe fn update_shared(op: AtomicOp, word: *mut u32, value: u32, expected: u32) -> u32 {
    // SAFETY: the caller vouches for the word.
    update(op, unsafe { AtomicU32::from_ptr(word) }, value, expected)
}

#[inline(always)]
pub(crate) fn update(op: AtomicOp, word: &AtomicU32, value: u32, expected: u32) -> u32 {
    match op {
        AtomicOp::Load => word.load(Relaxed),
        AtomicOp::Add if value == 0 => word.load(Relaxed),
        AtomicOp::Add => word.fetch_add(value, Relaxed),
        AtomicOp::Exchange => word.swap(value, Relaxed),
        AtomicOp::Store => {
            word.store(value, Relaxed);
            0
        }
        // Writing nothing where nothing changes leaves the cache line shared.
        _ => {
            let change = |old| Some(op.eval(old, value, expected)).filter(|&new| new != old);
            word.fetch_update(Relaxed, Relaxed, change)
                .unwrap_or_else(|old| old)
        }
    }
}

/// One thread's updates to a binding that nothing reads during the launch. If the binding is small
/// they collect in scratch space, and reach it when this is dropped, so threads never contend.
pub struct Tally<'a> {
    binding: Words<'a>,
    op: AtomicOp,
    own: Option<&'a [AtomicU32]>,
}

impl<'a> Tally<'a> {
    /// # Safety
    ///
    /// `scratch` must be [`TALLY_WORDS`] words that nothing else uses while this lives.
    pub(super) unsafe fn new(binding: Words<'a>, op: AtomicOp, scratch: *mut u32) -> Self {
        let identity = op.identity().filter(|_| binding.len() <= TALLY_WORDS);
        let own = identity.map(|identity| {
            // SAFETY: the caller vouches for at least that many words, and atomics may be shared.
            let own = unsafe { std::slice::from_raw_parts(scratch.cast(), binding.len()) };
            Words::from(own).fill(identity);
            own
        });
        Self { binding, op, own }
    }

    /// Whether [`Self::words`] are this thread's alone.
    #[inline]
    pub fn is_own(&self) -> bool {
        self.own.is_some()
    }

    /// Where to update, in place of the binding's start.
    #[inline]
    pub fn words(&self) -> *mut u32 {
        self.own.map_or(self.binding, Words::from).start()
    }
}

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        for (own, shared) in self.own.into_iter().flatten().zip(self.binding.atomics()) {
            update(self.op, shared, own.load(Relaxed), 0);
        }
    }
}
