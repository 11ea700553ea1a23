//! Times work that must be linear in its count, at two counts. It fails if either looks quadratic.

use std::time::{Duration, Instant};

use tripod_tensor::nn::{Init, Store};
use tripod_tensor::{Device, Result, Tensor};

type Work = fn(&Device, usize) -> Result<Duration>;

/// Four times the count takes 4 times as long if the work is linear, and 16 if it is quadratic.
const MAX_RATIO: f64 = 8.0;

fn main() -> Result<std::process::ExitCode> {
    let (device, mut failures) = (Device::open("cpu")?, 0);
    let works: [(&str, Work, usize); 2] = [
        ("parameters", parameters, 40_000),
        ("slices, backward", slices, 10_000),
    ];
    for (name, work, count) in works {
        let best = |count| {
            (0..3).try_fold(Duration::MAX, |best, _| {
                work(&device, count).map(|it| it.min(best))
            })
        };
        let (few, many) = (best(count / 4)?, best(count)?);
        let ratio = many.div_duration_f64(few);
        println!("{count} {name}: {many:.1?}, which is {ratio:.1} times a quarter as many");
        failures += u8::from(ratio > MAX_RATIO);
    }
    Ok(failures.into())
}

fn parameters(device: &Device, count: usize) -> Result<Duration> {
    let (store, start) = (Store::new(device, 0), Instant::now());
    for index in 0..count {
        store
            .scope(index)
            .parameter("weight", [1], Init::Constant(0.0))?;
    }
    Ok(start.elapsed())
}

fn slices(device: &Device, count: usize) -> Result<Duration> {
    let x = Tensor::ones(device, [count, 100])?.requires_grad()?;
    let mut total = Tensor::zeros(device, [100])?;
    for row in 0..count {
        total = total.add(x.select(0, row)?)?;
    }
    let (total, start) = (total.sum(..)?, Instant::now());
    total.backward()?;
    device.synchronize()?;
    Ok(start.elapsed())
}
