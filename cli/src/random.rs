//! `tripod conformance --random`.

use std::num::NonZeroU64;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use tripod::{Device, DeviceKind};
use tripod_conformance::differential::{Sample, compare};

use crate::{console, devices};

pub fn main(names: &[String], first_seed: u64, count: NonZeroU64) -> Result<()> {
    let devices = match names {
        [] => open_all(),
        named => named
            .iter()
            .map(|name| tripod::open(name))
            .collect::<Result<_, _>>()?,
    };
    let mut names: Vec<&str> = devices.iter().map(Device::name).collect();
    names.sort_unstable();
    names.dedup();
    ensure!(
        names.len() >= 2,
        "random kernels need two different devices to compare, and there is only `{}`; \
         `tripod doctor` tells why others do not open",
        names.concat()
    );
    devices.iter().try_for_each(console::line)?;

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len}, {eta} left")?;
    let bar = ProgressBar::new(count.get()).with_style(style);
    let mut disagreements = 0;
    for sample in Sample::batch(first_seed, count.get()) {
        if let Some(disagreement) = compare(&sample, &devices) {
            disagreements += 1;
            bar.suspend(|| console::line(format_args!("\n{disagreement}\n")))?;
        }
        bar.inc(1);
    }
    bar.finish_and_clear();
    ensure!(
        disagreements == 0,
        "the devices disagree on {disagreements} of {count} kernels; \
         `--random 1 --seed SEED` runs one again"
    );
    console::line(format_args!(
        "all agree on {count} random kernels, from seed {first_seed}"
    ))
}

/// Every device that opens, with the CPU once: each instruction set has the same interpreter.
fn open_all() -> Vec<Device> {
    let (found, unavailable) = devices::list();
    unavailable.iter().for_each(|it| console::note(&it.reason));
    let distinct = found
        .iter()
        .filter(|it| it.kind != DeviceKind::Cpu || it.name == "cpu");
    distinct
        .filter_map(|it| tripod::open(&it.name).map_err(console::note).ok())
        .collect()
}
