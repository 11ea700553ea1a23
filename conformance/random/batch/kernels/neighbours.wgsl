// Accesses for which the CPU has a quicker way than lane by lane. No two invocations write one word,
// and any index may be out of range.
struct Triple { a: u32, b: f32, c: u32 }
struct Particle { position: vec3u, mass: u32, age: u32, kind: u32 }

@group(0) @binding(0) var<storage, read> words: array<u32>;
@group(0) @binding(1) var<storage, read> triples: array<Triple>;
@group(0) @binding(2) var<storage, read> particles: array<Particle>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;
@group(0) @binding(4) var<storage, read_write> output_triples: array<Triple>;
@group(0) @binding(5) var<storage, read_write> output_particles: array<Particle>;
@group(0) @binding(6) var<uniform> start: u32;

fn mix_in(hash: u32, word: u32) -> u32 {
    return hash * 31u + word;
}

// Mentions every binding, so that all the entry points take the same arguments.
fn touch() {
    _ = &words; _ = &triples; _ = &particles; _ = &output; _ = &output_triples; _ = &output_particles; _ = start;
}

fn move_structs(i: u32) {
    touch();
    let t = triples[i];
    let p = particles[i];
    output_triples[i] = Triple(t.c + p.kind, t.b, t.a + particles[i + 1u].position.x);
    output_particles[i].position = p.position.zyx + p.age;
    output_particles[i].age = p.mass;
    output_particles[i].kind = triples[i - 1u].c;
}

@compute @workgroup_size(64)
fn structs_in_order(@builtin(global_invocation_id) id: vec3u) {
    move_structs(start + id.x);
}

@compute @workgroup_size(50)
fn structs_in_any_order(@builtin(global_invocation_id) id: vec3u) {
    if id.x % 7u != 3u {
        move_structs(start + (id.x ^ 0x15u));
    }
}

@compute @workgroup_size(16)
fn neighbouring_indexes(@builtin(global_invocation_id) id: vec3u) {
    touch();
    let any = words[start + id.x] % 200u - 4u;
    let hash = mix_in(mix_in(words[any + 2u], words[any - 1u]), words[any]);
    if id.x % 5u == 0u {
        return;
    }
    output[id.x] = hash + words[any + 3u];
}

@compute @workgroup_size(64)
fn strided_loads(@builtin(global_invocation_id) id: vec3u) {
    touch();
    let i = start + id.x;
    if id.x % 5u != 0u {
        output[id.x] = mix_in(words[4u * i + 1u], words[4u * i + 3u]) + words[3u * i] * words[3u * i + 2u];
    }
}

@compute @workgroup_size(64)
fn strided_stores(@builtin(global_invocation_id) id: vec3u) {
    touch();
    let i = start + id.x;
    if id.x != 37u {
        output[3u * i + 2u] = i;
        output[3u * i] = id.x;
        output[3u * i + 1u] = output[3u * i + 2u] + 1u;
    }
}

@compute @workgroup_size(32)
fn pairs_of_words(@builtin(global_invocation_id) id: vec3u) {
    touch();
    let i = 2u * id.x + start;
    output[i] = words[i + 1u];
    output[i + 1u] = words[i];
}

@compute @workgroup_size(40)
fn walks_of_different_lengths(@builtin(global_invocation_id) id: vec3u) {
    touch();
    var hash = 0u;
    let first = start + words[id.x] % 150u;
    for (var i = first; i < first + words[id.x + 1u] % 11u; i++) {
        hash = mix_in(hash, words[i]) + words[words[i] % 90u];
    }
    for (var k = 0u; k < start % 8u + 2u; k++) {
        hash = mix_in(hash, words[id.x * 9u - k]);
    }
    output[id.x] = hash;
}

var<workgroup> tile: array<array<u32, 32>, 3>;

