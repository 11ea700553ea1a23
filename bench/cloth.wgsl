// Simulation: one step of a cloth of n by n masses, joined by damped springs, that falls on a ball.
struct Particle {
    position: vec4f, // w is the inverse of the mass, or 0 if it is pinned
    velocity: vec4f,
}

@group(0) @binding(0) var<storage, read> before: array<Particle>;
@group(0) @binding(1) var<storage, read_write> after: array<Particle>;
@group(0) @binding(2) var<uniform> n: u32;

const SPACING = 1.0 / 128.0;
const STIFFNESS = 50.0;
const DAMPING = 0.02;
const GRAVITY = vec3f(0.0, -9.8, 0.0);
const DT = 0.001;
const BALL = vec3f(3.0, -1.98, 3.0);
const RADIUS = 2.0;

// Against stretching, shearing and bending.
const SPRINGS = array(
    vec2i(1, 0), vec2i(-1, 0), vec2i(0, 1), vec2i(0, -1),
    vec2i(1, 1), vec2i(-1, 1), vec2i(1, -1), vec2i(-1, -1),
    vec2i(2, 0), vec2i(-2, 0), vec2i(0, 2), vec2i(0, -2),
);

fn spring_force(here: Particle, other: Particle, rest: f32) -> vec3f {
    let offset = other.position.xyz - here.position.xyz;
    let span = length(offset);
    let direction = offset / span;
    let parting = dot(other.velocity.xyz - here.velocity.xyz, direction);
    return (STIFFNESS * (span - rest) + DAMPING * parting) * direction;
}

@compute @workgroup_size(16, 16)
fn cloth(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n || id.y >= n {
        return;
    }
    let index = id.y * n + id.x;
    let here = before[index];
    let inverse_mass = here.position.w;
    if inverse_mass == 0.0 {
        after[index] = here;
        return;
    }

    let side = i32(n);
    var force = vec3f(0.0);
    for (var i = 0u; i < 12u; i++) {
        let other = vec2i(id.xy) + SPRINGS[i];
        if all(other >= vec2i(0)) && all(other < vec2i(side)) {
            force += spring_force(here, before[other.y * side + other.x], SPACING * length(vec2f(SPRINGS[i])));
        }
    }
    // The ball pushes back like one more spring.
    let outward = here.position.xyz - BALL;
    let depth = RADIUS - length(outward);
    if depth > 0.0 {
        force += STIFFNESS * depth * normalize(outward);
    }

    // Semi-implicit Euler.
    let velocity = here.velocity.xyz + DT * (GRAVITY + inverse_mass * force);
    after[index] = Particle(vec4f(here.position.xyz + DT * velocity, inverse_mass), vec4f(velocity, 0.0));
}
