// Shrinks a gradient in place, by a number that the host never waits for.

@group(0) @binding(0) var<storage, read> excess: array<f32>;
@group(0) @binding(1) var<storage, read_write> gradient: array<f32>;

@compute @workgroup_size(256)
fn shrink(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&gradient) {
        gradient[id.x] /= excess[0];
    }
}
