//! Simulates on a renderer's own wgpu device, and draws the particles from their buffer.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tripod_examples::{console, files, picture};
use tripod_particles::{Renderer, Run};

/// Drops soft spheres into a hopper, and draws them with wgpu
#[derive(Parser)]
#[command(name = "particles-draw", version)]
struct Args {
    /// Where to save the picture, as .png or .jpg
    #[arg(default_value = "particles.png")]
    output: PathBuf,
    #[command(flatten)]
    run: Run,
}

fn run(args: &Args) -> Result<()> {
    files::check_output(&args.output, picture::EXTENSIONS)?;
    let renderer = Renderer::new()?;
    let device = renderer.share()?;
    console::note(format_args!("running on {device}"));
    let simulation = args.run.simulate(&device)?;
    picture::save(&args.output, &renderer.draw(&simulation)?)?;
    console::note(format_args!("wrote {}", args.output.display()));
    Ok(())
}

fn main() -> ExitCode {
    let outcome = run(&Args::parse());
    let outcome = outcome.map_err(|error| console::note(format_args!("error: {error:#}")));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
