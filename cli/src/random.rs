//! `tripod conformance --random`.

use std::num::NonZeroU64;
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::ProgressStyle;
use tripod::{Device, Options};
use tripod_conformance::differential::{Sample, common_extensions, compare};

use crate::isolate::{self, Identity, Supervisor, Verdict};
use crate::{console, devices};

/// With `patience`, the kernels run in a child process.
pub fn main(
    options: &Options,
    names: &[String],
    first_seed: u64,
    count: NonZeroU64,
    patience: Option<Duration>,
) -> Result<()> {
    let Some(patience) = patience else {
        let devices = open(options, names)?;
        let identities = Vec::from_iter(devices.iter().map(Identity::of));
        return report(&identities, first_seed, count, false, |seed| {
            Ok(run(seed, &devices))
        });
    };
    let mut arguments = vec![format!("--random={count}"), format!("--seed={first_seed}")];
    arguments.extend(names.iter().map(|name| format!("--device={name}")));
    let mut supervisor = Supervisor::start(arguments, patience)?;
    let devices = supervisor.devices().to_vec();
    report(&devices, first_seed, count, true, |seed| {
        supervisor.next(&format!("seed {seed}"))
    })
}

pub fn serve(
    options: &Options,
    names: &[String],
    first_seed: u64,
    count: NonZeroU64,
    skipped: u64,
) -> Result<()> {
    let rest = (skipped..count.get()).map(|at| first_seed.wrapping_add(at));
    isolate::serve(|| open(options, names), rest, run)
}

fn run(seed: u64, devices: &[Device]) -> Verdict {
    let sample = Sample::new(seed, common_extensions(devices));
    compare(&sample, devices).map_or(Verdict::Passed, |it| Verdict::Failed(format!("\n{it}\n")))
}

fn open(options: &Options, names: &[String]) -> Result<Vec<Device>> {
    let devices = match names {
        [] => open_all(options),
        named => named
            .iter()
            .map(|name| options.open(name))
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
    Ok(devices)
}

fn report(
    devices: &[Identity],
    first_seed: u64,
    count: NonZeroU64,
    is_isolated: bool,
    mut verdict_on: impl FnMut(u64) -> Result<Verdict>,
) -> Result<()> {
    devices.iter().try_for_each(console::line)?;

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len}, {eta} left")?;
    let bar = console::bar(count.get(), !is_isolated).with_style(style);
    let mut disagreements = 0;
    for at in 0..count.get() {
        if let Verdict::Failed(disagreement) = verdict_on(first_seed.wrapping_add(at))? {
            disagreements += 1;
            // A supervisor has printed it already.
            if !is_isolated {
                bar.suspend(|| console::line(disagreement))?;
            }
        }
        bar.inc(1);
    }
    bar.finish_and_clear();
    ensure!(
        disagreements == 0,
        "the devices disagree on {disagreements} of {count} kernels; \
         `--random 1 --seed SEED` runs one again on the same devices"
    );
    console::line(format_args!(
        "all agree on {count} random kernels, from seed {first_seed}"
    ))
}

/// Every device that opens, with the CPU's fastest instruction set and its interpreter.
fn open_all(options: &Options) -> Vec<Device> {
    let (found, unavailable) = devices::list(options);
    unavailable.iter().for_each(|it| console::note(&it.reason));
    let distinct = found
        .iter()
        .filter(|it| !it.name.starts_with("cpu:") || it.name == "cpu:interpreter");
    distinct
        .filter_map(|it| options.open(&it.name).map_err(console::note).ok())
        .collect()
}
