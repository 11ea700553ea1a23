// The comments give offsets in words.

struct Inner {
    a: u32,                    // 0
    b: vec2u,                  // 2
}

struct Outer {
    a: u32,                    // 0
    b: vec3u,                  // 4
    c: u32,                    // 7, in the gap that the vec3 leaves
    d: array<Inner, 2>,        // 8, 4 each
    @size(12) e: u32,          // 16
    f: u32,                    // 19
    @align(32) g: u32,         // 24
    h: array<vec3u, 2>,        // 28, 4 each
    i: array<array<u32, 3>, 2>, // 36, 3 each
}                              // 48

struct Particle { position: vec3f, id: u32, velocity: vec2f, charge: i32 }
struct Step { drift: vec3f, time: f32, charge: i32 }
struct Tail { count: u32, items: array<vec3u> }

@group(0) @binding(0) var<storage> source: array<Outer>;
@group(0) @binding(1) var<storage, read_write> copies: array<Outer>;
@group(0) @binding(2) var<storage, read_write> words: array<u32>;
@group(0) @binding(3) var<uniform> advance: Step;
@group(0) @binding(4) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(5) var<storage, read_write> tail: Tail;
@group(0) @binding(6) var<storage, read_write> points: array<vec3f>;

@compute @workgroup_size(7)
fn read_members(@builtin(local_invocation_index) n: u32) {
    let it = &source[n];
    words[n] = it.a;
    words[n + 7] = it.b[n % 3];
    words[n + 14] = it.c;
    words[n + 21] = it.d[n & 1].b.y;
    words[n + 28] = it.e;
    words[n + 35] = it.f;
    words[n + 42] = it.g;
    words[n + 49] = it.h[n & 1].z;
    words[n + 56] = it.i[n & 1][n % 3];
}

@compute @workgroup_size(7)
fn copy_whole(@builtin(local_invocation_index) n: u32) {
    copies[6 - n] = source[n];
}

@compute @workgroup_size(16)
fn move_particles(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&particles) {
        var it = particles[id.x];
        it.position += advance.drift + vec3(it.velocity, 1.0) * advance.time;
        it.charge *= advance.charge;
        particles[id.x] = it;
    }
}

@compute @workgroup_size(16)
fn fill_tail(@builtin(local_invocation_index) n: u32) {
    if n == 0 { tail.count = arrayLength(&tail.items); }
    if n < arrayLength(&tail.items) { tail.items[n] = vec3(n, 1, 2); }
}

@compute @workgroup_size(16)
fn turn_points(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&points) { points[id.x] = points[id.x].zxy; }
}

var<workgroup> staged: array<Inner, 7>;
var<workgroup> flags: array<vec2<bool>, 7>;

@compute @workgroup_size(7)
fn through_workgroup(@builtin(local_invocation_index) n: u32) {
    staged[n] = source[n].d[1];
    flags[n] = vec2(n < 2, (n & 1) == 1);
    workgroupBarrier();
    let it = staged[6 - n];
    words[n] = it.a + select(0u, it.b.x, flags[6 - n].x) + select(0u, it.b.y, flags[6 - n][1]);
}
