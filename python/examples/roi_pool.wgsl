// RoI pooling, as in Fast R-CNN: cuts each box into a grid of bins, and keeps each bin's maximum.
// Both kernels have one invocation for each element of the output.

struct Sizes {
    images: i32,
    channels: u32,
    image: vec2i, // width and height
    bins: vec2u,  // columns and rows
}

@group(0) @binding(0) var<uniform> sizes: Sizes;
@group(0) @binding(1) var<uniform> spatial_scale: f32;
@group(0) @binding(2) var<storage> features: array<f32>;
// Five numbers for each box: its image, then its left, top, right and bottom.
@group(0) @binding(3) var<storage> rois: array<f32>;
@group(0) @binding(4) var<storage, read_write> pooled: array<f32>;
// Where in `features` each maximum is, or -1 if there is none.
@group(0) @binding(5) var<storage, read_write> argmax: array<i32>;
@group(0) @binding(6) var<storage> grad_pooled: array<f32>;
@group(0) @binding(7) var<storage, read_write> grad_features: array<atomic<f32>>;

const LOWEST = -0x1.fffffep+127f;

// The pixel nearest to a corner. Halves go away from zero, where WGSL's `round` would go to even.
fn pixel(at: u32) -> vec2i {
    let halves = vec2i(2 * (vec2(rois[at], rois[at + 1]) * spatial_scale));
    return halves - halves / 2;
}

@compute @workgroup_size(256)
fn forward(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&pooled) {
        return;
    }
    let bin = vec2(id.x, id.x / sizes.bins.x) % sizes.bins;
    let plane = id.x / (sizes.bins.x * sizes.bins.y);
    let channel = plane % sizes.channels;
    let roi = 5 * (plane / sizes.channels);

    // A box includes its last pixel, and one that is inside out is one pixel wide.
    let corner = pixel(roi + 1);
    let bin_size = vec2f(max(pixel(roi + 3) - corner + 1, vec2(1))) / vec2f(sizes.bins);
    let start = clamp(corner + vec2i(floor(vec2f(bin) * bin_size)), vec2(0), sizes.image);
    let end = clamp(corner + vec2i(ceil(vec2f(bin + 1) * bin_size)), vec2(0), sizes.image);

    let image = i32(rois[roi]);
    var best = 0.0;
    var best_at = -1;
    if all(start < end) && image >= 0 && image < sizes.images {
        best = LOWEST;
        let first_row = (image * i32(sizes.channels) + i32(channel)) * sizes.image.y;
        for (var y = start.y; y < end.y; y++) {
            for (var x = start.x; x < end.x; x++) {
                let at = (first_row + y) * sizes.image.x + x;
                // The first of equal values wins.
                if features[at] > best {
                    best = features[at];
                    best_at = at;
                }
            }
        }
    }
    pooled[id.x] = best;
    argmax[id.x] = best_at;
}

// Bins overlap, and so do boxes, so several invocations can add to one pixel.
@compute @workgroup_size(256)
fn backward(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&argmax) && argmax[id.x] >= 0 {
        atomicAdd(&grad_features[argmax[id.x]], grad_pooled[id.x]);
    }
}
