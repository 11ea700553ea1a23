// Batch norm and group norm of contiguous (images, channels, pixels). Each direction takes two
// passes: one for sums, which statistics.wgsl turns into coefficients, and one to apply those.
//
// A task is one channel of a block of images and pixels. An invocation is alone only where a plane is
// one pixel.
//
// The floats of one run count as one pixel, so that one invocation writes all those of a word.

// The words that are read together. A GPU's variant has as many as the planes allow, up to 4.
const RUN = 1u;
alias Run = array<u32, RUN>;
// The images that a workgroup takes at once, where one plane would leave much of it idle.
override ROWS = 1u;

// The type of the images and of their gradients.
const F32 = 0u;
const F16 = 1u;
const BF16 = 2u;
override FORMAT = F32;

struct Planes {
    images: u32,
    channels: u32,
    pixels: u32,
    // A task's share of each.
    block_images: u32,
    block_pixels: u32,
    pixel_blocks: u32,
    // The distances between rows of `coefficients`, and between the images in a row. The second is
    // zero if all images share theirs.
    pitch: u32,
    image_pitch: u32,
    adds_residual: u32,
    // In the forward pass, whether to apply ReLU. In the backward pass, whether `other` is ReLU's
    // output, which masks the gradient.
    relu: u32,
}

@group(0) @binding(0) var<uniform> planes: Planes;
@group(0) @binding(1) var<storage, read> input: array<Run>;
// Rows of the mean, the gain and the bias.
@group(0) @binding(2) var<storage, read> coefficients: array<f32>;
// Rows of the deviation's factor in the input's gradient, and of a constant term.
@group(0) @binding(3) var<storage, read> slopes: array<f32>;
@group(0) @binding(4) var<storage, read> other: array<Run>;
@group(0) @binding(5) var<storage, read> gradient: array<Run>;
// (blocks of images, channels, blocks of pixels).
@group(0) @binding(6) var<storage, read_write> sums: array<vec4f>;
@group(0) @binding(7) var<storage, read_write> output: array<Run>;

// A word's floats. With `f32` nothing uses the second, so its arithmetic costs nothing.
fn floats(word: u32) -> vec2f {
    switch FORMAT {
        case F16: { return bitcast<vec2f>(vec2(widen_f16(word), widen_f16(word >> 16u))); }
        case BF16: { return bitcast<vec2f>(vec2(widen_bf16(word), widen_bf16(word >> 16u))); }
        default: { return vec2(bitcast<f32>(word)); }
    }
}

fn packed(values: vec2f) -> u32 {
    let wide = bitcast<vec2u>(values);
    switch FORMAT {
        case F16: { return narrow_f16(wide.x) | (narrow_f16(wide.y) << 16u); }
        case BF16: { return narrow_bf16(wide.x) | (narrow_bf16(wide.y) << 16u); }
        default: { return wide.x; }
    }
}

fn sum_of(values: vec2f) -> f32 {
    return select(values.x + values.y, values.x, FORMAT == F32);
}

struct Block {
    channel: u32,
    images: vec2u,
    pixels: vec2u,
    // Its place in `sums`, and in a row of coefficients.
    index: u32,
    column: u32,
}

fn block_of(group: vec3u, lane: u32) -> Block {
    let task = task_of(group.x, lane);
    let images = min(vec2(group.y, group.y + 1u) * planes.block_images, vec2(planes.images));
    var block = Block(task, images, vec2(0u, 1u), group.y * planes.channels * planes.pixel_blocks + task, 0u);
    if IS_SHARED {
        block.channel = task / planes.pixel_blocks;
        block.pixels = min((task % planes.pixel_blocks + vec2(0u, 1u)) * planes.block_pixels, vec2(planes.pixels));
    }
    block.column = images.x * planes.image_pitch + block.channel;
    return block;
}

fn address(block: Block, image: u32, pixel: u32) -> u32 {
    return (image * planes.channels + block.channel) * select(1u, planes.pixels, IS_SHARED) + pixel;
}

fn coefficient(block: Block, row: u32) -> f32 {
    return coefficients[row * planes.pitch + block.column];
}

// An invocation's first image and pixel in a block.
fn first_place(lane: u32) -> vec2u {
    return select(vec2(lane / pixel_step(), lane % pixel_step()), vec2(0u, first_element(lane)), ROWS == 1u);
}

fn pixel_step() -> u32 {
    return STEP / ROWS;
}

// A run of `other`, if it is used. Nothing here waits for it, so all of a pixel's loads overlap.
fn other_if(is_used: u32, at: u32) -> Run {
    if is_used != 0u {
        return other[at];
    }
    return Run();
}

fn relu_backward(gradient: u32, output: u32) -> vec2f {
    let is_zero = (bitcast<vec2u>(floats(output)) == vec2u()) & vec2(planes.relu != 0u);
    return select(floats(gradient), vec2f(), is_zero);
}

