// Each entry point paints one rectangle of a picture that has three planes of floats.

struct Job {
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

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read_write> picture: array<f32>;
@group(0) @binding(2) var<storage, read> source: array<f32>;
@group(0) @binding(3) var<storage, read> rgb: array<u32>;
@group(0) @binding(4) var<uniform> means: vec3f;
// Pixels of the larger level for each of the smaller.
@group(0) @binding(5) var<uniform> spacing: vec2f;

fn paint(id: vec2u, plane: u32, value: f32) {
    let at = job.corner + id;
    picture[(plane * job.picture_size.y + at.y) * job.picture_size.x + at.x] = value;
}

fn fetch(plane: u32, x: u32, y: u32) -> f32 {
    return source[(plane * job.source_size.y + y) * job.source_size.x + x];
}

// From the photo's bytes.
@compute @workgroup_size(32, 8)
fn normalise(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= job.size.x || id.y >= job.size.y {
        return;
    }
    let pixel = rgb[id.y * job.size.x + id.x];
    for (var plane = 0u; plane < 3u; plane++) {
        paint(id.xy, plane, (f32((pixel >> (8u * plane)) & 255u) - means[plane]) * (1.0 / 256.0));
    }
}

// From the same level.
@compute @workgroup_size(32, 8)
fn copy(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= job.size.x || id.y >= job.size.y {
        return;
    }
    let at = job.first + id.xy - job.source_corner;
    for (var plane = 0u; plane < 3u; plane++) {
        paint(id.xy, plane, fetch(plane, at.x, at.y));
    }
}

// From the next larger level. Positions are those in the whole level, so that a pixel has the same
// value whichever rectangle it is painted in.
@compute @workgroup_size(32, 8)
fn shrink(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= job.size.x || id.y >= job.size.y {
        return;
    }
    let position = vec2f(job.first + id.xy) * spacing;
    let share = position - floor(position);
    let low = vec2u(position) - job.source_corner;
    let high = min(low + 1u, job.source_size - 1u);
    for (var plane = 0u; plane < 3u; plane++) {
        let upper = mix(fetch(plane, low.x, low.y), fetch(plane, high.x, low.y), share.x);
        let lower = mix(fetch(plane, low.x, high.y), fetch(plane, high.x, high.y), share.x);
        paint(id.xy, plane, mix(upper, lower, share.y));
    }
}
