// Clips gradients by their norm, in place. The norm stays on the device, so the host does not wait for
// it.

@group(0) @binding(0) var<uniform> limit: f32;
// Sums of squares, which add up to that of all gradients.
@group(0) @binding(1) var<storage, read> squares: array<f32>;
// The norm, and what the gradients are divided by.
@group(0) @binding(2) var<storage, read> norm: vec2f;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(WIDTH)
fn gradient_norm(@builtin(local_invocation_index) lane: u32) {
    var sum = 0.0;
    for (var at = lane; at < arrayLength(&squares); at += WIDTH) {
        sum += squares[at];
    }
    let length = op_sqrt(word(across(sum, lane, false)));
    if lane == 0u {
        output[0] = float(length);
        output[1] = float(op_maximum(FLOAT, word((float(length) + 1e-6) / limit), word(1.0)));
    }
}

@compute @workgroup_size(256)
fn clip_gradient(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&output) {
        output[id.x] /= norm.y;
    }
}
