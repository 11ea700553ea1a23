//! Softmax, its logarithm and cross-entropy.

use tripod::bytemuck::cast;

use super::{Tasks, dense, launch};
use crate::{Axis, Keep, Result, Tensor};

tripod::kernels! {
    mod shared = [
        "kernels/bits.wgsl",
        "kernels/multiply_high.wgsl",
        "kernels/elementwise/math.wgsl",
        "kernels/normalise/shared.wgsl",
        "kernels/normalise/lines.wgsl",
        "kernels/normalise/softmax.wgsl",
    ];
    mod alone = [
        "kernels/bits.wgsl",
        "kernels/multiply_high.wgsl",
        "kernels/elementwise/math.wgsl",
        "kernels/normalise/alone.wgsl",
        "kernels/normalise/lines.wgsl",
        "kernels/normalise/softmax.wgsl",
    ];
}

/// Which keys the rows of attention's scores see.
#[derive(Clone, Copy)]
pub(in crate::ops) enum Visible {
    All,
    /// This many for the first row of each matrix, and one more for each later row.
    Causal(usize),
}

impl Tensor {
    /// Exponentials that add up to 1 along an axis.
    pub fn softmax(&self, axis: impl Axis) -> Result<Self> {
        let axis = self.axis("softmax", axis)?;
        self.expect_floats("softmax")?;
        self.in_full_precision(|x| x.softmax_of_f32(axis))
    }

    fn softmax_of_f32(&self, axis: usize) -> Result<Self> {
        let y = match self.lines(axis) {
            Some(lines) => self.softmax_of_lines(lines, 1, self.shape()[axis], false)?,
            None => {
                let powers = self.minus_max(axis)?.exp()?;
                powers.div(powers.sum(Keep(axis))?)?
            }
        };
        Ok(y.clone()
            .with_unary_gradient(self, move |grad| softmax_backward(&y, grad, axis)))
    }

    /// Softmax along the last axis of `f32` matrices, with no gradient. What is not visible gets
    /// zero, and so does a row of nothing but [`Self::lowest`].
    pub(in crate::ops) fn attention_weights(&self, visible: Visible) -> Result<Self> {
        let (axis, rows, keys) = (self.rank() - 1, self.size(-2)?, self.size(-1)?);
        let first = match visible {
            Visible::All => keys,
            Visible::Causal(first) => first,
        };
        if let Some(lines) = self.lines(axis) {
            return self.softmax_of_lines(lines, rows, first, true);
        }
        let ends = Self::arange(self.device(), first..first + rows)?.unsqueeze(1)?;
        let is_hidden = Self::arange(self.device(), 0..keys)?.ge(ends)?;
        let scores = self.masked_fill(&is_hidden, self.lowest())?;
        let is_empty = scores.max(Keep(axis))?.eq(self.lowest())?;
        scores
            .masked_fill(&is_empty, 0)?
            .softmax(axis)?
            .masked_fill(&is_empty, 0)
    }

    /// Minus infinity, or the least `f32` on a device whose arithmetic cannot be trusted with that.
    pub(in crate::ops) fn lowest(&self) -> f32 {
        match self.device().raw().info().capabilities.non_finite_floats {
            true => f32::NEG_INFINITY,
            false => f32::MIN,
        }
    }

    fn softmax_of_lines(
        &self,
        (tasks, lines): (Tasks, shared::Lines),
        rows: usize,
        visible: usize,
        may_be_empty: bool,
    ) -> Result<Self> {
        let x = dense(self)?;
        let options =
            shared::Softmax::new(rows as u32, visible as u32, x.lowest(), may_be_empty.into());
        x.written_by(|y| launch!(tasks, softmax(lines, options, x.elements()?, y)))
    }

    /// The logarithm of [`Self::softmax`], without its rounding and underflow.
    pub fn log_softmax(&self, axis: impl Axis) -> Result<Self> {
        let axis = self.axis("log_softmax", axis)?;
        self.expect_floats("log_softmax")?;
        self.in_full_precision(|x| x.log_softmax_of_f32(axis))
    }

    fn log_softmax_of_f32(&self, axis: usize) -> Result<Self> {
        let Some((tasks, lines)) = self.lines(axis) else {
            // The maximum is subtracted first, because the logarithm would be rounded away if it
            // were added to a large one.
            let shifted = self.minus_max(axis)?;
            let y = shifted.sub(shifted.exp()?.sum(Keep(axis))?.log()?)?;
            return Ok(y.clone().with_unary_gradient(self, move |grad| {
                y.exp()?.mul_add(grad.sum(Keep(axis))?.neg()?, grad)
            }));
        };
        let x = dense(self)?;
        let y = x.written_by(|y| launch!(tasks, log_softmax(lines, x.elements()?, y)))?;
        Ok(y.clone().with_unary_gradient(self, move |grad| {
            let grad = dense(grad)?;
            let (y, values) = (y.elements()?, grad.elements()?);
            grad.written_by(|it| launch!(tasks, log_softmax_backward(lines, y, values, it)))
        }))
    }

    /// The cross-entropy of each line of logits along an axis, in the shape of `targets`, which has
    /// length 1 there. It is `None` for lines that do not suit the kernel.
    pub(crate) fn cross_entropy_of_lines(
        &self,
        axis: usize,
        targets: &Self,
        smoothing: f32,
    ) -> Result<Option<Self>> {
        let Some((tasks, lines)) = self.lines(axis) else {
            return Ok(None);
        };
        let x = dense(self)?;
        let addresses = x.addresses("cross_entropy", targets, x.layout.around(axis))?;
        let mut saved = x.device().alloc::<[f32; 2]>([targets.numel()])?;
        let losses = targets.written_by(|losses| {
            let (x, targets) = (x.elements()?, addresses.words()?);
            let saved = saved.view_mut().overwritten();
            launch!(
                tasks,
                cross_entropy(lines, smoothing, x, targets, saved, losses)
            )
        })?;
        Ok(Some(losses.with_unary_gradient(self, move |grad| {
            let grad = dense(grad)?;
            let (input, grad, targets) = (x.elements()?, grad.elements()?, addresses.words()?);
            x.written_by(|it| {
                launch!(
                    tasks,
                    cross_entropy_backward(lines, smoothing, input, grad, targets, &saved, it)
                )
            })
        })))
    }

    fn lines(&self, axis: usize) -> Option<(Tasks, shared::Lines)> {
        let (tasks, lines) = Tasks::of_lines(self.device(), self.layout.around(axis))?;
        Some((tasks, cast(lines)))
    }

    fn minus_max(&self, axis: usize) -> Result<Self> {
        let x = self.detach();
        match self.numel() {
            0 => Ok(x),
            _ => x.sub(x.max(Keep(axis))?),
        }
    }
}

/// The gradient of the input, given the contiguous output `y` and its gradient.
pub(in crate::ops) fn softmax_backward(y: &Tensor, grad: &Tensor, axis: usize) -> Result<Tensor> {
    let Some((tasks, lines)) = y.lines(axis) else {
        return grad.sub(grad.sum_of_products(y, &axis)?)?.mul(y);
    };
    let grad = dense(grad)?;
    y.written_by(|it| {
        launch!(
            tasks,
            softmax_backward(lines, y.elements()?, grad.elements()?, it)
        )
    })
}
