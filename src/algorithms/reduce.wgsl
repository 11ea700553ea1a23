// One level of a reduction's tree, from (outer, len, inner) to (outer, fewer, inner). An invocation
// combines every `fewer`th element of its segment, so its neighbours read the next words.

struct Params {
    // The words for each outer index: `len * inner`, and `fewer * inner`.
    input_block: u32,
    output_block: u32,
    outputs: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<u32>;
@group(0) @binding(2) var<storage, read_write> output: array<u32>;

@compute @workgroup_size(WIDTH)
fn reduce(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.outputs {
        return;
    }
    let outer = id.x / params.output_block;
    let offset = id.x - outer * params.output_block;
    let first = outer * params.input_block + offset;
    var total = input[first];
    for (var step = params.output_block; step < params.input_block; step += params.output_block) {
        if offset + step < params.input_block {
            total = combine(total, input[first + step]);
        }
    }
    output[id.x] = total;
}
