// The comments give offsets in words.

struct Matrices {
    a: mat2x2f, // 0, 2 a column
    b: mat3x2f, // 4, 2 a column
    c: mat2x3f, // 12, 4 a column
    d: mat3x3f, // 20, 4 a column
    e: mat4x4f, // 32, 4 a column
}               // 48

struct Light { colour: vec3f, power: f32, reach: vec2f } // 8

struct Scene {
    count: u32,              // 0
    weights: array<vec4f, 3>, // 4
    lights: array<Light, 3>, // 16
}

@group(0) @binding(0) var<uniform> fixed: Matrices;
@group(0) @binding(1) var<storage> stored: Matrices;
@group(0) @binding(2) var<uniform> scene: Scene;
@group(0) @binding(3) var<storage, read_write> numbers: array<f32>;
@group(0) @binding(4) var<storage, read_write> turned: array<mat3x3f>;

@compute @workgroup_size(12)
fn in_uniform(@builtin(local_invocation_index) n: u32) {
    numbers[n] = fixed.a[n & 1][(n >> 1) & 1];
    numbers[n + 12] = fixed.b[n % 3][n & 1];
    numbers[n + 24] = fixed.c[n & 1][n % 3];
    numbers[n + 36] = fixed.d[n % 3].y;
    numbers[n + 48] = fixed.e[3][n & 3];
}

@compute @workgroup_size(12)
fn in_storage(@builtin(local_invocation_index) n: u32) {
    numbers[n] = stored.a[n & 1][(n >> 1) & 1];
    numbers[n + 12] = stored.b[n % 3][n & 1];
    let c = stored.c;
    numbers[n + 24] = c[n & 1][n % 3];
    numbers[n + 36] = stored.d[n % 3].y;
    numbers[n + 48] = stored.e[3][n & 3];
}

@compute @workgroup_size(5)
fn turn(@builtin(local_invocation_index) n: u32) {
    turned[n] = transpose(turned[n]) * fixed.d;
}

@compute @workgroup_size(12)
fn uniform_arrays(@builtin(local_invocation_index) n: u32) {
    var total = scene.weights[n >> 2][n & 3];
    for (var at = 0u; at < scene.count; at++) {
        let light = scene.lights[at];
        total += light.power * light.colour[n % 3];
    }
    numbers[n] = total + scene.lights[n % 3].reach.y;
}
