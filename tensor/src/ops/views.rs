//! Views: other shapes and strides over the same memory. Only `reshape` and `repeat` may copy.

use std::ops::{Bound, RangeBounds};

use crate::axes::position;
use crate::layout::{Layout, Shape};
use crate::{Axes, Axis, Error, REST, Result, Tensor};

impl Tensor {
    /// The same elements in another shape, of which one length may be [`REST`].
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        self.reshape_to(shape.as_ref())
    }

    fn reshape_to(&self, asked: &[usize]) -> Result<Self> {
        let mut shape = Shape::from_slice(asked);
        if let Some(open) = shape.iter().position(|&length| length == REST) {
            shape[open] = 1;
            let others = Layout::dense(&shape)?.numel();
            shape[open] = self.numel().checked_div(others).ok_or_else(|| {
                Error::invalid("reshape", "beside a length of 0, `REST` could be anything")
            })?;
        }
        let dense = Layout::dense(&shape)?;
        if dense.numel() != self.numel() {
            let rule = "they must have as many elements";
            return Err(Error::shapes("reshape", self.shape(), &shape, rule));
        }
        let result = match self.layout.reshaped(&dense) {
            Some(layout) => self.with_layout(layout),
            None => self.copied()?.with_layout(dense),
        };
        let before = self.layout;
        Ok(result.with_unary_gradient(self, move |grad| grad.reshape_to(before.shape())))
    }

    /// Merges the axes from `first` on into one.
    pub fn flatten(&self, first: impl Axis) -> Result<Self> {
        let first = self.axis_among("flatten", first.number(), self.rank().max(1))?;
        let (kept, merged) = self.shape().split_at(first);
        let mut shape = Shape::from_slice(kept);
        shape.push(merged.iter().product());
        self.reshape(shape)
    }

    /// Adds an axis of length 1.
    pub fn unsqueeze(&self, axis: impl Axis) -> Result<Self> {
        let mut shape = Shape::from_slice(self.shape());
        shape.insert(
            self.axis_among("unsqueeze", axis.number(), self.rank() + 1)?,
            1,
        );
        self.reshape(shape)
    }

    /// Drops an axis, which must have length 1.
    pub fn squeeze(&self, axis: impl Axis) -> Result<Self> {
        let (axis, mut shape) = (self.axis("squeeze", axis)?, Shape::from_slice(self.shape()));
        if shape.remove(axis) != 1 {
            let problem = format!("axis {axis} of shape {:?} is not 1 long", self.shape());
            return Err(Error::invalid("squeeze", problem));
        }
        self.reshape(shape)
    }

    /// The axes in another order, which must name each once.
    pub fn permute(&self, order: impl Axes) -> Result<Self> {
        let rank = self.rank();
        if self.axes("permute", &order)?.0.count_ones() as usize != rank {
            let problem = format!("the order must name every axis of shape {:?}", self.shape());
            return Err(Error::invalid("permute", problem));
        }
        let order = order.numbers(rank).filter_map(|axis| position(axis, rank));
        Ok(self.permuted(order.collect()))
    }

    fn permuted(&self, order: Shape) -> Self {
        let result = self.with_layout(self.layout.select_axes(order.iter().copied()));
        result.with_unary_gradient(self, move |grad| {
            let mut back = order.clone();
            order
                .iter()
                .enumerate()
                .for_each(|(to, &from)| back[from] = to);
            Ok(grad.permuted(back))
        })
    }

    /// Swaps two axes.
    pub fn transpose(&self, a: impl Axis, b: impl Axis) -> Result<Self> {
        let mut order: Shape = (0..self.rank()).collect();
        order.swap(self.axis("transpose", a)?, self.axis("transpose", b)?);
        Ok(self.permuted(order))
    }

    /// Swaps the last two axes.
    pub fn t(&self) -> Result<Self> {
        self.transpose(-2, -1)
    }

    /// Reverses the elements along these axes.
    pub fn flip(&self, axes: impl Axes) -> Result<Self> {
        let axes = self.axes("flip", &axes)?;
        let flipped = (0..self.rank()).filter(|&axis| axes.has(axis));
        let result = self.with_layout(flipped.fold(self.layout, Layout::flipped));
        Ok(result.with_unary_gradient(self, move |grad| grad.flip(axes)))
    }

    /// Broadcasts it to `shape`.
    pub fn expand(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let (shape, before) = (shape.as_ref(), self.layout);
        let layout = before.broadcast(&Layout::dense(shape)?).ok_or_else(|| {
            let rule = "only an axis of length 1 can grow, and new ones come first";
            Error::shapes("expand", self.shape(), shape, rule)
        })?;
        let result = self.with_layout(layout);
        Ok(result.with_unary_gradient(self, move |grad| grad.sum_to(before.shape())))
    }

    /// Copies of the whole tensor, one after another along an axis.
    pub fn repeat(&self, axis: impl Axis, times: usize) -> Result<Self> {
        let axis = self.axis("repeat", axis)?;
        let [outer, length, inner] = self.layout.around(axis);
        let mut shape = Shape::from_slice(self.shape());
        shape[axis] = length.saturating_mul(times);
        let once = self.reshape([outer, 1, length * inner])?;
        once.expand([outer, times, length * inner])?.reshape(shape)
    }

    /// `length` elements along an axis, from `start`.
    pub fn narrow(&self, axis: impl Axis, start: usize, length: usize) -> Result<Self> {
        self.slice(axis, start..start.saturating_add(length))
    }

    /// A range along an axis, which must lie within it.
    pub fn slice(&self, axis: impl Axis, range: impl RangeBounds<usize>) -> Result<Self> {
        let axis = self.axis("slice", axis)?;
        let start = match range.start_bound() {
            Bound::Included(&at) => at,
            Bound::Excluded(&at) => at.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&at) => at.saturating_add(1),
            Bound::Excluded(&at) => at,
            Bound::Unbounded => self.shape()[axis],
        };
        if start > end || end > self.shape()[axis] {
            let problem = format!(
                "{start}..{end} is not within axis {axis} of shape {:?}",
                self.shape()
            );
            return Err(Error::invalid("slice", problem));
        }
        Ok(self.part(axis, start, end - start, 1))
    }

    /// Every `step`th element along an axis, from the first.
    pub fn step_by(&self, axis: impl Axis, step: usize) -> Result<Self> {
        let axis = self.axis("step_by", axis)?;
        if step == 0 {
            return Err(Error::invalid("step_by", "the step is 0"));
        }
        Ok(self.part(axis, 0, self.shape()[axis].div_ceil(step), step as u32))
    }

    /// The elements at one index of an axis, which is dropped. A negative index counts from the end.
    pub fn select(&self, axis: impl Axis, index: impl Axis) -> Result<Self> {
        let (axis, index) = (self.axis("select", axis)?, index.number());
        let length = self.shape()[axis];
        let at = position(index, length).ok_or(Error::IndexOutOfRange {
            operation: "select",
            index,
            length,
        })?;
        self.part(axis, at, 1, 1).squeeze(axis)
    }

    /// Consecutive parts of an axis, whose lengths must add up to its own.
    pub fn split(&self, axis: impl Axis, lengths: impl AsRef<[usize]>) -> Result<Vec<Self>> {
        let (axis, lengths) = (self.axis("split", axis)?, lengths.as_ref());
        if lengths.iter().copied().fold(0, usize::saturating_add) != self.shape()[axis] {
            let problem = format!(
                "{lengths:?} do not add up to axis {axis} of shape {:?}",
                self.shape()
            );
            return Err(Error::invalid("split", problem));
        }
        let mut end = 0;
        let next = |&length: &usize| {
            end += length;
            self.part(axis, end - length, length, 1)
        };
        self.device().collect(lengths.iter().map(next))
    }

    fn part(&self, axis: usize, start: usize, length: usize, step: u32) -> Self {
        let part = move |whole: Layout| whole.sliced(axis, start, length, step);
        self.with_layout(part(self.layout))
            .with_part_gradient(self, move |total, is_zero, grad| {
                if !is_zero {
                    return total.add_to_part(part, grad);
                }
                let (words, layout) = total.make_unique()?;
                grad.widened()?.copy_into(words.view_mut(), part(layout))
            })
    }
}
