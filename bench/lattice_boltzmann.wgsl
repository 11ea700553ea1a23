// Simulation: one step of a D2Q9 lattice Boltzmann fluid, on an n by n grid that wraps round.
@group(0) @binding(0) var<storage, read> solid: array<u32>;
@group(0) @binding(1) var<storage, read> before: array<f32>; // [direction][y][x]
@group(0) @binding(2) var<storage, read_write> after: array<f32>;
@group(0) @binding(3) var<uniform> n: u32;

// The rate of relaxation, which sets the viscosity.
const OMEGA = 1.7;

const DIRECTIONS = array(
    vec2i(0, 0),
    vec2i(1, 0), vec2i(0, 1), vec2i(-1, 0), vec2i(0, -1),
    vec2i(1, 1), vec2i(-1, 1), vec2i(-1, -1), vec2i(1, -1),
);
const OPPOSITE = array<u32, 9>(0, 3, 4, 1, 2, 7, 8, 5, 6);
const WEIGHTS = array<f32, 9>(
    4.0 / 9.0,
    1.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0,
    1.0 / 36.0, 1.0 / 36.0, 1.0 / 36.0, 1.0 / 36.0,
);

fn wrap(at: i32) -> u32 {
    let side = i32(n);
    return u32(select(select(at, 0, at == side), side - 1, at < 0));
}

@compute @workgroup_size(32, 8)
fn lattice_boltzmann(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n || id.y >= n {
        return;
    }
    let cells = n * n;
    let cell = id.y * n + id.x;
    if solid[cell] != 0u {
        return;
    }

    // Stream. What would come from a solid cell is what this one sent there, bounced back.
    var f: array<f32, 9>;
    var density = 0.0;
    var momentum = vec2f(0.0);
    for (var i = 0u; i < 9u; i++) {
        let upstream = vec2i(id.xy) - DIRECTIONS[i];
        let source = wrap(upstream.y) * n + wrap(upstream.x);
        f[i] = before[select(i * cells + source, OPPOSITE[i] * cells + cell, solid[source] != 0u)];
        density += f[i];
        momentum += f[i] * vec2f(DIRECTIONS[i]);
    }

    // Collide.
    let velocity = momentum / density;
    let base = 1.0 - 1.5 * dot(velocity, velocity);
    for (var i = 0u; i < 9u; i++) {
        let along = dot(vec2f(DIRECTIONS[i]), velocity);
        let equilibrium = WEIGHTS[i] * density * (base + 3.0 * along + 4.5 * along * along);
        after[i * cells + cell] = f[i] + OMEGA * (equilibrium - f[i]);
    }
}
