// Adds the partial sums of a split-K product, always in the same order.

struct Splits {
    len: u32,
    count: u32,
    relu: u32,
}

@group(0) @binding(0) var<uniform> params: Splits;
@group(0) @binding(1) var<storage, read> partials: array<f32>;
@group(0) @binding(2) var<storage, read_write> result: array<f32>;

@compute @workgroup_size(256)
fn add_splits(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.len {
        return;
    }
    var sum = 0.0;
    for (var split = 0u; split < params.count; split++) {
        sum += partials[split * params.len + id.x];
    }
    result[id.x] = relu_if(sum, params.relu != 0u);
}
