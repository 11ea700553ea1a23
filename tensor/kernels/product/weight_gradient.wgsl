// A convolution's gradient for its filters: the output's gradient times the input's patches, summed
// over every pixel of the batch. There is one product for each group.

struct Product {
    rows: u32,
    columns: u32,
    depth: u32,
    radix: vec2u,
    strides: vec2u,
    group: u32,
    // The radix of a column.
    weights: vec2u,
}

fn product(group: u32, run: u32) -> Product {
    let channels = padded(params.inputs, run);
    return Product(
        params.outputs, area(params.kernel) * channels, params.batch * area(params.output_size),
        params.output_size, vec2(area(params.output_size), area(params.input_size)),
        group, vec2(params.kernel[1], channels),
    );
}

fn right_depth_is_adjacent() -> bool {
    return true;
}

fn left_row(p: Product, row: u32) -> Place {
    return place((p.group * params.outputs + row) * area(params.output_size), row, p.rows);
}

fn left_depth(p: Product, pixel: Cursor) -> Place {
    return Place(vec3(output_pixel(pixel.depth, pixel.digits.x), 0u, 0u), 1);
}

fn right_depth(p: Product, pixel: Cursor) -> Place {
    return Place(patch_corner(p.group, pixel.digits), 1);
}

fn right_column(p: Product, column: u32) -> Place {
    let weight = unravel(column, p.weights);
    return Place(patch_offset(weight), select(0, i32(params.inputs - weight.z), column < p.columns));
}

fn is_inside(position: vec3u) -> bool {
    return all(position.yz < params.input_size);
}

fn result_column(p: Product, column: u32) -> u32 {
    return select(NOWHERE, weight_offset(unravel(column, p.weights)), right_column(p, column).room > 0);
}

fn write_result(p: Product, split: u32, row: u32, weight: u32, sums: vec4f) {
    store(((split * params.groups + p.group) * params.outputs + row) * filter_len() + weight, sums);
}
