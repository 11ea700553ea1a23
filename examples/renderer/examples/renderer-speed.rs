//! Times the same ring at ten times the triangles, and at ten times again.
//!
//! ```text
//! cargo run -p tripod-renderer --example renderer-speed -- --device cpu
//! ```

use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use image::Rgb;
use tripod_examples::console;
use tripod_examples::program::{self, DeviceArg};
use tripod_renderer::{Camera, Cameras, Scene, shapes, soft_silhouettes};
use tripod_tensor::Device;

/// Prints the median time of each kind of picture, in milliseconds
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    device: DeviceArg,
}

const SIZE: [usize; 2] = [512, 512];

fn median(device: &Device, work: impl Fn() -> tripod_tensor::Result<()>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..9 {
        let start = Instant::now();
        work()?;
        device.synchronize()?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[4].as_secs_f64() * 1e3)
}

fn main() -> ExitCode {
    program::main(tripod::Options::new(), |args: Args, context| {
        let device = Device::new(&args.device.open(context)?)?;
        let camera = Camera::new(2.0, 40.0, 0.0);
        let cameras = Cameras::new(&device, &[camera])?;
        console::print("triangles  silhouette  shaded  soft, with gradient")?;
        for (around, across) in [(100, 25), (250, 100), (1000, 250)] {
            let ring = shapes::torus(around, across);
            let scene = Scene::new(&device, &ring)?;
            let (vertices, faces) = ring.upload(&device)?;
            let vertices = vertices.requires_grad()?;
            let hard = median(&device, || scene.silhouettes(&cameras, SIZE).map(drop))?;
            let shaded = median(&device, || {
                scene.shaded(&camera, SIZE, Rgb([200; 3])).map(drop)
            })?;
            let soft = median(&device, || {
                let coverage = soft_silhouettes(&cameras.project(&vertices)?, &faces, SIZE, 1e-6)?;
                coverage.sum(..)?.backward().map(drop)
            })?;
            let triangles = ring.faces.len();
            console::print(format_args!(
                "{triangles:9}  {hard:10.1}  {shaded:6.1}  {soft:19.1}"
            ))?;
        }
        Ok(())
    })
}
