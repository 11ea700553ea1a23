//! Mixed precision: the types that operations take in a scope, and the gradients that come back.

use tripod_tensor::loss::{Reduction, cross_entropy, mse};
use tripod_tensor::nn::{
    AttentionMasks, BatchNorm, Conv2d, Gru, LayerNorm, Linear, Lstm, Module, MultiheadAttention,
    RotaryEmbedding, Store,
};
use tripod_tensor::{
    AttentionOptions, Conv2dOptions, DType, Device, Pool2dOptions, Precision, Result, Rng, Tensor,
    autocast,
};

use crate::check::{Check, cases, equal, fails, holds, wrong};

cases!(
    each_operation_has_pytorchs_type,
    a_scope_ends_and_can_be_turned_off,
    a_rule_of_your_own_may_mix_floats,
    a_weight_is_converted_once_until_it_changes,
    a_network_has_the_gradients_of_f32,
    sequence_layers_have_the_gradients_of_f32,
);

const HALVES: [Precision; 2] = [Precision::F16, Precision::BF16];

fn each_operation_has_pytorchs_type(device: &Device) -> Check {
    type Operation = fn(&Tensor, &Tensor) -> Result<Tensor>;
    // Each takes a tensor of 16 bits and one of 32, and says whether its result has 16.
    let operations: [(&str, Operation, bool); 24] = [
        ("matmul", |_, y| y.matmul(y), true),
        (
            "conv2d",
            |x, y| y.conv2d(x, Some(&y.sum([1, 2, 3])?), Default::default()),
            true,
        ),
        (
            "attention",
            |x, y| y.scaled_dot_product_attention(x, y, Default::default()),
            true,
        ),
        ("gelu", |x, _| x.mul(2)?.gelu(), true),
        ("gelu_tanh", |x, _| x.gelu_tanh(), true),
        (
            "conv1d",
            |x, y| {
                y.flatten(2)?
                    .conv1d(&x.flatten(2)?, None, Default::default())
            },
            true,
        ),
        (
            "conv_transpose2d",
            |x, y| y.conv_transpose2d(x, Some(&y.sum([1, 2, 3])?), Default::default(), 0),
            true,
        ),
        (
            "grid_sample",
            |x, y| x.grid_sample(y, Default::default()),
            false,
        ),
        (
            "rotary",
            |x, _| RotaryEmbedding::new(x.device(), 2, 2, 10.0)?.forward(x, 0),
            true,
        ),
        (
            "group_norm",
            |x, y| x.group_norm(1, &y.sum([1, 2, 3])?, None, 1e-5),
            false,
        ),
        ("max", |x, _| x.max(1), true),
        ("pool", |x, _| x.adaptive_avg_pool2d(1), true),
        ("add", |x, y| x.add(y), false),
        ("mul", |x, y| y.mul(x), false),
        ("where", |x, y| x.gt(y)?.where_cond(x, y), false),
        ("cat", |x, y| Tensor::cat(&[x, y], 0), false),
        ("exp", |x, _| x.exp(), false),
        ("pow", |x, _| x.pow(3), false),
        ("square", |x, _| x.square(), false),
        ("sum", |x, _| x.sum(0), false),
        ("cumsum", |x, _| x.cumsum(0), false),
        ("softmax", |x, _| x.softmax(1), false),
        ("layer_norm", |x, y| x.layer_norm(y, None, 1e-5), false),
        ("mse", |x, y| mse(x, y, Reduction::Mean), false),
    ];
    let precision = Precision::BF16;
    for (name, operation, is_lowered) in operations {
        let check = || {
            let wide = Tensor::ones(device, [2; 4])?.requires_grad()?;
            let narrow = wide.cast(precision.dtype())?.requires_grad()?;
            let result = autocast(precision, || operation(&narrow, &wide))?;
            equal(
                result.dtype(),
                if is_lowered {
                    narrow.dtype()
                } else {
                    wide.dtype()
                },
            )?;
            let gradients = result.sum(..)?.backward()?;
            let is_right = |leaf: &Tensor| gradients.get(leaf).map(|it| it.dtype() == leaf.dtype());
            let verdicts = [is_right(&narrow), is_right(&wide)];
            equal(verdicts.into_iter().flatten().min(), Some(true))
        };
        check().map_err(|it| it.about(name))?;
    }
    Ok(())
}

fn a_scope_ends_and_can_be_turned_off(device: &Device) -> Check {
    let x = Tensor::ones(device, [2, 2])?;
    let product = || x.matmul(&x).map(|it| it.dtype());
    let inside = autocast(Precision::F16, || {
        [autocast(Precision::F32, product), product()]
    });
    equal(
        Result::<Vec<_>>::from_iter(inside)?,
        vec![DType::F32, DType::F16],
    )?;
    equal(product()?, DType::F32)?;
    fails(x.add(x.cast(DType::F16)?), "convert it with `cast`")?;
    let integers = x.cast(DType::I32)?;
    fails(autocast(Precision::F16, || x.add(&integers)), "i32")
}

