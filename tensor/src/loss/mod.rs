//! The usual losses. Each gives one number, unless its [`Reduction`] is `None`.

mod classes;

use crate::{Error, Result, Tensor};
pub use classes::{ClassOptions, cross_entropy, nll};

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
    of_pair("mse", input, target, |x, y| {
        reduction.of(x.sub(y)?.square()?)
    })
}

/// The absolute error.
pub fn l1(input: &Tensor, target: &Tensor, reduction: Reduction) -> Result<Tensor> {
    of_pair("l1", input, target, |x, y| reduction.of(x.sub(y)?.abs()?))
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
    of_pair("smooth_l1", input, target, |x, y| {
        let size = x.sub(y)?.abs()?;
        if beta == 0.0 {
            return reduction.of(size);
        }
        let near = size.clamp(0, beta)?;
        reduction.of(near.square()?.mul_add(0.5 / beta, size.sub(&near)?)?)
    })
}

/// The cross-entropy of `sigmoid(logits)` against probabilities, without overflow.
pub fn binary_cross_entropy_with_logits(
    logits: &Tensor,
    target: &Tensor,
    reduction: Reduction,
) -> Result<Tensor> {
    of_pair(
        "binary_cross_entropy_with_logits",
        logits,
        target,
        |x, y| {
            // Two terms that are never negative, so that neither cancels the other.
            let if_false = x.softplus()?.mul((1.0 - y)?)?;
            reduction.of(x.neg()?.softplus()?.mul_add(y, if_false)?)
        },
    )
}

/// Checks an input and a target, and computes their loss in `f32`.
fn of_pair(
    name: &'static str,
    input: &Tensor,
    target: &Tensor,
    loss: impl FnOnce(&Tensor, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    expect_pair(name, input, target)?;
    input.in_full_precision(|input| loss(input, &target.widened()?))
}

/// Broadcasting (n, 1) against (n) would silently compare every pair.
fn expect_pair(name: &'static str, input: &Tensor, target: &Tensor) -> Result<()> {
    input.expect_floats(name)?;
    input.expect_alike_or_f32(name, target)?;
    input.expect_same_shape(name, target)
}
