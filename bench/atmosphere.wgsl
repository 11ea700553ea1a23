// Ray tracing: an n by n panorama of the sky at dusk, from sunlight that air and haze scatter once. Lengths are in km.
const PI = 3.14159265;
const GROUND = 6360.0;
const TOP = 6420.0;
const EYE = vec3f(0.0, GROUND + 1.0, 0.0);
const SUN = vec3f(0.0, 0.03998401, 0.99920032);
const INTENSITY = 20.0;
const RAYLEIGH = vec3f(0.0058, 0.0135, 0.0331);
const MIE = 0.021;
const ANISOTROPY = 0.76;
// The heights over which air and haze thin by a factor of e.
const HEIGHTS = vec2f(8.0, 1.2);
const VIEW_STEPS = 16u;
const SUN_STEPS = 8u;

@group(0) @binding(0) var<storage, read_write> image: array<vec4f>;
@group(0) @binding(1) var<uniform> n: u32;

// How far a ray goes to enter and to leave a sphere round the planet's centre. Both are negative if it misses.
fn crossings(origin: vec3f, direction: vec3f, radius: f32) -> vec2f {
    let middle = -dot(origin, direction);
    let discriminant = middle * middle - (dot(origin, origin) - radius * radius);
    if discriminant < 0.0 {
        return vec2f(-1.0);
    }
    let root = sqrt(discriminant);
    return vec2f(middle - root, middle + root);
}

fn densities(point: vec3f) -> vec2f {
    return exp((GROUND - length(point)) / HEIGHTS);
}

fn depth_to_sun(point: vec3f) -> vec2f {
    let stride = crossings(point, SUN, TOP).y / f32(SUN_STEPS);
    var depth = vec2f(0.0);
    for (var i = 0u; i < SUN_STEPS; i++) {
        depth += densities(point + (f32(i) + 0.5) * stride * SUN) * stride;
    }
    return depth;
}

@compute @workgroup_size(8, 8)
fn atmosphere(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n || id.y >= n {
        return;
    }
    let uv = (vec2f(id.xy) + 0.5) / f32(n);
    let azimuth = 2.0 * PI * (uv.x - 0.5);
    let elevation = 0.5 * PI * (1.0 - 1.25 * uv.y);
    let ray = vec3f(cos(elevation) * sin(azimuth), sin(elevation), cos(elevation) * cos(azimuth));
    let ground = crossings(EYE, ray, GROUND).x;
    let stride = select(crossings(EYE, ray, TOP).y, ground, ground > 0.0) / f32(VIEW_STEPS);

    var depth = vec2f(0.0);
    var air = vec3f(0.0);
    var haze = vec3f(0.0);
    for (var i = 0u; i < VIEW_STEPS; i++) {
        let point = EYE + (f32(i) + 0.5) * stride * ray;
        let amount = densities(point) * stride;
        depth += amount;
        if crossings(point, SUN, GROUND).x > 0.0 {
            continue;
        }
        let total = depth - 0.5 * amount + depth_to_sun(point);
        let light = exp(-(RAYLEIGH * total.x + 1.1 * MIE * total.y));
        air += amount.x * light;
        haze += amount.y * light;
    }

    let mu = dot(ray, SUN);
    let g2 = ANISOTROPY * ANISOTROPY;
    let air_phase = 3.0 / (16.0 * PI) * (1.0 + mu * mu);
    let haze_phase = 2.0 * air_phase * (1.0 - g2) / ((2.0 + g2) * pow(1.0 + g2 - 2.0 * ANISOTROPY * mu, 1.5));
    image[id.y * n + id.x] = vec4f(INTENSITY * (air_phase * RAYLEIGH * air + haze_phase * MIE * haze), 1.0);
}
