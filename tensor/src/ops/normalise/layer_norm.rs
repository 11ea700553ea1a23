//! Layer norm, RMS norm, and standardising over any axes.

use tripod::bytemuck::cast;
use tripod::{Buffer, View};

use super::{Tasks, dense, expect_epsilon, launch};
use crate::axes::AxisSet;
use crate::{Axes, Error, Keep, Result, Tensor};

tripod::kernels! {
    mod shared = [
        "kernels/normalise/shared.wgsl",
        "kernels/normalise/lines.wgsl",
        "kernels/normalise/layer_norm.wgsl",
    ];
    mod alone = [
        "kernels/normalise/alone.wgsl",
        "kernels/normalise/lines.wgsl",
        "kernels/normalise/layer_norm.wgsl",
    ];
    mod affine = "kernels/normalise/affine_gradient.wgsl";
}

/// The fewest rows that one invocation adds for the gradients of the weight and the bias.
const MIN_CHUNK: usize = 16;

#[derive(Clone, Copy)]
struct Norm<'a> {
    name: &'static str,
    epsilon: f32,
    centres: bool,
    weight: Option<&'a Tensor>,
    /// There is none without a weight.
    bias: Option<&'a Tensor>,
}

impl Tensor {
    /// `(self - mean) / sqrt(variance + epsilon)` over these axes.
    pub fn standardize(&self, axes: impl Axes, epsilon: f32) -> Result<Self> {
        let norm = Norm {
            name: "standardize",
            epsilon,
            centres: true,
            weight: None,
            bias: None,
        };
        norm.over(self, self.axes(norm.name, &axes)?)
    }

    /// Standardises over the last axes, whose shape `weight` and `bias` have, and then scales and
    /// shifts by those.
    pub fn layer_norm(&self, weight: &Self, bias: Option<&Self>, epsilon: f32) -> Result<Self> {
        let norm = Norm {
            name: "layer_norm",
            epsilon,
            centres: true,
            weight: Some(weight),
            bias,
        };
        norm.over_shape_of(self, weight)
    }

    /// `self / sqrt(mean(self²) + epsilon) * weight`, over the last axes, whose shape `weight` has.
    pub fn rms_norm(&self, weight: &Self, epsilon: f32) -> Result<Self> {
        let norm = Norm {
            name: "rms_norm",
            epsilon,
            centres: false,
            weight: Some(weight),
            bias: None,
        };
        norm.over_shape_of(self, weight)
    }
}

