//! Finds lavapipe's known faults by trying them, because Mesa's versions get patched.

use tripod_core::{Defect, Device, Kernel, Result};

type Trial = fn(&Device) -> Result<bool>;

/// A trial that cannot run shows nothing.
pub(crate) fn find(device: &Device) -> Vec<Defect> {
    let trials: [(Defect, Trial); 2] = [
        (Defect::LongLoopsEndEarly, ends_loops_early),
        (Defect::PartialSubgroupIsNotCounted, miscounts_subgroups),
    ];
    let found = trials
        .into_iter()
        .filter(|(_, trial)| trial(device).unwrap_or(false));
    found.map(|(defect, _)| defect).collect()
}

/// Runs one workgroup on `state`, and gives its second word.
fn run(device: &Device, wgsl: &str, input: u32) -> Result<u32> {
    let (stream, kernel) = (device.stream()?, Kernel::from_wgsl(wgsl)?);
    let mut state = stream.upload(&[input, 0])?;
    stream.launch(kernel.call().bind("state", &mut state).groups(1))?;
    Ok(stream.download(&state)?[1])
}

fn ends_loops_early(device: &Device) -> Result<bool> {
    const ROUNDS: u32 = 100_000;
    // The rounds follow a sequence, so that no optimiser can count them without running them.
    const TRIAL: &str = "
        @group(0) @binding(0) var<storage, read_write> state: array<u32, 2>;
        @compute @workgroup_size(1) fn count_rounds() {
            var rounds = 0u;
            for (var x = 0u; x != state[0]; x = x * 5u + 1u) { rounds++; }
            state[1] = rounds;
        }";
    let last = (0..ROUNDS).fold(0u32, |x, _| x.wrapping_mul(5).wrapping_add(1));
    Ok(run(device, TRIAL, last)? < ROUNDS)
}

fn miscounts_subgroups(device: &Device) -> Result<bool> {
    const TRIAL: &str = "
        @group(0) @binding(0) var<storage, read_write> state: array<atomic<u32>, 2>;
        @compute @workgroup_size(76)
        fn count_strays(@builtin(subgroup_id) id: u32, @builtin(num_subgroups) count: u32) {
            atomicAdd(&state[1], u32(id >= count));
        }";
    Ok(run(device, TRIAL, 0)? > 0)
}
