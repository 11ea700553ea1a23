// Draws each particle as a square that faces the camera, and cuts a shaded sphere out of it.

override DIAMETER: f32;
// The particles that there were at the start. A particle's colour comes from its id.
override TOTAL: f32;

// The camera is orthographic, and looks down at the hopper.
const TARGET = vec3f(0, 0.42, 0);
const TO_CAMERA = mat3x3f(1, 0, 0, 0, 0.96, 0.28, 0, -0.28, 0.96);
const ZOOM = 1.9;
const LIGHT = vec3f(-0.48, 0.64, 0.6);

struct Corner {
    @builtin(position) position: vec4f,
    // From the centre, in radii. Shading each sample smooths the sphere's edge.
    @location(0) @interpolate(perspective, sample) offset: vec2f,
    @location(1) colour: vec3f,
}

struct Surface {
    @builtin(frag_depth) depth: f32,
    @location(0) colour: vec4f,
}

fn palette(along: f32) -> vec3f {
    let stops = array(
        vec3f(0.01, 0.08, 0.35),
        vec3f(0.01, 0.45, 0.55),
        vec3f(0.9, 0.85, 0.6),
        vec3f(0.95, 0.35, 0.03),
        vec3f(0.55, 0.02, 0.05),
    );
    let at = min(u32(4 * along), 3);
    return mix(stops[at], stops[at + 1], 4 * along - f32(at));
}

@vertex
fn corner(@builtin(vertex_index) index: u32, @location(0) centre: vec3f, @location(1) id: u32) -> Corner {
    let offset = 2 * vec2f(f32(index & 1), f32(index >> 1)) - 1;
    let seen = TO_CAMERA * (centre - TARGET) + vec3f(DIAMETER / 2 * offset, 0);
    return Corner(vec4f(ZOOM * seen.xy, 0.5 - seen.z / 2, 1), offset, palette(f32(id) / TOTAL));
}

@fragment
fn sphere(it: Corner) -> Surface {
    let square = dot(it.offset, it.offset);
    if square > 1 {
        discard;
    }
    let normal = vec3f(it.offset, sqrt(1 - square));
    let diffuse = 0.15 + 0.95 * max(dot(normal, LIGHT), 0);
    let shine = 0.5 * pow(max(dot(normal, normalize(LIGHT + vec3f(0, 0, 1))), 1e-3), 40);
    return Surface(it.position.z - DIAMETER / 4 * normal.z, vec4f(diffuse * it.colour + shine, 1));
}
