//! The whole pipeline, from files to faces.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context as _, Result};
use image::RgbImage;
use indicatif::{MultiProgress, ProgressBar};
use tripod_examples::program::{Context, DeviceArg};
use tripod_examples::{console, picture};
use tripod_tensor::Device;

use crate::{Descriptor, Detection, Detector, Encoding, Landmarks, Predictor, chip};

#[derive(clap::Args)]
pub struct FinderArgs {
    /// The folder with dlib's three model files
    #[arg(long, value_name = "DIR", env = "TRIPOD_FACE_MODELS")]
    models: PathBuf,
    /// How often to double each photo first. 0 finds faces from about 80 pixels wide, 1 from 40,
    /// and each step takes four times as long
    #[arg(long, value_name = "TIMES", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u8).range(..=4))]
    upsample: u8,
    /// Say how long each stage took
    #[arg(long)]
    timings: bool,
    #[command(flatten)]
    device: DeviceArg,
}

pub struct Face {
    pub detection: Detection,
    pub landmarks: Landmarks,
    pub encoding: Encoding,
}

pub struct Finder {
    detector: Detector,
    predictor: Predictor,
    descriptor: Descriptor,
    upsamplings: u8,
    timings: bool,
    bars: MultiProgress,
}

impl Finder {
    pub fn open(args: &FinderArgs, context: &mut Context) -> Result<Self> {
        let device = Device::new(&args.device.open(context)?)?;
        Ok(Self {
            detector: Detector::open(&args.models, &device)?,
            predictor: Predictor::open(&args.models)?,
            descriptor: Descriptor::open(&args.models, &device)?,
            upsamplings: args.upsample,
            timings: args.timings,
            bars: MultiProgress::new(),
        })
    }

    /// Hands each photo and its faces to `found`. A photo that fails is reported and passed over,
    /// unless it is the device that failed.
    pub fn for_each(
        &self,
        paths: &[PathBuf],
        mut found: impl FnMut(&Path, RgbImage, Vec<Face>) -> Result<()>,
    ) -> Result<()> {
        let [photos, tiles] = [("photos", paths.len()), ("tiles ", 1)]
            .map(|(what, steps)| self.bars.add(console::progress(what, steps)));
        for path in paths {
            photos.set_message(path.display().to_string());
            match self.faces(path, &tiles) {
                Ok((photo, faces)) => found(path, photo, faces)?,
                Err(error) if is_from_device(&error) => return Err(error),
                Err(error) => self.note(&format!("error: {error:#}")),
            }
            photos.inc(1);
        }
        Ok(())
    }

    /// Prints a remark above the progress bars.
    pub fn note(&self, remark: &str) {
        self.bars.suspend(|| console::note(remark));
    }

    fn faces(&self, path: &Path, tiles: &ProgressBar) -> Result<(RgbImage, Vec<Face>)> {
        // It may print a warning.
        let photo = self.bars.suspend(|| picture::read_rgb(path))?;
        let failure = || format!("cannot find the faces in {}", path.display());

        let start = Instant::now();
        let detections = self.detector.detect(&photo, self.upsamplings, tiles);
        let detections = detections.with_context(failure)?;
        let detected = Instant::now();
        let landmarks: Vec<Landmarks> = (detections.iter())
            .map(|face| self.predictor.landmarks(&photo, face.bounds))
            .collect();
        let marked = Instant::now();
        let chips: Vec<RgbImage> = landmarks.iter().map(|it| chip(&photo, it)).collect();
        let encodings = self.descriptor.encode(&chips).with_context(failure)?;
        if self.timings {
            self.note(&format!(
                "{}: detector {:.2} ms, landmarks {:.2} ms, descriptor {:.2} ms",
                path.display(),
                (detected - start).as_secs_f64() * 1e3,
                (marked - detected).as_secs_f64() * 1e3,
                marked.elapsed().as_secs_f64() * 1e3,
            ));
        }

        let faces = (detections.into_iter().zip(landmarks).zip(encodings))
            .map(|((detection, landmarks), encoding)| Face {
                detection,
                landmarks,
                encoding,
            })
            .collect();
        Ok((photo, faces))
    }
}

fn is_from_device(error: &anyhow::Error) -> bool {
    error.is::<tripod::Error>() || error.is::<tripod_tensor::Error>()
}
