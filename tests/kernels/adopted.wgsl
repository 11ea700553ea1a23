// Each kernel reaches both ends of its array, and tries to go past the last element.
enable wgpu_int16;

@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@group(0) @binding(1) var<storage, read_write> vectors: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> halves: array<u16>;
@group(0) @binding(3) var<storage, read_write> longs: array<atomic<u64>>;

@compute @workgroup_size(64)
fn add_to_words(@builtin(global_invocation_id) id: vec3u) {
    words[id.x] += arrayLength(&words);
}

@compute @workgroup_size(64)
fn add_backwards(@builtin(global_invocation_id) id: vec3u) {
    words[arrayLength(&words) - 1 - id.x] += arrayLength(&words);
}

@compute @workgroup_size(64)
fn add_to_pairs(@builtin(global_invocation_id) id: vec3u) {
    words[2 * id.x] += arrayLength(&words);
    words[2 * id.x + 1] += arrayLength(&words);
}

@compute @workgroup_size(64)
fn add_to_vectors(@builtin(global_invocation_id) id: vec3u) {
    vectors[id.x] += 4 * arrayLength(&vectors);
}

@compute @workgroup_size(64)
fn add_to_halves(@builtin(global_invocation_id) id: vec3u) {
    halves[id.x] += u16(arrayLength(&halves));
}

@compute @workgroup_size(64)
fn add_to_longs(@builtin(global_invocation_id) id: vec3u) {
    atomicAdd(&longs[id.x], u64(2 * arrayLength(&longs)) * 0x100000001lu);
}
