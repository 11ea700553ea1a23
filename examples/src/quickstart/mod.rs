//! Blurs a photo with a WGSL kernel, on the device that you name.
//!
//! ```text
//! cargo run --release -p tripod-examples --bin quickstart -- photo.jpg blurred.jpg --device cpu
//! ```

mod photo;

use std::io::Write as _;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tripod::ndarray::{ArrayViewMut3, Axis};
use tripod::{Device, Options};

use photo::{Output, Photo};

// Checks the WGSL while this crate builds, and writes `kernels::blur` and `kernels::Line`.
tripod::kernels!(mod kernels = "src/quickstart/blur.wgsl");

/// Blurs a photo with a WGSL kernel
#[derive(Parser)]
struct Args {
    /// A JPEG, PNG, WebP, BMP, TIFF or GIF file
    photo: PathBuf,
    /// Where to save the result, as .jpg or .png
    #[arg(default_value = "blurred.png")]
    output: PathBuf,
    /// The device, such as `cpu`, `wgpu`, `cuda`, or `cuda,wgpu,cpu` for the first that opens
    #[arg(long, default_value = "cpu")]
    device: String,
    /// How far the blur reaches, in pixels
    #[arg(long, default_value_t = 12, value_parser = clap::value_parser!(i32).range(1..=1000))]
    radius: i32,
}

/// Blurs an array of height by width by channels.
fn blur(device: &Device, mut pixels: ArrayViewMut3<f32>, radius: i32) -> tripod::Result<()> {
    let (height, width, _) = pixels.dim();
    let size = [width as i32, height as i32];
    let gaussian = |tap: i32| (-4.5 * (tap as f32 / radius as f32).powi(2)).exp();
    let weights: Vec<f32> = (-radius..=radius).map(gaussian).collect();

    // A stream runs its work in order. Only a download waits for it.
    let stream = device.stream()?;
    let weights = stream.upload(&weights)?;
    let mut between = device.alloc::<f32>(width * height)?;

    for mut channel in pixels.axis_iter_mut(Axis(2)) {
        let mut plane = stream.upload_array(&channel)?;

        // One argument for each binding: `&` for one that is read, `&mut` for one that is written.
        let across = kernels::blur(
            &plane,
            &mut between,
            &weights,
            kernels::Line::new(size, [1, 0]),
        );
        stream.launch(across.over(size))?;
        let down = kernels::blur(
            &between,
            &mut plane,
            &weights,
            kernels::Line::new(size, [0, 1]),
        );
        stream.launch(down.over(size))?;

        channel.assign(&stream.download_array(&plane, (height, width))?);
    }
    Ok(())
}

fn run(args: &Args, options: &Options) -> Result<String> {
    let output = Output::new(&args.output)?;
    let mut photo = Photo::open(&args.photo)?;
    let device = options.open(&args.device)?;
    blur(&device, photo.pixels.view_mut(), args.radius)?;
    output.save(photo)?;
    Ok(format!(
        "wrote {}, blurred on {device}",
        args.output.display()
    ))
}

/// Runs the program. With `Options::new()`, it opens its device just as [`tripod::open`] does.
pub fn main(options: Options) -> ExitCode {
    let (message, status) = match run(&Args::parse(), &options) {
        Ok(done) => (done, ExitCode::SUCCESS),
        Err(error) => (format!("error: {error:#}"), ExitCode::FAILURE),
    };
    let _ = writeln!(std::io::stderr(), "{message}");
    status
}
