//! `tripod bench`.

use std::num::NonZeroUsize;

use anyhow::{Context as _, Result};
use serde_json::{Map, json};
use tripod::Options;
use tripod_bench::{Bench, CASES};

use crate::console;

#[derive(clap::Args)]
pub struct Args {
    /// The device, such as `cpu`, `wgpu` or `cuda:1`
    #[arg(long, value_name = "NAME")]
    device: String,
    /// The CPU's threads [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Compile the kernels at run time, so that the CPU interprets them
    #[arg(long)]
    from_source: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args) -> Result<()> {
    let mut options = Options::new();
    if let Some(threads) = args.threads {
        options = options.threads(threads.get());
    }
    let device = options.open(&args.device)?;
    if cfg!(debug_assertions) {
        console::note("this is a debug build; build with `--release` for times that count");
    }
    let show = |line: String| match args.json {
        true => Ok(()),
        false => console::line(line),
    };

    show(device.to_string())?;
    let bench = Bench::new(&device, args.from_source)?;
    let mut kernels = Map::new();
    for case in CASES.iter() {
        let time = bench.time(case);
        let time = time.with_context(|| format!("cannot time `{}`", case.name))?;
        let milliseconds = time.as_nanos() as f64 / 1e6;
        show(format!("{:<16}{milliseconds:>10.3} ms", case.name))?;
        kernels.insert(case.name.to_owned(), milliseconds.into());
    }
    let microseconds = bench.launch_cost()?.as_nanos() as f64 / 1e3;
    show(format!("{:<16}{microseconds:>10.3} µs", "one launch"))?;

    if args.json {
        console::json(&json!({
            "device": device.name(),
            "description": device.info().description,
            "from_source": args.from_source,
            "kernels_ms": kernels,
            "launch_us": microseconds,
        }))?;
    }
    Ok(())
}
