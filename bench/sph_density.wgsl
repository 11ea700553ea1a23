// An array of structs, and a neighbour search: the density at each particle of an SPH fluid in the unit cube.
struct Particle {
    position: vec3f,
    mass: f32,
    velocity: vec3f,
    pressure: f32,
}

// The particles are sorted by cell, and a cell's run from its start to the next cell's.
@group(0) @binding(0) var<storage, read> particles: array<Particle>;
@group(0) @binding(1) var<storage, read> cell_starts: array<u32>;
@group(0) @binding(2) var<storage, read_write> densities: array<f32>;
@group(0) @binding(3) var<uniform> n: u32;

const GRID = 20;
// The smoothing radius is the width of a cell.
const H = 1.0 / GRID;
const POLY6 = 315.0 / (64.0 * 3.14159265 * H * H * H * H * H * H * H * H * H);

fn cell_index(cell: vec3i) -> u32 {
    return u32((cell.z * GRID + cell.y) * GRID + cell.x);
}

fn poly6(r2: f32) -> f32 {
    let d = H * H - r2;
    return POLY6 * d * d * d;
}

@compute @workgroup_size(128)
fn sph_density(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n {
        return;
    }
    let position = particles[id.x].position;
    let home = vec3i(position * GRID);
    var density = 0.0;
    for (var z = -1; z <= 1; z++) {
        for (var y = -1; y <= 1; y++) {
            for (var x = -1; x <= 1; x++) {
                let cell = home + vec3i(x, y, z);
                if any(cell < vec3i(0)) || any(cell >= vec3i(GRID)) {
                    continue;
                }
                let index = cell_index(cell);
                let end = cell_starts[index + 1u];
                for (var j = cell_starts[index]; j < end; j++) {
                    let other = particles[j];
                    let offset = other.position - position;
                    let r2 = dot(offset, offset);
                    if r2 < H * H {
                        density += other.mass * poly6(r2);
                    }
                }
            }
        }
    }
    densities[id.x] = density;
}
