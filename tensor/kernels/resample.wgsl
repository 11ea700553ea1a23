// A banded matrix times one axis of a tensor: each result is a weighted sum of a run of neighbours.

struct Sizes {
    // The product of the dimensions before the axis, its length before and after, and the product of
    // the dimensions after it.
    outer: u32,
    inputs: u32,
    outputs: u32,
    inner: u32,
}

@group(0) @binding(0) var<uniform> sizes: Sizes;
// Rows of `outputs` words: where each run starts, its length, and then the bits of each weight.
@group(0) @binding(1) var<storage, read> band: array<u32>;
@group(0) @binding(2) var<storage, read> source: array<f32>;
@group(0) @binding(3) var<storage, read_write> result: array<f32>;

// `start` is where the axis starts in the source, and `step` its stride.
fn weighted_sum(output: u32, start: u32, step: u32) -> f32 {
    let first = start + band[output] * step;
    let length = band[sizes.outputs + output];
    var sum = 0.0;
    for (var tap = 0u; tap < length; tap++) {
        sum += bitcast<f32>(band[(2u + tap) * sizes.outputs + output]) * source[first + tap * step];
    }
    return sum;
}

// For the last axis.
@compute @workgroup_size(16, 16)
fn resample_last_axis(@builtin(global_invocation_id) id: vec3u) {
    if id.x < sizes.outputs && id.y < sizes.outer {
        result[id.y * sizes.outputs + id.x] = weighted_sum(id.x, id.y * sizes.inputs, 1u);
    }
}

// For any other axis. The weights are the same along x, so whole rows are read at once.
@compute @workgroup_size(32, 8)
fn resample_outer_axis(@builtin(global_invocation_id) id: vec3u) {
    let outer = id.y / sizes.outputs;
    if id.x < sizes.inner && outer < sizes.outer {
        let start = outer * sizes.inputs * sizes.inner + id.x;
        let output = id.y - outer * sizes.outputs;
        result[id.y * sizes.inner + id.x] = weighted_sum(output, start, sizes.inner);
    }
}
