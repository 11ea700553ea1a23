//! A scratch folder to run the command in, and `.npy` files made without the code under test.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use tripod::bytemuck::{Pod, cast_slice};

pub const TRIPOD: &str = env!("CARGO_BIN_EXE_tripod");

pub const SAXPY: &str = "\
@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> result: array<f32>;
@group(0) @binding(2) var<uniform> n: u32;
@id(7) override scale: f32 = 2;
@compute @workgroup_size(64) fn saxpy(@builtin(global_invocation_id) id: vec3u) {
    if id.x < n { result[id.x] += scale * x[id.x]; }
}
";

pub struct Folder(TempDir);

impl Folder {
    /// With `kernel.wgsl` in it.
    pub fn with(wgsl: impl AsRef<[u8]>) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("kernel.wgsl", wgsl);
        folder
    }

    /// With a kernel that runs `body` once, on the binding `data` of type `ty`.
    pub fn with_data(structs: &str, ty: &str, body: &str) -> Self {
        Self::with(format!(
            "{structs}
            @group(0) @binding(0) var<storage, read_write> data: {ty};
            @compute @workgroup_size(1) fn main() {{ _ = &data; {body} }}"
        ))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|it| it.unwrap().file_name().display().to_string()));
        names.sort();
        names
    }

    pub fn tripod(&self, arguments: &str) -> Ran {
        Ran::of(Command::new(TRIPOD).current_dir(&self.0), arguments)
    }

    /// Runs one workgroup of the kernel on the CPU.
    pub fn run(&self, arguments: &str) -> Ran {
        self.tripod(&format!(
            "run kernel.wgsl --device cpu --groups 1 {arguments}"
        ))
    }

    #[track_caller]
    pub fn assert_npy<T: Pod>(&self, name: &str, descr: &str, shape: &str, data: &[T]) {
        let file = self.read(name);
        let (header, held) = file[10..].split_at(u16::from_le_bytes([file[8], file[9]]).into());
        let header = String::from_utf8_lossy(header);
        assert_eq!(header.trim_end(), dictionary(descr, "False", shape));
        assert_eq!(held, cast_slice::<T, u8>(data));
    }
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// `arguments` are split at spaces.
    pub fn of(command: &mut Command, arguments: &str) -> Self {
        let output = command.args(arguments.split_whitespace()).output().unwrap();
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Checks the exit status, and that standard error has each of `phrases`.
    #[track_caller]
    pub fn ends(self, status: i32, phrases: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        assert_says(&self.stderr, phrases);
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.ends(0, &[])
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub fn tripod(arguments: &str) -> Ran {
    Ran::of(&mut Command::new(TRIPOD), arguments)
}

#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no `{phrase}` in:\n{text}");
    }
}

pub fn dictionary(descr: &str, fortran_order: &str, shape: &str) -> String {
    format!("{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': {shape}}}")
}

pub fn npy<T: Pod>(descr: &str, shape: &str, data: &[T]) -> Vec<u8> {
    npy_of_version(1, &dictionary(descr, "False", shape), data)
}

pub fn npy_of_version<T: Pod>(version: u8, dictionary: &str, data: &[T]) -> Vec<u8> {
    let length = (dictionary.len() as u32 + 1).to_le_bytes();
    let length = &length[..if version == 1 { 2 } else { 4 }];
    let start = [&b"\x93NUMPY"[..], &[version, 0], length].concat();
    [&start, dictionary.as_bytes(), b"\n", cast_slice(data)].concat()
}
