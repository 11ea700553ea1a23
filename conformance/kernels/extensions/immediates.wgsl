struct Settings {
    count: u32,
    weights: vec3u,
    shift: i32,
}

var<immediate> settings: Settings;
@group(0) @binding(0) var<uniform> base: u32;
@group(1) @binding(0) var<storage, read_write> sums: array<u32>;

@compute @workgroup_size(16)
fn add_weights(@builtin(global_invocation_id) id: vec3u) {
    if id.x < settings.count {
        sums[id.x] += base + settings.weights[id.x % 3] + u32(settings.shift);
    }
}
