// Computes distances from differences, which has no cancellation, and selects the nearest. It is
// joined after knn_lists.wgsl.

struct Search {
    dimensions: u32,
    slots: u32,
    k: u32,
    // 1 if a query is a point, and not its own neighbour.
    skips_self: u32,
}

@group(0) @binding(0) var<uniform> search: Search;
// The first candidate of a tile, and how many it has.
@group(0) @binding(1) var<uniform> span: vec2u;
// Which queries this launch is for.
@group(0) @binding(2) var<storage> rows: array<u32>;
@group(0) @binding(3) var<storage> queries: array<f32>;
@group(0) @binding(4) var<storage> points: array<f32>;
@group(0) @binding(5) var<storage> lists: array<u32>;
@group(0) @binding(6) var<storage, read_write> tile: array<f32>;
// [query][slot]: a true distance's key, and the index.
@group(0) @binding(7) var<storage, read_write> measured: array<vec2u>;
@group(0) @binding(8) var<storage, read_write> distances: array<u32>;
@group(0) @binding(9) var<storage, read_write> indexes: array<u32>;
@group(0) @binding(10) var<storage, read_write> needs_retry: array<u32>;

const CANDIDATES_PER_INVOCATION: u32 = 4;

fn coordinates(at: vec4u) -> vec4f {
    return vec4(points[at.x], points[at.y], points[at.z], points[at.w]);
}

// Fills a tile. Here `queries` are those of `rows` alone, as [dimension][query].
@compute @workgroup_size(64)
fn knn_differences(@builtin(global_invocation_id) id: vec3u) {
    let count = arrayLength(&queries) / search.dimensions;
    if id.x >= count {
        return;
    }
    let candidates = id.y * CANDIDATES_PER_INVOCATION + vec4(0u, 1u, 2u, 3u);
    let at = (span.x + min(candidates, vec4(span.y - 1))) * search.dimensions;
    var sums = vec4f();
    for (var d = 0u; d < search.dimensions; d++) {
        let difference = coordinates(at + d) - queries[d * count + id.x];
        sums += difference * difference;
    }
    for (var i = 0u; i < CANDIDATES_PER_INVOCATION; i++) {
        if candidates[i] < span.y {
            tile[candidates[i] * count + id.x] = sums[i];
        }
    }
}

const LANES: u32 = 16;
var<workgroup> partial_sums: array<f32, LANES * LANES>;

fn listed(query: u32, slot: u32) -> u32 {
    return slot_at(query / GANG, query % GANG, search.slots, slot);
}

// A workgroup takes one query and LANES of its slots. A row of invocations reads several candidates
// at once, because they are scattered and memory latency dominates.
@compute @workgroup_size(LANES, LANES / CANDIDATES_PER_INVOCATION)
fn knn_measure(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let row = rows[group.y];
    let first = group.x * LANES;
    let here = row * search.dimensions + local.x;
    var there: vec4u;
    for (var i = 0u; i < CANDIDATES_PER_INVOCATION; i++) {
        let slot = min(first + local.y * CANDIDATES_PER_INVOCATION + i, search.slots - 1);
        there[i] = lists[listed(group.y, slot) + GANG] * search.dimensions + local.x;
    }
    var sums = vec4f();
    let whole = search.dimensions / LANES * LANES;
    for (var d = 0u; d < whole; d += LANES) {
        let difference = coordinates(there + d) - queries[here + d];
        sums += difference * difference;
    }
    if whole + local.x < search.dimensions {
        let difference = coordinates(there + whole) - queries[here + whole];
        sums += difference * difference;
    }
    for (var i = 0u; i < CANDIDATES_PER_INVOCATION; i++) {
        partial_sums[(local.y * CANDIDATES_PER_INVOCATION + i) * LANES + local.x] = sums[i];
    }
    workgroupBarrier();

    let slot = first + local.x;
    if local.y == 0 && slot < search.slots {
        var total = 0.0;
        for (var part = 0u; part < LANES; part++) {
            total += partial_sums[local.x * LANES + part];
        }
        let index = lists[listed(group.y, slot) + GANG];
        let is_self = search.skips_self == 1 && index == row;
        measured[group.y * search.slots + slot] = vec2(select(key_of(total), FREE, is_self), index);
    }
}

// Writes the best k in order. A query needs no second search if its k-th distance is below the
// lower bound of every point that was not measured.
@compute @workgroup_size(GANG)
fn knn_rank(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= search.slots {
        return;
    }
    let entry = measured[id.y * search.slots + id.x];
    var place = 0u;
    for (var slot = 0u; slot < search.slots; slot++) {
        place += u32(precedes(measured[id.y * search.slots + slot], entry));
    }
    let row = rows[id.y];
    if place < search.k {
        distances[row * search.k + place] = entry.x;
        indexes[row * search.k + place] = entry.y;
    }
    if place == search.k - 1 {
        needs_retry[row] = u32(entry.x >= lists[listed(id.y, search.slots - 1)]);
    }
}
