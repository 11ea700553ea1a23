// Softmax, its logarithm and cross-entropy along lines, each with its gradient.

struct Softmax {
    // A line sees its first `line % rows + visible` elements, and gives zeros for the others. That is
    // attention's causal mask.
    rows: u32,
    visible: u32,
    // Minus infinity, or the least float where arithmetic cannot be trusted with that.
    lowest: f32,
    // Whether a line of nothing but `lowest` gives zeros, as attention wants, and not NaN.
    may_be_empty: u32,
}

@group(0) @binding(1) var<uniform> options: Softmax;
// The share of each target that is spread over all classes.
@group(0) @binding(2) var<uniform> smoothing: f32;
@group(0) @binding(3) var<storage, read> input: array<f32>;
@group(0) @binding(4) var<storage, read> gradient: array<f32>;
// Each line's target as an address in `input`. A bad index has one beyond its end.
@group(0) @binding(5) var<storage, read> targets: array<u32>;
// Each line's `log_sum_exp`.
@group(0) @binding(6) var<storage, read> saved: array<vec2f>;
@group(0) @binding(7) var<storage, read_write> to_save: array<vec2f>;
@group(0) @binding(8) var<storage, read_write> output: array<f32>;

// `exp` of a number that is at most zero. What would be subnormal is zero, since some processors are
// very slow to produce those.
fn weight(x: f32) -> f32 {
    let is_zero = x < -87.0;
    return select(exp(select(x, 0.0, is_zero)), 0.0, is_zero);
}

fn maximum(line: u32, lane: u32, length: u32, lowest: f32) -> f32 {
    var largest = lowest;
    for (var i = first_element(lane); i < length; i += STEP) {
        largest = max(largest, input[address(line, i)]);
    }
    return across(largest, lane, true);
}

// The maximum and the rest, apart because a large maximum would round the rest away.
fn log_sum_exp(line: u32, lane: u32) -> vec2f {
    let largest = maximum(line, lane, lines.length, -0x1.fffffep127f);
    var sum = Sum();
    for (var i = first_element(lane); i < lines.length; i += STEP) {
        add(&sum, weight(input[address(line, i)] - largest));
    }
    return vec2(largest, float(op_log(word(total(sum, lane)))));
}

@compute @workgroup_size(WIDTH)
fn softmax(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let line = task_of(group.x, lane);
    if line >= lines.count {
        return;
    }
    let visible = min(line % options.rows + options.visible, lines.length);
    var largest = maximum(line, lane, visible, options.lowest);
    // Then every weight is zero, unless it is NaN.
    let is_empty = (options.may_be_empty != 0u) & (largest == options.lowest);
    largest = select(largest, 0.0, is_empty);
    var sum = Sum();
    for (var i = first_element(lane); i < visible; i += STEP) {
        let power = weight(input[address(line, i)] - largest);
        output[address(line, i)] = power;
        add(&sum, power);
    }
    let scale = 1.0 / (total(sum, lane) + f32(is_empty));
    for (var i = first_element(lane); i < lines.length; i += STEP) {
        var probability = 0.0;
        if i < visible {
            probability = output[address(line, i)] * scale;
        }
        output[address(line, i)] = probability;
    }
}

// `input` is the forward pass's output.
@compute @workgroup_size(WIDTH)
fn softmax_backward(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let line = task_of(group.x, lane);
    if line >= lines.count {
        return;
    }
    var sum = Sum();
    for (var i = first_element(lane); i < lines.length; i += STEP) {
        add(&sum, gradient[address(line, i)] * input[address(line, i)]);
    }
    let mean = total(sum, lane);
    for (var i = first_element(lane); i < lines.length; i += STEP) {
        let at = address(line, i);
        output[at] = (gradient[at] - mean) * input[at];
    }
}

@compute @workgroup_size(WIDTH)
fn log_softmax(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let line = task_of(group.x, lane);
    if line >= lines.count {
        return;
    }
    let shift = log_sum_exp(line, lane);
    for (var i = first_element(lane); i < lines.length; i += STEP) {
        output[address(line, i)] = (input[address(line, i)] - shift.x) - shift.y;
    }
}

// `input` is the forward pass's output.
@compute @workgroup_size(WIDTH)
fn log_softmax_backward(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let line = task_of(group.x, lane);
    if line >= lines.count {
        return;
    }
    var sum = Sum();
    for (var i = first_element(lane); i < lines.length; i += STEP) {
        add(&sum, gradient[address(line, i)]);
    }
    let gradients = total(sum, lane);
    for (var i = first_element(lane); i < lines.length; i += STEP) {
        let at = address(line, i);
        output[at] = gradient[at] - weight(input[at]) * gradients;
    }
}

// Gives each line's loss, and never stores the probabilities.
@compute @workgroup_size(WIDTH)
fn cross_entropy(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let line = task_of(group.x, lane);
    if line >= lines.count {
        return;
    }
    let shift = log_sum_exp(line, lane);
    var loss = 0.0;
    if targets[line] < arrayLength(&input) {
        loss = shift.y - (input[targets[line]] - shift.x);
    }
    if smoothing > 0.0 {
        var sum = Sum();
        for (var i = first_element(lane); i < lines.length; i += STEP) {
            add(&sum, input[address(line, i)] - shift.x);
        }
        loss = (1.0 - smoothing) * loss + smoothing * (shift.y - total(sum, lane) / f32(lines.length));
    }
    if first_element(lane) == 0u {
        to_save[line] = shift;
        output[line] = loss;
    }
}

// `gradient` has a number for each line.
@compute @workgroup_size(WIDTH)
fn cross_entropy_backward(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let line = task_of(group.x, lane);
    if line >= lines.count {
        return;
    }
    let shift = saved[line];
    let wanted = targets[line];
    let factor = select(0.0, gradient[line], wanted < arrayLength(&input));
    let spread = smoothing / f32(lines.length);
    for (var i = first_element(lane); i < lines.length; i += STEP) {
        let at = address(line, i);
        let share = select(spread, spread + (1.0 - smoothing), at == wanted);
        output[at] = (weight((input[at] - shift.x) - shift.y) - share) * factor;
    }
}
