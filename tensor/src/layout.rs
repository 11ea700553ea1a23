//! Where a tensor's elements lie in its storage.

use smallvec::SmallVec;

use crate::axes::AxisSet;
use crate::{Error, Result};

pub(crate) const MAX_RANK: usize = 8;
/// So that an index fits an `i32`, and a kernel can round a count up without overflow.
pub(crate) const MAX_ELEMENTS: usize = i32::MAX as usize;

pub(crate) type Shape = SmallVec<[usize; MAX_RANK]>;

/// Offsets and strides count elements and wrap, as in a kernel, so a stride may be negative.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    shape: [usize; MAX_RANK],
    pub(crate) strides: [u32; MAX_RANK],
    pub(crate) offset: u32,
    rank: u8,
}

impl Layout {
    /// The row-major layout of a shape, which is checked against the limits.
    pub(crate) fn dense(shape: &[usize]) -> Result<Self> {
        let refuse = |problem| Error::invalid("shape", format!("{shape:?} has {problem}"));
        if shape.len() > MAX_RANK {
            return Err(refuse(format!("more than {MAX_RANK} axes")));
        }
        let mut layout = Self {
            shape: [1; MAX_RANK],
            strides: [0; MAX_RANK],
            offset: 0,
            rank: shape.len() as u8,
        };
        let mut stride = 1usize;
        for (axis, &length) in shape.iter().enumerate().rev() {
            (layout.shape[axis], layout.strides[axis]) = (length, stride as u32);
            // An empty axis counts as 1, since a reduction makes it so.
            stride = stride.saturating_mul(length.max(1));
        }
        match stride <= MAX_ELEMENTS {
            true => Ok(layout),
            false => Err(refuse(format!("more than {MAX_ELEMENTS} elements"))),
        }
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape[..self.rank.into()]
    }

    pub(crate) fn numel(&self) -> usize {
        self.shape().iter().product()
    }

    /// Whether the elements follow each other in row-major order, from any offset.
    pub(crate) fn is_dense(&self) -> bool {
        let mut expected = 1;
        let follows = |(&length, &stride): (&usize, &u32)| {
            let fits = length == 1 || stride as usize == expected;
            expected *= length;
            fits
        };
        self.numel() == 0 || self.shape().iter().zip(&self.strides).rev().all(follows)
    }

    pub(crate) fn is_dense_as(&self, shape: &[usize]) -> bool {
        self.shape().iter().eq(shape) && self.is_dense()
    }

    /// Whether any axis runs backwards.
    pub(crate) fn is_flipped(&self) -> bool {
        let strides = &self.strides[..self.rank.into()];
        strides.iter().any(|stride| stride.cast_signed() < 0)
    }

    /// The elements before an axis, along it and after it.
    pub(crate) fn around(&self, axis: usize) -> [usize; 3] {
        let shape = self.shape();
        let product = |lengths: &[usize]| lengths.iter().product();
        [
            product(&shape[..axis]),
            shape[axis],
            product(&shape[axis + 1..]),
        ]
    }

    /// The same for some axes together, if they are neighbours and there is at least one.
    pub(crate) fn around_run(&self, axes: AxisSet) -> Option<[usize; 3]> {
        let (first, count) = (
            axes.0.trailing_zeros() as usize,
            axes.0.count_ones() as usize,
        );
        let (before, rest) = self.shape().split_at_checked(first)?;
        let (run, after) = rest.split_at_checked(count)?;
        let is_run = count > 0 && (first..first + count).all(|axis| axes.has(axis));
        is_run.then(|| [before, run, after].map(|lengths| lengths.iter().product()))
    }

    /// `length` elements along an axis, from `start`, `step` apart. They must be within it.
    pub(crate) fn sliced(mut self, axis: usize, start: usize, length: usize, step: u32) -> Self {
        let stride = self.strides[axis];
        self.offset = self.offset.wrapping_add(stride.wrapping_mul(start as u32));
        (self.shape[axis], self.strides[axis]) = (length, stride.wrapping_mul(step));
        self
    }

    pub(crate) fn flipped(self, axis: usize) -> Self {
        let length = self.shape[axis];
        self.sliced(axis, length.saturating_sub(1), length, u32::MAX)
    }

    /// Only these axes, in this order.
    pub(crate) fn select_axes(&self, axes: impl IntoIterator<Item = usize>) -> Self {
        let mut layout = Self { rank: 0, ..*self };
        for (to, from) in axes.into_iter().enumerate() {
            (layout.shape[to], layout.strides[to]) = (self.shape[from], self.strides[from]);
            layout.rank += 1;
        }
        layout
    }

    /// The same elements repeated to fill `target`'s shape, if NumPy's rule allows that.
    pub(crate) fn broadcast(&self, target: &Self) -> Option<Self> {
        let new_axes = usize::from(target.rank.checked_sub(self.rank)?);
        let mut strides = [0; MAX_RANK];
        for (axis, &length) in self.shape().iter().enumerate() {
            match length == target.shape[new_axes + axis] {
                true => strides[new_axes + axis] = self.strides[axis],
                false if length == 1 => {}
                false => return None,
            }
        }
        Some(Self {
            strides,
            offset: self.offset,
            ..*target
        })
    }

    /// The same elements in `target`'s shape, which has as many, if strides can express that.
    pub(crate) fn reshaped(&self, target: &Self) -> Option<Self> {
        let mut layout = *target;
        if self.numel() == 0 {
            return Some(layout);
        }
        layout.offset = self.offset;
        let old = self.shape().iter().zip(&self.strides).rev();
        let mut old = old.filter(|&(&length, _)| length > 1);
        // The length and the stride that remain of the current run of contiguous old axes.
        let (mut left, mut step) = (1, 0u32);
        for axis in (0..target.rank.into()).rev() {
            let length = target.shape[axis];
            while left % length != 0 {
                let (&more, &stride) = old.next()?;
                match left {
                    1 => step = stride,
                    _ if stride == step.wrapping_mul(left as u32) => {}
                    _ => return None,
                }
                left *= more;
            }
            layout.strides[axis] = step;
            (left, step) = (left / length, step.wrapping_mul(length as u32));
        }
        Some(layout)
    }
}

/// The shape that two shapes broadcast to.
pub(crate) fn broadcast_shapes(
    operation: &'static str,
    left: &[usize],
    right: &[usize],
) -> Result<Shape> {
    let (long, short) = match left.len() >= right.len() {
        true => (left, right),
        false => (right, left),
    };
    let mut shape = Shape::from_slice(long);
    for (length, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *length == 1 {
            *length = other;
        } else if other != 1 && other != *length {
            let rule = "counting from the end, lengths must be equal or 1";
            return Err(Error::shapes(operation, left, right, rule));
        }
    }
    Ok(shape)
}
