//! Helpers for the example programs' tests. It is only ever a dev-dependency.

use std::env;
use std::io::Write as _;
use std::path::PathBuf;
use std::process::Command;

/// Says that a test cannot run, straight to standard error so that it is not captured.
///
/// # Panics
/// If `TRIPOD_NO_SKIP` is set.
pub fn skip(why: &str) {
    assert!(
        env::var_os("TRIPOD_NO_SKIP").is_none(),
        "TRIPOD_NO_SKIP is set, but this would be skipped: {why}"
    );
    announce_skip(why);
}

fn announce_skip(why: &str) {
    let thread = std::thread::current();
    let line = format!("SKIPPED: {}: {why}\n", thread.name().unwrap_or("a test"));
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// A file or folder of reference data, such as `meshes/teapot.obj`. If it is not under
/// `TRIPOD_DATA`, this calls [`skip`] and returns none.
///
/// The data is not public and cannot be installed, so an unset `TRIPOD_DATA` is never a failure.
pub fn data(name: &str) -> Option<PathBuf> {
    let why = format!("set TRIPOD_DATA to a folder that holds {name}");
    let Some(folder) = env::var_os("TRIPOD_DATA") else {
        announce_skip(&why);
        return None;
    };
    let path = PathBuf::from(folder).join(name).canonicalize();
    path.inspect_err(|_| skip(&why)).ok()
}

/// Whether a device opens here. If not, this calls [`skip`].
pub fn has_device(name: &str) -> bool {
    let opened = tripod::open(name);
    opened.inspect_err(|why| skip(&why.to_string())).is_ok()
}

/// What a program did.
#[derive(Debug)]
pub struct Ran {
    /// None if a signal ended it.
    pub status: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Ran {
    /// Runs the command to its end.
    ///
    /// # Panics
    /// If it does not start.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().expect("the program starts");
        Self {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    /// Asserts the exit status, and that standard error has each of `phrases`.
    #[track_caller]
    pub fn ends(self, status: i32, phrases: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        for phrase in phrases {
            let said = &self.stderr;
            assert!(said.contains(phrase), "no `{phrase}` in:\n{said}");
        }
        self
    }

    /// Asserts that the exit status is 0.
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.ends(0, &[])
    }
}
