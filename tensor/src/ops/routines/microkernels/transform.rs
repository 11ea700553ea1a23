//! The transforms of Winograd's F(4x4, 3x3), on tiles whose elements are vectors of channels.
//!
//! Along one axis, four outputs of a filter of three taps cost six products: both polynomials are
//! evaluated at 0, ±A, ±B and infinity. The usual points, 1 and 2, round several times worse.

#![allow(clippy::needless_range_loop, reason = "plain counters always unroll")]

use super::vectors::{MulAdd, Vectors};
use super::{checked, last_offset, max_offset};
use crate::ops::routines::words::Words;

const A: f32 = 0.625;
const B: f32 = 1.5;
const AA: f32 = A * A;
const BB: f32 = B * B;
/// One over the product of a point's distances from the others.
const SCALE_0: f32 = 1.0 / (AA * BB);
const SCALE_A: f32 = 1.0 / (2.0 * AA * (AA - BB));
const SCALE_B: f32 = 1.0 / (2.0 * BB * (BB - AA));

/// A convolution is `Output(Input(x) * Filter(w))`, and its gradient for the filter is
/// `FilterGradient(Input(x) * OutputGradient(g))`.
#[derive(Clone, Copy)]
pub(in crate::ops::routines) enum Transform {
    /// 6x6 to 6x6.
    Input,
    /// 3x3 to 6x6.
    Filter,
    /// The same for a filter rotated by 180 degrees.
    RotatedFilter,
    /// 6x6 to 4x4.
    Output,
    /// 4x4 to 6x6.
    OutputGradient,
    /// 6x6 to 3x3.
    FilterGradient,
}

/// Squares of vectors, one at each of `starts`.
#[derive(Clone, Copy)]
pub(in crate::ops::routines) struct Tiles<'a> {
    pub words: Words<'a>,
    pub starts: &'a [u32],
    pub row_stride: usize,
    pub column_stride: usize,
}

impl<'a> Tiles<'a> {
    /// Its words, checked to hold squares with this side.
    #[inline(always)]
    fn checked(self, side: usize, lanes: usize) -> Words<'a> {
        let corner = last_offset(side, self.row_stride) + last_offset(side, self.column_stride);
        checked(
            self.words,
            max_offset(self.starts) + corner + last_offset(lanes, 1),
        )
    }
}

#[inline(always)]
pub(super) fn apply<S: Vectors>(simd: S, transform: Transform, from: Tiles, to: Tiles) {
    // Closures, because a function passed by name is not sure to be inlined.
    macro_rules! along_both_axes {
        ($line:ident, $rotates:expr) => {
            each_tile(
                simd,
                from,
                to,
                $rotates,
                #[inline(always)]
                |values| $line::<S>(values),
            )
        };
    }
    match transform {
        Transform::Input => along_both_axes!(input, false),
        Transform::Filter => along_both_axes!(filter, false),
        Transform::RotatedFilter => along_both_axes!(filter, true),
        Transform::Output => along_both_axes!(output, false),
        Transform::OutputGradient => along_both_axes!(output_gradient, false),
        Transform::FilterGradient => along_both_axes!(filter_gradient, false),
    }
}

#[inline(always)]
fn each_tile<S: Vectors, const FROM: usize, const TO: usize>(
    simd: S,
    from: Tiles,
    to: Tiles,
    rotates: bool,
    line: impl Fn([S::Floats; FROM]) -> [S::Floats; TO],
) {
    let source = from.checked(FROM, S::LANES).as_ptr();
    let target = to.checked(TO, S::LANES).as_mut_ptr();
    let rotated = |at: usize| if rotates { FROM - 1 - at } else { at };
    for (&from_start, &to_start) in from.starts.iter().zip(to.starts) {
        let mut rows = [[simd.splat(0.0); TO]; FROM];
        let mut values = [simd.splat(0.0); FROM];
        // SAFETY: both were checked for squares of these sides.
        unsafe {
            for row in 0..FROM {
                let at = source
                    .add(from_start as usize)
                    .add(rotated(row) * from.row_stride);
                for column in 0..FROM {
                    values[column] = simd.load(at.add(rotated(column) * from.column_stride));
                }
                rows[row] = line(values);
            }
            for column in 0..TO {
                for row in 0..FROM {
                    values[row] = rows[row][column];
                }
                let values = line(values);
                let at = target.add(to_start as usize).add(column * to.column_stride);
                for row in 0..TO {
                    simd.store(at.add(row * to.row_stride), values[row]);
                }
            }
        }
    }
}

#[inline(always)]
fn input<S: Vectors>(x: [S::Floats; 6]) -> [S::Floats; 6] {
    let (even_a, odd_a) = (x[2].mul_add(-BB, x[4]), x[1].mul_add(-BB, x[3]));
    let (even_b, odd_b) = (x[2].mul_add(-AA, x[4]), x[1].mul_add(-AA, x[3]));
    [
        x[0].mul_add(AA * BB, x[2].mul_add(-AA - BB, x[4])),
        odd_a.mul_add(A, even_a),
        odd_a.mul_add(-A, even_a),
        odd_b.mul_add(B, even_b),
        odd_b.mul_add(-B, even_b),
        x[1].mul_add(AA * BB, x[3].mul_add(-AA - BB, x[5])),
    ]
}

#[inline(always)]
fn filter<S: Vectors>(w: [S::Floats; 3]) -> [S::Floats; 6] {
    let even_a = w[2].mul_add(AA * SCALE_A, w[0] * SCALE_A);
    let even_b = w[2].mul_add(BB * SCALE_B, w[0] * SCALE_B);
    [
        w[0] * SCALE_0,
        w[1].mul_add(A * SCALE_A, even_a),
        w[1].mul_add(-A * SCALE_A, even_a),
        w[1].mul_add(B * SCALE_B, even_b),
        w[1].mul_add(-B * SCALE_B, even_b),
        w[2],
    ]
}

#[inline(always)]
fn output<S: Vectors>(m: [S::Floats; 6]) -> [S::Floats; 4] {
    let (even_a, odd_a, even_b, odd_b) = (m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]);
    [
        m[0] + even_a + even_b,
        odd_a.mul_add(A, odd_b * B),
        even_a.mul_add(AA, even_b * BB),
        odd_a.mul_add(AA * A, odd_b.mul_add(BB * B, m[5])),
    ]
}

/// The transpose of `output`.
#[inline(always)]
fn output_gradient<S: Vectors>(g: [S::Floats; 4]) -> [S::Floats; 6] {
    let (even_a, odd_a) = (g[2].mul_add(AA, g[0]), g[3].mul_add(AA, g[1]));
    let (even_b, odd_b) = (g[2].mul_add(BB, g[0]), g[3].mul_add(BB, g[1]));
    [
        g[0],
        odd_a.mul_add(A, even_a),
        odd_a.mul_add(-A, even_a),
        odd_b.mul_add(B, even_b),
        odd_b.mul_add(-B, even_b),
        g[3],
    ]
}

/// The transpose of `filter`.
#[inline(always)]
fn filter_gradient<S: Vectors>(m: [S::Floats; 6]) -> [S::Floats; 3] {
    let (even_a, odd_a, even_b, odd_b) = (m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]);
    [
        m[0].mul_add(SCALE_0, even_a.mul_add(SCALE_A, even_b * SCALE_B)),
        odd_a.mul_add(A * SCALE_A, odd_b * (B * SCALE_B)),
        even_a.mul_add(AA * SCALE_A, even_b.mul_add(BB * SCALE_B, m[5])),
    ]
}
