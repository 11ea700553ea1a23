//! The usual losses. Each gives one number, unless its [`Reduction`] is `None`.

use crate::{DType, Error, Result, Tensor};

/// How the losses of the elements become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// Their mean, which is NaN if there are none.
    Mean,
    /// Their sum.
    Sum,
    /// They stay apart, for you to weight or mask.
    None,
}

impl Reduction {
    fn of(self, losses: Tensor) -> Result<Tensor> {
        match self {
            Self::Mean => losses.mean(..),
            Self::Sum => losses.sum(..),
            Self::None => Ok(losses),
        }
    }
}

/// The squared error.
pub fn mse(input: &Tensor, target: &Tensor, reduction: Reduction) -> Result<Tensor> {
    reduction.of(difference("mse", input, target)?.square()?)
}

/// The absolute error.
pub fn l1(input: &Tensor, target: &Tensor, reduction: Reduction) -> Result<Tensor> {
    reduction.of(difference("l1", input, target)?.abs()?)
}

/// The absolute error, rounded to a parabola within `beta` of zero. Times `beta`, it is Huber's.
pub fn smooth_l1(
    input: &Tensor,
    target: &Tensor,
    beta: f32,
    reduction: Reduction,
) -> Result<Tensor> {
    if !(0.0..f32::INFINITY).contains(&beta) {
        return Err(Error::invalid(
            "smooth_l1",
            format!("beta is {beta}, not 0 or more"),
        ));
    }
    let size = difference("smooth_l1", input, target)?.abs()?;
    if beta == 0.0 {
        return reduction.of(size);
    }
    let near = size.clamp(0, beta)?;
    reduction.of(near.square()?.mul_add(0.5 / beta, size.sub(&near)?)?)
}

/// The cross-entropy of `sigmoid(logits)` against probabilities, without overflow.
pub fn binary_cross_entropy_with_logits(
    logits: &Tensor,
    target: &Tensor,
    reduction: Reduction,
) -> Result<Tensor> {
    expect_pair("binary_cross_entropy_with_logits", logits, target)?;
    // Two terms that are never negative, so that neither cancels the other.
    let if_false = logits.softplus()?.mul((1.0 - target)?)?;
    reduction.of(logits.neg()?.softplus()?.mul_add(target, if_false)?)
}

/// The cross-entropy of `softmax(logits)`, whose classes are along axis 1, or along the only one.
///
/// The target is either class indexes, in the logits' shape without that axis, or `f32`
/// probabilities in their whole shape.
pub fn cross_entropy(logits: &Tensor, target: &Tensor, reduction: Reduction) -> Result<Tensor> {
    const NAME: &str = "cross_entropy";
    logits.expect_dtype(NAME, DType::F32)?;
    let axis = class_axis(NAME, logits)?;
    let logs = logits.log_softmax(axis)?;
    if target.dtype() != DType::F32 {
        return reduction.of(picked(NAME, &logs, target)?);
    }
    expect_pair(NAME, logits, target)?;
    // An impossible class costs nothing if it is not asked for.
    let is_free = target.eq(0)?.and(logs.eq(f32::NEG_INFINITY)?)?;
    reduction.of(logs
        .masked_fill(&is_free, 0)?
        .mul(target)?
        .sum(axis)?
        .neg()?)
}

/// The negative log-likelihood of class indexes, given the output of `log_softmax`.
pub fn nll(log_probabilities: &Tensor, classes: &Tensor, reduction: Reduction) -> Result<Tensor> {
    log_probabilities.expect_dtype("nll", DType::F32)?;
    reduction.of(picked("nll", log_probabilities, classes)?)
}

fn class_axis(name: &'static str, scores: &Tensor) -> Result<usize> {
    scores.axis(name, usize::from(scores.rank() > 1))
}

fn picked(name: &'static str, logs: &Tensor, classes: &Tensor) -> Result<Tensor> {
    let axis = class_axis(name, logs)?;
    let others = logs
        .layout
        .picked((0..logs.rank()).filter(|&other| other != axis));
    if classes.shape() != others.shape() {
        let rule = "the target must have the scores' shape without the axis of classes";
        return Err(Error::shapes(name, logs.shape(), classes.shape(), rule));
    }
    logs.gather_as(name, axis, &classes.unsqueeze(axis)?)?
        .squeeze(axis)?
        .neg()
}

fn difference(name: &'static str, input: &Tensor, target: &Tensor) -> Result<Tensor> {
    expect_pair(name, input, target)?;
    input.sub(target)
}

/// Broadcasting (n, 1) against (n) would silently compare every pair.
fn expect_pair(name: &'static str, input: &Tensor, target: &Tensor) -> Result<()> {
    input.expect_dtype(name, DType::F32)?;
    input.expect_alike(name, target)?;
    input.expect_same_shape(name, target)
}
