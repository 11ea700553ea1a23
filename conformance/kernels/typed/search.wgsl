// Needs types.wgsl.
@group(0) @binding(0) var<storage> particles: array<Particle>;
@group(0) @binding(1) var<storage, read_write> found: Found;

@compute @workgroup_size(64)
fn heavy(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&particles) {
        return;
    }
    let particle = particles[id.x];
    if particle.mass >= HEAVY && particle.id >= found.least_id {
        found.items[atomicAdd(&found.count, 1)] = particle;
    }
}
