// The barycentric weights of the triangle that each pixel sees, and the gradients that reach its
// corners. Every invocation writes only its own pixel's values.

// The face at each pixel, or -1.
@group(0) @binding(1) var<storage> visible: array<i32>;
// Three for each pixel: a screen position times its depth, and the depth.
@group(0) @binding(2) var<storage> corners: array<f32>;
@group(0) @binding(3) var<storage, read_write> weights: array<f32>;

@group(1) @binding(0) var<storage> weight_gradients: array<f32>;
@group(1) @binding(1) var<uniform> channels: u32;
@group(1) @binding(2) var<storage> picture: array<f32>;
@group(1) @binding(3) var<storage> picture_gradients: array<f32>;
@group(1) @binding(4) var<storage, read_write> corner_gradients: array<f32>;

// One surface hides another if it is this much nearer than their slopes explain.
const MIN_GAP = 0.01;

// Where a pixel's ray meets its triangle. All of it is zero where there is none.
struct Hit {
    weights: vec3f,
    // The derivatives of the second and third weights, as the surface slides across the ray.
    slopes: mat2x2f,
    inverse_depth: f32,
    // Its derivative on the screen.
    tilt: vec2f,
}

fn corner(i: u32) -> vec3f {
    return vec3f(corners[3 * i], corners[3 * i + 1], corners[3 * i + 2]);
}

fn hit_at(id: vec3u) -> Hit {
    let pixel = pixel_index(id);
    let point = to_screen(vec2f(id.xy) + 0.5);
    let a = corner(3 * pixel);
    let b = corner(3 * pixel + 1) - a;
    let c = corner(3 * pixel + 2) - a;
    // Sheared so that the ray is the depth axis, which keeps the weights correct in perspective.
    let first = a.xy - a.z * point;
    let second = b.xy - b.z * point;
    let third = c.xy - c.z * point;
    let area = second.x * third.y - second.y * third.x;
    if visible[pixel] < 0 || abs(area) < 1e-20 {
        return Hit();
    }
    let slopes = mat2x2f(-third.y, third.x, second.y, -second.x) * (1 / area);
    // Rounding can put the ray outside a triangle that is seen edge on.
    let w = saturate(first * slopes);
    let inverse_depth = 1 / max(a.z + dot(w, vec2f(b.z, c.z)), 1e-6);
    return Hit(vec3f(1 - w.x - w.y, w), slopes, inverse_depth, slopes * vec2f(b.z, c.z) * inverse_depth);
}

// `gradient` is for the surface at the pixel, as it slides across the ray.
fn store_gradient(id: vec3u, hit: Hit, gradient: vec2f) {
    let by_point = vec3f(gradient, -dot(gradient, to_screen(vec2f(id.xy) + 0.5)));
    for (var i = 0u; i < 3; i++) {
        for (var axis = 0u; axis < 3; axis++) {
            corner_gradients[9 * pixel_index(id) + 3 * i + axis] = hit.weights[i] * by_point[axis];
        }
    }
}

@compute @workgroup_size(TILE_WIDTH, TILE_HEIGHT)
fn weigh(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < frame.size) {
        let hit = hit_at(id);
        for (var i = 0u; i < 3; i++) {
            weights[3 * pixel_index(id) + i] = hit.weights[i];
        }
    }
}

@compute @workgroup_size(TILE_WIDTH, TILE_HEIGHT)
fn weigh_backward(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < frame.size) {
        let hit = hit_at(id);
        let i = 3 * pixel_index(id);
        let gradient = vec2f(weight_gradients[i + 1], weight_gradients[i + 2]) - weight_gradients[i];
        store_gradient(id, hit, hit.slopes * gradient);
    }
}

// Between a pixel and a neighbour whose surface it hides, there is an edge that moves with the
// pixel's surface. As it moves, one's value replaces the other's.
@compute @workgroup_size(TILE_WIDTH, TILE_HEIGHT)
fn edges_backward(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= frame.size) {
        return;
    }
    let hit = hit_at(id);
    let pixel_size = 2 / f32(frame.size.y);
    var sum = vec2f(0);
    for (var side = 0; side < 4; side++) {
        let offset = select(vec2i(2 * side - 1, 0), vec2i(0, 2 * side - 5), side >= 2);
        let neighbour = vec3u(vec2u(vec2i(id.xy) + offset), id.z);
        if hit.inverse_depth == 0 || any(neighbour.xy >= frame.size) {
            continue;
        }
        let direction = vec2f(offset) * vec2f(1, -1);
        if !hides(hit, hit_at(neighbour), direction * pixel_size) {
            continue;
        }
        for (var channel = 0u; channel < channels; channel++) {
            let here = channels * pixel_index(id) + channel;
            let there = channels * pixel_index(neighbour) + channel;
            let gradient = (picture_gradients[here] + picture_gradients[there]) / 2;
            sum += gradient * (picture[here] - picture[there]) * direction;
        }
    }
    store_gradient(id, hit, sum * hit.inverse_depth / pixel_size);
}

// `offset` leads from `front` to `back` on the screen.
fn hides(front: Hit, back: Hit, offset: vec2f) -> bool {
    let explained = max(0, -min(dot(front.tilt, offset), dot(back.tilt, offset)));
    let margin = MIN_GAP * front.inverse_depth * back.inverse_depth;
    return back.inverse_depth == 0 || front.inverse_depth - back.inverse_depth > explained + margin;
}
