// A stable merge sort of each row. An element finds its own place by counting those that go before
// it, so no invocation depends on another.

const TILE = 64u;

struct Sort {
    length: u32,
    tiles: u32,
    kind: u32,
    // All ones for descending order.
    reverse: u32,
    // The length of the runs that are sorted already.
    run: u32,
}

@group(0) @binding(0) var<uniform> params: Sort;
@group(0) @binding(1) var<storage, read> keys: array<u32>;
@group(0) @binding(2) var<storage, read> indexes: array<u32>;
@group(0) @binding(3) var<storage, read_write> sorted_keys: array<u32>;
@group(0) @binding(4) var<storage, read_write> sorted_indexes: array<u32>;

var<workgroup> tile: array<u32, TILE>;

// Takes the elements as `keys`, and sorts each tile. NaN counts as the largest.
@compute @workgroup_size(TILE)
fn sort_tiles(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let start = group.x % params.tiles * TILE;
    let first = group.x / params.tiles * params.length + start;
    let count = min(TILE, params.length - start);
    var key = 0u;
    if lane < count {
        let bits = keys[first + lane];
        key = select(ordered(bits, params.kind), ~0u, (params.kind == FLOAT) & is_nan(bits)) ^ params.reverse;
    }
    tile[lane] = key;
    workgroupBarrier();
    if lane < count {
        var place = first;
        for (var other = 0u; other < count; other++) {
            place += u32((tile[other] < key) | ((tile[other] == key) & (other < lane)));
        }
        sorted_keys[place] = key;
        sorted_indexes[place] = start + lane;
    }
}

@compute @workgroup_size(TILE)
fn merge_runs(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let start = group.x % params.tiles * TILE;
    let row = group.x / params.tiles * params.length;
    if start + lane >= params.length {
        return;
    }
    let own_run = start & ~(params.run - 1u);
    let other_run = own_run ^ params.run;
    let other_count = min(params.run, params.length - min(other_run, params.length));
    let key = keys[row + start + lane];
    var before = 0u;
    for (var step = params.run; step > 0u; step >>= 1u) {
        if before + step <= other_count {
            let other = keys[row + other_run + before + step - 1u];
            before += select(0u, step, (other < key) | ((other == key) & (other_run < own_run)));
        }
    }
    let place = row + min(own_run, other_run) + (start + lane - own_run) + before;
    sorted_keys[place] = key;
    sorted_indexes[place] = indexes[row + start + lane];
}
