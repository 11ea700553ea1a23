//! The `tripod` command. Its manual is `docs/cli.md`.
//!
//! A backend in another crate gets the whole command by passing its own options to [`main`].
//!
//! Results go to standard output, and everything else to standard error. The exit status is 0 for
//! success, 1 for failure, and 2 for bad usage.

mod bench;
mod completions;
mod conformance;
mod console;
mod devices;
mod doctor;
mod emit;
mod isolate;
mod random;
mod run;
mod shader;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory as _, Parser};
use tripod::Options;

/// Runs WGSL compute kernels on CUDA, wgpu or the CPU
#[derive(Parser)]
#[command(name = "tripod", version)]
enum Command {
    /// List this machine's devices
    Devices(devices::Args),
    /// Run a kernel on each device, and explain whatever does not work
    Doctor(tripod_doctor::Args),
    /// Run the suite that defines a backend
    Conformance(conformance::Args),
    /// Run a WGSL file on arrays from files
    Run(run::Args),
    /// Print what the compiler makes of a WGSL file
    Emit(emit::Args),
    /// Time the benchmark kernels or three tensor operations, and check their results
    Bench(bench::Args),
    /// Print a script that makes a shell complete this command
    Completions(completions::Args),
    /// One step of `doctor`, in a process of its own
    #[command(hide = true, subcommand)]
    Examine(tripod_doctor::Step),
}

/// Runs the command on this process's arguments. Every device is listed and opened with `options`.
///
/// `doctor` and `conformance --isolate` start this executable again, with other arguments. So call
/// this from `main` whatever the arguments are, and with the same options each time.
pub fn main(options: Options) -> ExitCode {
    console::exit_status(run(options)).into()
}

fn run(options: Options) -> Result<()> {
    match Command::try_parse()? {
        Command::Devices(args) => devices::main(&args, &options),
        Command::Doctor(args) => doctor::main(&args, &options),
        Command::Conformance(args) => conformance::main(&args, options),
        Command::Run(args) => run::main(&args, &options),
        Command::Emit(args) => emit::main(&args),
        Command::Bench(args) => bench::main(&args, options),
        Command::Completions(args) => completions::main(&args, &Command::command(), &options),
        Command::Examine(step) => step.answer(&options, Some(doctor::check_cores)),
    }
}
