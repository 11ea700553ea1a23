//! The suite on each instruction set that this processor has.

use tripod::{Execution, InstructionSet, Kernel, Options};

tripod::kernels!(mod sample = "kernels/contract.wgsl");

fn assert_every_set_conforms(jit: bool) {
    for set in InstructionSet::available() {
        let has_jit = set != InstructionSet::Baseline || cfg!(target_arch = "aarch64");
        if jit && !has_jit {
            continue;
        }
        // More threads than a small machine has cores, so that they always share the large grids.
        let device = Options::new()
            .instruction_set(set)
            .jit(jit)
            .threads(3)
            .open("cpu")
            .unwrap();
        let [built, from_source] = [
            sample::stir::kernel(),
            &Kernel::from_wgsl(sample::stir::kernel()).unwrap(),
        ]
        .map(|it| device.load(it).unwrap());
        assert_eq!(
            (built, from_source == Execution::Native),
            (Execution::Native, jit)
        );
        tripod_conformance::assert_conforms(&device);
    }
}

/// The suite then checks that each of its kernels is native code.
#[test]
fn the_jit_conforms() {
    assert_every_set_conforms(true);
}

#[test]
fn the_code_from_rustc_and_the_interpreter_conform() {
    assert_every_set_conforms(false);
}

/// This shows that every kernel of the suite is free of races, and indexes out of range only where it means to.
#[test]
fn the_checking_device_conforms() {
    tripod_conformance::assert_conforms(&tripod::open("cpu:check").unwrap());
}

#[test]
fn subgroups_of_every_size_conform() {
    let has_subgroups = |case: &&tripod_conformance::Case| {
        let name = case.name();
        // Both routes are compiled again for checking.
        (name.starts_with("extensions/subgroup_") || case.group() == "checking")
            && name.ends_with(".built")
    };
    let cases = Vec::from_iter(tripod_conformance::cases().iter().filter(has_subgroups));
    assert!(cases.len() > 60);
    for size in [4, 8, 16, 64, 128] {
        let options = Options::new().on_print(|_| {});
        let device = options.open(&format!("cpu:check:subgroup={size}")).unwrap();
        for case in &cases {
            let passed = tripod_conformance::Outcome::Passed;
            assert_eq!(case.run(&device), passed, "{case:?} on {device}");
        }
    }
}

/// They repeat the tensor cases in 16 bits. `scripts/full-check halves` runs them on other devices.
#[cfg(feature = "tensor")]
#[test]
fn the_cases_that_are_not_quick_pass() {
    use tripod_conformance::{Outcome, cases};

    let device = tripod::open("cpu").unwrap();
    let others = cases().iter().filter(|it| !it.is_quick());
    let mut outcomes = Vec::from_iter(others.map(|it| (it.name(), it.run(&device))));
    assert!(outcomes.len() > 200);
    outcomes.retain(|(_, outcome)| *outcome != Outcome::Passed);
    assert!(outcomes.is_empty(), "{outcomes:#?}");
}
