const SIZE = 64u;

@group(0) @binding(0) var<storage, read_write> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> totals: array<u32>;

var<workgroup> tile: array<u32, SIZE>;

// Each workgroup's inclusive scan, and its total.
@compute @workgroup_size(SIZE)
fn scan(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    let at = group.x * SIZE + local;
    var sum = 0u;
    if at < arrayLength(&values) { sum = values[at]; }
    for (var reach = 1u; reach < SIZE; reach *= 2) {
        tile[local] = sum;
        workgroupBarrier();
        if local >= reach { sum += tile[local - reach]; }
        workgroupBarrier();
    }
    if at < arrayLength(&values) { values[at] = sum; }
    if local == SIZE - 1 { totals[group.x] = sum; }
}

@compute @workgroup_size(SIZE)
fn add_totals(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    if group.x > 0 && id.x < arrayLength(&values) { values[id.x] += totals[group.x - 1]; }
}
