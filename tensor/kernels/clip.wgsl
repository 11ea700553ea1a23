// Scales a gradient down in place. The divisor stays on the device, so the host does not wait for
// it.

@group(0) @binding(0) var<storage, read> divisor: array<f32>;
@group(0) @binding(1) var<storage, read_write> gradient: array<f32>;

@compute @workgroup_size(256)
fn clip_gradient(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&gradient) {
        gradient[id.x] /= divisor[0];
    }
}
