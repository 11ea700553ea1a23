//! The SIMD inner loops that the host routines are built from.
//!
//! Each is safe to call: it first checks the largest offset that it will use against the words that
//! it was given, and panics if that is out of range. The launch returns the panic as an error.
//! Offsets come from private tables, never from a buffer.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx512;
mod correlate;
mod gemv;
mod lanewise;
mod multiply;
mod pack;
mod portable;
mod streams;
mod transform;
mod vectors;

pub(super) use correlate::{Span, Spans};
pub(super) use gemv::MAX_ROWS;
pub(super) use multiply::TILE_ROWS;
pub(super) use pack::{Epilogue, pack_tiles};
pub(super) use transform::{Tiles, Transform};
pub(super) use vectors::MAX_LANES;

use tripod::InstructionSet;
use tripod::half::{bf16, f16};

use self::vectors::Vectors;
use crate::DType;
use crate::ops::routines::words::Words;

/// A matrix whose element is at `rows[row] + columns[column]`.
#[derive(Clone, Copy)]
pub(super) struct Scattered<'a> {
    pub words: Words<'a>,
    pub rows: &'a [u32],
    pub columns: &'a [u32],
}

/// A matrix whose element is at `rows[row] + column * column_stride`.
#[derive(Clone, Copy)]
pub(super) struct Strided<'a> {
    pub words: Words<'a>,
    pub rows: &'a [u32],
    pub column_stride: usize,
}

/// A matrix cut into panels of `width` columns, a power of two of vectors. Each panel is row-major,
/// and starts `stride` words after the last. Its last vector is padded.
#[derive(Clone, Copy)]
pub(super) struct Panels<'a> {
    pub words: Words<'a>,
    pub width: usize,
    pub stride: usize,
}

/// Only `right` of `dot_rows` and `add_rows`, and `from` of `pack`, may have 16-bit floats.
pub(super) trait Microkernels: Send + Sync {
    /// The floats in a vector.
    fn lanes(&self) -> usize;

    /// The width of the panels that `multiply` takes.
    fn panel_width(&self) -> usize;

    /// Sets `result`, whose columns are adjacent, to `left * right`, or adds that to it. Each sum
    /// is taken in order, so it does not depend on how a product is cut into rows and columns.
    /// Meanwhile it brings `prefetched` into the cache, for the work that follows.
    fn multiply(
        &self,
        left: Scattered,
        right: Panels,
        result: Strided,
        columns: usize,
        add: bool,
        prefetched: &[Words],
    );

    /// Sets `result` to `left` times the transpose of `right`, whose rows all have `depth` adjacent
    /// words. It reads `right` from memory once.
    fn dot_rows(&self, left: Strided, right: Strided, result: Strided, depth: usize);

    /// Sets `result` to `left * right`. The columns of all three are adjacent, and those of
    /// `result` are padded to whole vectors. It reads `right` from memory once.
    fn add_rows(&self, left: Strided, right: Strided, result: Strided, columns: usize);

    /// A matrix times a column in each lane: every element of `left`, and every row of `right` and
    /// `result`, is a vector. It sets `result`, or adds to it.
    fn multiply_lanes(&self, left: Scattered, right: Strided, result: Strided, add: bool);

    /// Sets `result` to `left` times the first column of `right`.
    fn correlate(&self, left: Spans, right: Strided, result: Words, epilogue: Epilogue);

    /// Copies a matrix into panels. It is fast if its columns are adjacent, or if its rows are.
    fn pack(&self, from: Strided, to: Panels, columns: usize);

    /// Copies each row of a matrix of at most a vector of columns into a whole vector of `to`.
    fn pack_lanes(&self, from: Strided, to: Strided, columns: usize);

    /// Copies a matrix whose columns are adjacent, and padded to whole vectors, into another. It is
    /// fast if that one's columns are adjacent, or if its rows are or nearly so.
    fn unpack(&self, from: Strided, to: Strided, columns: usize, epilogue: Epilogue);

    /// Applies an epilogue in place, to a matrix whose columns are adjacent. Its scale and bias have
    /// a number for each row.
    fn finish_rows(&self, sums: Strided, columns: usize, epilogue: Epilogue);

    /// Applies one of Winograd's transforms to each tile.
    fn transform(&self, transform: Transform, from: Tiles, to: Tiles);

    /// Sets `to` to the sum of `count` partial results that start `stride` words apart.
    fn add_splits(&self, parts: Words, count: usize, stride: usize, to: Words);
}

/// Calls a microkernel that is compiled for the instruction set, and for the type of a matrix's floats.
macro_rules! for_type_of {
    ($matrix:ident, $simd:ident, $module:ident::$name:ident($($argument:ident),*)) => {
        match $matrix.words.dtype() {
            DType::F16 => $simd.vectorize(
                #[inline(always)]
                || $module::$name::<_, f16>(*$simd, $($argument),*),
            ),
            DType::BF16 => $simd.vectorize(
                #[inline(always)]
                || $module::$name::<_, bf16>(*$simd, $($argument),*),
            ),
            _ => $simd.vectorize(
                #[inline(always)]
                || $module::$name::<_, f32>(*$simd, $($argument),*),
            ),
        }
    };
}

impl<S: Vectors> Microkernels for S {
    fn lanes(&self) -> usize {
        S::LANES
    }

    fn panel_width(&self) -> usize {
        S::PANEL_VECTORS * S::LANES
    }

