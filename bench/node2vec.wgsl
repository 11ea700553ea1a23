// Graphs: a biased random walk from each of n vertices, by rejection sampling. Every vertex has a neighbour.
const LENGTH = 32u;
// The weights of a step back, of one to a neighbour of the vertex before, and of any other. The last is the largest.
const BACK = 0.5;
const BESIDE = 1.0;
const AWAY = 2.0;

@group(0) @binding(0) var<storage, read> starts: array<u32>;
@group(0) @binding(1) var<storage, read> neighbours: array<u32>; // sorted for each vertex
@group(0) @binding(2) var<storage, read_write> walks: array<u32>; // [LENGTH][n]
@group(0) @binding(3) var<uniform> n: u32;

// A permuted congruential generator.
fn random_word(state: ptr<function, u32>) -> u32 {
    *state = *state * 747796405u + 2891336453u;
    let word = ((*state >> ((*state >> 28u) + 4u)) ^ *state) * 277803737u;
    return (word >> 22u) ^ word;
}

fn random(state: ptr<function, u32>) -> f32 {
    return f32(random_word(state) >> 8u) / 16777216.0;
}

fn has_edge(u: u32, v: u32) -> bool {
    var low = starts[u];
    var high = starts[u + 1u];
    while low < high {
        let middle = (low + high) / 2u;
        let found = neighbours[middle];
        if found == v {
            return true;
        }
        if found < v {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    return false;
}

fn accepts(previous: u32, next: u32, height: f32) -> bool {
    if next == previous {
        return height < BACK;
    }
    // A low draw passes either way, and needs no search.
    return height < BESIDE || !has_edge(previous, next);
}

@compute @workgroup_size(128)
fn node2vec(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n {
        return;
    }
    var state = id.x * 2654435769u;
    var previous = id.x;
    var here = id.x;
    walks[id.x] = here;
    for (var i = 1u; i < LENGTH; i++) {
        let first = starts[here];
        let degree = starts[here + 1u] - first;
        var next: u32;
        loop {
            next = neighbours[first + random_word(&state) % degree];
            if i == 1u || accepts(previous, next, AWAY * random(&state)) {
                break;
            }
        }
        previous = here;
        here = next;
        walks[i * n + id.x] = here;
    }
}
