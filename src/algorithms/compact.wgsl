// Compaction: each tile counts its set flags, and a scan of the counts tells it where to write.

struct Params {
    len: u32,
    capacity: u32,
    // Whether to keep the elements of `values`, and not their indexes.
    has_values: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> flags: array<u32>;
@group(0) @binding(2) var<storage, read> values: array<u32>;
// How many flags are set before each tile.
@group(0) @binding(3) var<storage, read> starts: array<u32>;
@group(0) @binding(4) var<storage, read_write> output: array<u32>;
@group(0) @binding(5) var<storage, read_write> count: u32;

// A bit for each of an invocation's flags, which start at `first`.
fn set_flags(first: u32) -> u32 {
    var bits = 0u;
    for (var item = 0u; item < ITEMS; item++) {
        if first + item < params.len {
            bits |= u32(ordered(flags[first + item]) != ordered(0u)) << item;
        }
    }
    return bits;
}

@compute @workgroup_size(WIDTH)
fn count_flags(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let own = countOneBits(set_flags(group.x * TILE + lane * ITEMS));
    let before = sum_before(lane, own);
    if lane == WIDTH - 1u {
        output[group.x] = before + own;
    }
}

@compute @workgroup_size(WIDTH)
fn compact_tiles(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let first = group.x * TILE + lane * ITEMS;
    var bits = set_flags(first);
    var place = sum_before(lane, countOneBits(bits));
    if group.x > 0u {
        place += starts[group.x];
    }
    for (; bits != 0u; bits &= bits - 1u) {
        var kept = first + firstTrailingBit(bits);
        if params.has_values != 0u {
            kept = values[kept];
        }
        if place < params.capacity {
            output[place] = kept;
        }
        place++;
    }
    if (first < params.len) & (first + ITEMS >= params.len) {
        count = place;
    }
}
