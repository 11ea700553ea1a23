//! Packs operands into panels and unpacks results, transposing a square of vectors at a time.

#![allow(clippy::needless_range_loop, reason = "plain counters always unroll")]

use super::streams::Streams;
use super::vectors::{Float, MAX_LANES, MulAdd, Vectors, prefetch};
use super::{Panels, Strided, TILE_ROWS, checked, last_offset};
use crate::ops::routines::LINE_WORDS;
use crate::ops::routines::words::Words;

/// How far ahead each line of a square is prefetched. The hardware cannot track so many streams.
const PREFETCH_WORDS: usize = 64;
/// The same for rows that are too short for the hardware to prefetch.
const PREFETCH_ROWS: usize = 8;

/// What is applied to the sums before they are stored, in this order.
#[derive(Clone, Copy, Default)]
pub(in crate::ops::routines) struct Epilogue<'a> {
    /// A factor for each channel. Channels are columns, except in `finish_rows`.
    pub scale: Option<Words<'a>>,
    /// One number to add for each channel.
    pub bias: Option<Words<'a>>,
    /// A matrix to add, laid out like the result.
    pub residual: Option<Words<'a>>,
    pub relu: bool,
}

impl Epilogue<'_> {
    pub fn is_identity(&self) -> bool {
        self.scale.or(self.bias).or(self.residual).is_none() && !self.relu
    }

    #[inline(always)]
    pub(super) fn scale_and_bias(&self, channel: usize) -> (f32, f32) {
        // SAFETY: `checked` ensures that there is such a word.
        let read = |words| unsafe { checked(words, channel as u128).as_ptr().add(channel).read() };
        (self.scale.map_or(1.0, read), self.bias.map_or(0.0, read))
    }

    /// The same for a part of the result that starts at this channel, and at this offset.
    pub fn skip(self, channel: usize, offset: usize) -> Self {
        Self {
            scale: self.scale.map(|scale| scale.skip(channel)),
            bias: self.bias.map(|bias| bias.skip(channel)),
            residual: self.residual.map(|residual| residual.skip(offset)),
            ..self
        }
    }
}

/// ReLU, if enabled.
#[inline(always)]
pub(super) fn relu<S: Vectors>(simd: S, vector: S::Floats, enabled: bool) -> S::Floats {
    match enabled {
        true => simd.relu(vector),
        false => vector,
    }
}

