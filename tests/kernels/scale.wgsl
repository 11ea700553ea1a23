// Needs `T`, and `FACTOR` from scale_settings.wgsl.
@group(0) @binding(0) var<storage, read_write> values: array<T>;

@compute @workgroup_size(64)
fn scale(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&values) {
        values[id.x] *= T(FACTOR);
    }
}
