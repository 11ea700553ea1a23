//! Products, an addition and training steps, for `tripod bench --tensors`.

use tripod_tensor::loss::{Reduction, cross_entropy};
use tripod_tensor::nn::{Module as _, ResNet, Store};
use tripod_tensor::optim::{Adam, LossScaler, Optimizer, Sgd};
use tripod_tensor::{Conv2dOptions, DType, Device, Precision, Rng, Tensor, autocast};

use crate::gpt2::{self, Gpt2};
use crate::{Error, Times, times};

/// Times one operation on a batch of this size, once its result is known to be right.
pub type Operation = fn(&Device, usize) -> Result<Times, Error>;

/// Each with its name.
pub const OPERATIONS: [(&str, Operation); 3] = [
    ("matmul", |device, batch| {
        matmul(device, batch.saturating_mul(128), DType::F32)
    }),
    ("convolution", convolution),
    ("resnet18_step", |device, batch| {
        resnet_step(device, 18, batch, Precision::F32)
    }),
];

/// The work that `gpu_peer.py` also times in PyTorch.
pub const MIXED_PRECISION: [(&str, Operation); 5] = [
    ("matmul_f32", |device, batch| {
        matmul(device, batch.saturating_mul(64), DType::F32)
    }),
    ("matmul_f16", |device, batch| {
        matmul(device, batch.saturating_mul(64), DType::F16)
    }),
    ("add", add),
    ("distilgpt2_step", distilgpt2_step),
    ("resnet50_step", |device, batch| {
        resnet_step(device, 50, batch, Precision::F16)
    }),
];

/// Compares one element of a result with the dot product of `a` and `b`.
fn check(name: &str, found: &Tensor, a: &Tensor, b: &Tensor) -> Result<(), Error> {
    let wide = |it: &Tensor| it.cast(DType::F32)?.to_vec::<f32>();
    let terms = wide(a)?.into_iter().zip(wide(b)?);
    let expected: f64 = terms.map(|(a, b)| f64::from(a) * f64::from(b)).sum();
    // The sum is made in `f32`, and then rounded to the result's type.
    let rounding = match found.dtype() {
        DType::F16 => expected.abs() / 2048.0,
        _ => 0.0,
    };
    let error = (f64::from(found.cast(DType::F32)?.item::<f32>()?) - expected).abs();
    expect(name, error < rounding + 1e-4 * (a.numel() as f64).sqrt())
}

fn expect(name: &str, is_right: bool) -> Result<(), Error> {
    let (kernel, wrong, total) = (name.to_owned(), 1, 1);
    is_right.then_some(()).ok_or(Error::Wrong {
        kernel,
        wrong,
        total,
    })
}

fn time(
    device: &Device,
    operation: impl Fn() -> tripod_tensor::Result<Tensor>,
) -> Result<Times, Error> {
    Ok(times(device.raw(), || {
        operation().and_then(|_kept| device.synchronize())
    })?)
}

fn matmul(device: &Device, side: usize, dtype: DType) -> Result<Times, Error> {
    let (shape, mut rng) = ([side; 2], Rng::new(0));
    let a = Tensor::randn(device, shape, &mut rng)?.cast(dtype)?;
    let b = Tensor::randn(device, shape, &mut rng)?.cast(dtype)?;
    let corner = a.matmul(&b)?.select(0, -1)?.select(0, -1)?;
    check("matmul", &corner, &a.select(0, -1)?, &b.select(1, -1)?)?;
    time(device, || a.matmul(&b))
}

/// 3 by 3, from 128 channels to 128, on 56 by 56.
fn convolution(device: &Device, batch: usize) -> Result<Times, Error> {
    let mut rng = Rng::new(0);
    let images = Tensor::randn(device, [batch, 128, 56, 56], &mut rng)?;
    let filters = Tensor::randn(device, [128, 128, 3, 3], &mut rng)?;
    let convolve = || images.conv2d(&filters, None, Conv2dOptions::default().padding(1));
    let pixel = convolve()?
        .select(0, -1)?
        .select(0, -1)?
        .select(0, 1)?
        .select(0, 1)?;
    let window = images.select(0, -1)?.slice(1, ..3)?.slice(2, ..3)?;
    check("convolution", &pixel, &window, &filters.select(0, -1)?)?;
    time(device, convolve)
}

/// 2²⁰ `f32`s for each of the batch.
fn add(device: &Device, batch: usize) -> Result<Times, Error> {
    let (shape, mut rng) = ([batch, 1 << 20], Rng::new(0));
    let a = Tensor::randn(device, shape, &mut rng)?;
    let b = Tensor::randn(device, shape, &mut rng)?;
    let last = |it: &Tensor| it.select(0, -1)?.select(0, -1)?.item::<f32>();
    expect("add", last(&a.add(&b)?)? == last(&a)? + last(&b)?)?;
    time(device, || a.add(&b))
}

/// SGD with momentum, on 224 by 224.
fn resnet_step(
    device: &Device,
    depth: usize,
    batch: usize,
    precision: Precision,
) -> Result<Times, Error> {
    let store = Store::new(device, 0);
    let network = ResNet::new(&store, depth, 1000)?;
    let optimizer = Optimizer::new(store.parameters(), Sgd::new(0.001).momentum(0.9))?;
    let images = Tensor::randn(device, [batch, 3, 224, 224], &mut Rng::new(0))?;
    let labels = Tensor::arange(device, 0..batch)?.rem(1000)?;
    let loss = || cross_entropy(&network.forward(&images)?, &labels, Reduction::Mean);
    training_step(
        device,
        &format!("resnet{depth}_step"),
        optimizer,
        precision,
        loss,
    )
}

/// AdamW, on 64 tokens for each of the batch, in sequences of up to 512.
fn distilgpt2_step(device: &Device, batch: usize) -> Result<Times, Error> {
    let store = Store::new(device, 0);
    let model = Gpt2::new(&store, gpt2::Settings::default())?;
    let optimizer = Optimizer::new(store.parameters(), Adam::new(1e-4).decoupled_decay(0.01))?;
    let text = gpt2::text(device, batch.div_ceil(8), 64 * batch.min(8))?;
    training_step(device, "distilgpt2_step", optimizer, Precision::F16, || {
        model.loss(&text)
    })
}

/// Forward, backward and an update.
fn training_step(
    device: &Device,
    name: &str,
    mut optimizer: Optimizer,
    precision: Precision,
    loss: impl Fn() -> tripod_tensor::Result<Tensor>,
) -> Result<Times, Error> {
    if precision == Precision::F16 {
        optimizer = optimizer.loss_scaler(LossScaler::new(1024.0)?);
    }
    // The loss, and whether the step was skipped.
    let mut step = || -> tripod_tensor::Result<(f32, bool)> {
        let (loss, scale) = (autocast(precision, &loss)?, optimizer.loss_scale());
        optimizer.step(&optimizer.backward(&loss)?)?;
        Ok((loss.item()?, optimizer.loss_scale() < scale))
    };
    // Skipped steps do less, so they come before the timing. They end when the scale is at its lowest.
    let first = loop {
        if let (loss, false) = step()? {
            break loss;
        }
    };
    let times = times(device.raw(), || step().map(drop))?;
    // The batch is always the same, so its loss must have fallen.
    expect(name, step()?.0 < first)?;
    Ok(times)
}
