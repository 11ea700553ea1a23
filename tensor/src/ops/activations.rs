//! The functions between a network's layers.

use std::f32::consts::FRAC_1_SQRT_2;

use super::walk::op;
use crate::{Axis, DType, Error, Keep, Result, Rng, Tensor};

impl Tensor {
    /// `max(self, 0)`. NaN stays.
    pub fn relu(&self) -> Result<Self> {
        // The output is kept, because the next layer keeps it anyway.
        let y = self.gated("relu", self, 0.0)?;
        Ok(y.clone()
            .with_unary_gradient(self, move |grad| y.gated("relu", grad, 0.0)))
    }

    /// `self` where it is positive, and `slope * self` elsewhere.
    pub fn leaky_relu(&self, slope: f32) -> Result<Self> {
        let (y, x) = (self.gated("leaky_relu", self, slope)?, self.detach());
        Ok(y.with_unary_gradient(self, move |grad| x.gated("leaky_relu", grad, slope)))
    }

    /// `values` where this is positive or NaN, and `slope * values` elsewhere, with no gradient.
    pub(crate) fn gated(&self, name: &'static str, values: &Self, slope: f32) -> Result<Self> {
        self.expect_dtype(name, DType::F32)?;
        self.apply(
            name,
            op::GATE,
            [self.into(), values.into(), f64::from(slope).into()],
        )
    }

    /// The hyperbolic tangent.
    pub fn tanh(&self) -> Result<Self> {
        self.by_output("tanh", op::TANH, |grad, y| grad.mul((1.0 - y.square()?)?))
    }

    /// `1 / (1 + exp(-self))`.
    pub fn sigmoid(&self) -> Result<Self> {
        self.by_output("sigmoid", op::SIGMOID, |grad, y| {
            grad.mul(y)?.mul((1.0 - y)?)
        })
    }

    /// `log(1 + exp(self))`, without overflow.
    pub fn softplus(&self) -> Result<Self> {
        self.by_input("softplus", op::SOFTPLUS, |grad, x| grad.mul(x.sigmoid()?))
    }

    /// `self * sigmoid(self)`.
    pub fn silu(&self) -> Result<Self> {
        self.mul(self.sigmoid()?)
    }

    /// `self` times the normal distribution's share below it.
    pub fn gelu(&self) -> Result<Self> {
        self.mul(self.mul(FRAC_1_SQRT_2)?.erf()?.mul_add(0.5, 0.5)?)
    }

    /// Exponentials that add up to 1 along an axis.
    pub fn softmax(&self, axis: impl Axis) -> Result<Self> {
        let axis = self.axis("softmax", axis)?;
        let powers = self.below_maximum("softmax", axis)?.exp()?;
        let y = powers.div(powers.sum(Keep(axis))?)?;
        Ok(y.clone().with_unary_gradient(self, move |grad| {
            grad.sub(grad.sum_of_products(&y, &axis)?)?.mul(&y)
        }))
    }

    /// The logarithm of [`Self::softmax`], without its rounding and underflow.
    pub fn log_softmax(&self, axis: impl Axis) -> Result<Self> {
        let axis = self.axis("log_softmax", axis)?;
        // Adding the maximum back to the logarithm first would lose it beside large logits.
        let shifted = self.below_maximum("log_softmax", axis)?;
        let y = shifted.sub(shifted.exp()?.sum(Keep(axis))?.log()?)?;
        Ok(y.clone().with_unary_gradient(self, move |grad| {
            y.exp()?.mul_add(grad.sum(Keep(axis))?.neg()?, grad)
        }))
    }

    fn below_maximum(&self, name: &'static str, axis: usize) -> Result<Self> {
        self.expect_dtype(name, DType::F32)?;
        let x = self.detach();
        match self.numel() {
            0 => Ok(x),
            _ => x.sub(x.max(Keep(axis))?),
        }
    }

    /// Zeroes each element with this probability, and scales the rest to keep the mean. A seed
    /// drops the same ones on every device.
    pub fn dropout(&self, probability: f32, rng: &mut Rng) -> Result<Self> {
        self.expect_dtype("dropout", DType::F32)?;
        if !(0.0..=1.0).contains(&probability) {
            let problem = format!("the probability {probability} is not between 0 and 1");
            return Err(Error::invalid("dropout", problem));
        }
        if probability == 0.0 {
            return Ok(self.clone());
        }
        let is_kept = Self::rand(self.device(), self.shape(), rng)?.ge(probability)?;
        self.mul(is_kept.where_cond(1.0 / (1.0 - probability), 0)?)
    }
}
