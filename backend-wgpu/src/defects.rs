//! Finds lavapipe's known faults by trying them, because Mesa's versions get patched.

use tripod_core::{Defect, Device, Kernel, Result};

type Probe = fn(&Device) -> Result<bool>;

/// A probe that fails to run counts as no defect.
pub(crate) fn find(device: &Device) -> Vec<Defect> {
    let probes: [(Defect, Probe); 2] = [
        (Defect::LongLoopsEndEarly, ends_loops_early),
        (Defect::PartialSubgroupIsNotCounted, miscounts_subgroups),
    ];
    let found = probes
        .into_iter()
        .filter(|(_, probe)| probe(device).unwrap_or(false));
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
    const ITERATIONS: u32 = 100_000;
    // The iterations follow a sequence, so that no optimiser can count them without running them.
    const PROBE: &str = "
        @group(0) @binding(0) var<storage, read_write> state: array<u32, 2>;
        @compute @workgroup_size(1) fn count_iterations() {
            var iterations = 0u;
            for (var x = 0u; x != state[0]; x = x * 5u + 1u) { iterations++; }
            state[1] = iterations;
        }";
    let last = (0..ITERATIONS).fold(0u32, |x, _| x.wrapping_mul(5).wrapping_add(1));
    Ok(run(device, PROBE, last)? < ITERATIONS)
}

fn miscounts_subgroups(device: &Device) -> Result<bool> {
    const PROBE: &str = "
        @group(0) @binding(0) var<storage, read_write> state: array<atomic<u32>, 2>;
        @compute @workgroup_size(76)
        fn count_ids_out_of_range(@builtin(subgroup_id) id: u32, @builtin(num_subgroups) count: u32) {
            atomicAdd(&state[1], u32(id >= count));
        }";
    Ok(run(device, PROBE, 0)? > 0)
}
