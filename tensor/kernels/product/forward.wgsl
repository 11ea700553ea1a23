// A convolution: filters times the input's patches, one product for each group.

@group(0) @binding(3) var<storage, read> scale: array<f32>;
@group(0) @binding(4) var<storage, read> bias: array<f32>;
@group(0) @binding(5) var<storage, read> residual: array<f32>;

struct Product {
    rows: u32,
    columns: u32,
    depth: u32,
    left_along_depth: bool,
    right_along_depth: bool,
    left_in_vectors: bool,
    right_in_vectors: bool,
    group: u32,
}

fn product(group: u32) -> Product {
    let pixels = params.batch * area(params.output_size);
    let taps = params.inputs * area(params.kernel);
    return Product(params.outputs, pixels, taps, true, false, taps % 4u == 0u, false, group);
}

fn left_row(p: Product, row: u32) -> vec3u {
    return vec3((p.group * params.outputs + row) * p.depth, 0u, 0u);
}

fn left_depth(p: Product, tap: u32) -> vec3u {
    return vec3(tap, 0u, 0u);
}

fn right_depth(p: Product, tap: u32) -> vec3u {
    return patch_tap(tap);
}

fn right_column(p: Product, pixel: u32) -> vec3u {
    return patch_corner(p.group, pixel);
}

fn read_right(position: vec3u) -> f32 {
    return read_image(position, params.input_size);
}

fn result_column(p: Product, pixel: u32) -> u32 {
    return output_pixel(pixel);
}

fn write_result(p: Product, split: u32, row: u32, pixel: u32, sum: f32) {
    let channel = p.group * params.outputs + row;
    let at = channel * area(params.output_size) + pixel;
    let epilogue = select(0u, params.epilogue, split == 0u);
    var value = sum;
    if (params.epilogue & SCALE) != 0u {
        value *= scale[channel];
    }
    if (epilogue & ADD_BIAS) != 0u {
        value += bias[channel];
    }
    if (epilogue & ADD_RESIDUAL) != 0u {
        value += residual[at];
    }
    // With split-K, ReLU must wait for add_splits.wgsl.
    let relu = (epilogue & RELU) != 0u && params.splits == 1u;
    result[split * params.groups * params.outputs * p.columns + at] = relu_if(value, relu);
}

@compute @workgroup_size(16, 8)
fn conv2d(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    multiply_tiles(group, local);
}

@compute @workgroup_size(THIN_INVOCATIONS)
fn conv2d_thin(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    multiply_thin(group, local);
}
