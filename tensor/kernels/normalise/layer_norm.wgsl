// Layer norm and RMS norm along lines, with a weight and a bias for each place in a line.

struct Norm {
    epsilon: f32,
    // RMS norm does not subtract the mean.
    centres: u32,
    has_weight: u32,
    has_bias: u32,
}

@group(0) @binding(1) var<uniform> norm: Norm;
@group(0) @binding(2) var<storage, read> input: array<f32>;
@group(0) @binding(3) var<storage, read> weight: array<f32>;
@group(0) @binding(4) var<storage, read> bias: array<f32>;
@group(0) @binding(5) var<storage, read> gradient: array<f32>;
// Each line's mean, and the reciprocal of its deviation.
@group(0) @binding(6) var<storage, read> saved: array<vec2f>;
@group(0) @binding(7) var<storage, read_write> to_save: array<vec2f>;
@group(0) @binding(8) var<storage, read_write> output: array<f32>;

fn weighted(value: f32, element: u32) -> f32 {
    if norm.has_weight != 0u {
        return value * weight[element];
    }
    return value;
}

@compute @workgroup_size(WIDTH)
fn layer_norm(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let line = task_of(group.x, lane);
    if line >= lines.count {
        return;
    }
    var mean = 0.0;
    if norm.centres != 0u {
        // Differences from one element are small, so a large mean loses nothing, and equal elements
        // give exactly their value.
        let first = input[address(line, 0u)];
        var sum = Sum();
        for (var i = first_element(lane); i < lines.length; i += STEP) {
            add(&sum, input[address(line, i)] - first);
        }
        mean = first + total(sum, lane) / f32(lines.length);
    }
    var squares = Sum();
    for (var i = first_element(lane); i < lines.length; i += STEP) {
        let deviation = input[address(line, i)] - mean;
        add(&squares, deviation * deviation);
    }
    let scale = 1.0 / sqrt(total(squares, lane) / f32(lines.length) + norm.epsilon);
    for (var i = first_element(lane); i < lines.length; i += STEP) {
        var value = weighted((input[address(line, i)] - mean) * scale, i);
        if norm.has_bias != 0u {
            value += bias[i];
        }
        output[address(line, i)] = value;
    }
    if first_element(lane) == 0u {
        to_save[line] = vec2(mean, scale);
    }
}

@compute @workgroup_size(WIDTH)
fn layer_norm_backward(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let line = task_of(group.x, lane);
    if line >= lines.count {
        return;
    }
    let mean = saved[line].x;
    let scale = saved[line].y;
    var gradients = Sum();
    var products = Sum();
    for (var i = first_element(lane); i < lines.length; i += STEP) {
        let at = address(line, i);
        let of_standard = weighted(gradient[at], i);
        add(&gradients, of_standard);
        add(&products, of_standard * (input[at] - mean));
    }
    let shift = select(0.0, total(gradients, lane) / f32(lines.length), norm.centres != 0u);
    let slope = total(products, lane) * scale / f32(lines.length) * scale;
    for (var i = first_element(lane); i < lines.length; i += STEP) {
        let at = address(line, i);
        output[at] = (weighted(gradient[at], i) - shift - (input[at] - mean) * slope) * scale;
    }
}
