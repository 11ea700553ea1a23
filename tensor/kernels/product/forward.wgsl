// A convolution: filters times the input's patches, one product for each group.

@group(0) @binding(6) var<storage, read> scale: array<f32>;
@group(0) @binding(7) var<storage, read> bias: array<f32>;
@group(0) @binding(8) var<storage, read> residual: array<Word>;

struct Product {
    rows: u32,
    columns: u32,
    depth: u32,
    radix: vec2u,
    strides: vec2u,
    group: u32,
}

fn product(group: u32, run: u32) -> Product {
    let channels = padded(params.inputs, run);
    return Product(
        params.outputs, params.batch * area(params.output_size), area(params.kernel) * channels,
        vec2(params.kernel[1], channels), vec2(filter_len(), area(params.input_size)), group,
    );
}

fn right_depth_is_adjacent() -> bool {
    return false;
}

fn left_row(p: Product, row: u32) -> Place {
    return place((p.group * params.outputs + row) * filter_len(), row, p.rows);
}

fn left_depth(p: Product, at: Cursor) -> Place {
    return place(weight_offset(at.digits), at.digits.z, params.inputs);
}

fn right_depth(p: Product, at: Cursor) -> Place {
    return Place(patch_offset(at.digits), left_depth(p, at).room);
}

fn right_column(p: Product, pixel: u32) -> Place {
    return Place(patch_corner(p.group, unravel(pixel, params.output_size)), i32(pixel < p.columns));
}

fn is_inside(position: vec3u) -> bool {
    return all(position.yz < params.input_size);
}

fn result_column(p: Product, pixel: u32) -> u32 {
    return select(NOWHERE, output_pixel(pixel, pixel / area(params.output_size)), pixel < p.columns);
}

fn write_result(p: Product, split: u32, row: u32, pixel: u32, sums: vec4f) {
    let channel = p.group * params.outputs + row;
    let at = channel * area(params.output_size) + pixel;
    let epilogue = select(0u, params.epilogue, split == 0u);
    var values = sums;
    if (params.epilogue & SCALE) != 0u {
        values *= scale[channel];
    }
    if (epilogue & ADD_BIAS) != 0u {
        values += bias[channel];
    }
    if (epilogue & ADD_RESIDUAL) != 0u {
        for (var i = 0u; i < RESULT_RUN; i++) {
            values[i] += f32(from_word(residual[(at + i) / PER_WORD], at + i));
        }
    }
    // With split-K, ReLU must wait for add_splits.wgsl.
    if ((epilogue & RELU) != 0u) & (params.splits == 1u) {
        for (var i = 0u; i < RESULT_RUN; i++) {
            values[i] = relu_if(values[i], true);
        }
    }
    store(split * params.groups * params.outputs * p.columns + at, values);
}
