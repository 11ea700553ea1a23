//! What the simulator in this process has done.
#![allow(unsafe_code)]

use libloading::Library;

/// How many `mma.sync` instructions this process has run, counting one for each warp that takes
/// one. A launch runs only once the host waits for it, so read a result or synchronise first.
///
/// # Panics
/// If this process's driver is not the simulator, as it is inside [`simulate`](super::simulate).
pub fn mma_count() -> u64 {
    const NO_SIMULATOR: &str = "the CUDA driver is not the simulator";
    // SAFETY: this is the driver that the test uses, and opening one runs nothing of note.
    let driver = unsafe { Library::new("libcuda.so") }.expect(NO_SIMULATOR);
    // SAFETY: only the simulator exports this name, and it has this signature.
    let count = unsafe { driver.get::<extern "C" fn() -> u64>("tripod_sim_mma_count") };
    count.expect(NO_SIMULATOR)()
}
