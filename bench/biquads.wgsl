// Signal processing: each invocation runs one of n interleaved channels through its own cascade of IIR filters.
struct Biquad {
    b0: f32,
    b1: f32,
    b2: f32,
    a1: f32,
    a2: f32,
}

const SECTIONS = 4u;
const FRAMES = 1024u;

@group(0) @binding(0) var<storage, read> filters: array<Biquad>; // [channel][SECTIONS]
@group(0) @binding(1) var<storage, read> input: array<f32>; // [FRAMES][channel]
@group(0) @binding(2) var<storage, read_write> output: array<f32>;
@group(0) @binding(3) var<uniform> n: u32;

// Transposed direct form II.
fn advance(section: Biquad, state: ptr<function, vec2f>, x: f32) -> f32 {
    let y = section.b0 * x + (*state).x;
    *state = vec2f(section.b1 * x - section.a1 * y + (*state).y, section.b2 * x - section.a2 * y);
    return y;
}

@compute @workgroup_size(64)
fn biquads(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n {
        return;
    }
    var sections: array<Biquad, SECTIONS>;
    var states: array<vec2f, SECTIONS>;
    for (var i = 0u; i < SECTIONS; i++) {
        sections[i] = filters[id.x * SECTIONS + i];
    }
    for (var frame = 0u; frame < FRAMES; frame++) {
        var value = input[frame * n + id.x];
        for (var i = 0u; i < SECTIONS; i++) {
            var state = states[i];
            value = advance(sections[i], &state, value);
            states[i] = state;
        }
        output[frame * n + id.x] = value;
    }
}
