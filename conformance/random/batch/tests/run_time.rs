//! Random kernels compiled at run time. `tripod conformance --random` runs many more.

use tripod::{Capability, Device, Execution, InstructionSet, Kernel, Options};
use tripod_conformance::differential::{
    Disagreement, Extensions, Sample, answer, common_extensions, compare,
};
use tripod_cuda_sim::testing::{simulate, skip};

#[track_caller]
fn assert_agrees_with_the_interpreter(device: Device, first_seed: u64, count: u64) {
    let devices = [tripod::open("cpu:interpreter").unwrap(), device];
    for sample in Sample::batch(first_seed, count, common_extensions(&devices)) {
        if let Some(disagreement) = compare(&sample, &devices) {
            panic!("{disagreement}");
        }
    }
}

#[test]
fn the_jit_agrees() {
    let has_jit =
        |&set: &InstructionSet| set != InstructionSet::Baseline || cfg!(target_arch = "aarch64");
    for (set, at) in InstructionSet::available()
        .into_iter()
        .filter(has_jit)
        .zip(1..)
    {
        let device = Options::new().instruction_set(set).open("cpu").unwrap();
        for sample in Sample::batch(1000 * at, 10, Extensions::ALL) {
            let kernel = Kernel::from_wgsl(&*sample.wgsl).unwrap();
            assert_eq!(device.load(&kernel).unwrap(), Execution::Native);
        }
        assert_agrees_with_the_interpreter(device, 1000 * at, 400);
    }
}

/// This tests the generator as much as the device: a race would be an error here.
#[test]
fn cpu_check_finds_nothing() {
    assert_agrees_with_the_interpreter(tripod::open("cpu:check").unwrap(), 0, 200);
}

#[test]
fn the_oldest_and_the_newest_simulated_gpu_agree() {
    for (gpu, first_seed) in [("k520", 200), ("h100", 300)] {
        simulate(&[("TRIPOD_SIM_GPUS", gpu)], || {
            assert_agrees_with_the_interpreter(tripod::open("cuda").unwrap(), first_seed, 100);
        });
    }
}

#[test]
fn wgpu_agrees() {
    match tripod::open("wgpu") {
        Ok(device) => assert_agrees_with_the_interpreter(device, 400, 20),
        Err(error) => skip(&format!("random kernels on wgpu: {error}")),
    }
}

#[test]
fn an_injected_fault_is_caught_and_shrunk() {
    let cpu = tripod::open("cpu").unwrap();
    for (right, wrong) in [
        ("continue;", "break;"),
        (" >> ", " << "),
        ("atomicXor", "atomicAnd"),
    ] {
        let answers = |sample: &Sample| {
            let mut miscompiled = sample.clone();
            miscompiled.wgsl = sample.wgsl.replace(right, wrong);
            let runs = [("sound", sample), ("faulty", &miscompiled)];
            runs.map(|(name, it)| (name.to_owned(), answer(it, &cpu)))
                .to_vec()
        };
        let mut large = Sample::batch(0, 1000, Extensions::default())
            .filter(|it| it.wgsl.contains(right) && body_lines(it) > 30);
        let found = large
            .find_map(|it| Disagreement::smallest(&it, answers))
            .expect(right);
        let report = found.to_string();
        assert!(body_lines(&found.sample) <= 20, "{report}");
        for part in [right, "// Seed ", "\nsound: word ", "\nfaulty: word "] {
            assert!(report.contains(part), "`{part}` is not in:\n{report}");
        }
    }
}

fn body_lines(sample: &Sample) -> usize {
    sample
        .wgsl
        .lines()
        .filter(|line| line.starts_with(' '))
        .count()
}

#[test]
fn a_kernel_that_every_device_refuses_is_no_agreement() {
    let refusals = ["a", "b"].map(|name| (name.to_owned(), Err("refused".to_owned())));
    let report = Disagreement::among(&Sample::new(0, Extensions::ALL), refusals).unwrap();
    assert!(report.to_string().ends_with("\na, b: refused"), "{report}");
}

#[test]
fn a_seed_gives_one_kernel() {
    let [a, b, other] = [7, 7, 8].map(|seed| Sample::new(seed, Extensions::ALL));
    assert_eq!((&a.wgsl, &a.bindings), (&b.wgsl, &b.bindings));
    assert_ne!(a.wgsl, other.wgsl);
}

fn requires(sample: &Sample) -> Vec<Capability> {
    let kernel = Kernel::from_wgsl(&*sample.wgsl).unwrap();
    kernel.interface().requires.clone()
}

/// These are the seeds that `cpu:check` runs above.
#[test]
fn every_extension_is_generated() {
    use Capability::{F16, F64, I16, I64, I64Atomics, Subgroups};
    let samples = Vec::from_iter(Sample::batch(0, 200, Extensions::ALL));
    let required = Vec::from_iter(samples.iter().map(requires));
    for capability in [F16, F64, I16, I64, I64Atomics, Subgroups] {
        let count = required
            .iter()
            .filter(|it| it.contains(&capability))
            .count();
        assert!(count >= 10, "only {count} kernels need {capability}");
    }
    assert!(required.iter().filter(|it| it.is_empty()).count() >= 30);
    let forms = "u16( i16( u64( i64( f16( f64( vec3<f16> array<f64 long_cells[ long_counts[ long_totals[ \
        other_tile[ subgroupAdd( subgroupXor( subgroupMax( subgroupInclusiveAdd( subgroupBallot( \
        subgroupShuffleXor( subgroupBroadcastFirst( quadBroadcast(";
    for form in forms.split(' ') {
        assert!(
            samples.iter().any(|it| it.wgsl.contains(form)),
            "no kernel has {form}"
        );
    }
}

#[test]
fn only_allowed_extensions_are_used() {
    let allowed = Extensions {
        i64: true,
        ..Extensions::default()
    };
    for sample in Sample::batch(0, 40, allowed) {
        let required = requires(&sample);
        assert!(
            matches!(required[..], [] | [Capability::I64]),
            "{required:?}"
        );
    }
}
