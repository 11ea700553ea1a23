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
    // One for each instruction set, `cpu:interpreter` and `cpu:check`.
    assert_eq!(processors.len(), InstructionSet::available().len() + 2);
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

/// Each process makes 3 launches for a case, so the fault strikes the fifth case that it runs.
#[cfg(feature = "cuda")]
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the simulated driver needs Linux")]
fn when_isolated_a_fault_names_its_case_and_the_rest_go_on() {
    let filter = "arithmetic/max_of_";
    let cases = tripod_conformance::cases().iter().map(|it| it.name());
    let names = Vec::from_iter(cases.filter(|it| it.contains(filter)));
    for (fault, cause) in [
        ("700", "error 700"),
        ("crash", "the driver crashed"),
        ("hang", "the driver hung"),
    ] {
        let fault = format!("cuLaunchKernel={fault}@14");
        let simulator =
            tripod_cuda_sim::testing::Simulator::new(&[("TRIPOD_SIM_FAIL", &fault)]).unwrap();
        let arguments =
            format!("conformance --device cuda --filter {filter} --isolate --timeout 10 --json");
        let ran =
            crate::harness::Ran::of(&mut simulator.command(crate::harness::TRIPOD), &arguments);
        let as_they_came = [
            &*format!("FAILED {}: ", names[4]),
            cause,
            &format!("passed {}", names[5]),
        ]
        .map(str::to_owned);
        let report = ran
            .ends(1, &as_they_came.each_ref().map(String::as_str))
            .json();
        let device = &report["devices"][0];
        assert_eq!([&device["passed"], &device["failed"]], [names.len() - 1, 1]);
        assert_eq!(device["failures"][0]["case"], names[4]);
    }
}

#[test]
fn when_isolated_a_device_that_does_not_open_is_explained() {
    tripod("conformance --device cpu:9 --isolate").ends(1, &["no device `cpu:9`"]);
}

#[cfg(feature = "cuda")]
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the simulated driver needs Linux")]
fn when_isolated_no_other_device_takes_the_place_of_one_that_has_gone() {
    use std::io::{BufRead as _, BufReader};

    let broken = [("TRIPOD_SIM_FAIL", "cuLaunchKernel=hang@14")];
    let simulator = tripod_cuda_sim::testing::Simulator::new(&broken).unwrap();
    let arguments =
        "conformance --device cuda,cpu --filter arithmetic/max_of_ --isolate --timeout 10";
    let mut command = simulator.command(crate::harness::TRIPOD);
    let (output, writer) = std::io::pipe().unwrap();
    command.stdout(writer.try_clone().unwrap()).stderr(writer);
    let mut process = command.args(arguments.split(' ')).spawn().unwrap();
    drop(command);
    let mut lines = BufReader::new(output).lines().map(Result::unwrap);
    assert!(lines.any(|it| it.starts_with("passed ")));
    // An empty file, so that a real driver on this machine is not found either.
    let library = simulator.folder().join("libcuda.so.1");
    std::fs::remove_file(&library).unwrap();
    std::fs::write(&library, "").unwrap();
    let rest = Vec::from_iter(lines).join("\n");
    assert_eq!(process.wait().unwrap().code(), Some(1));
    let phrases = [
        "4 passed",
        "did not run, because a device has gone",
        "\ntripod: ",
    ];
    assert_says(&rest, &phrases);
}

#[test]
fn quick_keeps_only_a_sample_of_the_cases_in_16_bits() {
    let arguments = "conformance --device cpu --filter comparisons_of_every_type --json";
    for (flags, count) in [("", 3), (" --quick", 2), (" --quick --isolate", 2)] {
        let report = tripod(&format!("{arguments}{flags}")).succeeds().json();
        assert_eq!(report["devices"][0]["passed"], count, "{flags}");
    }
}
