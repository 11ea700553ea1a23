const SIZE = 64u;

@group(0) @binding(0) var<storage> input: array<i32>;
@group(0) @binding(1) var<storage, read_write> output: array<i32>;
@group(0) @binding(2) var<uniform> run: u32;

var<workgroup> tile: array<i32, SIZE>;

// A bitonic sort of each workgroup's part.
@compute @workgroup_size(SIZE)
fn sort_tiles(@builtin(local_invocation_index) local: u32, @builtin(global_invocation_id) id: vec3u) {
    tile[local] = 0x7fffffff;
    if id.x < arrayLength(&input) { tile[local] = input[id.x]; }
    for (var span = 2u; span <= SIZE; span *= 2) {
        for (var reach = span / 2; reach > 0; reach /= 2) {
            workgroupBarrier();
            let other = local ^ reach;
            if other > local && (tile[local] > tile[other]) == ((local & span) == 0) {
                let held = tile[local];
                tile[local] = tile[other];
                tile[other] = held;
            }
        }
    }
    workgroupBarrier();
    if id.x < arrayLength(&input) { output[id.x] = tile[local]; }
}

// Merges sorted runs in pairs: each element finds its rank in the other run.
@compute @workgroup_size(SIZE)
fn merge(@builtin(global_invocation_id) id: vec3u) {
    let count = arrayLength(&input);
    if id.x >= count { return; }
    let key = input[id.x];
    let own = id.x / run * run;
    let other = min(own ^ run, count);
    var low = other;
    var high = min(other + run, count);
    while low < high {
        let middle = (low + high) / 2;
        if input[middle] < key || (input[middle] == key && other < own) { low = middle + 1; } else { high = middle; }
    }
    output[min(own, other) + (id.x - own) + (low - other)] = key;
}
