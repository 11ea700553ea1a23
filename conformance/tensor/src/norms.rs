//! RMS and group norm, and each way that softmax and the norms share out their lines.

use tripod::ndarray::Axis;
use tripod_tensor::Tensor;
use tripod_tensor::loss::{ClassOptions, Reduction, cross_entropy};
use tripod_tensor::nn::{BatchNorm, LayerNorm, Module};

use crate::check::{Check, cases, equal, fails};
use crate::compare::{Array, TOLERANCE, differentiable, noise, upload};
use crate::layers::{log_softmax, standardised};
use crate::reductions::{mean, over};
use crate::shapes::reshaped;
use crate::target::Target;

cases!(
    rms_norm,
    group_norm,
    short_shared_and_wide_lines,
    lines_too_long_for_one_invocation,
    equal_elements_have_no_deviation,
    a_large_mean_loses_nothing,
);

fn rms_norm(on: &Target) -> Check {
    for shape in [[19, 5], [3, 70]] {
        differentiable(
            on,
            [noise(&shape, 1), noise(&shape[1..], 2)],
            |[x, weight]| x.rms_norm(weight, 1e-3),
            |[x, weight]| x / (over(&x.pow2(), &[1], mean) + 1e-3).sqrt() * weight,
        )?;
    }
    Ok(())
}

fn group_norm(on: &Target) -> Check {
    for (shape, groups) in [([2, 6, 35], 2), ([3, 8, 1], 2), ([1, 2, 4100], 1)] {
        let channels = shape[1];
        differentiable(
            on,
            [
                noise(&shape, 1),
                noise(&[channels], 2),
                noise(&[channels], 3),
            ],
            |[x, weight, bias]| x.group_norm(groups, weight, Some(bias), 1e-5),
            |[x, weight, bias]| {
                let grouped = reshaped(x, &[shape[0], groups, x.len() / shape[0] / groups]);
                let standard = reshaped(&standardised(&grouped, &[2]), &shape);
                standard * reshaped(weight, &[channels, 1]) + reshaped(bias, &[channels, 1])
            },
        )?;
    }
    let (empty, weight) = (on.ones([0, 6, 2])?, on.ones([6])?);
    equal(
        empty.group_norm(3, &weight, None, 1e-5)?.shape(),
        &[0, 6, 2],
    )?;
    fails(
        empty.group_norm(4, &weight, None, 1e-5),
        "6 channels do not make 4 equal groups",
    )
}

/// Softmax, its logarithm, cross-entropy and standardising along axis 1.
fn along_axis_1(on: &Target, shape: [usize; 3]) -> Check {
    let x = || [noise(&shape, 1)];
    differentiable(on, x(), |[x]| x.softmax(1), |[x]| log_softmax(x, 1).exp())?;
    differentiable(on, x(), |[x]| x.log_softmax(1), |[x]| log_softmax(x, 1))?;
    differentiable(
        on,
        x(),
        |[x]| x.standardize(1, 1e-5),
        |[x]| standardised(x, &[1]),
    )?;
    let class = shape[1] - 2;
    let targets = Tensor::full(on, [shape[0], shape[2]], class as u32)?;
    let options = ClassOptions::new(Reduction::None).label_smoothing(0.25);
    differentiable(
        on,
        x(),
        |[x]| cross_entropy(x, &targets, options.clone()),
        |[x]| {
            let logs = log_softmax(x, 1);
            -0.75 * &logs.index_axis(Axis(1), class)
                - 0.25 * logs.sum_axis(Axis(1)) / shape[1] as f64
        },
    )
}

fn short_shared_and_wide_lines(on: &Target) -> Check {
    [[70, 3, 1], [2, 5, 35], [2, 45, 1], [2, 2100, 1]]
        .into_iter()
        .try_for_each(|it| along_axis_1(on, it))
}

fn lines_too_long_for_one_invocation(on: &Target) -> Check {
    along_axis_1(on, [1, 1030, 2])
}

fn equal_elements_have_no_deviation(on: &Target) -> Check {
    let (layer, batch) = (
        on.layer(|store| LayerNorm::new(store, [768]))?,
        on.layer(|store| BatchNorm::new(store, 3))?,
    );
    let ones = on.ones([3])?;
    for value in [1234.567f32, -0.1, 3.3e30] {
        let x = on.full([5, 3, 768], on.finite(value))?;
        for result in [
            layer.forward(&x)?,
            batch.forward(&x)?,
            batch.forward(&x.select(2, 0)?)?,
            x.group_norm(1, &ones, None, 1e-5)?,
            x.standardize(0, 1e-5)?,
            x.standardize([0, 2], 1e-5)?,
            x.var(2, 1)?,
            x.std([0, 2], 0)?,
        ] {
            on.holds(&result, &vec![0.0f32; result.numel()])?;
        }
    }
    Ok(())
}

fn a_large_mean_loses_nothing(on: &Target) -> Check {
    // Each row is symmetric about its mean, and the type holds each step away from that.
    let (mean, step) = on.pick([(4096.0, 1.0 / 64.0), (768.0, 0.5), (192.0, 1.0)]);
    let half = noise(&[3, 384], 1).mapv(|it| (it / step).round() * step);
    let x = Array::from_shape_fn(&[3, 768][..], |at| {
        mean + half[[at[0], at[1] % 384]] * if at[1] < 384 { 1.0 } else { -1.0 }
    });
    on.close(
        "the norm",
        &upload(on, &x)?.standardize(1, 1e-5)?,
        &standardised(&x, &[1]),
        TOLERANCE,
    )
}
