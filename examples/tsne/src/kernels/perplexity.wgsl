// For each point, the Gaussian over its neighbours that has a given entropy.

struct Search {
    points: u32,
    neighbours: u32,
    entropy: f32,
}

@group(0) @binding(0) var<uniform> search: Search;
// [neighbour][point], nearest first: squared distances, which become probabilities.
@group(0) @binding(1) var<storage, read_write> values: array<f32>;

// Distances are scaled to run from 0 to 1, so one range of sharpnesses suits all data.
const LOG2_SHARPNESS = vec2f(-16.0, 112.0);
const BISECTIONS = 24u;
// Beyond this a probability is negligible, and soon subnormal.
const MOST_EXPONENT = 50.0;

@compute @workgroup_size(64)
fn calibrate(@builtin(global_invocation_id) id: vec3u) {
    let n = search.points;
    if id.x >= n {
        return;
    }
    let nearest = values[id.x];
    let span = max(values[(search.neighbours - 1) * n + id.x] - nearest, 1e-30);
    for (var j = 0u; j < search.neighbours; j++) {
        values[j * n + id.x] = (values[j * n + id.x] - nearest) / span;
    }

    // With more neighbours tied for nearest than the perplexity, this ends at its sharpest, and
    // they share alike.
    var range = LOG2_SHARPNESS;
    var sharpness = 0.0;
    var total = 0.0;
    for (var round = 0u; round < BISECTIONS; round++) {
        let middle = (range.x + range.y) / 2;
        sharpness = exp2(middle);
        total = 0.0;
        var energy = 0.0;
        for (var j = 0u; j < search.neighbours; j++) {
            let exponent = min(sharpness * values[j * n + id.x], MOST_EXPONENT);
            let weight = exp(-exponent);
            total += weight;
            energy += weight * exponent;
        }
        let is_too_flat = log(total) + energy / total > search.entropy;
        range = select(vec2(range.x, middle), vec2(middle, range.y), is_too_flat);
    }

    for (var j = 0u; j < search.neighbours; j++) {
        let exponent = min(sharpness * values[j * n + id.x], MOST_EXPONENT);
        values[j * n + id.x] = select(0.0, exp(-exponent) / total, exponent < MOST_EXPONENT);
    }
}
