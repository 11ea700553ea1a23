//! Tripod's side of `bench/tensors.py`: `tensor-speed JOB [--no-twins]` prints one line of JSON.

mod measure;

use std::hint::black_box;

use measure::{Result, mebibytes, milliseconds};
use tripod_tensor::loss::{Reduction, cross_entropy};
use tripod_tensor::nn::{Module, ResNet, Store};
use tripod_tensor::optim::{Optimizer, Sgd};
use tripod_tensor::{Device, Rng, Tensor, no_grad};

const USAGE: &str =
    "usage: tensor-speed (matmul SIZE... | add | train | infer | memory) [--no-twins]";
const CLASSES: usize = 1000;

fn main() -> Result<()> {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    let routines = arguments.pop_if(|it| it == "--no-twins").is_none();
    let (job, sizes) = arguments.split_first().ok_or(USAGE)?;
    measure::report(|| {
        let device = Device::new(&tripod::Options::new().twins(routines).open("cpu")?)?;
        match &**job {
            "matmul" => sizes.iter().map(|size| matmul(&device, size)).collect(),
            "add" => Ok(vec![small_additions(&device)?]),
            "train" => Ok(vec![milliseconds(2.0, training_step(&device, 8, 224)?)?]),
            "infer" => Ok(vec![inference(&device)?]),
            "memory" => memory(&device),
            _ => Err(USAGE.into()),
        }
    })
}

fn matmul(device: &Device, size: &str) -> Result<f64> {
    let (size, mut rng) = (size.parse::<usize>()?, Rng::new(0));
    let a = Tensor::randn(device, [size, size], &mut rng)?;
    let b = Tensor::randn(device, [size, size], &mut rng)?;
    milliseconds(0.3, || {
        a.matmul(&b)?;
        Ok(device.synchronize()?)
    })
}

/// Times a thousand additions, so the result in milliseconds is the microseconds for one.
fn small_additions(device: &Device) -> Result<f64> {
    let (a, b) = (Tensor::ones(device, [16])?, Tensor::ones(device, [16])?);
    milliseconds(0.3, || {
        for _ in 0..1000 {
            black_box(a.add(&b)?);
        }
        Ok(device.synchronize()?)
    })
}

fn training_step(device: &Device, batch: usize, side: usize) -> Result<impl FnMut() -> Result<()>> {
    let (store, mut rng) = (Store::new(device, 0), Rng::new(0));
    let network = ResNet::new(&store, 18, CLASSES)?;
    let mut optimizer = Optimizer::new(store.parameters(), Sgd::new(0.001).momentum(0.9))?;
    let images = Tensor::randn(device, [batch, 3, side, side], &mut rng)?;
    let labels = Tensor::arange(device, 0..batch)?;
    Ok(move || {
        let loss = cross_entropy(&network.forward(&images)?, &labels, Reduction::Mean)?;
        optimizer.step(&loss.backward()?)?;
        match loss.item::<f32>()?.is_finite() {
            true => Ok(()),
            false => Err("the loss is not finite".into()),
        }
    })
}

fn inference(device: &Device) -> Result<f64> {
    let store = Store::new(device, 0);
    let network = ResNet::new(&store, 18, CLASSES)?;
    let image = Tensor::randn(device, [1, 3, 224, 224], &mut Rng::new(0))?;
    store.set_training(false);
    milliseconds(1.0, || {
        no_grad(|| network.forward(&image))?.to_vec::<f32>()?;
        Ok(())
    })
}

/// The resident memory after each hundred of 1,000 small training steps.
fn memory(device: &Device) -> Result<Vec<f64>> {
    let mut step = training_step(device, 2, 32)?;
    let hundred = |_| {
        (0..100).try_for_each(|_| step())?;
        mebibytes("VmRSS:")
    };
    (0..10).map(hundred).collect()
}
