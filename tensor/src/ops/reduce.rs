//! Sums, extremes and statistics over axes.

use super::reduce_kernels::op;
use crate::axes::AxisSet;
use crate::layout::Shape;
use crate::{Axes, Axis, DType, Error, Keep, Result, Tensor};

/// Each takes one axis, several, or `..` for all, and drops them unless they are in [`Keep`].
impl Tensor {
    /// The sum. `bool`s and `u8`s are counted as `u32`s.
    pub fn sum(&self, axes: impl Axes) -> Result<Self> {
        self.reduction("sum", axes, Self::sum_keeping_axes)
    }

    fn sum_keeping_axes(&self, axes: AxisSet) -> Result<Self> {
        let (sums, before) = (
            self.bools_as_u32().reduce_axes(op::SUM, axes, None)?,
            self.layout,
        );
        Ok(sums.with_unary_gradient(self, move |grad| grad.expand(before.shape())))
    }

    /// The mean, which is NaN for no elements.
    pub fn mean(&self, axes: impl Axes) -> Result<Self> {
        self.expect_floats("mean")?;
        self.reduction("mean", axes, |x, axes| {
            x.sum_keeping_axes(axes)?.div(x.count(axes))
        })
    }

    /// The product.
    pub fn prod(&self, axes: impl Axes) -> Result<Self> {
        self.expect_numbers("prod")?;
        self.reduction("prod", axes, |input, axes| {
            let x = input.detach();
            Ok(x.reduce_axes(op::PRODUCT, axes, None)?
                .with_unary_gradient(input, move |grad| {
                    // The gradient is the product of the other elements, which is zero if any of
                    // them is.
                    let is_zero = x.eq(0)?;
                    let other_zeros = is_zero
                        .sum_keeping_axes(axes)?
                        .sub(is_zero.cast(DType::U32)?)?;
                    let factors = x.masked_fill(&is_zero, 1)?;
                    let others = factors.prod(Keep(axes))?.div(&factors)?;
                    others.masked_fill(&other_zeros.gt(0)?, 0)?.mul(grad)
                }))
        })
    }

    /// The largest element, or NaN if there is one. Ties share the gradient.
    pub fn max(&self, axes: impl Axes) -> Result<Self> {
        self.in_32_bits(|x| {
            x.reduction("max", axes, |x, axes| x.extremum("max", op::MAXIMUM, axes))
        })
    }

    /// The smallest element, or NaN if there is one. Ties share the gradient.
    pub fn min(&self, axes: impl Axes) -> Result<Self> {
        self.in_32_bits(|x| {
            x.reduction("min", axes, |x, axes| x.extremum("min", op::MINIMUM, axes))
        })
    }

    fn extremum(&self, name: &'static str, operation: u32, axes: AxisSet) -> Result<Self> {
        if self.count(axes) == 0 {
            let problem = format!(
                "an axis of shape {:?} has nothing to choose from",
                self.shape()
            );
            return Err(Error::invalid(name, problem));
        }
        let (x, extremum) = (self.detach(), self.reduce_axes(operation, axes, None)?);
        Ok(extremum.clone().with_unary_gradient(self, move |grad| {
            let is_extremum = x.eq_or_both_nan(&extremum)?;
            is_extremum.where_cond(
                grad.div(is_extremum.sum_keeping_axes(axes)?.cast(DType::F32)?)?,
                0,
            )
        }))
    }

    /// The first index along an axis of the largest element, or of a NaN.
    pub fn argmax(&self, axis: impl Axis) -> Result<Self> {
        self.arg_extreme("argmax", op::MAXIMUM, self.axis("argmax", axis)?)
    }

    /// The first index along an axis of the smallest element, or of a NaN.
    pub fn argmin(&self, axis: impl Axis) -> Result<Self> {
        self.arg_extreme("argmin", op::MINIMUM, self.axis("argmin", axis)?)
    }

    fn arg_extreme(&self, name: &'static str, operation: u32, axis: usize) -> Result<Self> {
        let x = self.detach().widened()?;
        let extremum = x.extremum(name, operation, AxisSet(1 << axis))?;
        let mut along = Shape::from_elem(1, self.rank());
        along[axis] = self.shape()[axis];
        let indexes = Self::arange(self.device(), 0..along[axis])?.reshape(along)?;
        x.eq_or_both_nan(&extremum)?
            .where_cond(&indexes, u32::MAX)?
            .min(axis)
    }

    /// Whether any element is not zero.
    pub fn any(&self, axes: impl Axes) -> Result<Self> {
        self.cast(DType::Bool)?.sum(axes)?.gt(0)
    }

