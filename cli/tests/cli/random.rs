//! `tripod conformance --random`.

use crate::harness::{assert_says, tripod};

#[test]
fn devices_that_agree_are_named() {
    let ran = tripod("conformance --random 3 --seed 9 --device cpu --device cpu:check");
    assert_says(
        &ran.succeeds().stdout,
        &["cpu:check", "all agree on 3 random kernels, from seed 9"],
    );
}

#[test]
fn one_device_is_not_enough() {
    for devices in ["--device cpu", "--device cpu --device CPU"] {
        tripod(&format!("conformance --random 3 {devices}"))
            .ends(1, &["two different devices", "only `cpu`"]);
    }
}

#[test]
fn no_kernels_and_a_lone_seed_are_bad_usage() {
    tripod("conformance --random 0").ends(2, &["--random"]);
    tripod("conformance --seed 1").ends(2, &["--random"]);
}

#[cfg(feature = "cuda")]
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the simulated driver needs Linux")]
fn a_disagreement_shows_the_kernel_its_seed_and_the_devices() {
    let broken = [("TRIPOD_SIM_FAIL", "cuLaunchKernel=701")];
    let simulator = tripod_cuda_sim::testing::Simulator::new(&broken).unwrap();
    let arguments = "conformance --random 1 --seed 5 --device cpu --device cuda";
    let ran = crate::harness::Ran::of(&mut simulator.command(crate::harness::TRIPOD), arguments);
    let report = ran.ends(1, &["disagree on 1 of 1 kernels"]).stdout;
    assert_says(
        &report,
        &[
            "// Seed 5",
            "fn main(",
            "cpu: ran it",
            "cuda:0: ",
            "error 701",
        ],
    );
}

#[cfg(feature = "cuda")]
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the simulated driver needs Linux")]
fn when_isolated_a_crash_names_its_seed_and_the_rest_go_on() {
    let broken = [("TRIPOD_SIM_FAIL", "cuLaunchKernel=crash@2")];
    let simulator = tripod_cuda_sim::testing::Simulator::new(&broken).unwrap();
    let arguments = "conformance --random 3 --seed 5 --device cpu --device cuda --isolate";
    let ran = crate::harness::Ran::of(&mut simulator.command(crate::harness::TRIPOD), arguments);
    ran.ends(
        1,
        &[
            "passed seed 5",
            "FAILED seed 6: the driver crashed",
            "passed seed 7",
            "on 1 of 3",
        ],
    );
}
