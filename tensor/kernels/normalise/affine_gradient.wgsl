// The gradients of a layer norm's weight and bias: sums down the columns of a dense matrix, first for
// each chunk of rows and then over the chunks.

struct Columns {
    rows: u32,
    columns: u32,
    chunk: u32,
    chunks: u32,
}

@group(0) @binding(0) var<uniform> sizes: Columns;
@group(0) @binding(1) var<storage, read> input: array<f32>;
@group(0) @binding(2) var<storage, read> gradient: array<f32>;
// Each row's mean, and the reciprocal of its deviation.
@group(0) @binding(3) var<storage, read> saved: array<vec2f>;
@group(0) @binding(4) var<storage, read> chunk_sums: array<vec2f>;
@group(0) @binding(5) var<storage, read_write> output: array<vec2f>;
@group(0) @binding(6) var<storage, read_write> of_weight: array<f32>;
@group(0) @binding(7) var<storage, read_write> of_bias: array<f32>;

@compute @workgroup_size(64)
fn layer_norm_affine_sums(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= sizes.columns {
        return;
    }
    var sums = vec2f();
    for (var row = id.y * sizes.chunk; row < min((id.y + 1u) * sizes.chunk, sizes.rows); row++) {
        let at = row * sizes.columns + id.x;
        sums += gradient[at] * vec2((input[at] - saved[row].x) * saved[row].y, 1.0);
    }
    output[id.y * sizes.columns + id.x] = sums;
}

@compute @workgroup_size(64)
fn layer_norm_affine_gradient(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= sizes.columns {
        return;
    }
    var sums = vec2f();
    for (var chunk = 0u; chunk < sizes.chunks; chunk++) {
        sums += chunk_sums[chunk * sizes.columns + id.x];
    }
    of_weight[id.x] = sums.x;
    of_bias[id.x] = sums.y;
}
