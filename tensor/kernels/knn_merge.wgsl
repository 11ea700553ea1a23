// Merges a tile of candidates into the shortlists. It follows knn_lists.wgsl.

// Whether the tile holds dot products, and not squared distances.
override PRODUCTS: bool;
// Whether the tile is [query][candidate], and not [candidate][query].
override MIRRORED: bool;

struct Tile {
    queries: u32,
    candidates: u32,
    // The index of the first candidate.
    first: u32,
    slots: u32,
}

@group(0) @binding(0) var<uniform> shape: Tile;
@group(0) @binding(1) var<storage> tile: array<f32>;
// Squared lengths, less all that rounding could have added to a distance.
@group(0) @binding(2) var<storage> query_norms: array<f32>;
@group(0) @binding(3) var<storage> candidate_norms: array<f32>;
@group(0) @binding(4) var<storage, read_write> lists: array<u32>;

fn key_at(query: u32, norm: f32, candidate: u32) -> u32 {
    let at = select(candidate * shape.queries + query, query * shape.candidates + candidate, MIRRORED);
    if !PRODUCTS {
        return key_of(tile[at]);
    }
    // A bound that is negative or not finite says only that the distance is at least 0.
    let bits = bitcast<u32>(norm + candidate_norms[candidate] - 2 * tile[at]);
    return select(bits, 0u, bits >= INFINITE);
}

@compute @workgroup_size(GANG)
fn merge(@builtin(workgroup_id) gang: vec3u, @builtin(local_invocation_index) lane: u32) {
    let query = gang.x * GANG + lane;
    if query >= shape.queries {
        return;
    }
    var norm = 0.0;
    if PRODUCTS {
        norm = query_norms[query];
    }
    let last = slot_at(gang.x, lane, shape.slots, shape.slots - 1);
    for (var start = 0u; start < shape.candidates; start += 32) {
        // Few candidates get in. Marking them first lets the invocations insert theirs together.
        let worst = lists[last];
        let count = min(32, shape.candidates - start);
        var marks = 0u;
        for (var bit = 0u; bit < count; bit++) {
            marks |= select(0u, 1u << bit, key_at(query, norm, start + bit) <= worst);
        }
        for (; marks != 0; marks &= marks - 1) {
            let candidate = start + countTrailingZeros(marks);
            let entry = vec2(key_at(query, norm, candidate), shape.first + candidate);
            if precedes(entry, vec2(lists[last], lists[last + GANG])) {
                insert(gang.x, lane, entry);
            }
        }
    }
}

fn insert(gang: u32, lane: u32, entry: vec2u) {
    for (var slot = shape.slots - 1; ; slot--) {
        let at = slot_at(gang, lane, shape.slots, slot);
        let before = slot_at(gang, lane, shape.slots, max(slot, 1) - 1);
        let other = vec2(lists[before], lists[before + GANG]);
        let passes = slot > 0 && precedes(entry, other);
        lists[at] = select(entry.x, other.x, passes);
        lists[at + GANG] = select(entry.y, other.y, passes);
        if !passes {
            break;
        }
    }
}
