// Swaps the bits of `floats` and `integers`, with a small change to each that shows its type.

enable f16, wgpu_f64, wgpu_int16;

@group(0) @binding(0) var<storage, read_write> floats: array<vec2<Float>>;
@group(0) @binding(1) var<storage, read_write> integers: array<vec2<Integer>>;

@compute @workgroup_size(36)
fn swap(@builtin(local_invocation_index) i: u32) {
    let bits = bitcast<vec2<Integer>>(floats[i]);
    floats[i] = vec2(bitcast<Float>(integers[i].x ^ 1), -bitcast<Float>(integers[i].y));
    integers[i] = bits >> vec2(0u, 3);
}
