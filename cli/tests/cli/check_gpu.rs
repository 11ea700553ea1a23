//! `scripts/check-gpu`. A mock of the command simulates machines that have GPUs.

use std::process::Command;

use crate::harness::{Folder, Ran, assert_says};

/// It mocks Python too. `$TROUBLE` is what the first GPU's conformance run does, and the other
/// variables are exit statuses.
const MOCK: &str = r#"#!/bin/sh
case "$*" in
doctor*) printf '  device   %s\n' 'cpu (cpu: a)' 'cuda:0 (gpu: b)' 'cuda:1 (simulated: c)' \
    'cuda:2 (gpu: b)' 'wgpu:0 (gpu: b)' 'wgpu:1 (software: e)' ;;
"conformance --device cuda:0 --isolate"*) eval "$TROUBLE" ;;
-c*) exit "$NO_TORCH" ;;
-B*roi_pool.py*) echo "pooled on $4"; exit "$WRONG_POOL" ;;
-B*) echo "timed PyTorch on $4"; exit 1 ;;
*) echo "ran $*" ;;
esac
"#;

fn script(folder: &Folder) -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/check-gpu"));
    command.current_dir(folder.path("")).arg("report.txt");
    command
}

fn with_gpus(variables: &[(&str, &str)], options: &str, status: i32) -> String {
    let folder = Folder::with("");
    folder.write("text", MOCK);
    // Another process writes it, because a file that this one has open for writing cannot be run.
    Ran::of(
        Command::new("install").current_dir(folder.path("")),
        "text tripod",
    )
    .succeeds();
    let mut command = script(&folder);
    command
        .env("TRIPOD", folder.path("tripod"))
        .env("PYTHON", folder.path("tripod"))
        .envs([
            ("NO_TORCH", "0"),
            ("WRONG_POOL", "0"),
            ("TROUBLE", "echo fine"),
        ])
        .envs(variables.iter().copied());
    Ran::of(&mut command, options).ends(status, &[]);
    String::from_utf8(folder.read("report.txt")).unwrap()
}

#[test]
fn one_real_gpu_of_each_model_is_checked() {
    let report = with_gpus(&[], "", 0);
    let steps = [
        "fine",
        "ran conformance --device wgpu:0",
        "ran bench --device cuda:0\n",
        "ran bench --device wgpu:0 --tensors 64 --mixed-precision",
        "timed PyTorch on cuda:0",
        "pooled on cuda:0",
        "ran conformance --device wgpu:0 --device cpu --random",
        "ran conformance --device cuda:0 --filter f16.",
    ];
    assert_says(&report, &steps);
    assert_eq!(report.matches("\nran ").count(), 9, "{report}");
    assert_says(&report, &["Result: passed"]);
}

#[test]
fn a_wrong_python_example_fails_the_report() {
    let report = with_gpus(&[("WRONG_POOL", "1")], "", 1);
    assert_says(&report, &["roi_pool.py --device cuda:0: FAILED"]);
    assert_eq!(report.matches("pooled on").count(), 1, "{report}");
}

#[test]
fn a_step_that_fails_or_hangs_is_reported_and_the_rest_still_run() {
    let rest = [
        "ran bench --device wgpu:0",
        "PyTorch was not timed",
        "SKIPPED: the Python example",
        "lacks torch torchvision tripod",
        "Result: FAILED",
    ];
    let report = with_gpus(&[("NO_TORCH", "1"), ("TROUBLE", "exit 1")], "", 1);
    assert_says(&report, &[&["FAILED with status 1"][..], &rest].concat());
    let report = with_gpus(
        &[("NO_TORCH", "1"), ("TROUBLE", "exec sleep 600")],
        "--seconds 20",
        1,
    );
    assert_says(&report, &[&["STOPPED"][..], &rest].concat());
}

#[cfg(feature = "cuda")]
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the simulated driver needs Linux")]
fn the_real_doctors_devices_are_understood_and_a_simulated_one_does_not_count() {
    let (folder, simulator) = (
        Folder::with(""),
        tripod_cuda_sim::testing::Simulator::new(&[]).unwrap(),
    );
    let mut command = script(&folder);
    command
        .env("LD_LIBRARY_PATH", simulator.folder())
        .env("VK_DRIVER_FILES", "absent.json");
    Ran::of(command.env("TRIPOD", crate::harness::TRIPOD), "").ends(1, &["no GPU was found"]);
    let report = String::from_utf8(folder.read("report.txt")).unwrap();
    assert_says(&report, &["cpu: ok", "not a GPU, so not checked: cuda:0"]);
}
