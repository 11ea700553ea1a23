//! Activation functions and dropout.

use crate::fusion::Op;
use crate::{Error, Result, Rng, Tensor};

impl Tensor {
    /// `max(self, 0)`. NaN propagates.
    pub fn relu(&self) -> Result<Self> {
        // The backward pass saves the output and not the input, because the next layer saves it
        // anyway.
        self.expect_floats("relu")?;
        let y = self.apply("relu", Op::Relu, [self.into(); 2])?;
        Ok(y.clone().with_unary_gradient(self, move |grad| {
            y.relu_backward("relu_backward", grad, 0.0)
        }))
    }

    /// `self` where it is positive, and `slope * self` elsewhere.
    pub fn leaky_relu(&self, slope: f32) -> Result<Self> {
        let (y, x) = (
            self.relu_backward("leaky_relu", self, slope)?,
            self.detach(),
        );
        Ok(y.with_unary_gradient(self, move |grad| {
            x.relu_backward("leaky_relu_backward", grad, slope)
        }))
    }

    /// `values` where this is positive or NaN, and `slope * values` elsewhere, with no gradient.
    /// With this tensor as `values`, it is the forward pass too.
    pub(crate) fn relu_backward(
        &self,
        name: &'static str,
        values: &Self,
        slope: f32,
    ) -> Result<Self> {
        self.expect_floats(name)?;
        self.apply(
            name,
            Op::LeakyRelu,
            [self.into(), values.into(), f64::from(slope).into()],
        )
    }

    /// The hyperbolic tangent.
    pub fn tanh(&self) -> Result<Self> {
        self.unary_saving_output("tanh", Op::Tanh, |grad, y| grad.mul((1.0 - y.square()?)?))
    }

    /// `1 / (1 + exp(-self))`.
    pub fn sigmoid(&self) -> Result<Self> {
        self.unary_saving_output("sigmoid", Op::Sigmoid, |grad, y| {
            grad.mul(y)?.mul((1.0 - y)?)
        })
    }

    /// `log(1 + exp(self))`, without overflow.
    pub fn softplus(&self) -> Result<Self> {
        self.unary_saving_input("softplus", Op::Softplus, |grad, x| grad.mul(x.sigmoid()?))
    }

    /// `self * sigmoid(self)`.
    pub fn silu(&self) -> Result<Self> {
        self.in_32_bits(|x| x.mul(x.sigmoid()?))
    }

    /// `self` times the standard normal distribution function of `self`.
    pub fn gelu(&self) -> Result<Self> {
        self.unary_saving_input("gelu", Op::Gelu, |grad, x| {
            x.apply("gelu_backward", Op::GeluBackward, [x.into(), grad.into()])
        })
    }

    /// GPT-2's approximation of [`Self::gelu`], which is PyTorch's `approximate="tanh"`.
    #[doc(alias = "gelu_new", alias = "gelu_pytorch_tanh")]
    pub fn gelu_tanh(&self) -> Result<Self> {
        // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel, and 2u is LINEAR * x + CUBIC * x³.
        const LINEAR: f32 = 1.595_769;
        const CUBIC: f32 = 0.044_715 * LINEAR;
        fn bounded_and_gate(x: &Tensor) -> Result<[Tensor; 2]> {
            // Beyond this the gate is 0 or 1, and the cube could overflow.
            let x = x.widened()?.maximum(-12)?.minimum(12)?;
            let gate = x.square()?.mul_add(CUBIC, LINEAR)?.mul(&x)?.sigmoid()?;
            Ok([x, gate])
        }
        self.expect_floats("gelu_tanh")?;
        let x = self.detach();
        let y = x.in_32_bits(|x| x.mul(&bounded_and_gate(x)?[1]))?;
        Ok(y.with_unary_gradient(self, move |grad| {
            let [x, gate] = bounded_and_gate(&x)?;
            let slope = x.square()?.mul_add(3.0 * CUBIC, LINEAR)?.mul(&x)?;
            slope
                .mul_add((1.0 - &gate)?, 1)?
                .mul(gate)?
                .mul(grad.widened()?)
        }))
    }

    /// Zeroes each element with this probability, and scales the rest to keep the mean. A seed
    /// drops the same ones on every device.
    pub fn dropout(&self, probability: f32, rng: &mut Rng) -> Result<Self> {
        self.expect_floats("dropout")?;
        expect_probability("dropout", probability)?;
        if probability == 0.0 {
            return Ok(self.clone());
        }
        let is_kept = Self::rand(self.device(), self.shape(), rng)?.ge(probability)?;
        self.in_32_bits(|x| x.mul(is_kept.where_cond(1.0 / (1.0 - probability), 0)?))
    }
}

pub(crate) fn expect_probability(name: &'static str, probability: f32) -> Result<()> {
    if (0.0..=1.0).contains(&probability) {
        return Ok(());
    }
    let problem = format!("the probability {probability} is not between 0 and 1");
    Err(Error::invalid(name, problem))
}
