//! Reads a matrix that is not in the cache.
//!
//! A core reads memory fastest as many long streams. So the matrix's rows are cut into equal runs,
//! and each step takes one row from every run.

#![allow(clippy::needless_range_loop, reason = "plain counters always unroll")]

use super::Strided;
use super::vectors::{Float, MAX_LANES, Vectors, prefetch};

/// The bytes that are being prefetched, in all streams together.
const IN_FLIGHT: usize = 4096;

/// One step's rows of the matrix, each of `len` words.
pub(super) struct Streams<T> {
    rows: [*const T; MAX_LANES],
    count: usize,
    len: usize,
    /// From a row to the next one of its stream.
    stride: usize,
}

impl<T: Float> Streams<T> {
    /// `count` rows, `run` apart from `first`. Past the matrix's last row, that one is repeated.
    #[inline(always)]
    pub fn new(matrix: Strided, len: usize, first: usize, run: usize, count: usize) -> Self {
        let offset = |row: usize| matrix.rows[row.min(matrix.rows.len() - 1)] as usize;
        let mut rows = [matrix.words.as_ptr_to::<T>(); MAX_LANES];
        for stream in 0..count {
            rows[stream] = rows[stream].wrapping_add(offset(first + stream * run));
        }
        let stride = offset(1).wrapping_sub(offset(0));
        Self {
            rows,
            count,
            len,
            stride,
        }
    }

    /// A vector of a stream's row, with zeros past its end.
    ///
    /// # Safety
    ///
    /// The matrix must have been checked for `len` columns, and `at` must be one of them.
    #[inline(always)]
    pub unsafe fn load<S: Vectors>(&self, simd: S, stream: usize, at: usize) -> S::Floats {
        let later = at + (IN_FLIGHT / size_of::<T>() / self.count).min(self.len);
        let later = if later < self.len {
            later
        } else {
            self.stride.wrapping_add(later - self.len)
        };
        prefetch(self.rows[stream].wrapping_add(later));
        // SAFETY: the caller vouches for the row, and the lanes stop at its end.
        unsafe { T::load(simd, self.rows[stream].add(at), S::first(self.len - at)) }
    }
}
