// The soft rasteriser (Liu, Li, Chen and Li, 2019). A triangle covers a pixel with probability
// p = sigmoid(logit), where the logit is its squared distance over sigma, negated outside. These
// kernels give a pixel's density, the sum of -log(1 - p), and its gradient.

@group(0) @binding(1) var<uniform> sigma: f32;
// Three for each view and triangle, on the screen.
@group(0) @binding(2) var<storage> corners: array<f32>;
@group(0) @binding(3) var<storage, read_write> outlines: array<Outline>;

@group(1) @binding(0) var<storage> starts: array<u32>;
@group(1) @binding(1) var<storage> ends: array<u32>;
@group(1) @binding(2) var<storage> lists: array<u32>;
@group(1) @binding(3) var<storage, read_write> densities: array<f32>;

@group(2) @binding(0) var<storage> density_gradients: array<f32>;
@group(2) @binding(1) var<storage, read_write> corner_gradients: array<f32>;

// A triangle has no effect where p is below 1 in 10,000.
const MIN_LOGIT = -log(9999.0);
// Densities are summed in fixed point, so the order does not matter. At `MAX_DENSITY` less than
// 1e-13 of the light gets through, and twice that density still fits in 32 bits.
const MAX_DENSITY = 30.0;
const FIXED_POINT_SCALE = 67108864.0;

// The nearest point of a triangle's boundary.
struct ClosestPoint {
    // From the pixel to it.
    offset: vec2f,
    // Its barycentric coordinates.
    weights: vec3f,
    // The factor from its squared distance to the logit.
    scale: f32,
}

fn corners_of(triangle: u32) -> mat3x2f {
    let i = 6 * triangle;
    return mat3x2f(corners[i], corners[i + 1], corners[i + 2], corners[i + 3], corners[i + 4], corners[i + 5]);
}

fn cross_2d(a: vec2f, b: vec2f) -> f32 {
    return a.x * b.y - a.y * b.x;
}

// How far along an edge the point nearest to `to` is, where both start at the same corner.
fn along(edge: vec2f, to: vec2f) -> f32 {
    return saturate(dot(to, edge) * (1 / max(dot(edge, edge), 1e-30)));
}

fn closest_point(v: mat3x2f, point: vec2f) -> ClosestPoint {
    let edges = mat3x2f(v[1] - v[0], v[2] - v[1], v[0] - v[2]);
    let to = mat3x2f(point - v[0], point - v[1], point - v[2]);
    let t = vec3f(along(edges[0], to[0]), along(edges[1], to[1]), along(edges[2], to[2]));
    var offset = t.x * edges[0] - to[0];
    var weights = vec3f(1 - t.x, t.x, 0);
    let second = t.y * edges[1] - to[1];
    if dot(second, second) < dot(offset, offset) {
        offset = second;
        weights = vec3f(0, 1 - t.y, t.y);
    }
    let third = t.z * edges[2] - to[2];
    if dot(third, third) < dot(offset, offset) {
        offset = third;
        weights = vec3f(t.z, 0, 1 - t.z);
    }
    let area = cross_2d(edges[0], edges[1]);
    let sides = vec3f(cross_2d(edges[0], to[0]), cross_2d(edges[1], to[1]), cross_2d(edges[2], to[2])) * sign(area);
    // The second test holds inside any triangle, and stops rounding from giving a flat one an inside.
    let is_inside = all(sides > vec3f(0)) & (dot(offset, offset) < abs(area));
    return ClosestPoint(offset, weights, select(-1 / sigma, 1 / sigma, is_inside));
}

fn blur_radius() -> f32 {
    return sqrt(-MIN_LOGIT * sigma);
}

// Half a pixel smaller all round, since only pixels' centres matter.
fn soft_bounds(v: mat3x2f) -> vec4f {
    let bounds = bounds_of(min(v[0], min(v[1], v[2])) - blur_radius(), max(v[0], max(v[1], v[2])) + blur_radius());
    return bounds + vec4f(0.5, 0.5, -0.5, -0.5);
}

// The line from `a` to `b`, moved out by the blur radius.
fn soft_edge(a: vec2f, b: vec2f, winding: f32) -> vec3f {
    let inward = vec2f(a.y - b.y, b.x - a.x) * winding;
    return vec3f(inward, blur_radius() * length(inward) - dot(inward, a));
}

// x is the triangle and y the view.
@compute @workgroup_size(64)
fn set_up(@builtin(global_invocation_id) id: vec3u) {
    if id.x < frame.triangles {
        let triangle = id.y * frame.triangles + id.x;
        let v = corners_of(triangle);
        let winding = sign(cross_2d(v[1] - v[0], v[2] - v[1]));
        let edges = mat3x3f(soft_edge(v[0], v[1], winding), soft_edge(v[1], v[2], winding), soft_edge(v[2], v[0], winding));
        outlines[triangle] = Outline(edges, soft_bounds(v));
    }
}

// Each pixel goes through its tile's triangles.
@compute @workgroup_size(TILE_WIDTH, TILE_HEIGHT)
fn forward(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    let point = to_screen(vec2f(id.xy) + 0.5);
    let tile = tile_index(group.xy, group.z);
    let full = u32(MAX_DENSITY * FIXED_POINT_SCALE);
    let margin = blur_radius();
    var sum = 0u;
    let end = ends[tile];
    for (var slot = starts[tile]; slot < end && sum < full; slot++) {
        let v = corners_of(lists[slot]);
        // On a CPU a row is one vector, so this is a real branch.
        if max(min(v[0].y, min(v[1].y, v[2].y)) - point.y, point.y - max(v[0].y, max(v[1].y, v[2].y))) > margin {
            continue;
        }
        let closest = closest_point(v, point);
        let logit = closest.scale * dot(closest.offset, closest.offset);
        if logit > MIN_LOGIT {
            let density = max(logit, 0) + log(1 + exp(-min(abs(logit), MAX_DENSITY)));
            sum += u32(min(density, MAX_DENSITY) * FIXED_POINT_SCALE + 0.5);
        }
    }
    if all(id.xy < frame.size) {
        densities[pixel_index(id)] = f32(min(sum, full)) / FIXED_POINT_SCALE;
    }
}

// Each triangle goes through its pixels, so no two invocations add to the same gradient. x is the
// triangle and y the view.
@compute @workgroup_size(64)
fn backward(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= frame.triangles {
        return;
    }
    let triangle = id.y * frame.triangles + id.x;
    let v = corners_of(triangle);
    let pixels = pixels_in(soft_bounds(v));
    var sum = mat3x2f();
    for (var y = pixels.y; y < pixels.w; y++) {
        for (var x = pixels.x; x < pixels.z; x++) {
            let gradient = density_gradients[pixel_index(vec3u(x, y, id.y))];
            let closest = closest_point(v, to_screen(vec2f(vec2u(x, y)) + 0.5));
            let logit = closest.scale * dot(closest.offset, closest.offset);
            if logit > MIN_LOGIT {
                // The density's derivative by the logit is p.
                let by_point = gradient / (1 + exp(-min(logit, MAX_DENSITY))) * 2 * closest.scale * closest.offset;
                sum += mat3x2f(closest.weights.x * by_point, closest.weights.y * by_point, closest.weights.z * by_point);
            }
        }
    }
    for (var corner = 0u; corner < 3; corner++) {
        corner_gradients[6 * triangle + 2 * corner] = sum[corner].x;
        corner_gradients[6 * triangle + 2 * corner + 1] = sum[corner].y;
    }
}
