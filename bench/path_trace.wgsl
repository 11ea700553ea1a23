// Ray tracing: follows random paths from each of n by n pixels, among matt, metal and glass spheres under a sky.
struct Sphere {
    centre: vec3f,
    radius: f32,
    albedo: vec3f,
    material: u32,
}

const MATT = 0u;
const METAL = 1u;
const GLASS = 2u;

const SPHERES = 37u;
const SAMPLES = 4u;
const BOUNCES = 8u;
const NEAR = 0.001;
const FAR = 1000.0;
const ROUGHNESS = 0.1;
const REFRACTIVE_INDEX = 1.5;
const EYE = vec3f(0.0, 3.0, -5.0);
const FORWARD = vec3f(0.0, -0.6, 0.8);
const RIGHT = vec3f(1.0, 0.0, 0.0);
const UP = vec3f(0.0, 0.8, 0.6);

@group(0) @binding(0) var<storage, read> spheres: array<Sphere>;
@group(0) @binding(1) var<storage, read_write> image: array<vec4f>;
@group(0) @binding(2) var<uniform> n: u32;

struct Hit {
    distance: f32,
    sphere: u32,
}

// A permuted congruential generator, from 0 up to 1.
fn random(state: ptr<function, u32>) -> f32 {
    *state = *state * 747796405u + 2891336453u;
    let word = ((*state >> ((*state >> 28u) + 4u)) ^ *state) * 277803737u;
    return f32(((word >> 22u) ^ word) >> 8u) / 16777216.0;
}

fn random_direction(state: ptr<function, u32>) -> vec3f {
    let z = 2.0 * random(state) - 1.0;
    let angle = 6.2831853 * (random(state) - 0.5);
    return vec3f(sqrt(1.0 - z * z) * vec2f(cos(angle), sin(angle)), z);
}

fn nearest(origin: vec3f, direction: vec3f) -> Hit {
    var hit = Hit(FAR, SPHERES);
    for (var i = 0u; i < SPHERES; i++) {
        let offset = spheres[i].centre - origin;
        let radius = spheres[i].radius;
        let middle = dot(offset, direction);
        let discriminant = middle * middle - dot(offset, offset) + radius * radius;
        if discriminant > 0.0 {
            let root = sqrt(discriminant);
            let t = select(middle + root, middle - root, middle - root > NEAR);
            if t > NEAR && t < hit.distance {
                hit = Hit(t, i);
            }
        }
    }
    return hit;
}

fn scatter(material: u32, direction: vec3f, outward: vec3f, state: ptr<function, u32>) -> vec3f {
    let entering = dot(direction, outward) < 0.0;
    let normal = select(-outward, outward, entering);
    switch material {
        case METAL: {
            return reflect(direction, normal) + ROUGHNESS * random_direction(state);
        }
        case GLASS: {
            let ratio = select(REFRACTIVE_INDEX, 1.0 / REFRACTIVE_INDEX, entering);
            let cosine = -dot(direction, normal);
            // Schlick's approximation of the share that is reflected.
            let m = 1.0 - cosine;
            let reflectance = 0.04 + 0.96 * m * m * m * m * m;
            let k = 1.0 - ratio * ratio * (1.0 - cosine * cosine);
            if random(state) < reflectance || k < 0.0 {
                return reflect(direction, normal);
            }
            return ratio * direction + (ratio * cosine - sqrt(k)) * normal;
        }
        case MATT, default: {
            return normal + random_direction(state);
        }
    }
}

fn radiance(first: vec3f, state: ptr<function, u32>) -> vec3f {
    var origin = EYE;
    var direction = first;
    var throughput = vec3f(1.0);
    for (var bounce = 0u; bounce < BOUNCES; bounce++) {
        let hit = nearest(origin, direction);
        if hit.sphere == SPHERES {
            return throughput * mix(vec3f(1.0), vec3f(0.5, 0.7, 1.0), 0.5 + 0.5 * direction.y);
        }
        let sphere = spheres[hit.sphere];
        origin += hit.distance * direction;
        direction = normalize(scatter(sphere.material, direction, normalize(origin - sphere.centre), state));
        throughput *= sphere.albedo;
    }
    return vec3f(0.0);
}

@compute @workgroup_size(8, 8)
fn path_trace(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n || id.y >= n {
        return;
    }
    let pixel = id.y * n + id.x;
    var state = pixel * 2654435769u;
    var sum = vec3f(0.0);
    for (var i = 0u; i < SAMPLES; i++) {
        let x = (f32(id.x) + random(&state)) / f32(n) - 0.5;
        let y = (f32(id.y) + random(&state)) / f32(n) - 0.5;
        sum += radiance(normalize(FORWARD + x * RIGHT - y * UP), &state);
    }
    image[pixel] = vec4f(sum / f32(SAMPLES), 1.0);
}
