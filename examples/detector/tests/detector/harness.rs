//! A scratch folder to run the program in, and a tiny data set.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use image::{Rgb, RgbImage};
use serde_json::{Value, json};
use tempfile::TempDir;
use tripod_examples_testing::Ran;

pub const DETECTOR: &str = env!("CARGO_BIN_EXE_detector");

/// Trains on [`Folder::with_data`] in a fraction of a second.
pub const TINY: &str = "train --train data/boxes.json --out run --backbone untrained \
    --short-side 48 --head-width 16 --proposals 8 --rois-per-image 8";

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// `data/boxes.json`, with four images of 64 by 48 that each hold one box.
    pub fn with_data() -> Self {
        let folder = Self::new();
        folder.write("data/boxes.json", annotations().to_string());
        for index in 0..4 {
            photo(index)
                .save(folder.path(&format!("data/{index}.png")))
                .unwrap();
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        read_json(&self.path(name))
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(DETECTOR);
        command
            .current_dir(&self.0)
            .args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }
}

pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// A flat list of the numbers in nested lists.
pub fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        number => vec![number.as_f64().unwrap()],
    }
}

#[track_caller]
pub fn assert_near(got: &[f64], wanted: &[f64], tolerance: f64) {
    let is_near = got
        .iter()
        .zip(wanted)
        .all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(
        is_near && got.len() == wanted.len(),
        "got {got:?}\nwanted {wanted:?}"
    );
}

fn bbox(index: u32) -> [u32; 4] {
    [4 + 9 * index, 20 - 5 * index, 24, 20]
}

pub fn photo(index: u32) -> RgbImage {
    let [left, top, width, height] = bbox(index);
    RgbImage::from_fn(64, 48, |x, y| {
        match (left..left + width).contains(&x) && (top..top + height).contains(&y) {
            true => Rgb([[230, 40, 40], [40, 40, 230]][index as usize % 2]),
            false => Rgb([100 + x as u8, 120, 100 + y as u8]),
        }
    })
}

/// Numbered as Roboflow does, from 0 and with a parent category that has no box.
pub fn annotations() -> Value {
    let image = |id| json!({"id": id, "file_name": format!("{id}.png"), "width": 64, "height": 48});
    let annotation =
        |id| json!({"id": id, "image_id": id, "category_id": 3 + id % 2 * 4, "bbox": bbox(id)});
    json!({
        "images": Vec::from_iter((0..4).map(image)),
        "annotations": Vec::from_iter((0..4).map(annotation)),
        "categories": [{"id": 0, "name": "things"}, {"id": 3, "name": "red"}, {"id": 7, "name": "blue"}],
    })
}