@compute @workgroup_size(96)
fn aligned_lanes(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    touch();
    tile[lane / 32u][lane % 32u] = words[start + (lane ^ 32u)];
    workgroupBarrier();
    var hash = tile[lane >> 6u][(lane + 16u) & 31u] + tile[0][(lane + 3u) % 32u] + (lane & 0xfffffff0u);
    for (var i = lane + group.x * 32u; i <= 159u; i += 96u) {
        hash = mix_in(hash, words[i | 64u]) + u32(i32(i) - 64 < 0) + u32(i + start < 64u);
    }
    if lane >= 5u && lane < 30u {
        hash += tile[1][lane - 5u];
    }
    output[group.x * 96u + lane] = hash;
}

@compute @workgroup_size(64)
fn likely_steps(@builtin(global_invocation_id) id: vec3u) {
    touch();
    let width = start % 50u + 45u;
    let i = 2u * min(start + id.x % width, 70u);
    let same = triples[id.x / width];
    if id.x % 9u != 0u {
        output[id.x / width * width + (id.x + 1u) % width] = mix_in(words[i], words[i + 1u]) + same.a * same.c;
    }
}

@compute @workgroup_size(32)
fn walks_that_store(@builtin(global_invocation_id) id: vec3u) {
    touch();
    let length = start % 11u + 1u;
    var hash = 0u;
    for (var k = i32(start) - 3; k < i32(start + length) - 3; k++) {
        let i = id.x * length + u32(k + 3) - start;
        hash = mix_in(hash, words[i]);
        output[i] = hash;
    }
}

const PRIMES = array(2u, 3u, 5u, 7u, 11u);
const MOVES = array(vec2u(1, 2), vec2u(3, 4), vec2u(5, 6), vec2u(7, 8), vec2u(9, 10), vec2u(11, 12), vec2u(13, 14));
var<workgroup> short_table: array<u32, 8>;
var<workgroup> long_table: array<u32, 203>;

@compute @workgroup_size(64)
fn small_tables(@builtin(local_invocation_index) lane: u32, @builtin(global_invocation_id) id: vec3u) {
    touch();
    short_table[lane] = lane * 77u + 1u;
    for (var i = lane; i < 203u; i += 64u) {
        long_table[i] = i * i + start;
    }
    workgroupBarrier();
    let any = words[id.x] + id.x * 37u;
    output[id.x] = mix_in(dot(MOVES[any % 9u], vec2u(1, 50)), PRIMES[any % 6u]) + long_table[any % 270u] * short_table[any % 10u];
}

var<workgroup> taken: atomic<u32>;
var<workgroup> least: atomic<i32>;
var<workgroup> records: atomic<u32>;
var<workgroup> unreached: array<atomic<u32>, 2>;

// The results do not show the order in which the invocations took their turns.
@compute @workgroup_size(70)
fn atomics_on_one_word(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    touch();
    if (words[lane] + lane) % 3u != 0u {
        let slot = atomicAdd(&taken, 2u);
        output[group.x * 141u + 1u + slot] = slot;
        atomicAdd(&records, u32(atomicMin(&least, -5) == 0) << 16u);
    }
    output[group.x * 141u + 2u + 2u * lane] = atomicAdd(&unreached[start | 2u], 1u);
    workgroupBarrier();
    if lane == 0u {
        output[group.x * 141u] = atomicLoad(&taken) + atomicLoad(&records) + u32(atomicLoad(&least));
    }
}

@compute @workgroup_size(64)
fn nearby_indexes(@builtin(global_invocation_id) id: vec3u) {
    touch();
    let i = start + u32(f32(id.x) * f32(start % 7u + 2u) * 0.25);
    if id.x % 16u != start % 16u {
        output[id.x] = mix_in(words[i], words[i + 1u]) + mix_in(words[(start + id.x) / 3u], words[192u - id.x]);
    }
}

@compute @workgroup_size(64)
fn some_lanes_of_a_run(@builtin(global_invocation_id) id: vec3u) {
    touch();
    let i = start + id.x;
    if words[id.x] % 3u != 0u {
        output[4u * i] = triples[i].c;
        output[4u * i + 1u] = particles[i].kind;
        output[4u * i + 2u] = particles[i].age;
        output[4u * i + 3u] = i;
    }
}
