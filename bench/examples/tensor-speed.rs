//! Tripod's side of `bench/tensors.py`: `tensor-speed JOB [--no-twins]` prints one line of JSON.

use std::time::Instant;

use tripod_tensor::loss::{Reduction, cross_entropy};
use tripod_tensor::nn::{Module, ResNet, Store};
use tripod_tensor::optim::{Optimizer, Sgd};
use tripod_tensor::{Device, Error, Result, Rng, Tensor, no_grad};

const USAGE: &str = "usage: tensor-speed (matmul SIZE... | train | infer | memory) [--no-twins]";
const CLASSES: usize = 1000;

fn main() -> Result<()> {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    let twins = arguments.pop_if(|it| it == "--no-twins").is_none();
    let before = mebibytes("VmRSS:")?;
    let device = Device::new(&tripod::Options::new().twins(twins).open("cpu")?)?;
    let (job, sizes) = arguments.split_first().ok_or_else(|| Error::other(USAGE))?;
    let figures = match &**job {
        "matmul" => sizes
            .iter()
            .map(|size| matmul(&device, size))
            .collect::<Result<_>>()?,
        "train" => vec![milliseconds(2.0, training_step(&device, 8, 224)?)?],
        "infer" => vec![inference(&device)?],
        "memory" => memory(&device)?,
        _ => return Err(Error::other(USAGE)),
    };
    let peak = mebibytes("VmHWM:")?;
    println!(r#"{{"figures": {figures:?}, "before": {before}, "peak": {peak}}}"#);
    Ok(())
}

/// The median of at least five runs that take `seconds` in all, after two that are not timed.
fn milliseconds(seconds: f64, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    work()?;
    work()?;
    let (mut times, start) = (Vec::new(), Instant::now());
    while times.len() < 5 || start.elapsed().as_secs_f64() < seconds {
        let start = Instant::now();
        work()?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

/// A figure of this process from Linux.
fn mebibytes(field: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status").map_err(Error::other)?;
    let mut words = status.split_whitespace().skip_while(|&word| word != field);
    let kibibytes = words.nth(1).unwrap_or_default().parse::<f64>();
    Ok(kibibytes.map_err(Error::other)? / 1024.0)
}

fn matmul(device: &Device, size: &str) -> Result<f64> {
    let (size, mut rng) = (size.parse::<usize>().map_err(Error::other)?, Rng::new(0));
    let a = Tensor::randn(device, [size, size], &mut rng)?;
    let b = Tensor::randn(device, [size, size], &mut rng)?;
    milliseconds(0.3, || {
        a.matmul(&b)?;
        device.synchronize()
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
            false => Err(Error::other("the loss is not finite")),
        }
    })
}

fn inference(device: &Device) -> Result<f64> {
    let store = Store::new(device, 0);
    let network = ResNet::new(&store, 18, CLASSES)?;
    let image = Tensor::randn(device, [1, 3, 224, 224], &mut Rng::new(0))?;
    store.set_training(false);
    milliseconds(1.0, || {
        no_grad(|| network.forward(&image))?
            .to_vec::<f32>()
            .map(drop)
    })
}

/// The resident memory after each hundred of 1,000 small training steps.
fn memory(device: &Device) -> Result<Vec<f64>> {
    let mut step = training_step(device, 2, 32)?;
    let hundred = |_| {
        (0..100)
            .try_for_each(|_| step())
            .and_then(|()| mebibytes("VmRSS:"))
    };
    (0..10).map(hundred).collect()
}
