//! The doctor behind `tripod doctor` and `python -m tripod doctor`, and what the rest of the command
//! shares with it. It is internal: nothing here is stable.
//!
//! The doctor's own process never loads a driver. It starts its program again for each [`Step`], so
//! the program must pass the subcommand `examine` on to [`Step::answer`].

pub mod child;
pub mod console;
mod devices;
mod report;
mod step;

use std::ffi::OsString;

use anyhow::Result;
use clap::Parser;
use tripod::Options;

pub use devices::{Defect, backends};
pub use report::{Args, report};
pub use step::{Cores, Step};

/// Checks a device's tensor cores. That takes the tensor library, which not every program has.
pub type CheckCores = fn(&tripod::Device) -> Result<Cores>;

/// Runs WGSL compute kernels on CUDA, wgpu or the CPU
#[derive(Parser)]
#[command(
    name = "tripod",
    bin_name = "python -m tripod",
    version,
    no_binary_name = true
)]
enum Command {
    /// Run a kernel on each device, and explain whatever does not work
    Doctor(Args),
    /// One step of `doctor`, in a process of its own
    #[command(hide = true, subcommand)]
    Examine(Step),
}

/// The whole of `python -m tripod`, which leaves tensor cores unchecked. `program` is the command
/// line that starts it again. Returns the exit status.
pub fn python_main(arguments: &[OsString], program: &[OsString]) -> u8 {
    let run = || match Command::try_parse_from(arguments)? {
        Command::Doctor(args) => report(&args, &Options::new(), program, None),
        Command::Examine(step) => step.answer(&Options::new(), None),
    };
    console::exit_status(run())
}
