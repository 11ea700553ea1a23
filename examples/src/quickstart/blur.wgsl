// One pass of a blur, along the rows or down the columns. Each invocation writes one pixel.

struct Line {
    size: vec2i,
    // From one tap to the next: (1, 0) or (0, 1).
    step: vec2i,
}

@group(0) @binding(0) var<storage, read> source: array<f32>;
@group(0) @binding(1) var<storage, read_write> blurred: array<f32>;
@group(0) @binding(2) var<storage, read> weights: array<f32>;
@group(0) @binding(3) var<uniform> line: Line;

@compute @workgroup_size(64, 4)
fn blur(@builtin(global_invocation_id) id: vec3u) {
    let pixel = vec2i(id.xy);
    // The grid is rounded up to whole workgroups, so some invocations lie outside the picture.
    if any(pixel >= line.size) {
        return;
    }
    let taps = i32(arrayLength(&weights));
    var sum = 0.0;
    var weight = 0.0;
    for (var tap = 0; tap < taps; tap++) {
        let at = pixel + (tap - taps / 2) * line.step;
        if all(at >= vec2i(0)) && all(at < line.size) {
            sum += weights[tap] * source[at.y * line.size.x + at.x];
            weight += weights[tap];
        }
    }
    blurred[pixel.y * line.size.x + pixel.x] = sum / weight;
}
