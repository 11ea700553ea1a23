//! Libraries under the names of drivers, which only record that they were loaded.

use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use super::Simulator;

/// A folder of decoys, for as long as this value lives. Its functions panic if they fail.
pub struct Decoys(TempDir);

impl Decoys {
    /// The libraries that a GPU backend or its driver might load.
    pub const DRIVERS: &str = "libcuda.so libcuda.so.1 libnvidia-ml.so.1 libvulkan.so \
        libvulkan.so.1 libGL.so libGL.so.1 libEGL.so libEGL.so.1 libGLESv2.so.2 libOpenGL.so.0";

    /// Builds one with rustc, and copies it to each of `names`, which are split at spaces.
    pub fn new(names: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        fs::write(path("decoy.rs"), include_str!("decoy_library.rs")).unwrap();
        let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
        rustc.args("--edition 2024 --crate-type cdylib -C strip=symbols -o".split(' '));
        let built = rustc.arg(path("decoy")).arg(path("decoy.rs")).status();
        assert!(built.unwrap().success(), "rustc did not build the decoy");
        for name in names.split_whitespace() {
            fs::copy(path("decoy"), path(name)).unwrap();
        }
        Self(folder)
    }

    /// Puts the decoys first on the command's library path, with only the simulator after them.
    pub fn watch<'a>(
        &self,
        command: &'a mut Command,
        simulator: Option<&Simulator>,
    ) -> &'a mut Command {
        let log = self.0.path().join("log");
        fs::write(&log, "").unwrap();
        let folders = [Some(self.0.path()), simulator.map(Simulator::folder)];
        let path = env::join_paths(folders.into_iter().flatten()).unwrap();
        command.env("LD_LIBRARY_PATH", path).env("DECOY_LOG", log)
    }

    /// The decoys that the last watched command loaded, one to a line.
    pub fn loaded(&self) -> String {
        fs::read_to_string(self.0.path().join("log")).unwrap()
    }
}
