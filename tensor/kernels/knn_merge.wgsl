// Merges a tile of candidates into the shortlists. It is joined after knn_lists.wgsl.

// Whether the tile holds dot products, and not squared distances.
override PRODUCTS: bool;
// Whether the tile is [query][candidate], and not [candidate][query].
override TRANSPOSED: bool;

struct Tile {
    queries: u32,
    candidates: u32,
    // The index of the first candidate.
    first: u32,
    slots: u32,
}

@group(0) @binding(0) var<uniform> shape: Tile;
@group(0) @binding(1) var<storage> tile: array<f32>;
// Squared norms, less the most that rounding could add to a distance.
@group(0) @binding(2) var<storage> query_norms: array<f32>;
@group(0) @binding(3) var<storage> candidate_norms: array<f32>;
@group(0) @binding(4) var<storage, read_write> lists: array<u32>;

fn key_at(query: u32, norm: f32, candidate: u32) -> u32 {
    let at = select(candidate * shape.queries + query, query * shape.candidates + candidate, TRANSPOSED);
    if !PRODUCTS {
        return key_of(tile[at]);
    }
    // A bound that is negative or not finite says only that the distance is at least 0.
    let bits = bitcast<u32>(norm + candidate_norms[candidate] - 2 * tile[at]);
    return select(bits, 0u, bits >= INFINITE);
}

@compute @workgroup_size(GANG)
fn knn_merge(@builtin(workgroup_id) gang: vec3u, @builtin(local_invocation_index) lane: u32) {
    let query = gang.x * GANG + lane;
    if query >= shape.queries {
        return;
    }
    var norm = 0.0;
    if PRODUCTS {
        norm = query_norms[query];
    }
    let last = slot_at(gang.x, lane, shape.slots, shape.slots - 1);
    for (var start = 0u; start < shape.candidates; start += 128) {
        // Few candidates enter a list. Marking them first lets the invocations insert theirs
        // together.
        let worst = lists[last];
        var marks = vec4u();
        for (var word = 0u; word < 4; word++) {
            marks[word] = mark(query, norm, start + 32 * word, worst);
        }
        while any(marks != vec4u()) {
            var entries = array<vec2u, 4>();
            for (var i = 0u; i < 4; i++) {
                entries[i] = vec2(FREE);
                if any(marks != vec4u()) {
                    let candidate = start + take_first(&marks);
                    entries[i] = vec2(key_at(query, norm, candidate), shape.first + candidate);
                }
            }
            insert(gang.x, lane, entries);
        }
    }
}

// A bit for each of up to 32 candidates, set if its key is at most `worst`.
fn mark(query: u32, norm: f32, start: u32, worst: u32) -> u32 {
    let count = min(32, max(shape.candidates, start) - start);
    var marks = 0u;
    for (var bit = 0u; bit < count; bit++) {
        marks |= select(0u, 1u << bit, key_at(query, norm, start + bit) <= worst);
    }
    return marks;
}

// Clears the lowest of 128 bits that is set, and returns its place.
fn take_first(marks: ptr<function, vec4u>) -> u32 {
    let words = *marks;
    let word = select(select(select(3u, 2u, words.z != 0), 1u, words.y != 0), 0u, words.x != 0);
    *marks = select(words, words & (words - 1), vec4(word) == vec4(0u, 1u, 2u, 3u));
    return 32 * word + countTrailingZeros(words[word]);
}

// The better entry, and then the other.
fn ordered(a: vec2u, b: vec2u) -> vec4u {
    return select(vec4(b, a), vec4(a, b), precedes(a, b));
}

// Inserts four entries in one pass over the list, in which each slot keeps the best entry that
// reaches it. Some invocation nearly always needs the whole pass, so stopping early gains nothing.
fn insert(gang: u32, lane: u32, entries: array<vec2u, 4>) {
    var carried = entries;
    for (var slot = 0u; slot < shape.slots; slot++) {
        let at = slot_at(gang, lane, shape.slots, slot);
        let a = ordered(carried[0], vec2(lists[at], lists[at + GANG]));
        let b = ordered(carried[1], a.xy);
        let c = ordered(carried[2], b.xy);
        let d = ordered(carried[3], c.xy);
        carried = array(a.zw, b.zw, c.zw, d.zw);
        lists[at] = d.x;
        lists[at + GANG] = d.y;
    }
}
