@group(0) @binding(0) var<storage> left: array<u32>;
@group(0) @binding(1) var<storage> right: array<u32>;
@group(0) @binding(2) var<storage, read_write> state: array<u32>;
@group(0) @binding(3) var<uniform> value: u32;
@group(0) @binding(4) var<storage, read_write> lengths: vec2u;

// A launch that is lost, repeated or out of order changes the result.
@compute @workgroup_size(64)
fn stir(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&state) { state[id.x] = state[id.x] * 31 + value; }
}

@compute @workgroup_size(64)
fn add(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&state) { state[id.x] += left[id.x] + right[id.x]; }
}

@compute @workgroup_size(1)
fn measure() {
    lengths = vec2(arrayLength(&left), arrayLength(&state));
}
