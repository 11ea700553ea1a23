@group(0) @binding(0) var<storage, read_write> totals: array<atomic<f32>, 4>;
@group(0) @binding(1) var<storage, read_write> tickets: array<f32>;
@group(0) @binding(2) var<storage, read_write> cells: array<atomic<f32>>;

@compute @workgroup_size(48)
fn accumulate(@builtin(global_invocation_id) id: vec3u) {
    tickets[id.x] = atomicAdd(&totals[0], 0.5);
    atomicAdd(&totals[1 + id.x % 2], f32(id.x % 8) * 0.25);
    atomicSub(&totals[3], 1.5);
    let cell = &cells[id.x];
    atomicStore(cell, atomicLoad(cell) * 2);
    atomicAdd(cell, atomicExchange(cell, 0.25));
}
