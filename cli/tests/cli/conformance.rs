//! `tripod conformance`. The suite itself has its own tests, so these run one case of it.

use tripod::InstructionSet;

use crate::harness::{assert_says, tripod};

/// The first case that launches a kernel.
fn case() -> &'static tripod_conformance::Case {
    let mut cases = tripod_conformance::cases().iter();
    cases
        .find(|it| it.name().starts_with("arithmetic/") && it.name().ends_with(".built"))
        .unwrap()
}

#[test]
fn with_no_device_named_every_backend_is_run_or_explained() {
    let arguments = format!("conformance --filter {}", case().name());
    let report = tripod(&format!("{arguments} --json")).succeeds().json();
    let devices = report["devices"].as_array().unwrap();
    let processors = Vec::from_iter(devices.iter().filter(|it| it["kind"] == "cpu"));
    // One for each instruction set, and `cpu:check`.
    assert_eq!(processors.len(), InstructionSet::available().len() + 1);
    for device in processors {
        assert_eq!(
            [&device["passed"], &device["failed"], &device["skipped"]],
            [1, 0, 0]
        );
    }
    let table = tripod(&arguments).succeeds().stdout;
    assert_says(&table, &[case().group(), "1 passed", "cpu", "cuda", "wgpu"]);
}

#[test]
fn a_named_device_that_does_not_open_fails_and_the_rest_still_run() {
    let arguments = format!(
        "conformance --device cpu:9 --device cpu --json --filter {}",
        case().name()
    );
    let report = tripod(&arguments).ends(1, &["no device `cpu:9`"]).json();
    assert_eq!(report["unavailable"][0]["name"], "cpu:9");
    assert_eq!(report["devices"][0]["passed"], 1);
}

#[test]
fn a_filter_that_matches_nothing_fails() {
    tripod("conformance --filter teapot")
        .ends(1, &["no case's name contains `teapot`", case().group()]);
}

#[cfg(feature = "cuda")]
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the simulated driver needs Linux")]
fn a_failed_case_is_named_and_fails_the_command() {
    let broken = [("TRIPOD_SIM_FAIL", "cuLaunchKernel=701")];
    let simulator = tripod_cuda_sim::testing::Simulator::new(&broken).unwrap();
    let arguments = format!("conformance --device cuda --filter {}", case().name());
    let ran = crate::harness::Ran::of(&mut simulator.command(crate::harness::TRIPOD), &arguments);
    let table = ran.ends(1, &["1 of the cases failed"]).stdout;
    assert_says(&table, &["1 FAILED", case().name(), "error 701"]);
}
