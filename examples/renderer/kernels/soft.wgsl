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
const LEAST_LOGIT = -log(9999.0);
// Densities are summed as integers, whose sum is the same in any order. At `OPAQUE` less than 1e-13
// of the light gets through, and twice that density still fits in 32 bits.
const OPAQUE = 30.0;
const UNITS = 67108864.0;

// The nearest point of a triangle's boundary.
struct Foot {
    // From the pixel to it.
    offset: vec2f,
    // How much of it each corner is.
    weights: vec3f,
    // The logit, per squared distance.
    scale: f32,
}

fn corners_of(triangle: u32) -> mat3x2f {
    let i = 6 * triangle;
    return mat3x2f(corners[i], corners[i + 1], corners[i + 2], corners[i + 3], corners[i + 4], corners[i + 5]);
}

fn wedge(a: vec2f, b: vec2f) -> f32 {
    return a.x * b.y - a.y * b.x;
}

// How far along an edge the point nearest to `to` is, where both start at the same corner.
fn along(edge: vec2f, to: vec2f) -> f32 {
    return saturate(dot(to, edge) * (1 / max(dot(edge, edge), 1e-30)));
}

fn foot_of(v: mat3x2f, point: vec2f) -> Foot {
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
    let area = wedge(edges[0], edges[1]);
    let sides = vec3f(wedge(edges[0], to[0]), wedge(edges[1], to[1]), wedge(edges[2], to[2])) * sign(area);
    // The second test holds inside any triangle, and stops rounding from giving a flat one an inside.
    let is_inside = all(sides > vec3f(0)) & (dot(offset, offset) < abs(area));
    return Foot(offset, weights, select(-1 / sigma, 1 / sigma, is_inside));
}

fn reach() -> f32 {
    return sqrt(-LEAST_LOGIT * sigma);
}

// Half a pixel smaller all round, since only pixels' centres matter.
fn soft_bounds(v: mat3x2f) -> vec4f {
    let bounds = bounds_of(min(v[0], min(v[1], v[2])) - reach(), max(v[0], max(v[1], v[2])) + reach());
    return bounds + vec4f(0.5, 0.5, -0.5, -0.5);
}

// The line from `a` to `b`, moved out by the reach.
fn soft_edge(a: vec2f, b: vec2f, turn: f32) -> vec3f {
    let inward = vec2f(a.y - b.y, b.x - a.x) * turn;
    return vec3f(inward, reach() * length(inward) - dot(inward, a));
}

// x is the triangle and y the view.
@compute @workgroup_size(64)
fn set_up(@builtin(global_invocation_id) id: vec3u) {
    if id.x < frame.triangles {
        let triangle = id.y * frame.triangles + id.x;
        let v = corners_of(triangle);
        let turn = sign(wedge(v[1] - v[0], v[2] - v[1]));
        let edges = mat3x3f(soft_edge(v[0], v[1], turn), soft_edge(v[1], v[2], turn), soft_edge(v[2], v[0], turn));
        outlines[triangle] = Outline(edges, soft_bounds(v));
    }
}

// Each pixel goes through its tile's triangles.
@compute @workgroup_size(TILE_WIDTH, TILE_HEIGHT)
fn forward(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    let point = to_screen(vec2f(id.xy) + 0.5);
    let tile = tile_index(group.xy, group.z);
    let full = u32(OPAQUE * UNITS);
    let margin = reach();
    var sum = 0u;
    let end = ends[tile];
    for (var slot = starts[tile]; slot < end && sum < full; slot++) {
        let v = corners_of(lists[slot]);
        // On a CPU a row is one vector, so this is a real branch.
        if max(min(v[0].y, min(v[1].y, v[2].y)) - point.y, point.y - max(v[0].y, max(v[1].y, v[2].y))) > margin {
            continue;
        }
        let foot = foot_of(v, point);
        let logit = foot.scale * dot(foot.offset, foot.offset);
        if logit > LEAST_LOGIT {
            let density = max(logit, 0) + log(1 + exp(-min(abs(logit), OPAQUE)));
            sum += u32(min(density, OPAQUE) * UNITS + 0.5);
        }
    }
    if all(id.xy < frame.size) {
        densities[pixel_index(id)] = f32(min(sum, full)) / UNITS;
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
            let foot = foot_of(v, to_screen(vec2f(vec2u(x, y)) + 0.5));
            let logit = foot.scale * dot(foot.offset, foot.offset);
            if logit > LEAST_LOGIT {
                // The density's derivative by the logit is p.
                let pull = gradient / (1 + exp(-min(logit, OPAQUE))) * 2 * foot.scale * foot.offset;
                sum += mat3x2f(foot.weights.x * pull, foot.weights.y * pull, foot.weights.z * pull);
            }
        }
    }
    for (var corner = 0u; corner < 3; corner++) {
        corner_gradients[6 * triangle + 2 * corner] = sum[corner].x;
        corner_gradients[6 * triangle + 2 * corner + 1] = sum[corner].y;
    }
}
