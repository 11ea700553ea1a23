//! `tripod bench`.

use std::num::NonZeroUsize;

use anyhow::{Context as _, Result};
use clap::builder::PossibleValuesParser;
use serde_json::{Map, json};
use tripod::Options;
use tripod_bench::{Bench, CASES, Times, tensors};

use crate::console;

#[derive(clap::Args)]
pub struct Args {
    /// The device, such as `cpu`, `wgpu` or `cuda:1`
    #[arg(long, value_name = "NAME")]
    device: String,
    /// The CPU's threads [default: the variable TRIPOD_THREADS, or one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Time only this kernel; may be repeated [default: all]
    #[arg(
        long = "kernel",
        value_name = "NAME",
        value_parser = PossibleValuesParser::new(CASES.map(|case| case.name)),
        conflicts_with = "tensors"
    )]
    kernels: Vec<String>,
    /// Compile the kernels at run time, and not through `kernels!`
    #[arg(long)]
    from_source: bool,
    /// Instead, time a matrix product, a convolution and a ResNet-18 step on a batch of this size
    #[arg(long, value_name = "BATCH", conflicts_with = "from_source")]
    tensors: Option<NonZeroUsize>,
    /// With --tensors, time products in f32 and f16, an addition, and steps of distilgpt2 and ResNet-50 in f16
    #[arg(long, requires = "tensors")]
    mixed_precision: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args, mut options: Options) -> Result<()> {
    if let Some(threads) = args.threads {
        options = options.threads(threads.get());
    }
    let device = options.open(&args.device)?;
    if cfg!(debug_assertions) {
        console::note("this is a debug build; build with `--release` for times that count");
    }
    if !device.info().capabilities.device_timing {
        console::note(
            "this device has no clock, so its times are the host's, with a wait for each launch",
        );
    }
    let show = |line: String| match args.json {
        true => Ok(()),
        false => console::line(line),
    };

    show(device.to_string())?;
    show(format!("{:<16}{:>13}{:>13}", "", "wall", "device"))?;
    let (mut wall_ms, mut device_ms) = (Map::new(), Map::new());
    let mut record = |name: &str, times: Result<Times, tripod_bench::Error>| -> Result<Times> {
        let times = times.with_context(|| format!("cannot time `{name}`"))?;
        let [wall, device] = [times.wall, times.device].map(|it| it.as_nanos() as f64 / 1e6);
        show(format!("{name:<16}{wall:>10.3} ms{device:>10.3} ms"))?;
        wall_ms.insert(name.to_owned(), wall.into());
        device_ms.insert(name.to_owned(), device.into());
        Ok(times)
    };
    let mut report = json!({ "device": device.name(), "description": device.info().description });
    if let Some(batch) = args.tensors {
        let (device, mut last) = (tripod_tensor::Device::new(&device)?, None);
        let operations = match args.mixed_precision {
            true => &tensors::MIXED_PRECISION[..],
            false => &tensors::OPERATIONS,
        };
        for (name, operation) in operations {
            last = Some(record(name, operation(&device, batch.get()))?);
        }
        last.map_or(Ok(()), |step| {
            show(format!("\nThe last step:\n{}", step.profile))
        })?;
        (report["batch"], report["tensors_ms"]) = (batch.get().into(), wall_ms.into());
    } else {
        let bench = Bench::new(&device, args.from_source)?;
        for case in &CASES {
            if args.kernels.is_empty() || args.kernels.iter().any(|name| name == case.name) {
                record(case.name, bench.time(case))?;
            }
        }
        let microseconds = bench.launch_cost()?.as_nanos() as f64 / 1e3;
        show(format!("{:<16}{microseconds:>10.3} µs", "one launch"))?;
        report["from_source"] = args.from_source.into();
        (report["kernels_ms"], report["launch_us"]) = (wall_ms.into(), microseconds.into());
    }
    report["device_ms"] = device_ms.into();
    match args.json {
        true => console::json(&report),
        false => Ok(()),
    }
}
