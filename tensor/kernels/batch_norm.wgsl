// Batch norm of contiguous (images, channels, pixels), with a residual and ReLU fused in. Each
// direction takes two passes: one computes per-channel sums, and one applies the statistics that
// they give.
//
// A workgroup has one channel of a block of images and pixels, so the channel's coefficients are
// uniform.

const WIDTH = 64u;

struct Params {
    images: u32,
    channels: u32,
    pixels: u32,
    // A workgroup's share of each.
    block_images: u32,
    block_pixels: u32,
    adds_residual: u32,
    // In the forward pass, whether to apply ReLU. In the backward pass, whether `other` is ReLU's
    // output, which masks the gradient.
    relu: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<f32>;
// Rows of one number for each channel. The first is its mean, or an estimate of that.
@group(0) @binding(2) var<storage, read> coefficients: array<f32>;
@group(0) @binding(3) var<storage, read> other: array<f32>;
@group(0) @binding(4) var<storage, read> gradient: array<f32>;
@group(0) @binding(5) var<storage, read_write> result: array<f32>;

struct Block {
    channel: u32,
    // In each image, the range of its plane. The invocation starts at its own pixel.
    start: u32,
    end: u32,
    images: vec2u,
}

fn block_of(group: vec3u, lane: u32) -> Block {
    let pixels = min(vec2(group.x, group.x + 1u) * params.block_pixels, vec2(params.pixels));
    let images = min(vec2(group.z, group.z + 1u) * params.block_images, vec2(params.images));
    return Block(group.y, pixels.x + lane, pixels.y, images);
}

fn plane(block: Block, image: u32) -> u32 {
    return (image * params.channels + block.channel) * params.pixels;
}

fn coefficient_at(block: Block, row: u32) -> f32 {
    return coefficients[row * params.channels + block.channel];
}

fn relu_backward(at: u32) -> f32 {
    if params.relu != 0u {
        return select(gradient[at], 0.0, bitcast<u32>(other[at]) == 0u);
    }
    return gradient[at];
}

// The result is (2, channels, each invocation of the channel).
fn store_sums(sums: vec2f, group: vec3u, groups: vec3u, lane: u32) {
    let row = groups.x * groups.z * WIDTH;
    let at = group.y * row + (group.z * groups.x + group.x) * WIDTH + lane;
    result[at] = sums.x;
    result[at + params.channels * row] = sums.y;
}

// The sums of the deviations from the estimate, and of their squares.
@compute @workgroup_size(WIDTH)
fn batch_norm_moments(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) lane: u32,
) {
    let block = block_of(group, lane);
    let estimate = coefficient_at(block, 0u);
    var sums = vec2f();
    for (var image = block.images.x; image < block.images.y; image++) {
        for (var pixel = block.start; pixel < block.end; pixel += WIDTH) {
            let deviation = input[plane(block, image) + pixel] - estimate;
            sums += vec2(deviation, deviation * deviation);
        }
    }
    store_sums(sums, group, groups, lane);
}

// `coefficients` has the mean, the gain and the bias.
@compute @workgroup_size(WIDTH)
fn batch_norm(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let block = block_of(group, lane);
    let c = vec3(coefficient_at(block, 0u), coefficient_at(block, 1u), coefficient_at(block, 2u));
    for (var image = block.images.x; image < block.images.y; image++) {
        for (var pixel = block.start; pixel < block.end; pixel += WIDTH) {
            let at = plane(block, image) + pixel;
            var value = (input[at] - c.x) * c.y + c.z;
            if params.adds_residual != 0u {
                value += other[at];
            }
            result[at] = relu_if(value, params.relu != 0u);
        }
    }
}

// The sums of the gradient, and of the gradient times the deviation.
@compute @workgroup_size(WIDTH)
fn batch_norm_gradient_sums(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) lane: u32,
) {
    let block = block_of(group, lane);
    let mean = coefficient_at(block, 0u);
    var sums = vec2f();
    for (var image = block.images.x; image < block.images.y; image++) {
        for (var pixel = block.start; pixel < block.end; pixel += WIDTH) {
            let at = plane(block, image) + pixel;
            sums += relu_backward(at) * vec2(1.0, input[at] - mean);
        }
    }
    store_sums(sums, group, groups, lane);
}

// `coefficients` has the mean, the gradient's factor, the deviation's factor and a constant term.
@compute @workgroup_size(WIDTH)
fn batch_norm_input_gradient(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let block = block_of(group, lane);
    let c = vec4(coefficient_at(block, 0u), coefficient_at(block, 1u), coefficient_at(block, 2u), coefficient_at(block, 3u));
    for (var image = block.images.x; image < block.images.y; image++) {
        for (var pixel = block.start; pixel < block.end; pixel += WIDTH) {
            let at = plane(block, image) + pixel;
            result[at] = relu_backward(at) * c.y + ((input[at] - c.x) * c.z + c.w);
        }
    }
}
