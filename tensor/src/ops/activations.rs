//! Activation functions, softmax and dropout.

use std::f32::consts::FRAC_1_SQRT_2;

use super::strided::op;
use crate::{Axis, DType, Error, Keep, Result, Rng, Tensor};

impl Tensor {
    /// `max(self, 0)`. NaN propagates.
    pub fn relu(&self) -> Result<Self> {
        // The backward pass saves the output and not the input, because the next layer saves it
        // anyway.
        let y = self.relu_backward("relu", self, 0.0)?;
        Ok(y.clone()
            .with_unary_gradient(self, move |grad| y.relu_backward("relu", grad, 0.0)))
    }

    /// `self` where it is positive, and `slope * self` elsewhere.
    pub fn leaky_relu(&self, slope: f32) -> Result<Self> {
        let (y, x) = (
            self.relu_backward("leaky_relu", self, slope)?,
            self.detach(),
        );
        Ok(y.with_unary_gradient(self, move |grad| x.relu_backward("leaky_relu", grad, slope)))
    }

    /// `values` where this is positive or NaN, and `slope * values` elsewhere, with no gradient.
    /// With this tensor as `values`, it is the forward pass too.
    pub(crate) fn relu_backward(
        &self,
        name: &'static str,
        values: &Self,
        slope: f32,
    ) -> Result<Self> {
        self.expect_dtype(name, DType::F32)?;
        self.apply(
            name,
            op::RELU_BACKWARD,
            [self.into(), values.into(), f64::from(slope).into()],
        )
    }

    /// The hyperbolic tangent.
    pub fn tanh(&self) -> Result<Self> {
        self.unary_saving_output("tanh", op::TANH, |grad, y| grad.mul((1.0 - y.square()?)?))
    }

    /// `1 / (1 + exp(-self))`.
    pub fn sigmoid(&self) -> Result<Self> {
        self.unary_saving_output("sigmoid", op::SIGMOID, |grad, y| {
            grad.mul(y)?.mul((1.0 - y)?)
        })
    }

    /// `log(1 + exp(self))`, without overflow.
    pub fn softplus(&self) -> Result<Self> {
        self.unary_saving_input("softplus", op::SOFTPLUS, |grad, x| grad.mul(x.sigmoid()?))
    }

    /// `self * sigmoid(self)`.
    pub fn silu(&self) -> Result<Self> {
        self.mul(self.sigmoid()?)
    }

    /// `self` times the standard normal distribution function of `self`.
    pub fn gelu(&self) -> Result<Self> {
        self.mul(self.mul(FRAC_1_SQRT_2)?.erf()?.mul_add(0.5, 0.5)?)
    }

    /// Exponentials that add up to 1 along an axis.
    pub fn softmax(&self, axis: impl Axis) -> Result<Self> {
        let axis = self.axis("softmax", axis)?;
        let powers = self.minus_max("softmax", axis)?.exp()?;
        let y = powers.div(powers.sum(Keep(axis))?)?;
        Ok(y.clone().with_unary_gradient(self, move |grad| {
            grad.sub(grad.sum_of_products(&y, &axis)?)?.mul(&y)
        }))
    }

    /// The logarithm of [`Self::softmax`], without its rounding and underflow.
    pub fn log_softmax(&self, axis: impl Axis) -> Result<Self> {
        let axis = self.axis("log_softmax", axis)?;
        // The maximum is subtracted first, because the logarithm would be rounded away if it were
        // added to a large one.
        let shifted = self.minus_max("log_softmax", axis)?;
        let y = shifted.sub(shifted.exp()?.sum(Keep(axis))?.log()?)?;
        Ok(y.clone().with_unary_gradient(self, move |grad| {
            y.exp()?.mul_add(grad.sum(Keep(axis))?.neg()?, grad)
        }))
    }

    fn minus_max(&self, name: &'static str, axis: usize) -> Result<Self> {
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
