// Sums squares through workgroup memory, a barrier and an atomic, to test all three.

@group(0) @binding(0) var<storage> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> total: atomic<u32>;

var<workgroup> squares: array<u32, 64>;

@compute @workgroup_size(64)
fn sum_of_squares(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) lane: u32,
) {
    squares[lane] = values[id.x] * values[id.x];
    workgroupBarrier();
    atomicAdd(&total, squares[63u - lane]);
}
