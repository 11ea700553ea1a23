//! A range of floats that a launch's threads share.
//!
//! Tasks write interleaved parts of one result, which `&mut` slices cannot describe. So memory is
//! reached through raw pointers, and the routines give each word that is written to one task.
//!
//! An operand of a product may hold 16-bit floats, each of which then counts as a word.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;

use crate::{DType, Value};

#[derive(Clone, Copy)]
pub(super) struct Words<'a> {
    start: *mut f32,
    len: usize,
    is_writable: bool,
    dtype: DType,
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
            dtype: DType::F32,
            owner: PhantomData,
        }
    }

    /// Read-only floats of any type, from the bytes of a binding.
    pub fn of_type(bytes: &'a [u8], dtype: DType) -> Self {
        Self {
            len: bytes.len() / dtype.bytes(),
            dtype,
            ..Self::read_only(tripod::bytemuck::cast_slice(bytes))
        }
    }

    pub fn writable(values: &'a mut [f32]) -> Self {
        Self {
            len: values.len(),
            start: values.as_mut_ptr(),
            is_writable: true,
            dtype: DType::F32,
            owner: PhantomData,
        }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn dtype(self) -> DType {
        self.dtype
    }

    /// Panics unless they are `f32`s.
    #[inline(always)]
    pub fn as_ptr(self) -> *const f32 {
        self.as_ptr_to()
    }

    /// Panics unless they have that type.
    #[inline(always)]
    pub fn as_ptr_to<T: Value>(self) -> *const T {
        assert!(self.dtype == T::DTYPE, "a host routine mistook a type");
        self.start.cast()
    }

    /// The address of its first word, for prefetching, and its length in bytes.
    #[inline(always)]
    pub fn bytes(self) -> (*const u8, usize) {
        (self.start.cast(), self.len * self.dtype.bytes())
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
            start: self.start.wrapping_byte_add(skipped * self.dtype.bytes()),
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
                .copy_from(from.as_ptr(), self.len.min(from.len))
        }
    }

    #[inline]
    pub fn fill_zero(self) {
        // SAFETY: the range holds that many words.
        unsafe { self.as_mut_ptr().write_bytes(0, self.len) }
    }
}
