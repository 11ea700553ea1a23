// Arguments that are easily swapped.
@group(0) @binding(0) var<uniform> scale: f32;
@group(0) @binding(1) var<uniform> n: u32;
@group(0) @binding(2) var<storage> plus: array<f32>;
@group(0) @binding(3) var<storage> minus: array<f32>;
@group(0) @binding(4) var<storage, read_write> out: array<f32>;
var<immediate> shift: f32;

@compute @workgroup_size(64)
fn subtract(@builtin(global_invocation_id) id: vec3u) {
    if id.x < n {
        out[id.x] = scale * (plus[id.x] - minus[id.x]);
    }
}

@compute @workgroup_size(1)
fn offset() {
    out[0] += shift;
}
