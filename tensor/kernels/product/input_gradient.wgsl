// A convolution's gradient for its input: filters times the patches of the output's gradient.
//
// Under a stride, an input pixel is touched by only some of a filter's taps. Pixels with the same
// remainder by the stride, their phase, are touched by the same ones. So each group has one product
// for each phase, and nothing is spent on the other taps.

struct Product {
    rows: u32,
    columns: u32,
    depth: u32,
    radix: vec2u,
    strides: vec2u,
    group: u32,
    phase: vec2u,
    // The input's pixels in this phase.
    size: vec2u,
    // The offset of its first tap, and the strides of its taps.
    first_tap: u32,
    tap_strides: vec2u,
    // The output's pixel that the first tap joins to the phase's first, and the step for each tap.
    first_pixel: vec2u,
    pixel_step: vec2u,
}

// Along one axis, how many taps touch a phase, the first of them, and the step to the next.
fn phase_taps(phase: u32, kernel: u32, stride: u32, padding: u32, dilation: u32) -> vec3u {
    var taps = vec3(0u);
    for (var tap = 0u; tap < kernel; tap++) {
        if tap * dilation % stride == (phase + padding) % stride {
            taps = vec3(taps.x + 1u, select(taps.y, tap, taps.x == 0u), select(taps.z, tap - taps.y, taps.x == 1u));
        }
    }
    return taps;
}

fn product(index: u32, run: u32) -> Product {
    let at = unravel(index, min(params.stride, params.input_size));
    let size = (params.input_size - at.yz - 1u) / params.stride + 1u;
    let y = phase_taps(at.y, params.kernel[0], params.stride[0], params.padding[0], params.dilation[0]);
    let x = phase_taps(at.z, params.kernel[1], params.stride[1], params.padding[1], params.dilation[1]);
    let first_tap = vec2(y[1], x[1]);
    let tap_step = vec2(y[2], x[2]);
    let first_pixel = vec2i(at.yz + params.padding - first_tap * params.dilation) / vec2i(params.stride);
    let channels = padded(params.outputs, run);
    return Product(
        params.inputs, params.batch * area(size), y[0] * x[0] * channels,
        vec2(max(x[0], 1u), channels), vec2(filter_len(), area(params.output_size)),
        at.x, at.yz, size,
        weight_offset(vec3(first_tap, 0u)), tap_step * vec2(params.kernel[1], 1u) * params.tap_stride,
        vec2u(first_pixel), vec2u() - tap_step * params.dilation / params.stride,
    );
}

fn right_depth_is_adjacent() -> bool {
    return false;
}

fn left_row(p: Product, row: u32) -> Place {
    return place(p.group * params.outputs * filter_len() + row * params.channel_stride + p.first_tap, row, p.rows);
}

fn left_depth(p: Product, at: Cursor) -> Place {
    return place(dot(at.digits, vec3(p.tap_strides, filter_len())), at.digits.z, params.outputs);
}

fn right_depth(p: Product, at: Cursor) -> Place {
    let pixel = at.digits.xy * p.pixel_step;
    return Place(image_position(at.digits.z, pixel, params.output_size), left_depth(p, at).room);
}

fn right_column(p: Product, pixel: u32) -> Place {
    let at = unravel(pixel, p.size);
    let plane = (at.x * params.groups + p.group) * params.outputs;
    return Place(image_position(plane, at.yz + p.first_pixel, params.output_size), i32(pixel < p.columns));
}

fn is_inside(position: vec3u) -> bool {
    return all(position.yz < params.output_size);
}

fn result_column(p: Product, pixel: u32) -> u32 {
    let at = unravel(pixel, p.size);
    let plane = (at.x * params.groups + p.group) * params.inputs;
    let offset = image_position(plane, p.phase + at.yz * params.stride, params.input_size).x;
    return select(NOWHERE, offset, pixel < p.columns);
}

fn write_result(p: Product, split: u32, row: u32, pixel: u32, sums: vec4f) {
    let plane = split * params.batch * params.groups * params.inputs + row;
    store(plane * area(params.input_size) + pixel, sums);
}