// Gives an estimate of the block's mean, the sums of the deviations from it and of their squares, and
// the number of elements. The estimate is the mean of a sample that is at least a 128th of the block, so
// it is within 12 deviations of the true one, and there is little cancellation. It is exact if all
// the elements are equal.
@compute @workgroup_size(WIDTH)
fn plane_moments(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let block = block_of(group, lane);
    if block.channel >= planes.channels {
        return;
    }
    let size = vec2(block.images.y - block.images.x, block.pixels.y - block.pixels.x);
    let start = vec2(block.images.x, block.pixels.x) + first_place(lane);
    let first = floats(input[address(block, block.images.x, block.pixels.x)][0]).x;
    let per_run = sum_of(vec2(f32(RUN)));
    var difference = 0.0;
    if all(first_place(lane) < size) {
        let run = input[address(block, start.x, start.y)];
        for (var i = 0u; i < RUN; i++) {
            difference += sum_of(floats(run[i]) - first);
        }
    }
    let sample = min(size, vec2(ROWS, pixel_step()));
    let estimate = first + across(difference, lane, false) / (f32(sample.x * sample.y) * per_run);
    var own = vec2f();
    for (var image = start.x; image < block.images.y; image += ROWS) {
        for (var pixel = start.y; pixel < block.pixels.y; pixel += pixel_step()) {
            let run = input[address(block, image, pixel)];
            for (var i = 0u; i < RUN; i++) {
                let deviation = floats(run[i]) - estimate;
                own += vec2(sum_of(deviation), sum_of(deviation * deviation));
            }
        }
    }
    let count = f32(size.x * size.y) * per_run;
    let moments = vec4(estimate, across(own.x, lane, false), across(own.y, lane, false), count);
    if first_element(lane) == 0u {
        sums[block.index] = moments;
    }
}

@compute @workgroup_size(WIDTH)
fn plane_norm(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let block = block_of(group, lane);
    if block.channel >= planes.channels {
        return;
    }
    let start = vec2(block.images.x, block.pixels.x) + first_place(lane);
    let c = vec3(coefficient(block, 0u), coefficient(block, 1u), coefficient(block, 2u));
    for (var image = start.x; image < block.images.y; image += ROWS) {
        for (var pixel = start.y; pixel < block.pixels.y; pixel += pixel_step()) {
            let at = address(block, image, pixel);
            var run = input[at];
            let residual = other_if(planes.adds_residual, at);
            for (var i = 0u; i < RUN; i++) {
                let plain = (floats(run[i]) - c.x) * c.y + c.z;
                let value = select(plain, plain + floats(residual[i]), planes.adds_residual != 0u);
                run[i] = packed(vec2(relu_if(value.x, planes.relu != 0u), relu_if(value.y, planes.relu != 0u)));
            }
            output[at] = run;
        }
    }
}

// The sums of the gradient, and of the gradient times the deviation.
@compute @workgroup_size(WIDTH)
fn plane_gradient_sums(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let block = block_of(group, lane);
    if block.channel >= planes.channels {
        return;
    }
    let start = vec2(block.images.x, block.pixels.x) + first_place(lane);
    let mean = coefficient(block, 0u);
    var own = vec2f();
    for (var image = start.x; image < block.images.y; image += ROWS) {
        for (var pixel = start.y; pixel < block.pixels.y; pixel += pixel_step()) {
            let at = address(block, image, pixel);
            let run = input[at];
            let gradients = gradient[at];
            let outputs = other_if(planes.relu, at);
            for (var i = 0u; i < RUN; i++) {
                let masked = relu_backward(gradients[i], outputs[i]);
                own += vec2(sum_of(masked), sum_of(masked * (floats(run[i]) - mean)));
            }
        }
    }
    let totals = vec4(across(own.x, lane, false), across(own.y, lane, false), 0.0, 0.0);
    if first_element(lane) == 0u {
        sums[block.index] = totals;
    }
}

@compute @workgroup_size(WIDTH)
fn plane_norm_backward(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let block = block_of(group, lane);
    if block.channel >= planes.channels {
        return;
    }
    let start = vec2(block.images.x, block.pixels.x) + first_place(lane);
    let c = vec4(coefficient(block, 0u), coefficient(block, 1u), slopes[block.column], slopes[planes.pitch + block.column]);
    for (var image = start.x; image < block.images.y; image += ROWS) {
        for (var pixel = start.y; pixel < block.pixels.y; pixel += pixel_step()) {
            let at = address(block, image, pixel);
            var run = input[at];
            let gradients = gradient[at];
            let outputs = other_if(planes.relu, at);
            for (var i = 0u; i < RUN; i++) {
                run[i] = packed(relu_backward(gradients[i], outputs[i]) * c.y + ((floats(run[i]) - c.x) * c.z + c.w));
            }
            output[at] = run;
        }
    }
}
