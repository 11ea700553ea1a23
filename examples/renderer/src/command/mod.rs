//! Renders meshes, and fits them to pictures. Its manual is `docs/renderer.md`.

mod animation;
mod fit;
mod model;
mod render;
mod values;
mod views;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tripod_examples::files;
use tripod_examples::program::{self, DeviceArg};
use tripod_tensor::Device;

use crate::{obj, shapes};

/// A differentiable mesh renderer
#[derive(Parser)]
#[command(name = "renderer", version)]
struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    device: DeviceArg,
}

#[derive(Subcommand)]
enum Command {
    /// Draw a mesh: shaded, as a silhouette, or turning
    Render(render::Args),
    /// Deform a mesh until its silhouettes match a target's, and paint it to match too
    Fit(fit::Args),
    /// Make a rubber duck, draw it, and fit a sphere to it
    Demo {
        /// The folder for the results
        #[arg(long, value_name = "DIR", default_value = "renderer-demo")]
        out: PathBuf,
        #[command(flatten)]
        options: fit::Options,
    },
}

fn demo(device: &Device, out: &Path, options: fit::Options) -> Result<()> {
    files::create_folder(out)?;
    let duck = out.join("duck.obj");
    obj::write(&duck, &shapes::duck())?;
    render::run(device, &render::Args::new(&duck, &out.join("duck.png")))?;
    fit::run(device, &fit::Args::new(&duck, out, options))
}

/// Runs the program on this process's arguments. It opens its device with `options`.
pub fn main(options: tripod::Options) -> ExitCode {
    program::main(options, |args: Args, context| {
        let device = Device::new(&args.device.open(context)?)?;
        match args.command {
            Command::Render(args) => render::run(&device, &args),
            Command::Fit(args) => fit::run(&device, &args),
            Command::Demo { out, options } => demo(&device, &out, options),
        }
    })
}
