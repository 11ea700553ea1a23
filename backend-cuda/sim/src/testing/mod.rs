//! Help for tests that use the simulator or NVIDIA's tools.
//!
//! A process holds one driver, so a test that needs its own runs again in a child process:
//!
//! ```no_run
//! use tripod_cuda_sim::testing::simulate;
//!
//! fn reports_a_driver_mismatch() {
//!     simulate(&[("TRIPOD_SIM_GPUS", "k80"), ("TRIPOD_SIM_FAIL", "cuInit=803")], || {
//!         // Here `libcuda.so` is the simulator.
//!     });
//! }
//! ```

mod counts;
mod decoys;
mod elf;
mod log;
mod nvrtc;
mod simulator;

use std::io::Write;
use std::path::PathBuf;

pub use crate::profile::ProfileError;
pub use counts::mma_count;
pub use decoys::Decoys;
pub use log::Log;
pub use nvrtc::{Nvrtc, NvrtcError};
pub use simulator::{InstallError, Simulator, install, library_path, simulate};

/// Says that a test cannot run, straight to standard error so that it is not captured.
///
/// # Panics
/// If `TRIPOD_NO_SKIP` is set.
pub fn skip(what_and_why: &str) {
    assert!(
        std::env::var_os("TRIPOD_NO_SKIP").is_none(),
        "TRIPOD_NO_SKIP is set, but this would be skipped: {what_and_why}"
    );
    let _ = writeln!(std::io::stderr(), "SKIPPED: {what_and_why}");
}

/// A file that `scripts/fetch-nvidia-tools` fetches, such as `ptxas-12.9/ptxas`. If it is not
/// under `TRIPOD_NVIDIA_TOOLS`, this calls [`skip`] and returns none.
pub fn nvidia_tool(file: &str) -> Option<PathBuf> {
    let tools = std::env::var_os("TRIPOD_NVIDIA_TOOLS").map(PathBuf::from);
    let path = tools
        .map(|tools| tools.join(file))
        .filter(|path| path.exists());
    if path.is_none() {
        skip(&format!(
            "{} needs {file}: run scripts/fetch-nvidia-tools DIR and set TRIPOD_NVIDIA_TOOLS=DIR",
            test_name()
        ));
    }
    path
}

/// The test harness names each test's thread after it.
fn test_name() -> String {
    std::thread::current().name().unwrap_or_default().to_owned()
}
