// Soft spheres in a hopper, in metres and seconds. Forces are for a unit of mass.

struct Particle {
    position: vec3f,
    id: u32,
    velocity: vec3f,
}

struct Params {
    diameter: f32,
    dt: f32,
    stiffness: f32,
    damping: f32,
    // The cells along an edge of the grid. A cell is one diameter wide.
    side: u32,
}

const GRAVITY = vec3f(0, -9.81, 0);
// The hopper stands round the y axis: a funnel that rises from its lip, inside a round wall.
const WALL = 0.5;
const LIP = vec2f(0.1, 0.3);
const SLOPE = vec2f(0.8, 0.6);

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<uniform> count: u32;
@group(0) @binding(2) var<storage> particles: array<Particle>;
@group(0) @binding(3) var<storage> indexes: array<u32>;
@group(0) @binding(4) var<storage> cell_starts: array<u32>;
@group(0) @binding(5) var<storage, read_write> output: array<Particle>;
@group(0) @binding(6) var<storage, read_write> alive: array<u32>;
@group(0) @binding(7) var<storage, read_write> cells: array<u32>;
@group(0) @binding(8) var<storage, read_write> cell_sizes: array<atomic<u32>>;

// The outermost cells stay empty, so every particle's cell has all 26 neighbours.
fn cell_of(position: vec3f) -> u32 {
    let at = vec3u((position + vec3f(WALL, 0, WALL)) / params.diameter);
    let cell = clamp(at, vec3u(1), vec3u(params.side - 2));
    return (cell.y * params.side + cell.z) * params.side + cell.x;
}

// The push from another sphere, given this one's relative position and velocity: a spring and a
// damper that both grow with the overlap. A sphere does not push itself.
fn contact(offset: vec3f, velocity: vec3f) -> vec3f {
    let square = dot(offset, offset);
    if square >= params.diameter * params.diameter || square == 0 {
        return vec3f();
    }
    let distance = sqrt(square);
    return (params.diameter - distance) * (params.stiffness / distance * offset - params.damping * velocity);
}

// The funnel and the wall each push like a still sphere at their nearest point.
fn hopper(it: Particle) -> vec3f {
    let across = vec3f(it.position.x, 0, it.position.z);
    let radius = length(across);
    let outward = select(vec3f(1, 0, 0), across / max(radius, 1e-9), radius > 0);
    let from_lip = vec2f(radius, it.position.y) - LIP;
    let gap = from_lip - max(dot(from_lip, SLOPE), 0) * SLOPE;
    let funnel = contact(gap.x * outward + vec3f(0, gap.y, 0), it.velocity);
    return funnel + contact((radius - WALL) * outward, it.velocity);
}

// Takes the particles, which are sorted by cell, one step on. One that falls below zero dies.
@compute @workgroup_size(64)
fn advance(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= count {
        return;
    }
    var it = particles[id.x];
    var force = GRAVITY + hopper(it);
    let corner = cell_of(it.position) - (params.side + 1) * params.side - 1;
    for (var row = 0u; row < 9; row++) {
        // The particles of three cells in a row follow each other.
        let cell = corner + (row / 3 * params.side + row % 3) * params.side;
        let end = cell_starts[cell + 3];
        for (var j = cell_starts[cell]; j < end; j++) {
            let other = particles[j];
            force += contact(it.position - other.position, it.velocity - other.velocity);
        }
    }
    it.velocity += params.dt * force;
    it.position += params.dt * it.velocity;
    output[id.x] = it;
    alive[id.x] = u32(it.position.y >= 0);
}

// Finds the cell of each particle in `indexes`, and counts the particles in each cell.
@compute @workgroup_size(64)
fn find_cells(@builtin(global_invocation_id) id: vec3u) {
    if id.x < count {
        let cell = cell_of(particles[indexes[id.x]].position);
        cells[id.x] = cell;
        atomicAdd(&cell_sizes[cell], 1);
    }
}

@compute @workgroup_size(64)
fn gather(@builtin(global_invocation_id) id: vec3u) {
    if id.x < count {
        output[id.x] = particles[indexes[id.x]];
    }
}
