// Each entry point writes one rectangle of a picture that has three planes of floats.

struct Params {
    // The rectangle's size, and its corner in the picture.
    size: vec2u,
    corner: vec2u,
    picture_size: vec2u,
    source_size: vec2u,
    // The source holds a part of its level, from this corner. The rectangle is a part of its own
    // level, from `first`.
    source_corner: vec2u,
    first: vec2u,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> picture: array<f32>;
@group(0) @binding(2) var<storage, read> source: array<f32>;
@group(0) @binding(3) var<storage, read> rgb: array<u32>;
@group(0) @binding(4) var<uniform> means: vec3f;
// Pixels of the larger level for each of the smaller.
@group(0) @binding(5) var<uniform> spacing: vec2f;

fn store(id: vec2u, plane: u32, value: f32) {
    let at = params.corner + id;
    picture[(plane * params.picture_size.y + at.y) * params.picture_size.x + at.x] = value;
}

fn load(plane: u32, x: u32, y: u32) -> f32 {
    return source[(plane * params.source_size.y + y) * params.source_size.x + x];
}

// Converts the photo's bytes.
@compute @workgroup_size(32, 8)
fn normalise(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.size.x || id.y >= params.size.y {
        return;
    }
    let pixel = rgb[id.y * params.size.x + id.x];
    for (var plane = 0u; plane < 3u; plane++) {
        store(id.xy, plane, (f32((pixel >> (8u * plane)) & 255u) - means[plane]) * (1.0 / 256.0));
    }
}

// Copies from the same level.
@compute @workgroup_size(32, 8)
fn copy(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.size.x || id.y >= params.size.y {
        return;
    }
    let at = params.first + id.xy - params.source_corner;
    for (var plane = 0u; plane < 3u; plane++) {
        store(id.xy, plane, load(plane, at.x, at.y));
    }
}

// Interpolates the next larger level. Positions are those in the whole level, so that a pixel has the
// same value whichever rectangle it is computed in.
@compute @workgroup_size(32, 8)
fn downsample(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.size.x || id.y >= params.size.y {
        return;
    }
    let position = vec2f(params.first + id.xy) * spacing;
    let share = position - floor(position);
    let low = vec2u(position) - params.source_corner;
    let high = min(low + 1u, params.source_size - 1u);
    for (var plane = 0u; plane < 3u; plane++) {
        let upper = mix(load(plane, low.x, low.y), load(plane, high.x, low.y), share.x);
        let lower = mix(load(plane, low.x, high.y), load(plane, high.x, high.y), share.x);
        store(id.xy, plane, mix(upper, lower, share.y));
    }
}
