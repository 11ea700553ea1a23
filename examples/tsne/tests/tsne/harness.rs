//! A scratch folder to run the program in, and data to run it on.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use tripod_examples_testing::Ran;
use tripod_npy::{Array, Number};

pub const TSNE: &str = env!("CARGO_BIN_EXE_tsne");

pub type Rows = Vec<Vec<f64>>;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    /// `arguments` are split at spaces.
    pub fn run_with(&self, command: &mut Command, arguments: &str) -> Ran {
        Ran::of(
            command
                .current_dir(&self.0)
                .args(arguments.split_whitespace()),
        )
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.run_with(&mut Command::new(TSNE), arguments)
    }

    /// The report and the map of a run that must succeed.
    #[track_caller]
    pub fn map_with(&self, command: &mut Command, arguments: &str) -> (Value, Rows) {
        let ran = self.run_with(command, &format!("{arguments} --out map.npy --json"));
        let report = serde_json::from_str(&ran.succeeds().stdout).unwrap();
        (report, read_npy(&self.path("map.npy")))
    }

    #[track_caller]
    pub fn embed(&self, rows: &Rows, options: &str) -> (Value, Rows) {
        self.write("points.npy", npy(rows));
        let arguments = format!("embed points.npy --plot map.svg {options}");
        self.map_with(&mut Command::new(TSNE), &arguments)
    }
}

pub fn read_npy(path: &Path) -> Rows {
    let bytes = fs::read(path).unwrap();
    let array = Array::parse(&bytes).unwrap();
    let values = Vec::from_iter(array.iter().map(Number::to_f64));
    let rows = values.chunks(values.len() / array.shape[0]);
    rows.map(<[f64]>::to_vec).collect()
}

/// A file made without the code under test.
pub fn npy_file(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': {shape}}}\n");
    let length = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), data].concat()
}

pub fn npy(rows: &Rows) -> Vec<u8> {
    let data = Vec::from_iter(rows.iter().flatten().flat_map(|it| it.to_le_bytes()));
    let shape = format!("({}, {})", rows.len(), rows[0].len());
    npy_file("<f8", "False", &shape, &data)
}

/// Whole-numbered points; point `i` is in cluster `i % clusters`.
pub fn clusters(count: usize, dimensions: usize, clusters: usize) -> Rows {
    let mut random = tripod_tensor::Rng::new(7);
    let mut point = |reach: i32| {
        Vec::from_iter((0..dimensions).map(|_| random.below(2 * reach as usize) as i32 - reach))
    };
    let centres = Vec::from_iter((0..clusters).map(|_| point(400)));
    let near = |centre: &Vec<i32>| {
        let pairs = centre.iter().zip(point(40));
        pairs.map(|(at, off)| f64::from(at + off)).collect()
    };
    centres.iter().cycle().take(count).map(near).collect()
}

pub fn number(report: &Value, name: &str) -> f64 {
    report[name].as_f64().unwrap()
}
