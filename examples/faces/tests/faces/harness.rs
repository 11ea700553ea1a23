use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use image::RgbImage;
use indicatif::ProgressBar;
use serde_json::Value;
use tripod_examples::picture;
use tripod_examples_testing::{Ran, data, skip};
use tripod_faces::{Detection, Detector, Encoding, Rect};
use tripod_tensor::Device;

/// The folder of model files.
pub fn models() -> Option<PathBuf> {
    let folder = env::var_os("TRIPOD_FACE_MODELS").map(PathBuf::from);
    if folder.is_none() {
        skip("set TRIPOD_FACE_MODELS, as scripts/install-tools does");
    }
    folder
}

/// The models, the sample photos, and dlib's results for them.
pub struct Samples {
    pub models: PathBuf,
    pub folder: PathBuf,
    reference: Value,
}

impl Samples {
    pub fn find() -> Option<Self> {
        let (models, folder) = (models()?, data("faces")?);
        let reference = fs::read(folder.join("reference_dlib.json")).unwrap();
        Some(Self {
            models,
            folder,
            reference: serde_json::from_slice(&reference).unwrap(),
        })
    }

    pub fn photo(&self, name: &str) -> RgbImage {
        picture::read_rgb(&self.folder.join(name)).unwrap()
    }

    /// Each photo that dlib ran `method` on, with the faces that it found.
    pub fn results(&self, method: &str) -> Vec<(&str, &[Value])> {
        let photos = self.reference["images"].as_object().unwrap().iter();
        photos
            .filter_map(|(name, photo)| Some((&**name, &photo[method].as_array()?[..])))
            .collect()
    }

    pub fn cnn_face(&self, photo: &str) -> &Value {
        &self.reference["images"][photo]["cnn_upsample0"][0]
    }

    /// Runs in the folder of photos.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = faces(&self.models, arguments);
        command.current_dir(&self.folder);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }
}

pub fn faces(models: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_faces"));
    command.args(arguments).arg("--models").arg(models);
    command
}

pub fn reports(ran: &Ran) -> Vec<Value> {
    serde_json::from_str(&ran.stdout).unwrap()
}

pub fn cpu() -> Device {
    Device::open("cpu").unwrap()
}

pub fn detect(detector: &Detector, photo: &RgbImage, upsamplings: u8) -> Vec<Detection> {
    let bar = ProgressBar::hidden();
    detector.detect(photo, upsamplings, &bar).unwrap()
}

pub fn encoding(face: &Value) -> Encoding {
    let numbers: Vec<f32> = serde_json::from_value(face["encoding"].clone()).unwrap();
    numbers.try_into().unwrap()
}

/// The box of one of dlib's faces, or of one of the command's.
pub fn bounds(face: &Value) -> Rect {
    let edge = |index: usize, name: &str| {
        let edge = face["box_ltrb"].get(index).unwrap_or(&face["box"][name]);
        edge.as_i64().unwrap()
    };
    Rect {
        left: edge(0, "left"),
        top: edge(1, "top"),
        right: edge(2, "right"),
        bottom: edge(3, "bottom"),
    }
}

#[track_caller]
pub fn assert_same_detections(found: &[Detection], expected: &[Detection]) {
    assert_eq!(found.len(), expected.len());
    // Not in order, since two scores may be equal to within rounding.
    for expected in expected {
        let same = |it: &Detection| {
            it.bounds == expected.bounds && (it.score - expected.score).abs() < 1e-4
        };
        assert!(found.iter().any(same), "no {expected:?} in {found:?}");
    }
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}