    fn multiply(
        &self,
        left: Scattered,
        right: Panels,
        result: Strided,
        columns: usize,
        add: bool,
        prefetched: &[Words],
    ) {
        self.vectorize(
            #[inline(always)]
            || multiply::multiply(*self, left, right, result, columns, add, prefetched),
        );
    }

    fn dot_rows(&self, left: Strided, right: Strided, result: Strided, depth: usize) {
        for_type_of!(right, self, gemv::dot_rows(left, right, result, depth));
    }

    fn add_rows(&self, left: Strided, right: Strided, result: Strided, columns: usize) {
        for_type_of!(right, self, gemv::add_rows(left, right, result, columns));
    }

    fn multiply_lanes(&self, left: Scattered, right: Strided, result: Strided, add: bool) {
        self.vectorize(
            #[inline(always)]
            || lanewise::multiply_lanes(*self, left, right, result, add),
        );
    }

    fn correlate(&self, left: Spans, right: Strided, result: Words, epilogue: Epilogue) {
        self.vectorize(
            #[inline(always)]
            || correlate::correlate(*self, left, right, result, epilogue),
        );
    }

    fn pack(&self, from: Strided, to: Panels, columns: usize) {
        for_type_of!(from, self, pack::pack(from, to, columns));
    }

    fn pack_lanes(&self, from: Strided, to: Strided, columns: usize) {
        self.vectorize(
            #[inline(always)]
            || pack::pack_lanes(*self, from, to, columns),
        );
    }

    fn unpack(&self, from: Strided, to: Strided, columns: usize, epilogue: Epilogue) {
        self.vectorize(
            #[inline(always)]
            || pack::unpack(*self, from, to, columns, epilogue),
        );
    }

    fn finish_rows(&self, sums: Strided, columns: usize, epilogue: Epilogue) {
        self.vectorize(
            #[inline(always)]
            || pack::finish_rows(*self, sums, columns, epilogue),
        );
    }

    fn transform(&self, transform: Transform, from: Tiles, to: Tiles) {
        self.vectorize(
            #[inline(always)]
            || transform::apply(*self, transform, from, to),
        );
    }

    fn add_splits(&self, parts: Words, count: usize, stride: usize, to: Words) {
        self.vectorize(
            #[inline(always)]
            || pack::add_splits(*self, parts, count, stride, to),
        );
    }
}

/// The microkernels for an instruction set. The tokens are empty, so this allocates nothing.
pub(super) fn select(set: InstructionSet) -> Box<dyn Microkernels> {
    #[cfg(target_arch = "x86_64")]
    {
        let avx2 = fearless_simd::Level::new().as_avx2();
        match (set, avx512::Avx512::detect(), avx2) {
            (InstructionSet::Avx512, Some(token), _) => return Box::new(token),
            (InstructionSet::Avx512 | InstructionSet::Avx2, _, Some(token)) => {
                return Box::new(token);
            }
            _ => {}
        }
    }
    let _ = set;
    Box::new(portable::baseline())
}

/// The largest of some offsets. Offsets are `u128` here, so that their sums cannot overflow.
#[inline(always)]
fn max_offset(offsets: &[u32]) -> u128 {
    offsets.iter().copied().fold(0, u32::max).into()
}

/// The offset of the last of `count` items.
#[inline(always)]
fn last_offset(count: usize, stride: usize) -> u128 {
    count.saturating_sub(1) as u128 * stride as u128
}

/// Where each of the first `N` of `rows` starts. Past the last row, that one is repeated.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "plain counters always unroll")]
fn starts<const N: usize>(words: *const f32, rows: &[u32]) -> [*const f32; N] {
    let mut starts = [words; N];
    for at in 0..N {
        starts[at] = words.wrapping_add(rows[at.min(rows.len() - 1)] as usize);
    }
    starts
}

/// Returns `words`, after checking that they include the one at `offset`.
#[inline(always)]
fn checked(words: Words, offset: u128) -> Words {
    assert!(
        offset < words.len() as u128,
        "a host routine indexed out of range"
    );
    words
}

impl<'a> Scattered<'a> {
    /// Its words, checked to hold every element.
    #[inline(always)]
    fn checked(self) -> Words<'a> {
        checked(self.words, max_offset(self.rows) + max_offset(self.columns))
    }
}

impl<'a> Strided<'a> {
    /// One whose columns are adjacent.
    pub(super) fn adjacent(words: Words<'a>, rows: &'a [u32]) -> Self {
        Self {
            words,
            rows,
            column_stride: 1,
        }
    }

    /// Its words, checked to hold `columns` of every row.
    #[inline(always)]
    fn checked(self, columns: usize) -> Words<'a> {
        let offset = max_offset(self.rows) + last_offset(columns, self.column_stride);
        checked(self.words, offset)
    }
}

impl<'a> Panels<'a> {
    /// Its words, checked to hold `rows` of every panel that has some of `columns`.
    #[inline(always)]
    fn checked(self, rows: usize, columns: usize, lanes: usize) -> Words<'a> {
        assert!(self.width.is_power_of_two() && self.width >= lanes);
        let panels = columns.saturating_sub(1) >> self.width.ilog2();
        let last_row = last_offset(panels + 1, self.stride) + last_offset(rows, self.width);
        checked(self.words, last_row + last_offset(self.width, 1))
    }

    /// The offset of a column in the first row.
    #[inline(always)]
    pub(super) fn offset(self, column: usize) -> usize {
        (column >> self.width.trailing_zeros()) * self.stride + (column & (self.width - 1))
    }
}
