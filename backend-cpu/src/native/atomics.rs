//! Atomic operations on buffers and on workgroup memory.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use tripod_compiler::ir::{AtomicOp, Type};
use tripod_compiler::limits::PRIVATISED_WORDS;

use crate::memory::Words;

/// An integer that has atomic operations. Each returns the old value.
pub trait Word: Sized {
    /// For one that only this thread uses.
    ///
    /// # Safety
    ///
    /// `at` must be valid, and that thread's alone.
    unsafe fn update_local(op: AtomicOp, at: *mut Self, value: Self, expected: Self) -> Self;

    /// For one in a buffer.
    ///
    /// # Safety
    ///
    /// `at` must be valid.
    unsafe fn update_shared(op: AtomicOp, at: *mut Self, value: Self, expected: Self) -> Self;
}

macro_rules! word {
    ($word:ty, $atomic:ty, $eval:ident, $update:ident) => {
        impl Word for $word {
            #[inline(always)]
            unsafe fn update_local(
                op: AtomicOp,
                at: *mut Self,
                value: Self,
                expected: Self,
            ) -> Self {
                // SAFETY: the caller vouches for it.
                unsafe {
                    let old = at.read_unaligned();
                    at.write_unaligned(op.$eval(old, value, expected));
                    old
                }
            }

            #[inline(always)]
            unsafe fn update_shared(
                op: AtomicOp,
                at: *mut Self,
                value: Self,
                expected: Self,
            ) -> Self {
                // The handle aligns every binding, but a direct caller of the trait may give one
                // that starts at any word. Its 64-bit atomics then count as out of range.
                if size_of::<Self>() > 4 && !at.cast::<$atomic>().is_aligned() {
                    return 0;
                }
                // SAFETY: the caller vouches for it, and it is aligned. WGSL's types keep accesses
                // of any other size away from it.
                $update(op, unsafe { <$atomic>::from_ptr(at) }, value, expected)
            }
        }

        #[inline(always)]
        pub(crate) fn $update(
            op: AtomicOp,
            word: &$atomic,
            value: $word,
            expected: $word,
        ) -> $word {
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
                    let change =
                        |old| Some(op.$eval(old, value, expected)).filter(|&new| new != old);
                    word.fetch_update(Relaxed, Relaxed, change)
                        .unwrap_or_else(|old| old)
                }
            }
        }
    };
}

word!(u32, AtomicU32, eval32, update);
word!(u64, AtomicU64, eval64, update_long);

/// A 64-bit atomic operation on two words.
pub(crate) fn update_pair(op: AtomicOp, words: &[AtomicU32; 2], value: u64, expected: u64) -> u64 {
    // SAFETY: the words are valid, and atomics may be changed through a shared reference.
    unsafe { u64::update_shared(op, words.as_ptr().cast_mut().cast(), value, expected) }
}

/// One thread's updates to a binding that nothing reads during the launch. If the binding is small
/// they collect in scratch space, and reach it when this is dropped, so threads never contend.
pub struct Privatised<'a> {
    binding: Words<'a>,
    op: AtomicOp,
    own: Option<&'a [AtomicU32]>,
}

impl<'a> Privatised<'a> {
    /// # Safety
    ///
    /// `scratch` must be [`PRIVATISED_WORDS`] words that nothing else uses while this lives.
    pub(super) unsafe fn new(binding: Words<'a>, op: AtomicOp, scratch: *mut u32) -> Self {
        let identity = op
            .binary()
            .map(|it| it.identity(Type::I32) as u32)
            .filter(|_| binding.len() <= PRIVATISED_WORDS);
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

impl Drop for Privatised<'_> {
    fn drop(&mut self) {
        for (own, shared) in self.own.into_iter().flatten().zip(self.binding.atomics()) {
            update(self.op, shared, own.load(Relaxed), 0);
        }
    }
}
