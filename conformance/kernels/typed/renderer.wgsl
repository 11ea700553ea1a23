// One entry point that runs, among some that cannot.
override RADIUS: i32;

@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var smoothly: sampler;
@group(0) @binding(2) var blurred: texture_storage_2d<rgba8unorm, write>;
@group(0) @binding(3) var<storage, read_write> heights: array<u32>;

fn texel(at: vec2i) -> vec4f {
    return textureLoad(picture, at + RADIUS, 0);
}

@compute @workgroup_size(8, 8)
fn blur(@builtin(global_invocation_id) id: vec3u) {
    textureStore(blurred, id.xy, texel(vec2i(id.xy)));
}

@compute @workgroup_size(4)
fn raise(@builtin(global_invocation_id) id: vec3u) {
    heights[id.x] += id.x;
}

@vertex
fn place(@location(0) position: vec4f) -> @builtin(position) vec4f {
    return position;
}

@fragment
fn shade(@location(0) uv: vec2f) -> @location(0) vec4f {
    return textureSample(picture, smoothly, uv);
}
