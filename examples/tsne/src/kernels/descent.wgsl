// One step of gradient descent, with momentum and a gain for each coordinate.

struct Step {
    exaggeration: f32,
    learning_rate: f32,
}

struct Totals {
    centre: vec2f,
    // The sum of w over all pairs, which normalises Q.
    z: f32,
}

@group(0) @binding(0) var<uniform> step: Step;
@group(0) @binding(1) var<storage> attractions: array<vec2f>;
@group(0) @binding(2) var<storage> repulsions: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> totals: Totals;
@group(0) @binding(4) var<storage, read_write> positions: array<vec2f>;
// The last move in xy, and the gains less 1 in zw.
@group(0) @binding(5) var<storage, read_write> momenta: array<vec4f>;

const WIDTH = 256u;
const MOMENTUM = 0.8;
const MIN_GAIN = 0.01;
const MAX_STEP_LENGTH = 5.0;

var<workgroup> partial_sums: array<vec3f, WIDTH>;

// One workgroup adds in a fixed order, so a run repeats exactly.
@compute @workgroup_size(WIDTH)
fn reduce_totals(@builtin(local_invocation_index) lane: u32) {
    let n = arrayLength(&positions);
    var sum = vec3f();
    for (var first = 0u; first < n; first += WIDTH) {
        if first + lane < n {
            sum += vec3(positions[first + lane], repulsions[first + lane].z);
        }
    }
    partial_sums[lane] = sum;
    workgroupBarrier();
    if lane == 0 {
        for (var other = 1u; other < WIDTH; other++) {
            sum += partial_sums[other];
        }
        totals = Totals(sum.xy / f32(n), sum.z);
    }
}

@compute @workgroup_size(64)
fn descend(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&positions) {
        return;
    }
    // A quarter of the gradient, as the learning rates of openTSNE and FIt-SNE assume.
    let gradient = step.exaggeration * attractions[id.x] - repulsions[id.x].xy / totals.z;
    let momentum = momenta[id.x];
    let keeps_direction = (gradient > vec2f()) != (momentum.xy > vec2f());
    let adapted = select((momentum.zw + 1) * 0.8, momentum.zw + 1.2, keeps_direction);
    let gain = max(adapted, vec2(MIN_GAIN));
    var shift = MOMENTUM * momentum.xy - step.learning_rate * gain * gradient;
    shift *= MAX_STEP_LENGTH / max(length(shift), MAX_STEP_LENGTH);

    // The map is recentred because exaggeration shrinks one that has no clusters, and away from the
    // origin its points would then round to the same position.
    positions[id.x] = positions[id.x] - totals.centre + shift;
    momenta[id.x] = vec4(shift, gain - 1);
}
