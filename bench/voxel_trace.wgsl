// Ray tracing: walks each ray of an n by n image through a grid of voxels, to the first that is solid.
// A voxel is one byte: its material, or 0 for air.
@group(0) @binding(0) var<storage, read> voxels: array<u32>;
@group(0) @binding(1) var<storage, read> palette: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> image: array<vec4f>;
@group(0) @binding(3) var<uniform> n: u32;

const SIDE = 128;

// The eye is inside the grid.
const EYE = vec3f(14.31, 80.57, 9.73);
const FORWARD = vec3f(0.48, -0.6, 0.64);
const RIGHT = vec3f(0.8, 0.0, -0.6);
const UP = vec3f(0.36, 0.8, 0.48);

const SUN = vec3f(-0.36, 0.8, -0.48);
const SKY = vec3f(0.6, 0.75, 0.95);
const FOG = 0.004;

struct Hit {
    normal: vec3f,
    distance: f32,
    material: u32,
}

fn material_at(cell: vec3i) -> u32 {
    let index = u32((cell.z * SIDE + cell.y) * SIDE + cell.x);
    return (voxels[index / 4u] >> (8u * (index % 4u))) & 0xffu;
}

fn trace(origin: vec3f, direction: vec3f) -> Hit {
    var cell = vec3i(floor(origin));
    let stride = vec3i(sign(direction));
    // How far the ray goes to cross one voxel, and to reach the next face, on each axis.
    let delta = abs(1.0 / direction);
    var next = select(fract(origin), 1.0 - fract(origin), direction > vec3f(0.0)) * delta;
    var hit = Hit();
    while hit.material == 0u {
        if next.x < next.y && next.x < next.z {
            hit.distance = next.x;
            hit.normal = vec3f(f32(-stride.x), 0.0, 0.0);
            cell.x += stride.x;
            next.x += delta.x;
        } else if next.y < next.z {
            hit.distance = next.y;
            hit.normal = vec3f(0.0, f32(-stride.y), 0.0);
            cell.y += stride.y;
            next.y += delta.y;
        } else {
            hit.distance = next.z;
            hit.normal = vec3f(0.0, 0.0, f32(-stride.z));
            cell.z += stride.z;
            next.z += delta.z;
        }
        if any(cell < vec3i(0)) || any(cell >= vec3i(SIDE)) {
            break;
        }
        hit.material = material_at(cell);
    }
    return hit;
}

@compute @workgroup_size(8, 8)
fn voxel_trace(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n || id.y >= n {
        return;
    }
    let screen = (vec2f(id.xy) + 0.5) / f32(n) - 0.5;
    let hit = trace(EYE, normalize(FORWARD + screen.x * RIGHT - screen.y * UP));
    var colour = SKY;
    if hit.material != 0u {
        let light = 0.2 + max(dot(hit.normal, SUN), 0.0);
        colour = mix(SKY, palette[hit.material].rgb * light, exp(-FOG * hit.distance));
    }
    image[id.y * n + id.x] = vec4f(colour, 1.0);
}
