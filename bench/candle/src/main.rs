//! candle's side of `bench/tensors.py`: `candle-speed JOB` prints one line of JSON.

#[path = "../../examples/tensor-speed/measure.rs"]
mod measure;
mod resnet;

use std::hint::black_box;

use candle_core::{DType, Device, Tensor};
use candle_nn::{Optimizer, SGD, VarMap, loss};
use measure::{Result, milliseconds};
use resnet::ResNet18;

fn main() -> Result<()> {
    measure::report(|| match std::env::args().nth(1).as_deref() {
        Some("add") => Ok(vec![small_additions()?]),
        Some("train") => Ok(vec![training()?]),
        Some("infer") => Ok(vec![inference()?]),
        _ => Err("usage: candle-speed (add | train | infer)".into()),
    })
}

fn small_additions() -> Result<f64> {
    let ones = || Tensor::ones(16, DType::F32, &Device::Cpu);
    let (a, b) = (ones()?, ones()?);
    milliseconds(0.3, || {
        for _ in 0..1000 {
            black_box(a.add(&b)?);
        }
        Ok(())
    })
}

fn images(batch: usize) -> Result<Tensor> {
    Ok(Tensor::randn(
        0f32,
        1.0,
        (batch, 3, 224, 224),
        &Device::Cpu,
    )?)
}

/// candle's SGD has no momentum.
fn training() -> Result<f64> {
    let variables = VarMap::new();
    let network = ResNet18::new(Some(&variables))?;
    let mut optimizer = SGD::new(variables.all_vars(), 0.001)?;
    let (images, labels) = (images(8)?, Tensor::arange(0u32, 8, &Device::Cpu)?);
    milliseconds(2.0, || {
        let loss = loss::cross_entropy(&network.forward(&images)?, &labels)?;
        optimizer.backward_step(&loss)?;
        match loss.to_scalar::<f32>()?.is_finite() {
            true => Ok(()),
            false => Err("the loss is not finite".into()),
        }
    })
}

fn inference() -> Result<f64> {
    let (network, image) = (ResNet18::new(None)?, images(1)?);
    milliseconds(1.0, || {
        network.forward(&image)?.to_vec2::<f32>()?;
        Ok(())
    })
}
