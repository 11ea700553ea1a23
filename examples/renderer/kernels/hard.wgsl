// The depth-tested rasteriser. It works on rays from the eye and never divides a corner by its
// depth, so a triangle that reaches behind the camera needs no clipping (Olano and Greer, 1997).

struct Shading {
    // From the mesh's directions to the camera's: right, up and ahead.
    rotation: mat3x3f,
    colour: vec3f,
    zoom: f32,
    samples: u32,
}

@group(0) @binding(1) var<uniform> near: f32;
// For each view and vertex: its screen position times its depth, and its depth.
@group(0) @binding(2) var<storage> points: array<f32>;
@group(0) @binding(3) var<storage> faces: array<u32>;
@group(0) @binding(4) var<storage, read_write> new_outlines: array<Outline>;
@group(0) @binding(5) var<storage, read_write> new_planes: array<vec3f>;

@group(1) @binding(0) var<storage> outlines: array<Outline>;
// `dot(plane, vec3f(point, 1))` is 1 / depth.
@group(1) @binding(1) var<storage> planes: array<vec3f>;
@group(1) @binding(2) var<storage> starts: array<u32>;
@group(1) @binding(3) var<storage> ends: array<u32>;
@group(1) @binding(4) var<storage> lists: array<u32>;

@group(2) @binding(0) var<storage, read_write> visible_faces: array<i32>;
@group(2) @binding(1) var<uniform> shading: Shading;
// One for each corner.
@group(2) @binding(2) var<storage> normals: array<vec3f>;
@group(2) @binding(3) var<storage, read_write> colours: array<u32>;

const NO_TRIANGLE = 0xffffffffu;

// x is the triangle and y the view.
@compute @workgroup_size(64)
fn set_up(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    if id.x >= frame.triangles {
        return;
    }
    let first_vertex = id.y * (arrayLength(&points) / 3 / grid.y);
    let a = point(first_vertex + faces[3 * id.x]);
    let b = point(first_vertex + faces[3 * id.x + 1]);
    let c = point(first_vertex + faces[3 * id.x + 2]);
    let normal = cross(b - a, c - a);
    let volume = dot(normal, a);

    // A triangle that has no area, is seen edge on, or is all behind the camera keeps its empty outline.
    let is_collapsed = all(a == b) || all(b == c) || all(c == a);
    if is_collapsed || volume == 0 || max(a.z, max(b.z, c.z)) < near {
        return;
    }
    let box = min(front_box(a, b), min(front_box(b, c), front_box(c, a)));
    let winding = sign(volume);
    let edges = mat3x3f(edge(b, c, winding), edge(c, a, winding), edge(a, b, winding));
    let triangle = id.y * frame.triangles + id.x;
    new_outlines[triangle] = Outline(edges, bounds_of(box.xy, -box.zw));
    new_planes[triangle] = normal / volume;
}

fn point(vertex: u32) -> vec3f {
    return vec3f(points[3 * vertex], points[3 * vertex + 1], points[3 * vertex + 2]);
}

// `cross(a, b)`, moved out by more than its rounding error, so that no ray slips between neighbours.
fn edge(a: vec3f, b: vec3f, winding: f32) -> vec3f {
    return cross(a, b - a) * winding + vec3f(0, 0, 5e-7 * length(a) * length(b - a));
}

// The box round `a`, if it is in front, and round where the way to `b` crosses the near plane: its
// low corner, and its high corner negated.
fn front_box(a: vec3f, b: vec3f) -> vec4f {
    var box = vec4f(1e30);
    if a.z >= near {
        box = vec4f(a.xy, -a.xy) / a.z;
    }
    if (a.z < near) != (b.z < near) {
        let crossing = mix(a.xy, b.xy, (near - a.z) / (b.z - a.z)) / near;
        box = min(box, vec4f(crossing, -crossing));
    }
    return box;
}

