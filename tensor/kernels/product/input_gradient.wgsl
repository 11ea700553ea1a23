// A convolution's gradient for its input: filters times the patches of the output's gradient.
//
// Under a stride, an input pixel is touched by only some of a filter's taps. Pixels with the same
// remainder by the stride, their phase, are touched by the same ones. So each group has one product
// for each phase, and nothing is spent on the other taps.

struct Product {
    rows: u32,
    columns: u32,
    depth: u32,
    left_along_depth: bool,
    right_along_depth: bool,
    left_in_vectors: bool,
    right_in_vectors: bool,
    group: u32,
    phase: vec2u,
    // The input's pixels in this phase.
    size: vec2u,
    taps: vec2u,
    first_tap: vec2u,
    tap_step: vec2u,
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

fn product(index: u32) -> Product {
    let at = unravel(index, min(params.stride, params.input_size));
    let size = (params.input_size - at.yz - 1u) / params.stride + 1u;
    let y = phase_taps(at.y, params.kernel[0], params.stride[0], params.padding[0], params.dilation[0]);
    let x = phase_taps(at.z, params.kernel[1], params.stride[1], params.padding[1], params.dilation[1]);
    // Only filters of one tap have their input channels side by side.
    let one_tap = area(params.kernel) == 1u;
    return Product(
        params.inputs, params.batch * area(size), params.outputs * y[0] * x[0],
        !one_tap, false, one_tap & (params.inputs % 4u == 0u), false,
        at.x, at.yz, size, vec2(y[0], x[0]), vec2(y[1], x[1]), vec2(y[2], x[2]),
    );
}

fn left_row(p: Product, row: u32) -> vec3u {
    return vec3((p.group * params.outputs * params.inputs + row) * area(params.kernel), 0u, 0u);
}

fn left_depth(p: Product, depth: u32) -> vec3u {
    let at = unravel(depth, p.taps);
    return image_position(at.x * params.inputs, p.first_tap + at.yz * p.tap_step, params.kernel);
}

fn right_depth(p: Product, depth: u32) -> vec3u {
    let at = unravel(depth, p.taps);
    let first = vec2i(p.phase + params.padding - p.first_tap * params.dilation) / vec2i(params.stride);
    let step = p.tap_step * params.dilation / params.stride;
    return image_position(at.x, vec2u(first) - at.yz * step, params.output_size);
}

fn right_column(p: Product, pixel: u32) -> vec3u {
    let at = unravel(pixel, p.size);
    return image_position((at.x * params.groups + p.group) * params.outputs, at.yz, params.output_size);
}

fn read_right(position: vec3u) -> f32 {
    return read_image(position, params.output_size);
}

fn result_column(p: Product, pixel: u32) -> u32 {
    let at = unravel(pixel, p.size);
    let plane = (at.x * params.groups + p.group) * params.inputs;
    return image_position(plane, p.phase + at.yz * params.stride, params.input_size).x;
}

fn write_result(p: Product, split: u32, row: u32, pixel: u32, sum: f32) {
    let plane = split * params.batch * params.groups * params.inputs + row;
    result[plane * area(params.input_size) + pixel] = sum;
}

@compute @workgroup_size(16, 8)
fn conv2d_input_gradient(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    multiply_tiles(group, local);
}

@compute @workgroup_size(THIN_INVOCATIONS)
fn conv2d_input_gradient_thin(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    multiply_thin(group, local);
}
