//! Files, checkpoints and the trainer. The optimisers' cases are in the conformance suite.

mod accumulation;
mod checkpoints;
#[cfg(target_os = "linux")]
mod damaged_pth;
#[cfg(target_os = "linux")]
mod devices;
mod ema;
#[cfg(target_os = "linux")]
mod failures;
mod files;
mod gradient_penalty;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod job;
mod mixed_precision;
#[cfg(feature = "mpi")]
mod mpi;
#[cfg(all(feature = "mpi", target_os = "linux"))]
mod namespaces;
mod ranks;
mod recompute;
mod small_bindings;
mod trainer;
mod transfers;
mod weights;

use std::fmt::Debug;

use tripod_tensor::{Device, Result};

#[cfg(not(target_os = "linux"))]
#[test]
fn some_tests_need_linux() {
    tripod_cuda_sim::testing::skip("the tests with decoys, signals or a full disk need Linux");
}

fn cpu() -> Device {
    Device::open("cpu").unwrap()
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no `{phrase}` in:\n{text}");
    }
}

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, phrases: &[&str]) {
    assert_says(&result.unwrap_err().to_string(), phrases);
}

/// A safetensors file, made without the code under test.
fn raw_file(header: &str, data: &[u8]) -> Vec<u8> {
    [
        &(header.len() as u64).to_le_bytes(),
        header.as_bytes(),
        data,
    ]
    .concat()
}
