//! `tripod doctor`: the shared doctor, with the tensor library's check of tensor cores.

use anyhow::Result;
use tripod::Options;
use tripod_doctor::{Args, Cores, child};
use tripod_tensor::TensorCores;

pub fn main(args: &Args, options: &Options) -> Result<()> {
    tripod_doctor::report(
        args,
        options,
        &[child::this_executable()?],
        Some(check_cores),
    )
}

pub fn check_cores(device: &tripod::Device) -> Result<Cores> {
    let outcome = tripod_tensor::Device::new(device)?.tensor_cores()?;
    let message = outcome.to_string();
    Ok(match outcome {
        TensorCores::Absent => Cores::Absent(message),
        TensorCores::Working => Cores::Working(message),
        _ => Cores::Faulty(message),
    })
}
