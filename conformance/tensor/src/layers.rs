//! Softmax, the norms and the losses.

use tripod::ndarray::{Axis, Zip, arr1};
use tripod_tensor::loss::{self, ClassOptions, Reduction};
use tripod_tensor::nn::{BatchNorm, Embedding, LayerNorm, Linear, Module, Store};
use tripod_tensor::{Parameter, Result, Tensor};

use crate::check::{Check, cases, equal, has_non_finite_arithmetic, wrong};
use crate::compare::{Array, TOLERANCE, differentiable, noise, upload};
use crate::reductions::{mean, over};
use crate::shapes::reshaped;
use crate::target::Target;

cases!(
    softmax,
    batch_norm_in_training,
    batch_norm_with_a_residual_and_relu,
    batch_norm_of_large_and_offset_images,
    batch_norm_keeps_and_uses_running_statistics,
    layer_norm,
    embedding,
    linear,
    regression_losses,
    classification_losses,
    classes_ignored_weighted_and_smoothed,
);

pub(crate) fn log_softmax(x: &Array, axis: usize) -> Array {
    x - over(x, &[axis], |it| it.exp().sum().ln())
}

fn softmax(on: &Target) -> Check {
    for axis in 0..3 {
        let x = || [noise(&[3, 2, 37], 1)];
        differentiable(
            on,
            x(),
            |[x]| x.softmax(axis),
            |[x]| log_softmax(x, axis).exp(),
        )?;
        differentiable(
            on,
            x(),
            |[x]| x.log_softmax(axis),
            |[x]| log_softmax(x, axis),
        )?;
    }
    let masked = if has_non_finite_arithmetic(on) {
        f32::NEG_INFINITY
    } else {
        on.finite(-1e38)
    };
    on.holds(
        &on.tensor([masked, on.finite(1e30), on.finite(-1e30)])?
            .softmax(0)?,
        &[0.0, 1.0, 0.0],
    )
}

pub(crate) fn standardised(x: &Array, axes: &[usize]) -> Array {
    (x - over(x, axes, mean)) / over(x, axes, |it| (it.var(0.0) + 1e-5).sqrt())
}

/// Runs a layer as a function of its input, weight and bias, so that all three gradients are seen.
fn as_function(
    layer: &impl Module,
    own: [&Parameter; 2],
    [x, weight, bias]: &[Tensor; 3],
) -> Result<Tensor> {
    own[0].set(weight)?;
    own[1].set(bias)?;
    let (input, own) = (x.requires_grad()?, own.map(Parameter::clone));
    let output = layer.forward(&input)?;
    Ok(output
        .detach()
        .with_gradient([x, weight, bias], move |grad, _| {
            let mut all = output.backward_with(grad)?;
            Ok([all.remove(&input), all.remove(&own[0]), all.remove(&own[1])])
        }))
}

fn batch_norm_in_training(on: &Target) -> Check {
    for shape in [&[5, 3][..], &[2, 3, 7], &[3, 3, 5, 7]] {
        let layer = on.layer(|store| BatchNorm::new(store, 3))?;
        let axes: Vec<usize> = (0..shape.len()).filter(|&axis| axis != 1).collect();
        let per_channel = |it: &Array| reshaped(it, &[3, 1, 1][..shape.len() - 1]);
        differentiable(
            on,
            [noise(shape, 1) + 10.0, noise(&[3], 2), noise(&[3], 3)],
            |inputs| as_function(&layer, [&layer.weight, &layer.bias], inputs),
            |[x, weight, bias]| standardised(x, &axes) * per_channel(weight) + per_channel(bias),
        )?;
    }
    Ok(())
}

fn batch_norm_with_a_residual_and_relu(on: &Target) -> Check {
    let layer = on.layer(|store| BatchNorm::new(store, 2))?;
    let per_channel = |it: &Array| reshaped(it, &[2, 1]);
    // Long and short rows, and those that a GPU reads in runs. The input is its own residual.
    for (pixels, adds) in [(67, true), (67, false), (5, true), (24, true), (12, false)] {
        let fused = |x: &Tensor| layer.forward_relu(x, adds.then_some(x));
        differentiable(
            on,
            [noise(&[3, 2, pixels], 1), noise(&[2], 2), noise(&[2], 3)],
            |inputs| as_function(&fused, [&layer.weight, &layer.bias], inputs),
            |[x, weight, bias]| {
                let norm = standardised(x, &[0, 2]) * per_channel(weight) + per_channel(bias);
                (norm + x * f64::from(u8::from(adds))).mapv(|it| it.max(0.0))
            },
        )?;
    }
    Ok(())
}

