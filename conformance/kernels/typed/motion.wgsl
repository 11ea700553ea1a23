// Needs types.wgsl.
struct Step { time: f32, count: u32 }

@group(0) @binding(0) var<uniform> step: Step;
@group(0) @binding(1) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(2) var<storage, read_write> found: Found;

@compute @workgroup_size(64)
fn drift(@builtin(global_invocation_id) id: vec3u) {
    if id.x < step.count {
        particles[id.x].motion.position += step.time * particles[id.x].motion.velocity;
    }
}

// One workgroup for each particle.
@compute @workgroup_size(1)
fn grow(@builtin(workgroup_id) group: vec3u) {
    found.items[group.x].mass += 1.0;
}
