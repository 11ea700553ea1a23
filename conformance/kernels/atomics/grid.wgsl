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

struct Counters { count: atomic<u32>, next_ticket: atomic<u64>, highest: atomic<u64> }

@group(1) @binding(0) var<storage> longs: array<u64>;
@group(1) @binding(1) var<storage, read_write> counters: Counters;
@group(1) @binding(2) var<storage, read_write> sums: array<atomic<u64>>;
@group(1) @binding(3) var<storage, read_write> tickets: array<u64>;

@compute @workgroup_size(64)
fn long_sums(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    for (var at = id.x; at < arrayLength(&longs); at += groups.x * 64) {
        let x = longs[at];
        atomicAdd(&counters.count, 1u);
        atomicMax(&counters.highest, x);
        atomicAdd(&sums[u32(x % 5)], x);
        tickets[at] = atomicAdd(&counters.next_ticket, 0xfffffffflu);
    }
}