/// More pixels, and more images, than a workgroup takes. The first image is unlike the others, and
/// squares of the values themselves would lose the variance.
fn batch_norm_of_large_and_offset_images(on: &Target) -> Check {
    for shape in [[2, 2, 4099], [67, 2, 33], [19, 2, 264]] {
        let mut x = noise(&shape, 1) * 8.0 + 300.0;
        x.index_axis_mut(Axis(0), 0).mapv_inplace(|it| it + 20.0);
        let layer = on.layer(|store| BatchNorm::new(store, 2))?;
        let reference = |[x]: &[Array; 1]| standardised(x, &[0, 2]);
        differentiable(on, [x], |[x]| layer.forward(x), reference)?;
    }
    Ok(())
}

fn batch_norm_keeps_and_uses_running_statistics(on: &Target) -> Check {
    let (store, batch) = (Store::new(on, 0), on.noise(&[7, 3], 1));
    let layer = BatchNorm::new(&store, 3)?;
    store.cast(on.float)?;
    layer.forward(&upload(on, &batch)?)?;
    let means = batch.map_axis(Axis(0), mean) * 0.1;
    let variances = batch.var_axis(Axis(0), 1.0) * 0.1 + 0.9;
    let (centre, spread) = (on.rounded(&means), (on.rounded(&variances) + 1e-5).sqrt());
    let reference = |[x, weight, bias]: &[Array; 3]| (x - &centre) / &spread * weight + bias;

    store.set_training(false);
    let inputs = [on.noise(&[1, 3], 4), on.noise(&[3], 2), on.noise(&[3], 3)];
    let run = |inputs: &_| as_function(&layer, [&layer.weight, &layer.bias], inputs);
    differentiable(on, inputs.clone(), run, reference)?;
    store.set_training(true);
    store.set_frozen(true);
    on.close(
        "frozen",
        &layer.forward(&upload(on, &inputs[0])?)?,
        &reference(&inputs),
        TOLERANCE,
    )?;

    on.close("the mean", &layer.running_mean.tensor(), &means, TOLERANCE)?;
    on.close(
        "the variance",
        &layer.running_var.tensor(),
        &variances,
        TOLERANCE,
    )?;
    equal(layer.num_batches_tracked.tensor().item()?, 1)
}

fn layer_norm(on: &Target) -> Check {
    let store = Store::new(on, 0);
    let (layer, x) = (LayerNorm::without_bias(&store, [7])?, on.noise(&[3, 7], 1));
    store.cast(on.float)?;
    layer.weight.set(&upload(on, &on.noise(&[7], 2))?)?;
    let wanted = standardised(&x, &[1]) * on.noise(&[7], 2);
    let output = layer.forward(&upload(on, &x)?)?;
    on.close("without a bias", &output, &wanted, TOLERANCE)?;
    equal(store.parameters().len(), 1)?;

    let layer = on.layer(|store| LayerNorm::new(store, [5, 7]))?;
    let Some(bias) = &layer.bias else {
        return wrong("it has no bias");
    };
    differentiable(
        on,
        [
            on.noise(&[3, 5, 7], 1),
            on.noise(&[5, 7], 2),
            on.noise(&[5, 7], 3),
        ],
        |inputs| as_function(&layer, [&layer.weight, bias], inputs),
        |[x, weight, bias]| standardised(x, &[1, 2]) * weight + bias,
    )
}

fn embedding(on: &Target) -> Check {
    let layer = on.layer(|store| Embedding::new(store, 3, 2))?;
    layer
        .weight
        .set(&on.tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])?)?;
    let vectors = layer.forward(&on.tensor([[2, 0], [2, 2]])?)?;
    on.holds(&vectors, &[5.0, 6.0, 1.0, 2.0, 5.0, 6.0, 5.0, 6.0])?;
    on.holds(
        vectors.sum(..)?.backward()?.of(&layer.weight)?,
        &[1.0, 1.0, 0.0, 0.0, 3.0, 3.0],
    )
}

fn linear(on: &Target) -> Check {
    let layer = on.layer(|store| Linear::new(store, 5, 3))?;
    let Some(bias) = &layer.bias else {
        return wrong("there is no bias");
    };
    // The product is rounded before the bias is added.
    differentiable(
        &on.with_roundings(1, 0),
        [noise(&[2, 7, 5], 1), noise(&[3, 5], 2), noise(&[3], 3)],
        |inputs| as_function(&layer, [&layer.weight, bias], inputs),
        |[x, weight, bias]| (reshaped(x, &[2, 7, 1, 5]) * weight).sum_axis(Axis(3)) + bias,
    )
}

type OfError = fn(f64) -> f64;
type Loss = fn(&Tensor, &Tensor, Reduction) -> Result<Tensor>;

