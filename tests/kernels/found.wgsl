struct Particle { position: vec3f, mass: f32 }
struct Found { count: atomic<u32>, items: array<Particle> }

@group(0) @binding(0) var<storage> particles: array<Particle>;
@group(0) @binding(1) var<storage, read_write> found: Found;

@compute @workgroup_size(64)
fn heavy(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&particles) && particles[id.x].mass > 1.0 {
        found.items[atomicAdd(&found.count, 1)] = particles[id.x];
    }
}
