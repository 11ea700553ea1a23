// What a convolution and its two gradients share. Each is a product for tiles.wgsl and thin.wgsl
// whose right operand is the patches of some images, read in place. All tensors are contiguous. The
// host routines, in src/ops/routines/convolution.rs, take the same params and bindings.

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
    splits: u32,
    lanes: u32,
    // The flags above. Only the forward pass has any.
    epilogue: u32,
}

@group(0) @binding(0) var<uniform> params: Convolution;
@group(0) @binding(1) var<storage, read> left_values: array<f32>;
@group(0) @binding(2) var<storage, read> images: array<f32>;
@group(0) @binding(6) var<storage, read_write> result: array<f32>;
// The left operand again, as far as its last whole vector.
@group(0) @binding(7) var<storage, read> left_vectors: array<vec4f>;

fn area(size: vec2u) -> u32 {
    return size[0] * size[1];
}

// An index into planes of `size`, as the plane, the row and the column.
fn unravel(index: u32, size: vec2u) -> vec3u {
    let row = index / size[1];
    let plane = row / size[0];
    return vec3(plane, row - plane * size[0], index - row * size[1]);
}

// The offset, row and column of a pixel in planes of `size`. Negative rows and columns wrap.
fn image_position(plane: u32, at: vec2u, size: vec2u) -> vec3u {
    return vec3((plane * size[0] + at[0]) * size[1] + at[1], at);
}

// Padding reads as zero.
fn read_image(position: vec3u, size: vec2u) -> f32 {
    if (position.y < size[0]) & (position.z < size[1]) {
        return images[position.x];
    }
    return 0.0;
}

// The top left corner of the input's patch for an output pixel. Pixels are numbered across the
// batch.
fn patch_corner(group: u32, pixel: u32) -> vec3u {
    let at = unravel(pixel, params.output_size);
    let plane = (at.x * params.groups + group) * params.inputs;
    return image_position(plane, at.yz * params.stride - params.padding, params.input_size);
}

// The displacement from that corner to the value that a filter tap multiplies.
fn patch_tap(tap: u32) -> vec3u {
    let at = unravel(tap, params.kernel);
    return image_position(at.x, at.yz * params.dilation, params.input_size);
}

// The offset of that pixel in the output's first channel.
fn output_pixel(pixel: u32) -> u32 {
    let pixels = area(params.output_size);
    return pixel + pixel / pixels * (params.groups * params.outputs - 1u) * pixels;
}

fn read_left(position: vec3u) -> f32 {
    return left_values[position.x];
}

fn read_left_vector(position: vec3u) -> vec4f {
    return left_vectors[position.x / 4u];
}

// Never reached: patches overlap and start anywhere, so they are never aligned vectors.
fn read_right_vector(position: vec3u) -> vec4f {
    return vec4f();
}
