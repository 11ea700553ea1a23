//! A program's `main`, and its `--device` flag.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args as _, FromArgMatches as _};
use tripod::Options;

use crate::console::note;
use crate::profiling::Profiling;

/// What a program opens its device with.
pub struct Context {
    options: Options,
    profiling: Profiling,
}

/// Parses the arguments, with `--profile` and `--trace` added, and runs `body`, which passes the
/// [`Context`] on to [`DeviceArg::open`]. The status is 0 for success, 1 for failure, and 2 for bad
/// usage.
pub fn main<Args: clap::Parser>(
    options: Options,
    body: impl FnOnce(Args, &mut Context) -> Result<()>,
) -> ExitCode {
    let matches = Profiling::augment_args(Args::command()).get_matches();
    let args = Args::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let profiling = Profiling::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let mut context = Context { options, profiling };
    let outcome = context.profiling.check().and_then(|()| {
        // A run that failed or was interrupted still has a profile.
        body(args, &mut context).and(context.profiling.finish())
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            note(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// `--device`, for `#[command(flatten)]`.
#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct DeviceArg {
    /// The device, such as `cpu`, `wgpu`, `cuda`, or `cuda,wgpu,cpu` for the first that opens
    #[arg(long = "device", id = "device", value_name = "DEVICE")]
    #[arg(default_value = "cpu", global = true)]
    pub name: String,
}

impl DeviceArg {
    /// Opens the device, says which it is, and starts to profile it if the user asked. Tripod itself
    /// warns of each device in a list that did not open.
    pub fn open(&self, context: &mut Context) -> Result<tripod::Device> {
        let device = context.options.open(&self.name)?;
        note(format_args!("running on {device}"));
        context.profiling.start(&device)?;
        Ok(device)
    }
}
