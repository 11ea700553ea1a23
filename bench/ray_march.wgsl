// Calls, divergent loops and a private array: a lit ring of spheres on a floor, with shadows.
@group(0) @binding(0) var<storage, read_write> image: array<f32>;
@group(0) @binding(1) var<uniform> n: u32;

const BALLS = 6u;
const FAR = 12.0;

// A centre, and how much light the ball gives back.
var<private> balls: array<vec4f, BALLS>;

struct Nearest {
    distance: f32,
    ball: u32, // BALLS for the floor
}

fn nearest(p: vec3f) -> Nearest {
    var best = Nearest(p.y, BALLS);
    for (var i = 0u; i < BALLS; i++) {
        let distance = length(p - balls[i].xyz) - 0.5;
        if distance < best.distance {
            best = Nearest(distance, i);
        }
    }
    return best;
}

// How far the ray goes, and what is nearest to its end.
fn march(origin: vec3f, direction: vec3f) -> Nearest {
    var end = Nearest(0.0, BALLS);
    for (var i = 0; i < 64 && end.distance < FAR; i++) {
        let next = nearest(origin + end.distance * direction);
        end = Nearest(end.distance + next.distance, next.ball);
        if next.distance < 0.001 {
            break;
        }
    }
    return end;
}

@compute @workgroup_size(8, 8)
fn ray_march(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n || id.y >= n {
        return;
    }
    for (var i = 0u; i < BALLS; i++) {
        let turn = f32(i) - 2.5 + 1.0 / f32(n);
        balls[i] = vec4f(1.5 * cos(turn), 0.5, 1.5 * sin(turn), 0.5 + 0.1 * f32(i));
    }
    let screen = vec2f(id.xy) / f32(n) - 0.5;
    let eye = vec3f(0.0, 2.0, -4.0);
    let direction = normalize(vec3f(screen.x, -0.4 - screen.y, 1.0));
    let hit = march(eye, direction);
    var shade = 0.05;
    if hit.distance < FAR {
        let p = eye + hit.distance * direction;
        var normal = vec3f(0.0, 1.0, 0.0);
        var albedo = 0.4;
        if hit.ball < BALLS {
            normal = normalize(p - balls[hit.ball].xyz);
            albedo = balls[hit.ball].w;
        }
        let sun = vec3f(0.48, 0.8, -0.36);
        let lit = march(p + 0.01 * normal, sun).distance >= FAR;
        shade = albedo * (0.1 + select(0.0, max(dot(normal, sun), 0.0), lit));
    }
    image[id.y * n + id.x] = shade;
}
