// Sums over the rows of the sparse affinities P. A workgroup takes a slice of rows, which are
// padded to one length and interleaved, so that its loop is uniform and its loads are in order.

const SLICE: u32 = 32;

// The point that this part of P starts at.
@group(0) @binding(0) var<uniform> first: u32;
// Where each slice starts, in units of SLICE entries, and then where the last one ends.
@group(0) @binding(1) var<storage> starts: array<u32>;
@group(0) @binding(2) var<storage> columns: array<u32>;
@group(0) @binding(3) var<storage> affinities: array<f32>;
@group(0) @binding(4) var<storage> positions: array<vec2f>;
@group(0) @binding(5) var<storage, read_write> attractions: array<vec2f>;
@group(0) @binding(6) var<storage, read_write> costs: array<f32>;

// The sum of p w d, where d leads from the other point to this one, and w = 1 / (1 + |d|^2).
@compute @workgroup_size(SLICE)
fn attract(@builtin(workgroup_id) slice: vec3u, @builtin(local_invocation_index) lane: u32) {
    let point = first + slice.x * SLICE + lane;
    if point >= arrayLength(&positions) {
        return;
    }
    let here = positions[point];
    let end = starts[slice.x + 1];
    var force = attractions[point];
    for (var step = starts[slice.x]; step < end; step++) {
        let d = here - positions[columns[step * SLICE + lane]];
        force += d * (affinities[step * SLICE + lane] / (1 + dot(d, d)));
    }
    attractions[point] = force;
}

// The sum of p ln(p / w), which with ln Z makes the KL divergence.
@compute @workgroup_size(SLICE)
fn cost(@builtin(workgroup_id) slice: vec3u, @builtin(local_invocation_index) lane: u32) {
    let point = first + slice.x * SLICE + lane;
    if point >= arrayLength(&positions) {
        return;
    }
    let here = positions[point];
    let end = starts[slice.x + 1];
    var sum = costs[point];
    for (var step = starts[slice.x]; step < end; step++) {
        let d = here - positions[columns[step * SLICE + lane]];
        let p = affinities[step * SLICE + lane];
        sum += p * log(max(p, 1e-30) * (1 + dot(d, d)));
    }
    costs[point] = sum;
}