fn a_rule_of_your_own_may_mix_floats(device: &Device) -> Check {
    let (x, weight) = (
        Tensor::ones(device, [1, 2])?.requires_grad()?,
        Tensor::ones(device, [2, 3])?,
    );
    let product = autocast(Precision::BF16, || x.detach().matmul(&weight))?;
    let y = product.with_gradient([&x], move |grad, _| Ok([Some(grad.matmul(&weight.t()?)?)]));
    holds(y.sum(..)?.backward()?.of(&x)?, &[3.0; 2])
}

fn a_weight_is_converted_once_until_it_changes(device: &Device) -> Check {
    let layer = Linear::without_bias(&Store::new(device, 0), 4, 4)?;
    layer
        .weight
        .set(&Tensor::eye(device, 4)?.flip(0)?.contiguous()?)?;
    let x = Tensor::new(device, [[1.0, 2.0, 3.0, 4.0]])?.cast(DType::F16)?;
    autocast(Precision::F16, || {
        let launches = || -> Check<u64> {
            device.synchronize()?;
            let profiler = device.raw().profiler()?;
            layer.forward(&x)?.buffer::<u32>().map(drop)?;
            Ok(profiler
                .finish()?
                .rows()
                .iter()
                .filter(|it| it.execution.is_some())
                .map(|it| it.calls)
                .sum())
        };
        let (first, second) = (launches()?, launches()?);
        equal(first, second + 1)?;
        holds(&layer.forward(&x)?.cast(DType::F32)?, &[4.0, 3.0, 2.0, 1.0])?;
        layer
            .weight
            .update(|weights| Ok(device.stream().fill(weights, 1.0)?))?;
        holds(&layer.forward(&x)?.cast(DType::F32)?, &[10.0; 4])
    })
}

fn a_network_has_the_gradients_of_f32(device: &Device) -> Check {
    let store = Store::new(device, 0);
    let padded = Conv2dOptions::default().padding(1);
    let conv = Conv2d::without_bias(&store.scope("conv"), 4, 4, 3, padded)?;
    let norm = BatchNorm::new(&store.scope("norm"), 4)?;
    let layer_norm = LayerNorm::new(&store.scope("layer_norm"), [9])?;
    let head = Linear::new(&store.scope("head"), 36, 5)?;
    let images = Tensor::randn(device, [6, 4, 6, 6], &mut Rng::new(1))?;
    let labels = Tensor::arange(device, 0..6)?.rem(5)?;
    // It has no ReLU and no maximum, whose gradients jump where rounding changes a sign or a winner.
    let loss = || {
        let x = norm
            .forward(&conv.forward(&images)?)?
            .add(&images)?
            .tanh()?;
        let x = layer_norm.forward(&x.avg_pool2d(Pool2dOptions::new(2))?.flatten(2)?)?;
        let attended = x.scaled_dot_product_attention(&x, &x, AttentionOptions::default())?;
        cross_entropy(
            &head.forward(&x.add(attended)?.flatten(1)?)?,
            &labels,
            Reduction::Mean,
        )
    };
    has_the_gradients_of_f32(&store, &HALVES, &loss)
}

fn sequence_layers_have_the_gradients_of_f32(device: &Device) -> Check {
    let store = Store::new(device, 0);
    let lstm = Lstm::new(&store.scope("lstm"), 4, 4, Default::default())?;
    let gru = Gru::new(&store.scope("gru"), 4, 4, Default::default())?;
    let attention = MultiheadAttention::new(&store.scope("attention"), 4, 2, Default::default())?;
    let x = Tensor::randn(device, [2, 4, 4], &mut Rng::new(1))?;
    let loss = || {
        let (keys, (hidden, _)) = lstm.forward(&x, None)?;
        let (values, _) = gru.forward(&x, Some(hidden))?;
        let attended = attention.forward(&x, &keys, &values, &AttentionMasks::default())?;
        mse(&attended, &x, Reduction::Sum)
    };
    has_the_gradients_of_f32(&store, &[Precision::BF16], &loss)
}

fn has_the_gradients_of_f32(
    store: &Store,
    precisions: &[Precision],
    loss: &dyn Fn() -> Result<Tensor>,
) -> Check {
    let exact = loss()?.backward()?;
    for &precision in precisions {
        let digits = if precision == Precision::F16 { 11 } else { 8 };
        let mixed = autocast(precision, loss)?.backward()?;
        for (name, parameter) in store.named_parameters() {
            let (exact, mixed) = (exact.of(&parameter)?, mixed.of(&parameter)?);
            let error = mixed
                .sub(exact)?
                .norm(..)?
                .div(exact.norm(..)?)?
                .item::<f32>()?;
            // About 16 roundings lie between the input and a gradient, and their errors partly cancel.
            if !(error > 0.0 && error < 8.0 * 0.5f32.powi(digits)) {
                return wrong(format!(
                    "in {precision}, `{name}` is off by {error} of its norm"
                ));
            }
        }
    }
    Ok(())
}
