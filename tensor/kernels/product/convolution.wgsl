// What a convolution and its two gradients share. Each is a product, as product.wgsl asks, whose
// right operand is the patches of some images, read in place. Images are contiguous. The host
// routines, in src/ops/routines/convolution.rs, take the same params and bindings.
//
// A patch is numbered by its taps first and its channels last. So a run is some channels of one
// pixel, and takes one test for padding.

const ADD_BIAS = 1u;
const ADD_RESIDUAL = 2u;
const RELU = 4u;
const SCALE = 8u;

// Pairs are [height, width].
struct Convolution {
    batch: u32,
    groups: u32,
    // The channels of one group.
    inputs: u32,
    outputs: u32,
    input_size: vec2u,
    output_size: vec2u,
    kernel: vec2u,
    stride: vec2u,
    padding: vec2u,
    dilation: vec2u,
    // The strides within a filter. A host routine takes only contiguous filters.
    channel_stride: u32,
    tap_stride: u32,
    splits: u32,
    lanes: u32,
    tiles_across: u32,
    // The flags above. Only the forward pass has any.
    epilogue: u32,
}

@group(0) @binding(0) var<uniform> params: Convolution;

// Half a cache line. With more, an invocation would need a second cursor.
const VECTORS_SIDE_BY_SIDE = 4u;

fn area(size: vec2u) -> u32 {
    return size[0] * size[1];
}

fn padded(channels: u32, run: u32) -> u32 {
    return (channels + run - 1u) / run * run;
}

// The offset, row and column of a pixel in planes of `size`. Negative rows and columns wrap.
fn image_position(plane: u32, at: vec2u, size: vec2u) -> vec3u {
    return vec3((plane * size[0] + at[0]) * size[1] + at[1], at);
}

// The top left corner of the input's patch for an output pixel: an image, a row and a column.
fn patch_corner(group: u32, pixel: vec3u) -> vec3u {
    let plane = (pixel.x * params.groups + group) * params.inputs;
    return image_position(plane, pixel.yz * params.stride - params.padding, params.input_size);
}

// The displacement from that corner to the value that a weight multiplies. A weight is a row, a
// column and a channel of a filter.
fn patch_offset(weight: vec3u) -> vec3u {
    return image_position(weight.z, weight.xy * params.dilation, params.input_size);
}

fn filter_len() -> u32 {
    return params.inputs * area(params.kernel);
}

fn weight_offset(weight: vec3u) -> u32 {
    return (weight.x * params.kernel[1] + weight.y) * params.tap_stride + weight.z * params.channel_stride;
}

// The offset in the output's first channel of a pixel of `image`. Pixels are numbered across the batch.
fn output_pixel(pixel: u32, image: u32) -> u32 {
    return pixel + image * ((params.groups * params.outputs - 1u) * area(params.output_size));
}
