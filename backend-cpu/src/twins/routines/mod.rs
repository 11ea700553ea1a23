//! The vector routines that twins are built from, and all of their `unsafe` code.
//!
//! Each is safe to call: it first checks how far it will reach into the words that it was given,
//! and panics if that is too far. Offsets come from private tables, never from a buffer.

mod correlate;
mod multiply;
mod rearrange;
mod transform;
mod vectors;

pub(super) use correlate::{Span, Spans};
pub(super) use rearrange::Finish;
pub(super) use transform::{Tiles, Transform};

use self::vectors::Vectors;
use crate::InstructionSet;
use crate::memory::Words;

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

pub(super) trait Routines: Send + Sync {
    /// The floats in a vector.
    fn lanes(&self) -> usize;

    /// The width of the panels that `multiply` takes.
    fn panel_width(&self) -> usize;

    /// Sets `result`, whose columns are adjacent, to `left * right`, or adds that to it. Each sum
    /// is taken in order, so it does not depend on how a product is cut into rows and columns.
    /// Meanwhile it fetches `ahead` into the cache, for whatever comes next.
    fn multiply(
        &self,
        left: Scattered,
        right: Panels,
        result: Strided,
        columns: usize,
        add: bool,
        ahead: &[Words],
    );

    /// Sets `result` to `left` times the first column of `right`.
    fn correlate(&self, left: Spans, right: Strided, result: Words, finish: Finish);

    /// Copies a matrix into panels. It is fast if its columns are adjacent, or if its rows are.
    fn pack(&self, from: Strided, to: Panels, columns: usize);

    /// Copies a matrix whose columns are adjacent, and padded to whole vectors, into one whose rows
    /// are, or nearly so.
    fn unpack(&self, from: Strided, to: Strided, columns: usize, finish: Finish);

    /// Applies one of Winograd's transforms to each tile.
    fn transform(&self, transform: Transform, from: Tiles, to: Tiles);

    /// Sets `len` words of `to` to the sum of `count` consecutive parts of that length.
    fn add_parts(&self, parts: Words, count: usize, to: Words, len: usize);
}

impl<S: Vectors> Routines for S {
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
        ahead: &[Words],
    ) {
        self.vectorize(
            #[inline(always)]
            || multiply::multiply(*self, left, right, result, columns, add, ahead),
        );
    }

    fn correlate(&self, left: Spans, right: Strided, result: Words, finish: Finish) {
        self.vectorize(
            #[inline(always)]
            || correlate::correlate(*self, left, right, result, finish),
        );
    }

    fn pack(&self, from: Strided, to: Panels, columns: usize) {
        self.vectorize(
            #[inline(always)]
            || rearrange::pack(*self, from, to, columns),
        );
    }

    fn unpack(&self, from: Strided, to: Strided, columns: usize, finish: Finish) {
        self.vectorize(
            #[inline(always)]
            || rearrange::unpack(*self, from, to, columns, finish),
        );
    }

    fn transform(&self, transform: Transform, from: Tiles, to: Tiles) {
        self.vectorize(
            #[inline(always)]
            || transform::apply(*self, transform, from, to),
        );
    }

    fn add_parts(&self, parts: Words, count: usize, to: Words, len: usize) {
        self.vectorize(
            #[inline(always)]
            || rearrange::add_parts(*self, parts, count, to, len),
        );
    }
}

/// The routines in an instruction set, or in the baseline if the processor lacks it.
pub(super) fn select(set: InstructionSet) -> Box<dyn Routines> {
    #[cfg(target_arch = "x86_64")]
    {
        let level = fearless_simd::Level::new();
        match (set, level.as_avx512(), level.as_avx2()) {
            (InstructionSet::Avx512, Some(token), _) => return Box::new(token),
            (InstructionSet::Avx2, _, Some(token)) => return Box::new(token),
            _ => {}
        }
    }
    let _ = set;
    Box::new(crate::simd::baseline::token())
}

/// The largest of some offsets. Like the other distances here it is too wide to overflow.
#[inline(always)]
fn farthest(offsets: &[u32]) -> u128 {
    offsets.iter().copied().fold(0, u32::max).into()
}

/// The distance to the last of `count` items.
#[inline(always)]
fn last(count: usize, stride: usize) -> u128 {
    count.saturating_sub(1) as u128 * stride as u128
}

/// The start of `words`, which hold the word at `offset`.
#[inline(always)]
fn reaching(words: Words, offset: u128) -> *mut f32 {
    assert!(offset < words.len() as u128, "a twin outran its memory");
    words.start().cast()
}

impl Scattered<'_> {
    #[inline(always)]
    fn start(self) -> *mut f32 {
        reaching(self.words, farthest(self.rows) + farthest(self.columns))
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

    /// The start, from which `columns` of every row are valid.
    #[inline(always)]
    fn start(self, columns: usize) -> *mut f32 {
        let offset = farthest(self.rows) + last(columns, self.column_stride);
        reaching(self.words, offset)
    }
}

impl Panels<'_> {
    /// The start, from which every panel that holds some of `columns` is valid for `rows`.
    #[inline(always)]
    fn start(self, rows: usize, columns: usize, lanes: usize) -> *mut f32 {
        assert!(self.width.is_power_of_two() && self.width >= lanes);
        let panels = columns.saturating_sub(1) >> self.width.ilog2();
        let last_row = last(panels + 1, self.stride) + last(rows, self.width);
        reaching(self.words, last_row + last(self.width, 1))
    }

    /// The offset of a column in the first row.
    #[inline(always)]
    pub(super) fn offset(self, column: usize) -> usize {
        (column >> self.width.trailing_zeros()) * self.stride + (column & (self.width - 1))
    }
}
