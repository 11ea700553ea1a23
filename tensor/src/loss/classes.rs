//! Classification losses.

use super::{Reduction, expect_pair};
use crate::layout::Shape;
use crate::{DType, Error, Result, Tensor};

/// What [`cross_entropy`] and [`nll`] take. A plain [`Reduction`] converts to it.
#[derive(Clone, Debug)]
#[must_use]
pub struct ClassOptions {
    reduction: Reduction,
    ignore_index: Option<i32>,
    weights: Option<Tensor>,
    label_smoothing: f32,
}

impl From<Reduction> for ClassOptions {
    fn from(reduction: Reduction) -> Self {
        Self::new(reduction)
    }
}

impl ClassOptions {
    /// Every class counts alike, none is ignored, and nothing is smoothed.
    pub fn new(reduction: Reduction) -> Self {
        Self {
            reduction,
            ignore_index: None,
            weights: None,
            label_smoothing: 0.0,
        }
    }

    /// A target with this index, such as -100 for padding, costs nothing and is left out of a mean.
    pub fn ignore_index(mut self, index: i32) -> Self {
        self.ignore_index = Some(index);
        self
    }

    /// A factor for each class. A mean over class indexes is divided by the sum of theirs.
    pub fn weights(mut self, weights: &Tensor) -> Self {
        self.weights = Some(weights.clone());
        self
    }

    /// Spreads this share of each target evenly over all the classes.
    pub fn label_smoothing(mut self, share: f32) -> Self {
        self.label_smoothing = share;
        self
    }
}

/// The cross-entropy of `softmax(logits)`, whose classes are along axis 1, or along the only one.
///
/// The target is either class indexes, in the logits' shape without that axis, or
/// probabilities in their whole shape.
pub fn cross_entropy(
    logits: &Tensor,
    target: &Tensor,
    options: impl Into<ClassOptions>,
) -> Result<Tensor> {
    let options = options.into();
    logits.in_full_precision(|it| likelihood("cross_entropy", Scores::Logits(it), target, options))
}

/// The same, given the output of `log_softmax`.
pub fn nll(
    log_probabilities: &Tensor,
    target: &Tensor,
    options: impl Into<ClassOptions>,
) -> Result<Tensor> {
    let options = options.into();
    log_probabilities.in_full_precision(|it| likelihood("nll", Scores::Logs(it), target, options))
}

#[derive(Clone, Copy)]
enum Scores<'a> {
    Logits(&'a Tensor),
    Logs(&'a Tensor),
}

fn likelihood(
    name: &'static str,
    given: Scores<'_>,
    target: &Tensor,
    mut options: ClassOptions,
) -> Result<Tensor> {
    options.weights = options.weights.map(|it| it.widened()).transpose()?;
    let (Scores::Logits(scores) | Scores::Logs(scores)) = given;
    scores.expect_floats(name)?;
    let axis = scores.axis(name, usize::from(scores.rank() > 1))?;
    let smoothing = options.label_smoothing;
    if !(0.0..=1.0).contains(&smoothing) {
        let problem = format!("the label smoothing {smoothing} is not between 0 and 1");
        return Err(Error::invalid(name, problem));
    }
    if let Some(weights) = &options.weights {
        if weights.shape() != &scores.shape()[axis..=axis] {
            let rule = "there must be one weight for each class";
            return Err(Error::shapes(name, scores.shape(), weights.shape(), rule));
        }
        scores.expect_alike(name, weights)?;
    }
    let logs = || match given {
        Scores::Logits(logits) => logits.log_softmax(axis),
        Scores::Logs(logs) => Ok(logs.clone()),
    };
    let costs = |logs: &Tensor| match &options.weights {
        None => logs.neg(),
        Some(weights) => {
            let mut along = Shape::from_elem(1, logs.rank() - axis);
            along[0] = weights.numel();
            logs.mul(weights.neg()?.reshape(along)?)
        }
    };
    let smoothed = |losses: Tensor, costs: &Tensor| match smoothing > 0.0 {
        true => losses.mul_add(1.0 - smoothing, costs.mean(axis)?.mul(smoothing)?),
        false => Ok(losses),
    };

    if target.dtype().is_float() {
        let target = &target.widened()?;
        expect_pair(name, scores, target)?;
        if options.ignore_index.is_some() {
            let problem = "only class indexes can be ignored, not probabilities";
            return Err(Error::invalid(name, problem));
        }
        // A class with a log-probability of -∞ and a target of 0 must add 0, not NaN.
        let logs = logs()?;
        let (is_free, costs) = (
            target.eq(0)?.and(logs.eq(f32::NEG_INFINITY)?)?,
            costs(&logs)?,
        );
        let losses = costs.masked_fill(&is_free, 0)?.mul(target)?.sum(axis)?;
        return options.reduction.of(smoothed(losses, &costs)?);
    }

    target.expect_integers(name)?;
    let others = (0..scores.rank()).filter(|&other| other != axis);
    if target.shape() != scores.layout.select_axes(others).shape() {
        let rule = "the target must have the scores' shape without the axis of classes";
        return Err(Error::shapes(name, scores.shape(), target.shape(), rule));
    }
    let is_ignored = options
        .ignore_index
        .map(|index| target.cast(DType::I32)?.eq(index))
        .transpose()?;
    let unless_ignored = |values: Tensor| match &is_ignored {
        Some(is_ignored) => values.masked_fill(is_ignored, 0),
        None => Ok(values),
    };
    let classes = unless_ignored(target.clone())?;
    let column = classes.unsqueeze(axis)?;
    let fused = match given {
        // Smoothing would weight each class's share by its own weight.
        Scores::Logits(logits) if smoothing == 0.0 || options.weights.is_none() => {
            logits.cross_entropy_of_lines(axis, &column, smoothing)?
        }
        _ => None,
    };
    let losses = unless_ignored(match (fused, &options.weights) {
        (Some(losses), None) => losses.squeeze(axis)?,
        (Some(losses), Some(weights)) => losses
            .squeeze(axis)?
            .mul(weights.index_select(0, &classes)?)?,
        (None, _) => {
            let costs = costs(&logs()?)?;
            smoothed(costs.gather_as(name, axis, &column)?.squeeze(axis)?, &costs)?
        }
    })?;
    match (options.reduction, &options.weights, &is_ignored) {
        (Reduction::Mean, Some(weights), _) => losses
            .sum(..)?
            .div(unless_ignored(weights.index_select(0, &classes)?)?.sum(..)?),
        (Reduction::Mean, None, Some(is_ignored)) => {
            losses.sum(..)?.div(is_ignored.where_cond(0, 1)?.sum(..)?)
        }
        (reduction, ..) => reduction.of(losses),
    }
}
