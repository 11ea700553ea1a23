//! The GEMM microkernel. It takes its left operand one number at a time through tables of offsets, so
//! that operand can be a strided matrix or an image's patches, and is never copied.

use std::ops::Range;
use std::sync::atomic::{Ordering, compiler_fence};

use super::vectors::{MulAdd, Vectors, prefetch};
use super::{Panels, Scattered, Strided};
use crate::ops::routines::LINE_WORDS;
use crate::ops::routines::words::Words;

/// A product whose offsets are known to be in range.
struct Checked<'a> {
    left: *const f32,
    left_rows: &'a [u32],
    depths: &'a [u32],
    right: *const f32,
    panel_stride: usize,
    result: *mut f32,
    result_rows: &'a [u32],
    columns: usize,
    add: bool,
    prefetched: &'a [Words<'a>],
}

/// The height of a tile of a whole panel.
pub(in crate::ops::routines) const TILE_ROWS: usize = 6;
/// The height of the tile for the rows that are left over from taller tiles.
const SHORT: usize = 4;

#[inline(always)]
pub(super) fn multiply<S: Vectors>(
    simd: S,
    left: Scattered,
    right: Panels,
    result: Strided,
    columns: usize,
    add: bool,
    prefetched: &[Words],
) {
    let width = S::PANEL_VECTORS * S::LANES;
    assert!(right.width == width && result.column_stride == 1);
    assert!(left.rows.len() == result.rows.len());
    let product = Checked {
        left: left.checked().as_ptr(),
        left_rows: left.rows,
        depths: left.columns,
        right: right
            .checked(left.columns.len(), columns, S::LANES)
            .as_ptr(),
        panel_stride: right.stride,
        result: result.checked(columns).as_mut_ptr(),
        result_rows: result.rows,
        columns,
        add,
        prefetched,
    };
    let vectors = columns.div_ceil(S::LANES);
    let whole = vectors / S::PANEL_VECTORS;
    // SAFETY: the panels given hold those numbers of vectors, the last of which has some columns.
    unsafe {
        if S::PANEL_VECTORS == 4 {
            product.panels::<S, TILE_ROWS, 4>(simd, 0..whole);
            match vectors % 4 {
                3 => product.panels::<S, 8, 3>(simd, whole..whole + 1),
                2 => product.panels::<S, 8, 2>(simd, whole..whole + 1),
                _ => {}
            }
        } else {
            product.panels::<S, TILE_ROWS, 2>(simd, 0..whole);
        }
        if vectors % S::PANEL_VECTORS == 1 {
            product.panels::<S, 8, 1>(simd, whole..whole + 1);
        }
    }
}

