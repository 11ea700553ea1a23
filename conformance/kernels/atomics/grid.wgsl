struct Totals { tickets: atomic<u32>, lowest: atomic<i32>, bins: array<atomic<u32>, 5> }

@group(0) @binding(0) var<storage> input: array<i32>;
@group(0) @binding(1) var<storage, read_write> totals: Totals;
@group(0) @binding(2) var<storage, read_write> queue: array<i32>;

@compute @workgroup_size(64)
fn across_workgroups(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    for (var at = id.x; at < arrayLength(&input); at += groups.x * 64) {
        let x = input[at];
        atomicMin(&totals.lowest, x);
        atomicAdd(&totals.bins[u32(x) % 5], 1u);
        if x < 0 { queue[atomicAdd(&totals.tickets, 1u)] = x; }
    }
}
