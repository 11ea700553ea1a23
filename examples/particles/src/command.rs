//! The program: its flags, and the loop of steps.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Parser, value_parser};
use tripod::Device;
use tripod_examples::console::print;
use tripod_examples::program::{self, DeviceArg};

use crate::{Simulation, scene};

/// Drops soft spheres into a hopper, and counts them as they drain out
#[derive(Parser)]
#[command(name = "particles", version)]
struct Args {
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    run: Run,
}

/// Runs the program on this process's arguments. It opens its device with `options`.
pub fn main(options: tripod::Options) -> ExitCode {
    program::main(options, |args: Args, context| {
        args.run.simulate(&args.device.open(context)?).map(drop)
    })
}

/// What to simulate, for `#[command(flatten)]`.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Run {
    /// How many spheres; more of them are smaller, and take shorter steps
    #[arg(long, default_value_t = 27_000, value_parser = value_parser!(u32).range(1..=10_000_000))]
    pub particles: u32,
    /// The time to simulate, unless the hopper is empty sooner
    #[arg(long, default_value_t = 0.5, value_parser = seconds)]
    pub seconds: f32,
}

fn seconds(text: &str) -> Result<f32> {
    let seconds = text.parse()?;
    ensure!((0.0..=60.0).contains(&seconds), "it must be from 0 to 60");
    Ok(seconds)
}

impl Run {
    /// Simulates the scene, and prints the count for each tenth of a second.
    pub fn simulate(&self, device: &Device) -> Result<Simulation> {
        let (params, particles) = scene::cube(self.particles);
        let mut simulation = Simulation::new(device, params, &particles)?;
        let [steps, tenth] = [self.seconds, 0.1].map(|time| (time / params.dt).round() as u32);
        for step in 1..=steps {
            simulation.step()?;
            // The device may be many steps behind, so this is only a bound.
            let count = simulation.poll_count()?;
            if count == 0 {
                break;
            }
            if step % tenth == 0 {
                let time = step as f32 * params.dt;
                print(format_args!("{time:4.1} s: at most {count}"))?;
            }
        }
        // This is the only wait.
        let count = simulation.stream.download(&simulation.count)?[0];
        print(format_args!("{count} of {} are left", self.particles))?;
        Ok(simulation)
    }
}
