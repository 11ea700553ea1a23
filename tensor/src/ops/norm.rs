//! Shifting and scaling to a mean of 0 and a variance of 1.

use super::elementwise::unbroadcast;
use crate::axes::AxisSet;
use crate::layout::Shape;
use crate::{Axes, DType, Error, Keep, Result, Tensor};

/// A standardised tensor, and the statistics that it had, with their axes kept.
pub(crate) struct Standardised {
    pub(crate) output: Tensor,
    pub(crate) mean: Tensor,
    pub(crate) variance: Tensor,
}

pub(super) fn expect_epsilon(name: &'static str, epsilon: f32) -> Result<()> {
    match epsilon >= 0.0 {
        true => Ok(()),
        false => Err(Error::invalid(
            name,
            format!("epsilon is {epsilon}, not 0 or more"),
        )),
    }
}

impl Tensor {
    /// `(self - mean) / sqrt(variance + epsilon)` over these axes. It is the core of
    /// [`crate::nn::BatchNorm`] and [`crate::nn::LayerNorm`], and of group and instance norm.
    pub fn standardize(&self, axes: impl Axes, epsilon: f32) -> Result<Self> {
        let axes = self.axes("standardize", &axes)?;
        Ok(self
            .standardised("standardize", axes, epsilon, None)?
            .output)
    }

    /// The same, and then times a weight and plus a bias that do not vary along the axes.
    pub(crate) fn standardised(
        &self,
        name: &'static str,
        axes: AxisSet,
        epsilon: f32,
        affine: Option<[&Self; 2]>,
    ) -> Result<Standardised> {
        self.expect_dtype(name, DType::F32)?;
        expect_epsilon(name, epsilon)?;
        let (x, count) = (self.detach().contiguous()?, self.count(axes));
        let mean = x.mean(Keep(axes))?;
        let centred = x.sub(&mean)?;
        let variance = centred.sum_of_products(&centred, &axes)?.div(count)?;
        let scale = variance.add(epsilon)?.rsqrt()?;
        let (gain, output) = match affine {
            None => (scale.clone(), centred.mul(&scale)?),
            Some([weight, bias]) => {
                let gain = scale.mul(weight.detach())?;
                (gain.clone(), centred.mul_add(&gain, bias.detach())?)
            }
        };
        let [weight, bias] = affine.map_or([None; 2], |pair| pair.map(Some));
        let affine_shape = Shape::from_slice(weight.map_or(&[], Self::shape));
        let output = output.with_gradient([Some(self), weight, bias], move |grad, wanted| {
            let grad = grad.contiguous()?;
            let of_bias = grad.sum(Keep(axes))?;
            let of_weight = grad.sum_of_products(&centred, &axes)?.mul(&scale)?;
            let of_input = || {
                let share = gain.div(-(count as f64))?;
                let slope = of_weight.mul(&scale)?.mul(&share)?;
                grad.mul_add(&gain, centred.mul_add(slope, of_bias.mul(&share)?)?)
            };
            Ok([
                wanted[0].then(of_input).transpose()?,
                unbroadcast(wanted[1], &affine_shape, || Ok(of_weight.clone()))?,
                unbroadcast(wanted[2], &affine_shape, || Ok(of_bias.clone()))?,
            ])
        });
        Ok(Standardised {
            output,
            mean,
            variance,
        })
    }
}
