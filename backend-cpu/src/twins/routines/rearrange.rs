//! Copies between layouts, a square of vectors at a time where they cross.

#![allow(clippy::needless_range_loop, reason = "plain counters always unroll")]

use fearless_simd::prelude::*;

use super::vectors::{MOST_LANES, Vectors, prefetch};
use super::{Panels, Strided, last, reaching};
use crate::memory::Words;

/// How many words ahead each line of a square is fetched. They are too many for the hardware to follow.
const AHEAD: usize = 64;
/// The same for rows that are copied whole, which are too short for it.
const ROWS_AHEAD: usize = 4;

/// What happens to a result on its way out.
#[derive(Clone, Copy, Default)]
pub(in crate::twins) struct Finish<'a> {
    /// A factor for each column.
    pub scale: Option<Words<'a>>,
    /// One number to add for each column.
    pub bias: Option<Words<'a>>,
    /// A matrix to add, laid out like the result.
    pub residual: Option<Words<'a>>,
    /// ReLU.
    pub rectify: bool,
}

impl Finish<'_> {
    pub fn is_nothing(&self) -> bool {
        self.scale.or(self.bias).or(self.residual).is_none() && !self.rectify
    }

    /// The same for a part of the result that starts at this column, and at this offset.
    pub fn skip(self, column: usize, offset: usize) -> Self {
        Self {
            scale: self.scale.map(|scale| scale.skip(column)),
            bias: self.bias.map(|bias| bias.skip(column)),
            residual: self.residual.map(|residual| residual.skip(offset)),
            ..self
        }
    }
}

/// ReLU, if it is asked for. NaN stays NaN.
#[inline(always)]
pub(super) fn rectify<S: Vectors>(simd: S, vector: S::f32s, asked: bool) -> S::f32s {
    match asked {
        true => vector.simd_le(0.0).select(simd.splat(0.0), vector),
        false => vector,
    }
}

/// The leading rows that lie within one vector of the first, in ascending order: how many they
/// are, and their lanes. Every lane given is at most as far as one of `rows`.
#[inline(always)]
fn run<S: Vectors>(rows: &[u32]) -> (usize, u32) {
    let (mut count, mut lanes) = (0, 0);
    if let Some(whole) = rows.get(..S::LANES) {
        for lane in 0..S::LANES {
            lanes |= whole[lane].wrapping_sub(whole[0]) ^ lane as u32;
        }
        if lanes == 0 {
            return (S::LANES, S::ALL);
        }
        lanes = 0;
    }
    for row in rows {
        let lane = row.wrapping_sub(rows[0]);
        if lane >= S::LANES as u32 || lanes >> lane != 0 {
            break;
        }
        (count, lanes) = (count + 1, lanes | 1 << lane);
    }
    (count, lanes)
}

#[inline(always)]
pub(super) fn pack<S: Vectors>(simd: S, from: Strided, to: Panels, columns: usize) {
    let source = from.start(columns);
    let target = to.start(from.rows.len(), columns, S::LANES);
    if from.column_stride == 1 {
        for (row, &offset) in from.rows.iter().enumerate() {
            let later = *from.rows.get(row + ROWS_AHEAD).unwrap_or(&offset) as usize;
            for column in (0..columns).step_by(S::LANES) {
                prefetch(source.wrapping_add(later + column));
                // SAFETY: both starts were checked for this row, and the load stops at `columns`.
                unsafe {
                    let at = source.add(offset as usize).add(column);
                    let vector = simd.load_lanes(at, S::first(columns - column));
                    simd.store(target.add(to.offset(column)).add(row * to.width), vector);
                }
            }
        }
        return;
    }
    for column in (0..columns).step_by(S::LANES) {
        let count = S::LANES.min(columns - column);
        let mut row = 0;
        while row < from.rows.len() {
            let (rows, lanes) = run::<S>(&from.rows[row..]);
            // SAFETY: both starts were checked for these columns, and each lane is one of the rows.
            unsafe {
                let corner = source
                    .add(from.rows[row] as usize)
                    .add(column * from.column_stride);
                let mut square = [simd.splat(0.0); MOST_LANES];
                for at in 0..S::LANES {
                    // The padding repeats the last column.
                    let line = corner.add(at.min(count - 1) * from.column_stride);
                    square[at] = simd.load_lanes(line, lanes);
                    prefetch(line.wrapping_add(AHEAD));
                }
                simd.transpose(&mut square);
                let mut at = target.add(to.offset(column)).add(row * to.width);
                for lane in 0..S::LANES {
                    if lanes >> lane & 1 == 1 {
                        simd.store(at, square[lane]);
                        at = at.wrapping_add(to.width);
                    }
                }
            }
            row += rows;
        }
    }
}

#[inline(always)]
pub(super) fn unpack<S: Vectors>(
    simd: S,
    from: Strided,
    to: Strided,
    columns: usize,
    finish: Finish,
) {
    assert!(from.column_stride == 1 && from.rows.len() == to.rows.len());
    let source = from.start(columns.next_multiple_of(S::LANES));
    let target = to.start(columns);
    let [scale, bias] =
        [finish.scale, finish.bias].map(|it| it.map(|it| reaching(it, last(columns, 1))));
    let residual = finish
        .residual
        .map(|words| Strided { words, ..to }.start(columns));
    for column in (0..columns).step_by(S::LANES) {
        let count = S::LANES.min(columns - column);
        let (mut factor, mut shift) = (simd.splat(1.0), simd.splat(0.0));
        for (vector, numbers) in [(&mut factor, scale), (&mut shift, bias)] {
            if let Some(numbers) = numbers {
                // SAFETY: they were checked for `columns`.
                *vector = unsafe { simd.load_lanes(numbers.add(column), S::first(count)) };
            }
        }
        let mut row = 0;
        while row < to.rows.len() {
            let (rows, lanes) = run::<S>(&to.rows[row..]);
            let mut square = [simd.splat(0.0); MOST_LANES];
            let mut next = row;
            for lane in 0..S::LANES {
                if lanes >> lane & 1 == 1 {
                    // SAFETY: the source was checked for whole vectors of every row.
                    let sum =
                        unsafe { simd.load(source.add(from.rows[next] as usize).add(column)) };
                    square[lane] = sum.mul_add(factor, shift);
                    next += 1;
                }
            }
            simd.transpose(&mut square);
            let corner = to.rows[row] as usize + column * to.column_stride;
            for at in 0..S::LANES {
                if at == count {
                    break;
                }
                let (offset, mut vector) = (corner + at * to.column_stride, square[at]);
                if let Some(residual) = residual {
                    // SAFETY: it was checked like the target.
                    vector += unsafe { simd.load_lanes(residual.add(offset), lanes) };
                }
                prefetch(target.wrapping_add(offset + AHEAD));
                let vector = rectify(simd, vector, finish.rectify);
                // SAFETY: the target was checked for this column, and each lane is one of the rows.
                unsafe { simd.store_lanes(target.add(offset), lanes, vector) };
            }
            row += rows;
        }
    }
}

#[inline(always)]
pub(super) fn add_parts<S: Vectors>(simd: S, parts: Words, count: usize, to: Words, len: usize) {
    let source = reaching(parts, last(count, len) + last(len, 1));
    let target = reaching(to, last(len, 1));
    for at in (0..len).step_by(S::LANES) {
        let (lanes, mut sum) = (S::first(len - at), simd.splat(0.0));
        // SAFETY: both were checked for `len` words of each part.
        unsafe {
            for part in 0..count {
                sum += simd.load_lanes(source.add(part * len + at), lanes);
            }
            simd.store_lanes(target.add(at), lanes, sum);
        }
    }
}
