// Turns the sums of planes.wgsl into coefficients. An invocation has one set of elements that are
// normalised together: a channel of the batch, or a group of one image's channels.

// The rows of `output` in the forward pass.
const MEAN = 0u;
const GAIN = 1u;
const BIAS = 2u;
// The reciprocal of the deviation.
const SCALE = 3u;
const RUNNING_MEAN = 4u;
const RUNNING_VARIANCE = 5u;
// One `i32`.
const BATCHES = 6u;

struct Sets {
    count: u32,
    // A set's channels and elements.
    members: u32,
    elements: f32,
    channels: u32,
    // A member has this many sums side by side, in each of `repeats` blocks of images.
    pixel_blocks: u32,
    repeats: u32,
    // The distance between rows.
    pitch: u32,
    epsilon: f32,
    // The share of this batch in the running statistics.
    momentum: f32,
}

@group(0) @binding(0) var<uniform> sets: Sets;
@group(0) @binding(1) var<storage, read> sums: array<vec4f>;
@group(0) @binding(2) var<storage, read> weight: array<f32>;
@group(0) @binding(3) var<storage, read> bias: array<f32>;
@group(0) @binding(4) var<storage, read> running_mean: array<f32>;
@group(0) @binding(5) var<storage, read> running_variance: array<f32>;
@group(0) @binding(6) var<storage, read> batches: i32;
@group(0) @binding(7) var<storage, read> coefficients: array<f32>;
@group(0) @binding(8) var<storage, read_write> output: array<u32>;
@group(0) @binding(9) var<storage, read_write> of_weight: array<f32>;
@group(0) @binding(10) var<storage, read_write> of_bias: array<f32>;

fn store(row: u32, column: u32, value: f32) {
    output[row * sets.pitch + column] = bitcast<u32>(value);
}

fn block_sums(column: u32, repeat: u32, block: u32) -> vec4f {
    return sums[(repeat * sets.channels + column) * sets.pixel_blocks + block];
}

// The sums of a set's deviations from `centre`, and of their squares.
fn deviations(first: u32, centre: f32) -> vec2f {
    var total = vec2f();
    for (var repeat = 0u; repeat < sets.repeats; repeat++) {
        var part = vec2f();
        for (var block = 0u; block < sets.members * sets.pixel_blocks; block++) {
            let moments = block_sums(first, repeat, block);
            let shift = moments.x - centre;
            let sum = moments.y + moments.w * shift;
            part += vec2(sum, moments.z + shift * (moments.y + sum));
        }
        total += part;
    }
    return total;
}

// Stores the coefficients of a set's members, and returns its mean and variance.
fn normalise(index: u32) -> vec2f {
    let first = index * sets.members;
    let estimate = block_sums(first, 0u, 0u).x;
    let mean = estimate + deviations(first, estimate).x / sets.elements;
    let variance = deviations(first, mean).y / sets.elements;
    let scale = 1.0 / sqrt(abs(variance) + sets.epsilon);
    for (var column = first; column < first + sets.members; column++) {
        store(MEAN, column, mean);
        store(GAIN, column, scale * weight[column % sets.channels]);
        store(BIAS, column, bias[column % sets.channels]);
        store(SCALE, column, scale);
    }
    return vec2(mean, abs(variance));
}

@compute @workgroup_size(64)
fn group_norm_statistics(@builtin(global_invocation_id) id: vec3u) {
    if id.x < sets.count {
        normalise(id.x);
    }
}

@compute @workgroup_size(64)
fn batch_norm_statistics(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= sets.count {
        return;
    }
    let batch = normalise(id.x) * vec2(1.0, sets.elements / (sets.elements - 1.0));
    let running = vec2(running_mean[id.x], running_variance[id.x]) * (1.0 - sets.momentum) + batch * sets.momentum;
    store(RUNNING_MEAN, id.x, running.x);
    store(RUNNING_VARIANCE, id.x, running.y);
    if id.x == 0u {
        output[BATCHES * sets.pitch] = u32(batches + 1);
    }
}

// Gives each member's gradients of the weight and the bias, and the rows of `slopes`.
@compute @workgroup_size(64)
fn plane_norm_slopes(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= sets.count {
        return;
    }
    let first = id.x * sets.members;
    let scale = coefficients[SCALE * sets.pitch + first];
    var weighted = vec2f();
    for (var column = first; column < first + sets.members; column++) {
        var total = vec2f();
        for (var repeat = 0u; repeat < sets.repeats; repeat++) {
            for (var block = 0u; block < sets.pixel_blocks; block++) {
                total += block_sums(column, repeat, block).xy;
            }
        }
        total.y *= scale;
        of_bias[column] = total.x;
        of_weight[column] = total.y;
        weighted += total * coefficients[GAIN * sets.pitch + column];
    }
    for (var column = first; column < first + sets.members; column++) {
        store(0u, column, -weighted.y / sets.elements * scale);
        store(1u, column, -weighted.x / sets.elements);
    }
}
