//! The command and the example programs on a backend from outside. The toy's own log shows that it
//! did the work.

mod command;
mod errors;
mod programs;

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use tripod_examples_testing::Ran;

const TOY: &str = env!("CARGO_BIN_EXE_toy");

/// A scratch folder to run in.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// `arguments` are split at spaces. Real GPUs are hidden.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(TOY);
        command
            .current_dir(&self.0)
            .args(arguments.split_whitespace())
            .env_remove("TOY_PROGRAM")
            .env("TOY_LOG", "launches.txt")
            .env("VK_DRIVER_FILES", "absent.json")
            .env("CUDA_VISIBLE_DEVICES", "");
        command
    }

    fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    /// Checks that a line of the log starts with each of `launches`, and empties it.
    #[track_caller]
    fn assert_launched(&self, launches: &[&str]) {
        let log = String::from_utf8(self.read("launches.txt")).unwrap();
        let lines = std::collections::BTreeSet::from_iter(log.lines());
        for launch in launches {
            let is_there = lines.iter().any(|it| it.starts_with(launch));
            assert!(is_there, "no `{launch}` in {lines:?}");
        }
        self.write("launches.txt", "");
    }
}

fn json(ran: &Ran) -> Value {
    serde_json::from_str(&ran.stdout).unwrap()
}
