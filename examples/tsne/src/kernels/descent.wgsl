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
@group(0) @binding(1) var<storage> pulls: array<vec2f>;
@group(0) @binding(2) var<storage> pushes: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> totals: Totals;
@group(0) @binding(4) var<storage, read_write> positions: array<vec2f>;
// The last move in xy, and the gains less 1 in zw.
@group(0) @binding(5) var<storage, read_write> motions: array<vec4f>;

const WIDTH = 256u;
const MOMENTUM = 0.8;
const LEAST_GAIN = 0.01;
const LONGEST_MOVE = 5.0;

var<workgroup> parts: array<vec3f, WIDTH>;

// One workgroup adds in a fixed order, so a run repeats exactly.
@compute @workgroup_size(WIDTH)
fn add_up(@builtin(local_invocation_index) lane: u32) {
    let n = arrayLength(&positions);
    var sum = vec3f();
    for (var first = 0u; first < n; first += WIDTH) {
        if first + lane < n {
            sum += vec3(positions[first + lane], pushes[first + lane].z);
        }
    }
    parts[lane] = sum;
    workgroupBarrier();
    if lane == 0 {
        for (var other = 1u; other < WIDTH; other++) {
            sum += parts[other];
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
    let slope = step.exaggeration * pulls[id.x] - pushes[id.x].xy / totals.z;
    let motion = motions[id.x];
    let keeps_on = (slope > vec2f()) != (motion.xy > vec2f());
    let gain = max(select((motion.zw + 1) * 0.8, motion.zw + 1.2, keeps_on), vec2(LEAST_GAIN));
    var shift = MOMENTUM * motion.xy - step.learning_rate * gain * slope;
    shift *= LONGEST_MOVE / max(length(shift), LONGEST_MOVE);

    // Exaggeration shrinks a map without clusters. Away from the origin, its points would round to one.
    positions[id.x] = positions[id.x] - totals.centre + shift;
    motions[id.x] = vec4(shift, gain - 1);
}
