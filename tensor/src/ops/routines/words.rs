//! A range of floats that a launch's threads share.
//!
//! Tasks write interleaved parts of one result, which `&mut` slices cannot describe. So memory is
//! reached through raw pointers, and the routines give each word that is written to one task.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;

#[derive(Clone, Copy)]
pub(super) struct Words<'a> {
    start: *mut f32,
    len: usize,
    is_writable: bool,
    owner: PhantomData<&'a [Cell<f32>]>,
}

// SAFETY: threads share these only inside `Host::for_each_task`, whose tasks write disjoint words.
unsafe impl Sync for Words<'_> {}

impl<'a> Words<'a> {
    pub fn read_only(values: &'a [f32]) -> Self {
        Self {
            start: values.as_ptr().cast_mut(),
            len: values.len(),
            is_writable: false,
            owner: PhantomData,
        }
    }

    pub fn writable(values: &'a mut [f32]) -> Self {
        Self {
            len: values.len(),
            start: values.as_mut_ptr(),
            is_writable: true,
            owner: PhantomData,
        }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn as_ptr(self) -> *const f32 {
        self.start
    }

    /// Panics if the words are read-only.
    #[inline(always)]
    pub fn as_mut_ptr(self) -> *mut f32 {
        assert!(self.is_writable, "a host routine wrote to an input");
        self.start
    }

    /// Its first `len` words, or all that it has.
    #[inline]
    pub fn first(self, len: usize) -> Self {
        let len = len.min(self.len);
        Self { len, ..self }
    }

    /// What follows its first `len` words.
    #[inline]
    pub fn skip(self, len: usize) -> Self {
        let skipped = len.min(self.len);
        Self {
            start: self.start.wrapping_add(skipped),
            len: self.len - skipped,
            ..self
        }
    }

    /// Copies in as much of `from` as fits.
    #[inline]
    pub fn copy_from(self, from: Words) {
        // SAFETY: both ranges hold that many words, and this copy allows overlap.
        unsafe {
            self.as_mut_ptr()
                .copy_from(from.start, self.len.min(from.len))
        }
    }

    #[inline]
    pub fn fill_zero(self) {
        // SAFETY: the range holds that many words.
        unsafe { self.as_mut_ptr().write_bytes(0, self.len) }
    }
}
