//! A matrix product, a convolution and a training step, at the sizes of `gpu_peer.py`.

use tripod_tensor::loss::{Reduction, cross_entropy};
use tripod_tensor::nn::{Module as _, ResNet, Store};
use tripod_tensor::optim::{Optimizer, Sgd};
use tripod_tensor::{Conv2dOptions, Device, Rng, Tensor};

use crate::{Error, Times, times};

/// Times one operation on a batch of this size, once its result is known to be right.
pub type Operation = fn(&Device, usize) -> Result<Times, Error>;

/// Each with its name.
pub const OPERATIONS: [(&str, Operation); 3] = [
    ("matmul", matmul),
    ("convolution", convolution),
    ("resnet18_step", resnet18_step),
];

/// Compares one element of a result with the dot product of `a` and `b`.
fn check(name: &str, found: &Tensor, a: &Tensor, b: &Tensor) -> Result<(), Error> {
    let terms = a.to_vec::<f32>()?.into_iter().zip(b.to_vec::<f32>()?);
    let expected: f64 = terms.map(|(a, b)| f64::from(a) * f64::from(b)).sum();
    let error = (f64::from(found.item::<f32>()?) - expected).abs();
    expect(name, error < 1e-4 * (a.numel() as f64).sqrt())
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

/// Two square matrices, with a side of 128 for each of the batch.
fn matmul(device: &Device, batch: usize) -> Result<Times, Error> {
    let (shape, mut rng) = ([batch.saturating_mul(128); 2], Rng::new(0));
    let a = Tensor::randn(device, shape, &mut rng)?;
    let b = Tensor::randn(device, shape, &mut rng)?;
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

/// Forward, backward and SGD with momentum, on 224 by 224.
fn resnet18_step(device: &Device, batch: usize) -> Result<Times, Error> {
    let store = Store::new(device, 0);
    let network = ResNet::new(&store, 18, 1000)?;
    let mut optimizer = Optimizer::new(store.parameters(), Sgd::new(0.001).momentum(0.9))?;
    let images = Tensor::randn(device, [batch, 3, 224, 224], &mut Rng::new(0))?;
    let labels = Tensor::arange(device, 0..batch)?.rem(1000)?;
    let mut step = || -> tripod_tensor::Result<f32> {
        let loss = cross_entropy(&network.forward(&images)?, &labels, Reduction::Mean)?;
        optimizer.step(&loss.backward()?)?;
        loss.item()
    };
    let first = step()?;
    let times = times(device.raw(), || step().map(drop))?;
    // The batch is always the same, so its loss must have fallen.
    expect("resnet18_step", step()? < first)?;
    Ok(times)
}
