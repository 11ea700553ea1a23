// A convolution's gradient for its filters: the output's gradient times the input's patches, summed
// over every pixel of the batch. There is one product for each group.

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
    let in_vectors = area(params.output_size) % 4u == 0u;
    return Product(params.outputs, params.inputs * area(params.kernel), pixels, true, true, in_vectors, false, group);
}

fn left_row(p: Product, row: u32) -> vec3u {
    return vec3((p.group * params.outputs + row) * area(params.output_size), 0u, 0u);
}

fn left_depth(p: Product, pixel: u32) -> vec3u {
    return vec3(output_pixel(pixel), 0u, 0u);
}

fn right_depth(p: Product, pixel: u32) -> vec3u {
    return patch_corner(p.group, pixel);
}

fn right_column(p: Product, tap: u32) -> vec3u {
    return patch_tap(tap);
}

fn read_right(position: vec3u) -> f32 {
    return read_image(position, params.input_size);
}

fn result_column(p: Product, tap: u32) -> u32 {
    return tap;
}

fn write_result(p: Product, split: u32, row: u32, tap: u32, sum: f32) {
    result[((split * params.groups + p.group) * params.outputs + row) * p.columns + tap] = sum;
}

@compute @workgroup_size(16, 8)
fn conv2d_weight_gradient(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    multiply_tiles(group, local);
}

@compute @workgroup_size(THIN_INVOCATIONS)
fn conv2d_weight_gradient_thin(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    multiply_thin(group, local);
}
