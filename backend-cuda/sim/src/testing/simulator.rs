//! Puts the simulator where another process takes it for the driver.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use tempfile::TempDir;

use super::{ProfileError, elf, skip, test_name};
use crate::profile::Profile;

/// Tells a child which call of [`simulate`] it is there for.
const CASE: &str = "TRIPOD_SIM_TEST_CASE";
const PASSED: &str = "simulated case passed";

/// Why the simulator could not be installed.
#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    /// A variable is not valid.
    #[error(transparent)]
    Profile(#[from] ProfileError),
    /// This is not Linux.
    #[error("the simulated CUDA driver can stand in for the real one on Linux only")]
    Unsupported,
    /// The library is not beside the running program.
    #[error("the simulated CUDA driver is not built: run `cargo build -p tripod-cuda-sim`")]
    NotBuilt,
    /// The library's symbols could not be read.
    #[error("cannot hide {0}: it is not in the library's dynamic string table")]
    Hide(&'static str),
    /// A file could not be read or written.
    #[error("cannot install the simulated CUDA driver: {0}")]
    Io(#[from] io::Error),
}

/// The library as cargo built it, beside the running test or program. A process that opens this
/// file first gets it for `libcuda.so` too, with no function hidden.
pub fn library_path() -> Result<PathBuf, InstallError> {
    let name = format!("{DLL_PREFIX}tripod_cuda_sim{DLL_SUFFIX}");
    let program = env::current_exe()?;
    [
        program.with_file_name("deps").join(&name),
        program.with_file_name(&name),
    ]
    .into_iter()
    .find(|path| path.exists())
    .ok_or(InstallError::NotBuilt)
}

/// Writes the library into `folder` under the driver's names, without the functions that the
/// profile in `variables` hides.
pub fn install(
    folder: &Path,
    variables: impl Fn(&str) -> Option<String>,
) -> Result<(), InstallError> {
    if !cfg!(target_os = "linux") {
        return Err(InstallError::Unsupported);
    }
    let mut hidden = Profile::read(variables)?.hidden;
    hidden.sort_unstable();
    hidden.dedup();
    let mut library = fs::read(library_path()?)?;
    for function in hidden {
        elf::hide(&mut library, function).ok_or(InstallError::Hide(function))?;
    }
    fs::write(folder.join("libcuda.so.1"), library)?;
    #[cfg(unix)]
    std::os::unix::fs::symlink("libcuda.so.1", folder.join("libcuda.so"))?;
    Ok(())
}

/// The simulator, installed in a temporary folder for as long as this value lives.
pub struct Simulator {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

impl Simulator {
    /// `variables` alone make the profile: those of this process are not passed on.
    pub fn new(variables: &[(&str, &str)]) -> Result<Self, InstallError> {
        let folder = tempfile::Builder::new()
            .prefix("simulated-cuda")
            .tempdir()?;
        install(folder.path(), |wanted| {
            let found = variables.iter().rfind(|(name, _)| *name == wanted);
            found.map(|&(_, value)| value.to_owned())
        })?;
        let owned = |&(name, value): &(&str, &str)| (name.to_owned(), value.to_owned());
        let variables = variables.iter().map(owned).collect();
        Ok(Self { folder, variables })
    }

    /// The folder that holds `libcuda.so.1`, and `libcuda.so` as a link to it.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A command that finds the simulator before any other driver.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut path = self.folder().as_os_str().to_owned();
        if let Some(rest) = env::var_os("LD_LIBRARY_PATH").filter(|rest| !rest.is_empty()) {
            path.extend([OsStr::new(":"), &rest]);
        }
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("TRIPOD_SIM_") || text.starts_with("CUDA_") {
                command.env_remove(name);
            }
        }
        command
            .envs(self.variables.clone())
            .env("LD_LIBRARY_PATH", path);
        command
    }
}

/// Runs the calling test again in a child process whose driver is the simulator with that
/// profile, and calls `body` there alone. A test may call this many times, on its own thread.
/// Returns what the child wrote to standard error; in a child, and where it skips, none.
///
/// # Panics
/// If `body` does, or the simulator cannot be installed on Linux.
pub fn simulate(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<String> {
    thread_local!(static CALLS: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
    let case = CALLS.replace(CALLS.get() + 1).to_string();
    if let Ok(wanted) = env::var(CASE) {
        if wanted == case {
            body();
            println!("{PASSED}");
            std::process::exit(0);
        }
        return None;
    }
    let run = || -> Result<_, InstallError> {
        let simulator = Simulator::new(variables)?;
        let mut command = simulator.command(env::current_exe()?);
        command.args([&test_name(), "--exact", "--include-ignored", "--nocapture"]);
        Ok(command.env(CASE, case).output()?)
    };
    let output = match run() {
        Ok(output) => output,
        Err(error @ InstallError::Unsupported) => {
            skip(&format!("{}: {error}", test_name()));
            return None;
        }
        Err(error) => panic!("{error}"),
    };
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(
        output.status.success() && stdout.contains(PASSED),
        "failed with {variables:?} ({})\n{stdout}\n{stderr}",
        output.status
    );
    // The child has `TRIPOD_NO_SKIP` too, so it has already failed on any skip that may not pass.
    for line in stderr.lines().filter(|line| line.starts_with("SKIPPED: ")) {
        let _ = writeln!(io::stderr(), "{line}");
    }
    Some(stderr.into_owned())
}
