//! Turns an index along one side of a matrix into an offset.

use std::ops::Range;

/// Three nested axes, outermost first, such as an image's channel, row and column.
///
/// Offsets wrap, so a stride may be negative, or have any size on an axis of length 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axes {
    start: u32,
    counts: [usize; 3],
    strides: [u32; 3],
}

impl Axes {
    pub fn new(counts: [usize; 3], strides: [usize; 3]) -> Self {
        Self {
            start: 0,
            counts,
            strides: strides.map(|stride| stride as u32),
        }
    }

    pub fn line(count: usize, stride: usize) -> Self {
        Self::new([1, 1, count], [0, 0, stride])
    }

    pub fn starting_at(self, start: usize) -> Self {
        Self {
            start: start as u32,
            ..self
        }
    }

    pub fn len(&self) -> usize {
        self.counts.iter().product()
    }

    /// The stride of the innermost axis.
    pub fn stride(&self) -> usize {
        self.strides[2] as usize
    }

    /// How many consecutive indexes have consecutive offsets.
    pub fn adjacent(&self) -> usize {
        if self.strides[2] == 1 {
            self.counts[2]
        } else {
            1
        }
    }

    fn position(&self, index: usize) -> [usize; 3] {
        let [_, middle, inner] = self.counts;
        [
            index / inner / middle,
            index / inner % middle,
            index % inner,
        ]
    }

    fn offset_at(&self, position: [usize; 3]) -> u32 {
        let strided_offsets = position.iter().zip(self.strides);
        strided_offsets.fold(self.start, |offset, (&count, stride)| {
            offset.wrapping_add((count as u32).wrapping_mul(stride))
        })
    }

    pub fn offset(&self, index: usize) -> usize {
        self.offset_at(self.position(index)) as usize
    }

    pub fn offsets(&self, range: Range<usize>) -> Vec<u32> {
        let mut offsets = Vec::with_capacity(range.len());
        let mut position = self.position(range.start);
        while offsets.len() < range.len() {
            let (first, stride) = (self.offset_at(position), self.strides[2]);
            let count = (self.counts[2] - position[2]).min(range.len() - offsets.len());
            offsets.extend((0..count as u32).map(|at| first.wrapping_add(at.wrapping_mul(stride))));
            position = match position {
                [outer, middle, _] if middle + 1 < self.counts[1] => [outer, middle + 1, 0],
                [outer, ..] => [outer + 1, 0, 0],
            };
        }
        offsets
    }
}

/// The offsets of `count` items that are `stride` apart.
pub(super) fn strided_offsets(count: usize, stride: usize) -> Vec<u32> {
    (0..count).map(|at| (at * stride) as u32).collect()
}

/// A range from zero, cut into blocks of equal size, of which the last may be shorter.
#[derive(Clone, Copy, Debug)]
pub(super) struct Blocks {
    len: usize,
    pub size: usize,
}

impl Blocks {
    /// About `count` blocks, whose size is a multiple of `unit`.
    pub fn about(count: usize, len: usize, unit: usize) -> Self {
        Self {
            len,
            size: len.div_ceil(count.max(1)).next_multiple_of(unit),
        }
    }

    /// Even blocks that are no larger than `max`, which is a multiple of `unit`.
    pub fn at_most(max: usize, len: usize, unit: usize) -> Self {
        Self::about(len.div_ceil(max), len, unit)
    }

    pub fn count(&self) -> usize {
        self.len.div_ceil(self.size)
    }

    /// A block, which is empty past the last.
    pub fn get(&self, index: usize) -> Range<usize> {
        index * self.size..self.len.min((index + 1) * self.size)
    }

    /// Cuts `part` into blocks of the same size.
    pub fn within(&self, part: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        let (size, end) = (self.size, part.end);
        part.step_by(size)
            .map(move |start| start..end.min(start + size))
    }
}