// The nearest triangle at a place in a tile. Ties go to the lower index, so the order of the list
// does not matter. The whole workgroup reads the same triangle at the same time.
fn nearest(tile: u32, pixel: vec2f) -> u32 {
    let ray = vec3f(to_screen(pixel), 1);
    var best = NO_TRIANGLE;
    var best_inverse_depth = 0.0;
    let end = ends[tile];
    for (var slot = starts[tile]; slot < end; slot++) {
        let triangle = lists[slot];
        let bounds = outlines[triangle].bounds;
        if pixel.y < bounds.y || pixel.y > bounds.w {
            continue;
        }
        let sides = ray * outlines[triangle].edges;
        let inverse_depth = dot(ray, planes[triangle]);
        let is_hit = all(sides >= vec3f(0)) & (pixel.x >= bounds.x) & (pixel.x <= bounds.z);
        let is_nearer = (inverse_depth > best_inverse_depth) | ((inverse_depth == best_inverse_depth) & (triangle < best));
        if is_hit & is_nearer & (inverse_depth * near <= 1) {
            best = triangle;
            best_inverse_depth = inverse_depth;
        }
    }
    return best;
}

@compute @workgroup_size(TILE_WIDTH, TILE_HEIGHT)
fn visible(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    let triangle = nearest(tile_index(group.xy, group.z), vec2f(id.xy) + 0.5);
    if all(id.xy < frame.size) {
        let face = i32(triangle - group.z * frame.triangles);
        visible_faces[pixel_index(id)] = select(face, -1, triangle == NO_TRIANGLE);
    }
}

// No two samples share a row or a column of the pixel (N-rooks sampling).
fn sample_place(pixel: vec2u, i: u32) -> vec2f {
    return vec2f(pixel) + (vec2f(vec2u(i, (3 * i + 1) % shading.samples)) + 0.5) / f32(shading.samples);
}

// One view, in RGBA.
@compute @workgroup_size(TILE_WIDTH, TILE_HEIGHT)
fn shade(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    var sum = vec3f(0);
    for (var i = 0u; i < shading.samples; i++) {
        let pixel = sample_place(id.xy, i);
        let triangle = nearest(tile_index(group.xy, 0), pixel);
        var colour = vec3f(1);
        if triangle != NO_TRIANGLE {
            // The edges' values are barycentric weights, already correct in perspective.
            let weights = vec3f(to_screen(pixel), 1) * outlines[triangle].edges;
            let corners = mat3x3f(normals[3 * triangle], normals[3 * triangle + 1], normals[3 * triangle + 2]);
            colour = lit(shading.colour, corners * (weights / max(dot(weights, vec3f(1)), 1e-30)), triangle);
        }
        sum += colour;
    }
    if all(id.xy < frame.size) {
        colours[pixel_index(id)] = pack4x8unorm(vec4f(sum / f32(shading.samples), 1));
    }
}

// Both sides are lit.
fn lit(colour: vec3f, mesh_normal: vec3f, triangle: u32) -> vec3f {
    let normal = shading.rotation * mesh_normal;
    // The plane's normal points away from the eye.
    let towards_eye = select(normal, -normal, dot(normal, planes[triangle] * vec3f(shading.zoom, shading.zoom, 1)) > 0);
    return lighting(colour, towards_eye * inverseSqrt(max(dot(normal, normal), 1e-20)));
}

// A warm key light from the upper left, a cool fill light from the lower right, and ambient light.
fn lighting(colour: vec3f, normal: vec3f) -> vec3f {
    let key = normalize(vec3f(-0.5, 0.65, -0.6));
    let fill = normalize(vec3f(0.8, -0.15, -0.4));
    let light = vec3f(0.80, 0.76, 0.70) * max(dot(normal, key), 0)
        + vec3f(0.13, 0.16, 0.22) * max(dot(normal, fill), 0)
        + (0.16 + 0.08 * normal.y);
    let highlight = pow(max(dot(normal, normalize(key - vec3f(0, 0, 1))), 1e-3), 60);
    return sqrt(saturate(colour * colour * light + 0.16 * highlight));
}
