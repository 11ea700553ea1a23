//! The frame of a program. Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write as _};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, Result};
use clap::{Args as _, FromArgMatches as _};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tripod::Profiler;

use crate::files;

/// Parses the arguments, with `--profile` and `--trace` added, and runs `body`. The status is 0 for
/// success, 1 for failure, and 2 for bad usage.
pub fn main<Args: clap::Parser>(body: impl FnOnce(Args) -> Result<()>) -> ExitCode {
    let matches = ProfileArgs::augment_args(Args::command()).get_matches();
    let args = Args::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let profile = ProfileArgs::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match profile.around(|| body(args)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            note(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

#[derive(clap::Args)]
struct ProfileArgs {
    /// Print each kernel's time at the end, on standard error
    #[arg(long, global = true, help_heading = "Profiling")]
    profile: bool,
    /// Save the kernels' timeline for Perfetto
    #[arg(
        long,
        value_name = "FILE.json",
        global = true,
        help_heading = "Profiling"
    )]
    trace: Option<PathBuf>,
}

/// Goes from [`main`], which reads the flags, to wherever the program opens its device.
enum Profiling {
    Off,
    Wanted,
    Running(Profiler),
}

static PROFILING: Mutex<Profiling> = Mutex::new(Profiling::Off);

fn profiling() -> std::sync::MutexGuard<'static, Profiling> {
    PROFILING.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ProfileArgs {
    fn around(&self, body: impl FnOnce() -> Result<()>) -> Result<()> {
        if let Some(path) = &self.trace {
            files::check_output(path, &["json"])?;
        } else if !self.profile {
            return body();
        }
        *profiling() = Profiling::Wanted;
        // A run that was interrupted still has a profile.
        let outcome = body();
        outcome.and(self.report())
    }

    fn report(&self) -> Result<()> {
        let Profiling::Running(profiler) = std::mem::replace(&mut *profiling(), Profiling::Off)
        else {
            note("there is no profile, because no device was opened");
            return Ok(());
        };
        let profile = profiler.finish()?;
        if self.profile {
            note(&profile);
        }
        match &self.trace {
            Some(path) => files::write(path, profile.trace_json()),
            None => Ok(()),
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
        let mut profiling = profiling();
        if let Profiling::Wanted = *profiling {
            *profiling = Profiling::Running(device.profiler()?);
        }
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