/// Checks a loss under each reduction, given a reference for its elements.
fn reduces(
    on: &Target,
    inputs: &[Array; 2],
    loss: impl Fn(&Tensor, &Tensor, Reduction) -> Result<Tensor>,
    each: impl Fn(&[Array; 2]) -> Array,
) -> Check {
    for reduction in [Reduction::None, Reduction::Sum, Reduction::Mean] {
        let reference = |inputs: &_| match (each(inputs), reduction) {
            (losses, Reduction::None) => losses,
            (losses, Reduction::Sum) => Array::from_elem(&[][..], losses.sum()),
            (losses, _) => Array::from_elem(&[][..], losses.sum() / losses.len() as f64),
        };
        differentiable(
            on,
            inputs.clone(),
            |[x, y]| loss(x, y, reduction),
            reference,
        )?;
    }
    Ok(())
}

fn regression_losses(on: &Target) -> Check {
    let losses: [(Loss, OfError); 4] = [
        (loss::mse, |error| error * error),
        (loss::l1, f64::abs),
        (
            |x, y, reduction| loss::smooth_l1(x, y, 0.0, reduction),
            f64::abs,
        ),
        (
            |x, y, reduction| loss::smooth_l1(x, y, 1.5, reduction),
            |error| {
                if error.abs() < 1.5 {
                    error * error / 3.0
                } else {
                    error.abs() - 0.75
                }
            },
        ),
    ];
    for (loss, function) in losses {
        reduces(
            on,
            &[noise(&[3, 5], 1), noise(&[3, 5], 2)],
            loss,
            |[x, y]| (x - y).mapv(function),
        )?;
    }
    Ok(())
}

fn classification_losses(on: &Target) -> Check {
    let inputs = [noise(&[3, 5, 2], 1), noise(&[3, 5, 2], 2).abs() / 2.0];
    reduces(
        on,
        &inputs,
        loss::binary_cross_entropy_with_logits,
        |[x, y]| {
            Zip::from(x)
                .and(y)
                .map_collect(|x, y| y * (-x).exp().ln_1p() + (1.0 - y) * x.exp().ln_1p())
        },
    )?;
    reduces(on, &inputs, loss::cross_entropy, |[x, y]| {
        -(log_softmax(x, 1) * y).sum_axis(Axis(1))
    })?;

    let classes = [[4, 0], [2, 2], [1, 4]];
    let target = on.tensor(classes)?;
    let picked = |x: &Array| {
        Array::from_shape_fn(&[3, 2][..], |at| {
            -x[[at[0], classes[at[0]][at[1]] as usize, at[1]]]
        })
    };
    let after_a_sum = &on.with_roundings(1, 1);
    reduces(
        after_a_sum,
        &inputs,
        |x, y, how| loss::nll(&(x + y)?, &target, how),
        |[x, y]| picked(&(x + y)),
    )?;
    let cross_entropy = |x: &Tensor, y: &Tensor, how| loss::cross_entropy(&(x + y)?, &target, how);
    reduces(after_a_sum, &inputs, cross_entropy, |[x, y]| {
        picked(&log_softmax(&(x + y), 1))
    })?;

    let huge = on.finite(1e8);
    let (logits, target) = (on.tensor([huge, -huge, 0.0])?, on.tensor([1.0, 1.0, 0.0])?);
    let losses = loss::binary_cross_entropy_with_logits(&logits, &target, Reduction::None)?;
    on.close(
        "the losses",
        &losses.div(on.tensor([1.0, huge, 1.0])?)?,
        &arr1(&[0.0, 1.0, 2f64.ln()]).into_dyn(),
        TOLERANCE,
    )
}

fn classes_ignored_weighted_and_smoothed(on: &Target) -> Check {
    let (classes, factors) = ([2, -100, 0, 2], [0.5, 2.0, 3.0]);
    let (target, weights) = (on.tensor(classes)?, on.tensor(factors)?);
    let plain = ClassOptions::new(Reduction::Mean).ignore_index(-100);
    let all = plain.clone().weights(&weights).label_smoothing(0.25);
    for (options, factors, share) in [(plain, [1.0; 3], 0.0), (all, factors.map(f64::from), 0.25)] {
        let reference = |[x]: &[Array; 1]| {
            let costs = -log_softmax(x, 1) * arr1(&factors);
            let (mut sum, mut weight) = (0.0, 0.0);
            for (row, class) in costs
                .outer_iter()
                .zip(classes)
                .filter(|&(_, class)| class >= 0)
            {
                sum += (1.0 - share) * row[class as usize] + share * row.sum() / 3.0;
                weight += factors[class as usize];
            }
            Array::from_elem(&[][..], sum / weight)
        };
        let loss = |[x]: &[Tensor; 1]| loss::cross_entropy(x, &target, options.clone());
        differentiable(on, [noise(&[4, 3], 1)], loss, reference)?;
    }
    Ok(())
}