impl Norm<'_> {
    fn over_shape_of(self, input: &Tensor, weight: &Tensor) -> Result<Tensor> {
        input.expect_floats(self.name)?;
        input.expect_alike_or_f32(self.name, weight)?;
        if !input.shape().ends_with(weight.shape()) {
            let rule = "the input must end in the layer's shape";
            return Err(Error::shapes(
                self.name,
                input.shape(),
                weight.shape(),
                rule,
            ));
        }
        if let Some(bias) = self.bias {
            weight.expect_alike(self.name, bias)?;
            weight.expect_same_shape(self.name, bias)?;
        }
        let last = input.rank() - weight.rank()..input.rank();
        self.over(input, AxisSet(last.map(|axis| 1 << axis).sum()))
    }

    fn over(self, input: &Tensor, axes: AxisSet) -> Result<Tensor> {
        input.expect_floats(self.name)?;
        expect_epsilon(self.name, self.epsilon)?;
        let sizes = input.layout.around_run(axes);
        let [weight, bias] = [self.weight, self.bias].map(|it| it.map(Tensor::widened).transpose());
        let (weight, bias) = (weight?, bias?);
        let norm = Norm {
            weight: weight.as_ref(),
            bias: bias.as_ref(),
            ..self
        };
        input.in_full_precision(|input| {
            match sizes.and_then(|it| Tasks::of_lines(input.device(), it)) {
                Some((tasks, lines)) => norm.of_lines(input, tasks, cast(lines)),
                None => norm.of_reductions(input, axes),
            }
        })
    }

    /// For axes that are not neighbours, and for very long lines.
    fn of_reductions(self, input: &Tensor, axes: AxisSet) -> Result<Tensor> {
        let x = input.detach();
        let centred = if self.centres { x.centred(axes)? } else { x };
        let (count, centres) = (input.count(axes), self.centres);
        let variance = centred.sum_of_products(&centred, &axes)?.div(count)?;
        let scale = variance.add(self.epsilon)?.rsqrt()?;
        let standard = centred.mul(&scale)?;
        let standard = standard.clone().with_unary_gradient(input, move |grad| {
            let slope = grad
                .sum_of_products(&standard, &axes)?
                .div(-(count as f64))?;
            let grad = if centres {
                &grad.sub(grad.mean(Keep(axes))?)?
            } else {
                grad
            };
            standard.mul_add(slope, grad)?.mul(&scale)
        });
        match (self.weight, self.bias) {
            (Some(weight), Some(bias)) => standard.mul_add(weight, bias),
            (Some(weight), None) => standard.mul(weight),
            (None, _) => Ok(standard),
        }
    }

    fn of_lines(self, input: &Tensor, tasks: Tasks, lines: shared::Lines) -> Result<Tensor> {
        let flags = [self.centres, self.weight.is_some(), self.bias.is_some()].map(u32::from);
        let norm = shared::Norm::new(self.epsilon, flags[0], flags[1], flags[2]);
        // A binding that is not used must still be given something.
        let x = dense(input)?;
        let (weight, bias) = (
            dense(self.weight.unwrap_or(&x))?,
            dense(self.bias.unwrap_or(&x))?,
        );
        let mut saved = x.device().alloc::<[f32; 2]>([lines.count as usize])?;
        let output = x.written_by(|y| {
            let (x, weight, bias) = (x.elements()?, weight.elements()?, bias.elements()?);
            launch!(
                tasks,
                layer_norm(
                    lines,
                    norm,
                    x,
                    weight,
                    bias,
                    saved.view_mut().overwritten(),
                    y
                )
            )
        })?;
        let inputs = [Some(input), self.weight, self.bias];
        Ok(output.with_gradient(inputs, move |grad, wanted| {
            let grad = dense(grad)?;
            let (input, weights, grad) = (x.elements()?, weight.elements()?, grad.elements()?);
            let of_input = || {
                x.written_by(|it| {
                    launch!(
                        tasks,
                        layer_norm_backward(lines, norm, input, weights, grad, &saved, it)
                    )
                })
            };
            let [of_weight, of_bias] = match wanted[1] || wanted[2] {
                true => affine_gradients(&weight, input, grad, &saved)?.map(Some),
                false => [None, None],
            };
            Ok([wanted[0].then(of_input).transpose()?, of_weight, of_bias])
        }))
    }
}

/// The gradients of the weight and the bias.
fn affine_gradients(
    weight: &Tensor,
    input: View<'_, f32>,
    grad: View<'_, f32>,
    saved: &Buffer<[f32; 2]>,
) -> Result<[Tensor; 2]> {
    let (device, rows, columns) = (weight.device(), saved.len(), weight.numel());
    // So neither kernel has a long sum.
    let chunk = rows.isqrt().max(MIN_CHUNK);
    let chunks = rows.div_ceil(chunk);
    let sizes = affine::Columns::new(rows as u32, columns as u32, chunk as u32, chunks as u32);
    let mut sums = device.alloc::<[f32; 2]>([chunks, columns])?;
    let call =
        affine::layer_norm_affine_sums(sizes, input, grad, saved, sums.view_mut().overwritten());
    device.enqueue(call.over([columns, chunks]))?;
    let mut of_bias = device.alloc::<f32>(weight.shape())?;
    let of_weight = weight.written_by(|of_weight| {
        let of_bias = of_bias.view_mut().overwritten();
        device.enqueue(
            affine::layer_norm_affine_gradient(sizes, &sums, of_weight, of_bias).over(columns),
        )
    })?;
    Ok([
        of_weight,
        Tensor::from_buffer(device, of_bias, weight.shape())?,
    ])
}
