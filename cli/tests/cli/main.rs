//! The `tripod` command, run as a user runs it.

mod bad_input;
#[cfg(unix)]
mod check_gpu;
mod commands;
mod completions;
mod conformance;
mod data;
#[cfg(all(target_os = "linux", feature = "cuda"))]
mod doctor;
mod harness;
mod npz;
mod random;
#[cfg(all(target_os = "linux", feature = "cuda", feature = "wgpu"))]
mod regressions;

#[cfg(not(target_os = "linux"))]
#[test]
fn some_tests_need_linux() {
    tripod_cuda_sim::testing::skip("the tests with drivers, decoys, scripts or links need Linux");
}