    /// Whether no element is zero.
    pub fn all(&self, axes: impl Axes) -> Result<Self> {
        self.eq(0)?.sum(axes)?.eq(0)
    }

    /// The squared distances from the mean, divided by their number less `correction`. That is 1
    /// for PyTorch's default and 0 for NumPy's.
    pub fn var(&self, axes: impl Axes, correction: usize) -> Result<Self> {
        self.expect_floats("var")?;
        self.reduction("var", axes, |x, axes| {
            let (centred, freedom) = (
                x.detach().centred(axes)?,
                x.count(axes).saturating_sub(correction),
            );
            let variance = centred.sum_of_products(&centred, &axes)?.div(freedom)?;
            Ok(variance
                .with_unary_gradient(x, move |grad| centred.mul(grad.div(0.5 * freedom as f64)?)))
        })
    }

    /// The square root of [`Self::var`]. Where it is zero, so is its gradient.
    pub fn std(&self, axes: impl Axes, correction: usize) -> Result<Self> {
        self.expect_floats("std")?;
        self.reduction("std", axes, |x, axes| {
            let freedom = x.count(axes).saturating_sub(correction) as f64;
            x.centred(axes)?.norm(Keep(axes))?.div(freedom.sqrt())
        })
    }

    /// The Euclidean length. Where it is zero, so is its gradient.
    pub fn norm(&self, axes: impl Axes) -> Result<Self> {
        self.expect_floats("norm")?;
        self.reduction("norm", axes, |input, axes| {
            let (x, norm) = (input.detach(), input.sum_of_products(input, &axes)?.sqrt()?);
            Ok(norm.clone().with_unary_gradient(input, move |grad| {
                x.mul(grad.div(&norm)?.masked_fill(&norm.eq(0)?, 0)?)
            }))
        })
    }

    /// `log(sum(exp(self)))`, without overflow.
    pub fn logsumexp(&self, axes: impl Axes) -> Result<Self> {
        self.expect_floats("logsumexp")?;
        self.reduction("logsumexp", axes, |x, axes| {
            let largest = x.reduce_axes(op::MAXIMUM, axes, None)?;
            let shift = largest.is_finite()?.where_cond(&largest, 0)?;
            x.sub(&shift)?
                .exp()?
                .sum_keeping_axes(axes)?
                .log()?
                .add(&shift)
        })
    }

    /// The differences from the mean, which counts as a constant. It is found from the differences
    /// from one element, so a large mean loses nothing, and equal elements give exactly zero.
    pub(super) fn centred(&self, axes: AxisSet) -> Result<Self> {
        let (x, mut first) = (self.detach(), self.detach());
        for axis in (0..self.rank()).filter(|&axis| axes.has(axis) && self.numel() > 0) {
            first = first.narrow(axis, 0, 1)?;
        }
        self.sub(x.sub(&first)?.mean(Keep(axes))?.add(&first)?)
    }

    /// Undoes a broadcast from `shape` by summing. Sums of 16-bit floats are left in `f32`.
    pub(crate) fn sum_to(&self, shape: &[usize]) -> Result<Self> {
        if self.shape() == shape {
            return Ok(self.clone());
        }
        let new_axes = self.rank().saturating_sub(shape.len());
        let grown = (0..self.rank()).filter(|&axis| axis < new_axes || shape[axis - new_axes] == 1);
        self.widened()?
            .sum_keeping_axes(AxisSet(grown.map(|axis| 1 << axis).sum()))?
            .reshape(shape)
    }

    /// How many elements are reduced into each result.
    pub(crate) fn count(&self, axes: AxisSet) -> usize {
        let reduced = (0..self.rank()).filter(|&axis| axes.has(axis));
        reduced.map(|axis| self.shape()[axis]).product()
    }

    pub(super) fn bools_as_u32(&self) -> Self {
        match self.dtype() {
            DType::Bool => self.reinterpreted(DType::U32),
            _ => self.detach(),
        }
    }

    /// Checks the axes and calls `reduce` in 32 bits, which leaves them with length 1. Then it drops them,
    /// unless they are in `Keep`.
    fn reduction<A: Axes>(
        &self,
        name: &'static str,
        axes: A,
        reduce: impl FnOnce(&Self, AxisSet) -> Result<Self>,
    ) -> Result<Self> {
        let axes = self.axes(name, &axes)?;
        let kept = match self.dtype().is_float() {
            true => self.in_full_precision(|x| reduce(x, axes))?,
            false => reduce(&self.widened()?, axes)?,
        };
        match A::KEEP {
            true => Ok(kept),
            false => {
                let others = (0..self.rank()).filter(|&axis| !axes.has(axis));
                kept.reshape(self.layout.select_axes(others).shape())
            }
        }
    }
}
