// A scan along the middle axis of (outer, len, inner), as queries of a Fenwick tree.
//
// Node `m` of the tree holds the total of the elements up to the `m`th, as many as the lowest set bit
// of `m` says. It is always the left half's total plus the right half's. A result starts from its
// smallest node, and adds the larger ones in turn. So within any aligned block, a result of the right
// half is the left half's last result plus a result of the right half alone. Rounding is monotonic, so
// by induction a sum of floats never falls at a non-negative element, and never moves at a zero.
//
// The nodes within a tile are built in workgroup memory. The larger ones are in `tree`.

struct Params {
    segments: u32,
    len: u32,
    inner: u32,
    // A tile has `1 << span_bits` elements from each of its segments. They lie `1 << column_bits`
    // slots apart, so that neighbouring slots are neighbours in memory.
    span_bits: u32,
    column_bits: u32,
    // The tiles along a segment.
    tiles: u32,
    // Only the last of every `stride` elements takes part.
    stride: u32,
    identity: u32,
    is_exclusive: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<u32>;
// In the shape (outer, tiles, inner).
@group(0) @binding(2) var<storage, read> tree: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;

var<workgroup> nodes: array<u32, TILE>;

// The element that a slot of a tile holds.
struct Place {
    exists: bool,
    segment: u32,
    // Its position within the tile's part of the segment.
    position: u32,
    address: u32,
}

fn address_of(segment: u32, position: u32, len: u32) -> u32 {
    let outer = segment / params.inner;
    return (outer * (len - 1u) + position) * params.inner + segment;
}

fn column_of(slot: u32) -> u32 {
    return slot & ((1u << params.column_bits) - 1u);
}

fn place_of(group: u32, slot: u32) -> Place {
    let row = slot >> params.column_bits;
    let first_segment = group / params.tiles * (TILE >> params.span_bits);
    let segment = first_segment + ((row >> params.span_bits) << params.column_bits) + column_of(slot);
    let position = row & ((1u << params.span_bits) - 1u);
    let end = (((group % params.tiles) << params.span_bits) + position + 1u) * params.stride;
    let exists = (segment < params.segments) & (end <= params.len);
    return Place(exists, segment, position, address_of(segment, end - 1u, params.len));
}

// Turns the tile's elements into its nodes.
fn sweep_up(lane: u32) {
    workgroupBarrier();
    for (var level = 1u; level <= params.span_bits; level++) {
        for (var pair = lane; pair < (TILE >> level); pair += WIDTH) {
            let row = (((pair >> params.column_bits) + 1u) << level) - 1u;
            let right = (row << params.column_bits) + column_of(pair);
            let left = right - (1u << (params.column_bits + level - 1u));
            nodes[right] = combine(nodes[left], nodes[right]);
        }
        workgroupBarrier();
    }
}

fn load_tile(group: u32, lane: u32) {
    for (var slot = lane; slot < TILE; slot += WIDTH) {
        let place = place_of(group, slot);
        if place.exists {
            nodes[slot] = input[place.address];
        }
    }
    sweep_up(lane);
}

// Writes each tile's total, in the shape of `tree`. No result needs that of a partial tile.
@compute @workgroup_size(WIDTH)
fn total_tiles(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    load_tile(group.x, lane);
    let slot = TILE - 1u - lane;
    let place = place_of(group.x, slot);
    if (lane < (1u << params.column_bits)) & (place.segment < params.segments) {
        output[address_of(place.segment, group.x % params.tiles, params.tiles)] = nodes[slot];
    }
}

// Builds the next levels of the tree in place.
@compute @workgroup_size(WIDTH)
fn build_tree(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    for (var slot = lane; slot < TILE; slot += WIDTH) {
        let place = place_of(group.x, slot);
        if place.exists {
            nodes[slot] = output[place.address];
        }
    }
    sweep_up(lane);
    for (var slot = lane; slot < TILE; slot += WIDTH) {
        let place = place_of(group.x, slot);
        if place.exists {
            output[place.address] = nodes[slot];
        }
    }
}

@compute @workgroup_size(WIDTH)
fn scan_tiles(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    load_tile(group.x, lane);
    var totals: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        let slot = item * WIDTH + lane;
        let position = place_of(group.x, slot).position;
        var total = params.identity;
        for (var node = position + 1u - params.is_exclusive; node > 0u; node &= node - 1u) {
            total = combine(nodes[slot - ((position + 1u - node) << params.column_bits)], total);
        }
        totals[item] = total;
    }
    // Where segments have several tiles, all of an invocation's slots are in one segment.
    let segment = min(place_of(group.x, lane).segment, params.segments - 1u);
    for (var node = group.x % params.tiles; node > 0u; node &= node - 1u) {
        let earlier = tree[address_of(segment, node - 1u, params.tiles)];
        for (var item = 0u; item < ITEMS; item++) {
            totals[item] = combine(earlier, totals[item]);
        }
    }
    for (var item = 0u; item < ITEMS; item++) {
        let place = place_of(group.x, item * WIDTH + lane);
        if place.exists {
            output[place.address] = totals[item];
        }
    }
}
