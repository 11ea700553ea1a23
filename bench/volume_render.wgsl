// Ray tracing: composites a volume in the unit cube from front to back, into an image of n by n pixels.
@group(0) @binding(0) var<storage, read> volume: array<f32>;
@group(0) @binding(1) var<storage, read_write> image: array<vec4f>;
@group(0) @binding(2) var<uniform> n: u32;

const SIDE = 128u;
const STEP = 1.0 / f32(SIDE);

const EYE = vec3f(-0.7, 0.5, -1.1);
const FORWARD = vec3f(0.6, 0.0, 0.8);
const RIGHT = vec3f(0.8, 0.0, -0.6);
const UP = vec3f(0.0, 1.0, 0.0);

fn voxel(at: vec3u) -> f32 {
    return volume[(at.z * SIDE + at.y) * SIDE + at.x];
}

fn trilinear(position: vec3f) -> f32 {
    let p = saturate(position) * f32(SIDE - 1u);
    let low = min(vec3u(p), vec3u(SIDE - 2u));
    let t = p - vec3f(low);
    let c00 = mix(voxel(low), voxel(low + vec3u(1, 0, 0)), t.x);
    let c10 = mix(voxel(low + vec3u(0, 1, 0)), voxel(low + vec3u(1, 1, 0)), t.x);
    let c01 = mix(voxel(low + vec3u(0, 0, 1)), voxel(low + vec3u(1, 0, 1)), t.x);
    let c11 = mix(voxel(low + vec3u(0, 1, 1)), voxel(low + vec3u(1, 1, 1)), t.x);
    return mix(mix(c00, c10, t.y), mix(c01, c11, t.y), t.z);
}

// The colour and opacity of one step.
fn transfer(density: f32) -> vec4f {
    let colour = mix(vec3f(0.1, 0.3, 0.9), vec3f(1.0, 0.6, 0.2), density);
    return vec4f(colour, 0.1 * smoothstep(0.1, 0.9, density));
}

@compute @workgroup_size(8, 8)
fn volume_render(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n || id.y >= n {
        return;
    }
    let screen = (vec2f(id.xy) + 0.5) / f32(n) - 0.5;
    let direction = normalize(1.7 * FORWARD + screen.x * RIGHT - screen.y * UP);
    let t0 = -EYE / direction;
    let t1 = (1.0 - EYE) / direction;
    let near = min(t0, t1);
    let far = max(t0, t1);
    let enter = max(max(near.x, near.y), near.z);
    let leave = min(min(far.x, far.y), far.z);

    var sum = vec4f(0.0);
    for (var t = enter; t < leave; t += STEP) {
        let here = transfer(trilinear(EYE + t * direction));
        sum += (1.0 - sum.a) * here.a * vec4f(here.rgb, 1.0);
        if sum.a > 0.99 {
            break;
        }
    }
    image[id.y * n + id.x] = sum;
}
