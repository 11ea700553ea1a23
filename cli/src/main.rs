//! The `tripod` command. Its manual is `docs/cli.md`.
//!
//! Results go to standard output, and everything else to standard error. The exit status is 0 for
//! success, 1 for failure, and 2 for bad usage.

mod bench;
mod child;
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

use clap::{CommandFactory as _, Parser};

/// Runs WGSL compute kernels on CUDA, wgpu or the CPU
#[derive(Parser)]
#[command(name = "tripod", version)]
enum Command {
    /// List this machine's devices
    Devices(devices::Args),
    /// Run a kernel on each device, and explain whatever does not work
    Doctor(doctor::Args),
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
    Examine(doctor::Step),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Devices(args) => devices::main(&args),
        Command::Doctor(args) => doctor::main(&args),
        Command::Conformance(args) => conformance::main(&args),
        Command::Run(args) => run::main(&args),
        Command::Emit(args) => emit::main(&args),
        Command::Bench(args) => bench::main(&args),
        Command::Completions(args) => completions::main(&args, &Command::command()),
        Command::Examine(step) => step.answer(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            console::error(&error);
            ExitCode::FAILURE
        }
    }
}