/// Counts the leading rows whose offsets ascend and lie within one vector of the first, and gives
/// their lane mask. Each lane in the mask is one of `rows`.
#[inline(always)]
fn leading_run<S: Vectors>(rows: &[u32]) -> (usize, u32) {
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
pub(super) fn pack<S: Vectors, T: Float>(simd: S, from: Strided, to: Panels, columns: usize) {
    from.checked(columns);
    let target = to.checked(from.rows.len(), columns, S::LANES).as_mut_ptr();
    if from.column_stride == 1 {
        // An odd run keeps the streams out of each other's sets of the cache.
        let run = from.rows.len().div_ceil(S::LANES) | 1;
        for step in 0..run.min(from.rows.len()) {
            let streams = Streams::<T>::new(from, columns, step, run, S::LANES);
            for column in (0..columns).step_by(S::LANES) {
                for stream in 0..S::LANES {
                    let row = step + stream * run;
                    if row >= from.rows.len() {
                        break;
                    }
                    // SAFETY: both were checked for this row and column.
                    unsafe {
                        let vector = streams.load(simd, stream, column);
                        simd.store(target.add(to.offset(column)).add(row * to.width), vector);
                    }
                }
            }
        }
        return;
    }
    for column in (0..columns).step_by(S::LANES) {
        let words = from.words.skip(column * from.column_stride);
        // SAFETY: the target was checked for a whole vector at this column of every row.
        unsafe {
            let (part, first) = (Strided { words, ..from }, target.add(to.offset(column)));
            transpose::<S, T>(simd, part, columns - column, |row| {
                first.add(row * to.width)
            });
        }
    }
}

/// Copies a matrix whose columns are adjacent into row-major panels of `TILE_ROWS` columns. For a
/// transposed left operand, each tile of `multiply` then reads consecutive words.
pub(in crate::ops::routines) fn pack_tiles(from: Strided, to: Words, columns: usize) {
    assert!(from.column_stride == 1);
    let (source, panel) = (from.checked(columns).as_ptr(), from.rows.len() * TILE_ROWS);
    let last = last_offset(columns.div_ceil(TILE_ROWS), panel) + last_offset(panel, 1);
    let target = checked(to, last).as_mut_ptr();
    let (whole, rest) = (columns / TILE_ROWS, columns % TILE_ROWS);
    for (row, &offset) in from.rows.iter().enumerate() {
        let later = *from.rows.get(row + PREFETCH_ROWS).unwrap_or(&offset) as usize;
        for column in (0..columns + LINE_WORDS - 1).step_by(LINE_WORDS) {
            prefetch(source.wrapping_add(later + column));
        }
        // SAFETY: the row was checked for `columns`, and the target for a panel for each tile.
        let copy = |tile: usize, len: usize| unsafe {
            let to = target.add(tile * panel + row * TILE_ROWS);
            to.copy_from(source.add(offset as usize + tile * TILE_ROWS), len);
        };
        (0..whole).for_each(|tile| copy(tile, TILE_ROWS));
        if rest > 0 {
            copy(whole, rest);
        }
    }
}

#[inline(always)]
pub(super) fn pack_lanes<S: Vectors>(simd: S, from: Strided, to: Strided, columns: usize) {
    assert!(columns > 0 && to.column_stride == 1 && from.rows.len() == to.rows.len());
    from.checked(columns);
    let target = to.checked(S::LANES).as_mut_ptr();
    // SAFETY: both were checked, and they have the same rows.
    unsafe {
        transpose::<S, f32>(simd, from, columns, |row| {
            target.add(*to.rows.get_unchecked(row) as usize)
        })
    };
}

/// Stores the first vector of columns of each row at `target(row)`. The padding repeats the last
/// column.
///
/// # Safety
///
/// `from` must have been checked for `columns`, which is not zero, and each target must have a vector.
#[inline(always)]
unsafe fn transpose<S: Vectors, T: Float>(
    simd: S,
    from: Strided,
    columns: usize,
    target: impl Fn(usize) -> *mut f32,
) {
    let mut row = 0;
    while row < from.rows.len() {
        let (_, lanes) = leading_run::<S>(&from.rows[row..]);
        // SAFETY: the caller vouches for the rows, and each lane is one of them.
        unsafe {
            let corner = from.words.as_ptr_to::<T>().add(from.rows[row] as usize);
            let mut square = [simd.splat(0.0); MAX_LANES];
            for at in 0..S::LANES {
                let line = corner.add(at.min(columns - 1) * from.column_stride);
                square[at] = T::load(simd, line, lanes);
                prefetch(line.wrapping_add(PREFETCH_WORDS));
            }
            simd.transpose(&mut square);
            for lane in 0..S::LANES {
                if lanes >> lane & 1 == 1 {
                    simd.store(target(row), square[lane]);
                    row += 1;
                }
            }
        }
    }
}

#[inline(always)]
pub(super) fn unpack<S: Vectors>(
    simd: S,
    from: Strided,
    to: Strided,
    columns: usize,
    epilogue: Epilogue,
) {
    assert!(from.column_stride == 1 && from.rows.len() == to.rows.len());
    let source = from.checked(columns.next_multiple_of(S::LANES)).as_ptr();
    let target = to.checked(columns).as_mut_ptr();
    let [scale, bias] = [epilogue.scale, epilogue.bias]
        .map(|it| it.map(|it| checked(it, last_offset(columns, 1)).as_ptr()));
    let residual = epilogue
        .residual
        .map(|words| Strided { words, ..to }.checked(columns).as_ptr());
    if to.column_stride == 1 && epilogue.is_identity() {
        for (&from_row, &to_row) in from.rows.iter().zip(to.rows) {
            let row = to.words.skip(to_row as usize).first(columns);
            row.copy_from(from.words.skip(from_row as usize));
        }
        return;
    }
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
            let (rows, lanes) = leading_run::<S>(&to.rows[row..]);
            let mut square = [simd.splat(0.0); MAX_LANES];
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
                    vector = vector + unsafe { simd.load_lanes(residual.add(offset), lanes) };
                }
                prefetch(target.wrapping_add(offset + PREFETCH_WORDS));
                let vector = relu(simd, vector, epilogue.relu);
                // SAFETY: the target was checked for this column, and each lane is one of the rows.
                unsafe { simd.store_lanes(target.add(offset), lanes, vector) };
            }
            row += rows;
        }
    }
}

#[inline(always)]
pub(super) fn finish_rows<S: Vectors>(simd: S, sums: Strided, columns: usize, epilogue: Epilogue) {
    assert!(sums.column_stride == 1);
    let target = sums.checked(columns).as_mut_ptr();
    let residual = epilogue
        .residual
        .map(|words| Strided { words, ..sums }.checked(columns).as_ptr());
    for (row, &start) in sums.rows.iter().enumerate() {
        let (scale, bias) = epilogue.scale_and_bias(row);
        for column in (0..columns).step_by(S::LANES) {
            let (at, lanes) = (start as usize + column, S::first(columns - column));
            // SAFETY: the sums and the residual were checked for these columns of every row.
            unsafe {
                let mut sum = simd
                    .load_lanes(target.add(at), lanes)
                    .mul_add(scale, simd.splat(bias));
                if let Some(residual) = residual {
                    sum = sum + simd.load_lanes(residual.add(at), lanes);
                }
                simd.store_lanes(target.add(at), lanes, relu(simd, sum, epilogue.relu));
            }
        }
    }
}

#[inline(always)]
pub(super) fn add_splits<S: Vectors>(
    simd: S,
    parts: Words,
    count: usize,
    stride: usize,
    to: Words,
) {
    let len = to.len();
    let source = checked(parts, last_offset(count, stride) + last_offset(len, 1)).as_ptr();
    let target = checked(to, last_offset(len, 1)).as_mut_ptr();
    for at in (0..len).step_by(S::LANES) {
        let (lanes, mut sum) = (S::first(len - at), simd.splat(0.0));
        // SAFETY: both were checked for `len` words of each part.
        unsafe {
            for part in 0..count {
                sum = sum + simd.load_lanes(source.add(part * stride + at), lanes);
            }
            simd.store_lanes(target.add(at), lanes, sum);
        }
    }
}
