// For each point, the Gaussian over its neighbours that has a given entropy.

struct Params {
    points: u32,
    neighbours: u32,
    entropy: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
// [neighbour][point], nearest first: squared distances, which become probabilities.
@group(0) @binding(1) var<storage, read_write> values: array<f32>;

// Beta is the Gaussian's precision. Distances are scaled to run from 0 to 1, so one range of it suits
// all data.
const LOG2_BETA_RANGE = vec2f(-16.0, 112.0);
const BISECTION_ITERATIONS = 24u;
// Beyond this a probability is negligible, and soon subnormal.
const MAX_EXPONENT = 50.0;

@compute @workgroup_size(64)
fn calibrate(@builtin(global_invocation_id) id: vec3u) {
    let n = params.points;
    if id.x >= n {
        return;
    }
    let nearest = values[id.x];
    let span = max(values[(params.neighbours - 1) * n + id.x] - nearest, 1e-30);
    for (var j = 0u; j < params.neighbours; j++) {
        values[j * n + id.x] = (values[j * n + id.x] - nearest) / span;
    }

    // With more neighbours tied for nearest than the perplexity, the search ends at the largest
    // beta, and they get equal probabilities.
    var range = LOG2_BETA_RANGE;
    var beta = 0.0;
    var total = 0.0;
    for (var iteration = 0u; iteration < BISECTION_ITERATIONS; iteration++) {
        let middle = (range.x + range.y) / 2;
        beta = exp2(middle);
        total = 0.0;
        var energy = 0.0;
        for (var j = 0u; j < params.neighbours; j++) {
            let exponent = min(beta * values[j * n + id.x], MAX_EXPONENT);
            let weight = exp(-exponent);
            total += weight;
            energy += weight * exponent;
        }
        let is_too_flat = log(total) + energy / total > params.entropy;
        range = select(vec2(range.x, middle), vec2(middle, range.y), is_too_flat);
    }

    for (var j = 0u; j < params.neighbours; j++) {
        let exponent = min(beta * values[j * n + id.x], MAX_EXPONENT);
        values[j * n + id.x] = select(0.0, exp(-exponent) / total, exponent < MAX_EXPONENT);
    }
}