impl Checked<'_> {
    /// Computes every row of some panels. A few rows of the left operand stay in the L1 cache
    /// while the panels stream from the L2.
    ///
    /// # Safety
    ///
    /// Each panel must have columns in its first `VECTORS` vectors.
    #[inline(always)]
    unsafe fn panels<S: Vectors, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        panels: Range<usize>,
    ) {
        let tiles = self.left_rows.len().div_ceil(ROWS) * panels.len();
        let mut prefetched = self
            .prefetched
            .chunks(self.prefetched.len() / tiles.max(1) + 1);
        let mut row = 0;
        while row < self.left_rows.len() && !panels.is_empty() {
            let rest = self.left_rows.len() - row;
            let is_short = rest <= SHORT || (rest > ROWS && rest <= 2 * SHORT);
            for panel in panels.clone() {
                for run in prefetched.next().unwrap_or_default() {
                    let (start, len) = run.bytes();
                    for at in (0..len).step_by(size_of::<[f32; LINE_WORDS]>()) {
                        prefetch(start.wrapping_add(at));
                    }
                }
                // SAFETY: the caller vouches for the panel, and the row exists.
                unsafe {
                    match is_short {
                        true => self.tile::<S, SHORT, VECTORS>(simd, row, panel),
                        false => self.tile::<S, ROWS, VECTORS>(simd, row, panel),
                    }
                }
            }
            row += if is_short { SHORT } else { ROWS };
        }
    }

    /// # Safety
    ///
    /// `first_row` must exist, and the panel must have columns in its first `VECTORS` vectors.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "plain counters always unroll")]
    unsafe fn tile<S: Vectors, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        first_row: usize,
        panel: usize,
    ) {
        let width = S::PANEL_VECTORS * S::LANES;
        let rows = ROWS.min(self.left_rows.len() - first_row);
        let (mut left, mut result) = ([self.left; ROWS], [self.result; ROWS]);
        // SAFETY: `multiply` checked every sum of a row's offset and a depth's, whole panels of the
        // right operand, and the result's columns. Only a tile's last vector can pass the last
        // column, and it is masked. Rows past the last repeat it, and are not stored.
        unsafe {
            for row in 0..ROWS {
                let at = first_row + row.min(rows - 1);
                left[row] = self.left.add(self.left_rows[at] as usize);
                result[row] = self
                    .result
                    .add(self.result_rows[at] as usize)
                    .add(panel * width);
                for vector in 0..VECTORS {
                    prefetch(result[row].add(vector * S::LANES));
                }
            }

            let mut sums = [[simd.splat(0.0); VECTORS]; ROWS];
            let mut right = self.right.add(panel * self.panel_stride);
            // A tile of two vectors is so quick that the loop's own instructions would slow it.
            let (fours, depths) = match VECTORS {
                2 => self.depths.as_chunks::<4>(),
                _ => (&[][..], self.depths),
            };
            for four in fours {
                sums = accumulate(simd, sums, left, four[0], right);
                sums = accumulate(simd, sums, left, four[1], right.add(width));
                sums = accumulate(simd, sums, left, four[2], right.add(2 * width));
                sums = accumulate(simd, sums, left, four[3], right.add(3 * width));
                right = right.add(4 * width);
            }
            for &depth in depths {
                sums = accumulate(simd, sums, left, depth, right);
                right = right.add(width);
            }

            let last_lanes = S::first(self.columns - panel * width - (VECTORS - 1) * S::LANES);
            for row in 0..ROWS {
                if row == rows {
                    break;
                }
                for vector in 0..VECTORS {
                    let (at, sum) = (result[row].add(vector * S::LANES), sums[row][vector]);
                    match (vector + 1 < VECTORS, self.add) {
                        (true, false) => simd.store(at, sum),
                        (true, true) => simd.store(at, sum + simd.load(at)),
                        (false, false) => simd.store_lanes(at, last_lanes, sum),
                        (false, true) => {
                            simd.store_lanes(at, last_lanes, sum + simd.load_lanes(at, last_lanes));
                        }
                    }
                }
            }
        }
    }
}

/// Adds the products at one depth to a tile's sums.
///
/// # Safety
///
/// Each of `left` must have a word at `depth`, and `right` must have `VECTORS` vectors.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "plain counters always unroll")]
unsafe fn accumulate<S: Vectors, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    mut sums: [[S::Floats; VECTORS]; ROWS],
    left: [*const f32; ROWS],
    depth: u32,
    right: *const f32,
) -> [[S::Floats; VECTORS]; ROWS] {
    if VECTORS == 2 {
        // Without this, loads are hoisted into the previous step, and a sum is spilled.
        compiler_fence(Ordering::SeqCst);
    }
    let mut factors = [simd.splat(0.0); VECTORS];
    for vector in 0..VECTORS {
        // SAFETY: the caller vouches for the vector.
        factors[vector] = unsafe { simd.load(right.add(vector * S::LANES)) };
    }
    for row in 0..ROWS {
        // SAFETY: the caller vouches for the word.
        let factor = simd.splat(unsafe { left[row].add(depth as usize).read() });
        for vector in 0..VECTORS {
            sums[row][vector] = factors[vector].mul_add(factor, sums[row][vector]);
        }
    }
    sums
}
