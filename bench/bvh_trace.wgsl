// A tree walk with a private stack: how far each camera ray goes through a bounding volume hierarchy of triangles.
struct Node {
    low: vec3f,
    first: u32, // a leaf's first triangle, or the first of two neighbouring children
    high: vec3f,
    count: u32, // a leaf's triangles, or 0
}

struct Triangle {
    a: vec3f,
    b: vec3f,
    c: vec3f,
}

struct Ray {
    origin: vec3f,
    direction: vec3f,
    inverse: vec3f,
}

@group(0) @binding(0) var<storage, read> nodes: array<Node>;
@group(0) @binding(1) var<storage, read> triangles: array<Triangle>;
@group(0) @binding(2) var<storage, read_write> depths: array<f32>;
@group(0) @binding(3) var<uniform> n: u32;

const FAR = 100.0;

// Where the ray enters the node's box, or FAR if it does not before `limit`.
fn hit_box(ray: Ray, node: Node, limit: f32) -> f32 {
    let t0 = (node.low - ray.origin) * ray.inverse;
    let t1 = (node.high - ray.origin) * ray.inverse;
    let near = min(t0, t1);
    let far = max(t0, t1);
    let enter = max(max(near.x, near.y), max(near.z, 0.0));
    let leave = min(min(far.x, far.y), min(far.z, limit));
    return select(FAR, enter, enter <= leave);
}

// The Möller-Trumbore test. A miss is FAR.
fn hit_triangle(ray: Ray, triangle: Triangle) -> f32 {
    let edge1 = triangle.b - triangle.a;
    let edge2 = triangle.c - triangle.a;
    let p = cross(ray.direction, edge2);
    let determinant = dot(edge1, p);
    if abs(determinant) < 1e-9 {
        return FAR;
    }
    let scale = 1.0 / determinant;
    let s = ray.origin - triangle.a;
    let u = dot(s, p) * scale;
    if u < 0.0 || u > 1.0 {
        return FAR;
    }
    let q = cross(s, edge1);
    let v = dot(ray.direction, q) * scale;
    if v < 0.0 || u + v > 1.0 {
        return FAR;
    }
    let t = dot(edge2, q) * scale;
    return select(FAR, t, t > 0.0);
}

fn trace(ray: Ray) -> f32 {
    var stack: array<u32, 32>;
    stack[0] = 0u;
    var size = 1u;
    var closest = FAR;
    while size > 0u {
        size--;
        let node = nodes[stack[size]];
        if node.count > 0u {
            for (var i = 0u; i < node.count; i++) {
                closest = min(closest, hit_triangle(ray, triangles[node.first + i]));
            }
            continue;
        }
        let left = hit_box(ray, nodes[node.first], closest);
        let right = hit_box(ray, nodes[node.first + 1u], closest);
        // The nearer child goes on top.
        let nearer = u32(right < left);
        if max(left, right) < FAR {
            stack[size] = node.first + 1u - nearer;
            size++;
        }
        if min(left, right) < FAR {
            stack[size] = node.first + nearer;
            size++;
        }
    }
    return closest;
}

@compute @workgroup_size(8, 8)
fn bvh_trace(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n || id.y >= n {
        return;
    }
    let screen = (vec2f(id.xy) + 0.5) / f32(n) - 0.5;
    let direction = normalize(vec3f(screen, 1.5));
    depths[id.y * n + id.x] = trace(Ray(vec3f(0.5, 0.5, -1.5), direction, 1.0 / direction));
}
