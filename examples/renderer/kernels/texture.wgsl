// Bilinear lookups in a texture that repeats, and their gradient.

struct Params {
    size: vec2u,
    channels: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
// From the top row.
@group(0) @binding(1) var<storage> texels: array<f32>;
@group(0) @binding(2) var<storage> uvs: array<f32>;
@group(0) @binding(3) var<storage, read_write> values: array<f32>;

@group(1) @binding(0) var<storage> value_gradients: array<f32>;
@group(1) @binding(1) var<storage, read_write> uv_gradients: array<f32>;
// Four for each lookup: a texel, and its weight.
@group(1) @binding(2) var<storage, read_write> tap_texels: array<u32>;
@group(1) @binding(3) var<storage, read_write> tap_weights: array<f32>;

struct Taps {
    // Top left, top right, bottom left and bottom right.
    indexes: vec4u,
    weights: vec4f,
    // How far the lookup is from the first towards the last.
    t: vec2f,
}

fn taps_of(lookup: u32) -> Taps {
    let place = fract(vec2f(uvs[2 * lookup], -uvs[2 * lookup + 1])) * vec2f(params.size) - 0.5;
    let low = (vec2u(floor(place) + 1) + params.size - 1) % params.size;
    let high = (low + 1) % params.size;
    let rows = vec2u(low.y, high.y).xxyy * params.size.x;
    let t = fract(place);
    return Taps(rows + vec2u(low.x, high.x).xyxy, vec2f(1 - t.x, t.x).xyxy * vec2f(1 - t.y, t.y).xxyy, t);
}

fn read_taps(taps: Taps, channel: u32) -> vec4f {
    let i = taps.indexes * params.channels + channel;
    return vec4f(texels[i.x], texels[i.y], texels[i.z], texels[i.w]);
}

@compute @workgroup_size(64)
fn forward(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&uvs) / 2 {
        return;
    }
    let taps = taps_of(id.x);
    for (var channel = 0u; channel < params.channels; channel++) {
        values[id.x * params.channels + channel] = dot(taps.weights, read_taps(taps, channel));
    }
}

// It lists the taps, and leaves adding up each texel's gradient to a scatter with a fixed order.
@compute @workgroup_size(64)
fn backward(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&uvs) / 2 {
        return;
    }
    let taps = taps_of(id.x);
    var by_weight = vec4f(0);
    var is_idle = true;
    for (var channel = 0u; channel < params.channels; channel++) {
        let gradient = value_gradients[id.x * params.channels + channel];
        by_weight += gradient * read_taps(taps, channel);
        is_idle = is_idle && gradient == 0;
    }
    let right = by_weight.yw - by_weight.xz;
    let up = by_weight.xy - by_weight.zw;
    uv_gradients[2 * id.x] = mix(right.x, right.y, taps.t.y) * f32(params.size.x);
    uv_gradients[2 * id.x + 1] = mix(up.x, up.y, taps.t.x) * f32(params.size.y);
    for (var tap = 0u; tap < 4; tap++) {
        // The background's lookups all hit one place, whose zeros one invocation would have to add up.
        let spread = (4 * id.x + tap) % (params.size.x * params.size.y);
        tap_texels[4 * id.x + tap] = select(taps.indexes[tap], spread, is_idle);
        tap_weights[4 * id.x + tap] = taps.weights[tap];
    }
}
