// Batch norm of contiguous (images, channels, pixels), with a residual and ReLU fused in. Each
// direction takes two passes: one for sums, and one to apply what follows from them.
//
// A workgroup has one channel of a block of images and pixels, so the channel's numbers are uniform.

const WIDTH = 64u;

struct Planes {
    images: u32,
    channels: u32,
    pixels: u32,
    // A workgroup's share of each.
    block_images: u32,
    block_pixels: u32,
    adds_residual: u32,
    // Forward, ReLU follows. Backward, `other` is the result of it, and gates the gradient.
    rectifies: u32,
}

@group(0) @binding(0) var<uniform> job: Planes;
@group(0) @binding(1) var<storage, read> input: array<f32>;
// Rows of one number for each channel. The first is its mean, or an estimate of that.
@group(0) @binding(2) var<storage, read> numbers: array<f32>;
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
    let pixels = min(vec2(group.x, group.x + 1u) * job.block_pixels, vec2(job.pixels));
    let images = min(vec2(group.z, group.z + 1u) * job.block_images, vec2(job.images));
    return Block(group.y, pixels.x + lane, pixels.y, images);
}

fn plane(block: Block, image: u32) -> u32 {
    return (image * job.channels + block.channel) * job.pixels;
}

fn number(block: Block, row: u32) -> f32 {
    return numbers[row * job.channels + block.channel];
}

fn gated_gradient(at: u32) -> f32 {
    if job.rectifies != 0u {
        return select(gradient[at], 0.0, bitcast<u32>(other[at]) == 0u);
    }
    return gradient[at];
}

// The result is (2, channels, each invocation of the channel).
fn store_sums(sums: vec2f, group: vec3u, groups: vec3u, lane: u32) {
    let row = groups.x * groups.z * WIDTH;
    let at = group.y * row + (group.z * groups.x + group.x) * WIDTH + lane;
    result[at] = sums.x;
    result[at + job.channels * row] = sums.y;
}

// The sums of the deviations from the estimate, and of their squares.
@compute @workgroup_size(WIDTH)
fn moments(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) lane: u32,
) {
    let block = block_of(group, lane);
    let estimate = number(block, 0u);
    var sums = vec2f();
    for (var image = block.images.x; image < block.images.y; image++) {
        for (var pixel = block.start; pixel < block.end; pixel += WIDTH) {
            let deviation = input[plane(block, image) + pixel] - estimate;
            sums += vec2(deviation, deviation * deviation);
        }
    }
    store_sums(sums, group, groups, lane);
}

// `numbers` has the mean, the gain and the bias.
@compute @workgroup_size(WIDTH)
fn normalise(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let block = block_of(group, lane);
    let given = vec3(number(block, 0u), number(block, 1u), number(block, 2u));
    for (var image = block.images.x; image < block.images.y; image++) {
        for (var pixel = block.start; pixel < block.end; pixel += WIDTH) {
            let at = plane(block, image) + pixel;
            var value = (input[at] - given.x) * given.y + given.z;
            if job.adds_residual != 0u {
                value += other[at];
            }
            result[at] = relu_if(value, job.rectifies != 0u);
        }
    }
}

// The sums of the gradient, and of the gradient times the deviation.
@compute @workgroup_size(WIDTH)
fn gradient_sums(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) lane: u32,
) {
    let block = block_of(group, lane);
    let mean = number(block, 0u);
    var sums = vec2f();
    for (var image = block.images.x; image < block.images.y; image++) {
        for (var pixel = block.start; pixel < block.end; pixel += WIDTH) {
            let at = plane(block, image) + pixel;
            sums += gated_gradient(at) * vec2(1.0, input[at] - mean);
        }
    }
    store_sums(sums, group, groups, lane);
}

// `numbers` has the mean, and then the factors of the gradient, of the deviation and of one.
@compute @workgroup_size(WIDTH)
fn input_gradient(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let block = block_of(group, lane);
    let given = vec4(number(block, 0u), number(block, 1u), number(block, 2u), number(block, 3u));
    for (var image = block.images.x; image < block.images.y; image++) {
        for (var pixel = block.start; pixel < block.end; pixel += WIDTH) {
            let at = plane(block, image) + pixel;
            result[at] = gated_gradient(at) * given.y + ((input[at] - given.x) * given.z + given.w);
        }
    }
}
