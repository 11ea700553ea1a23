//! `detector demo`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use image::{RgbImage, imageops};
use tripod_examples::console::note;
use tripod_examples::program::{Context, DeviceArg};
use tripod_examples::{files, picture};
use tripod_examples_drawing::draw;
use tripod_tensor::Rng;
use tripod_tensor::train::Checkpoint;

use crate::config::{Config, Settings};
use crate::{detect, shapes, train};

/// Written to the folder too, as a start for a config of one's own.
const CONFIG: &str = "\
train = \"train/instances.json\"
val = \"val/instances.json\"
out = \"run\"
backbone = \"untrained\"
short_side = 96
anchor_sizes = [20, 32]
head_width = 64
proposals = 32
rois_per_image = 32
batch_size = 4
optimizer = \"adamw\"
";

#[derive(clap::Args)]
pub struct Args {
    /// The folder for the data set, the run and the pictures
    #[arg(long, value_name = "DIR", default_value = "detector-demo")]
    out: PathBuf,
    /// Steps of the optimiser
    #[arg(long, value_name = "N", default_value_t = 400, value_parser = clap::value_parser!(u32).range(1..=1 << 30))]
    iterations: u32,
    #[command(flatten)]
    device: DeviceArg,
}

pub fn run(args: Args, context: &mut Context) -> Result<()> {
    let (folder, config_path) = (&args.out, args.out.join("demo.toml"));
    let is_taken = ["train", "val", "run", "demo.toml"]
        .iter()
        .any(|it| folder.join(it).exists());
    ensure!(
        !is_taken || fs::read(&config_path).is_ok_and(|it| it == CONFIG.as_bytes()),
        "{} holds files that the demo would overwrite: choose another --out",
        folder.display()
    );
    files::create_folder(folder)?;
    files::write(&config_path, CONFIG)?;
    let earlier = folder.join("run").join(Checkpoint::FILE_NAME);
    if earlier.exists() {
        fs::remove_file(&earlier)
            .with_context(|| format!("cannot replace {}", earlier.display()))?;
    }

    let mut rng = Rng::new(0);
    shapes::write_set(&folder.join("train"), 120, &mut rng)?;
    shapes::write_set(&folder.join("val"), 24, &mut rng)?;
    let config = Config {
        device: args.device.name,
        iterations: args.iterations as usize,
        ..Settings::read(&config_path)?.to_config()?
    };
    let detector = train::train(config, None, context)?;

    let step = shapes::SIDE + 6;
    let mut sheet = RgbImage::from_pixel(3 * step - 6, shapes::SIDE, draw::WHITE);
    for place in 0..3 {
        let (mut scene, _) = shapes::scene(&mut rng);
        let mut found = detector.detect(&scene, None)?;
        found.retain(|it| it.score >= 0.5);
        detect::label(&mut scene, &found, &detector.architecture.classes);
        imageops::replace(&mut sheet, &scene, (place * step).into(), 0);
    }
    let path = folder.join("detections.png");
    picture::save(&path, &sheet)?;
    note(format!(
        "{} shows three scenes that it has never seen",
        path.display()
    ));
    Ok(())
}
