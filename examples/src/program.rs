//! The frame of a program. Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write as _};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Parses the arguments and runs `body`. The status is 0 for success, 1 for failure, and 2 for bad
/// usage.
pub fn main<Args: clap::Parser>(body: impl FnOnce(Args) -> Result<()>) -> ExitCode {
    match body(Args::parse()) {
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
    /// Opens the device and says which it is. Tripod itself warns of each that it passed over.
    pub fn open(&self) -> Result<tripod::Device> {
        let device = tripod::open(&self.name)?;
        note(format_args!("running on {device}"));
        Ok(device)
    }
}

/// Prints a result. A reader that has gone away, as `head` does, is no failure.
pub fn print(line: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// Prints a remark on standard error. While a bar is shown, call it inside `bar.suspend`.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// A bar on standard error, if that is a terminal. It is cleared when it is dropped.
pub fn progress(what: &str, steps: usize) -> ProgressBar {
    let template = "{prefix} [{bar:30}] {pos}/{len}, {eta} left  {wide_msg}";
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(steps as u64)
        .with_style(style.progress_chars("=> "))
        .with_prefix(what.to_owned())
        .with_finish(ProgressFinish::AndClear)
}
