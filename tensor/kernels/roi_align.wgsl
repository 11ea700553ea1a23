// RoIAlign as a separable filter: a bin is the sum, over the cells near it, of row weight times
// column weight times feature. `roi_align_weights` finds those weights, and both directions then read them.
// Features have their channels last, so that along x only the channel varies.

struct Shape {
    // Rows and columns, of a feature map and of a region's bins.
    cells: vec2u,
    bins: vec2u,
    images: u32,
    channels: u32,
    rois: u32,
}

struct Sampling {
    scale: f32,
    shift: f32,
    min_size: f32,
    // Along each axis of a bin. 0 is as many as the bin has cells, rounded up.
    samples: u32,
}

@group(0) @binding(0) var<uniform> shape: Shape;
@group(0) @binding(1) var<uniform> sampling: Sampling;
@group(0) @binding(2) var<storage, read> rois: array<f32>;
@group(0) @binding(3) var<storage, read_write> new_weights: array<f32>;
@group(0) @binding(4) var<storage, read_write> new_spans: array<vec2u>;
@group(0) @binding(5) var<storage, read> weights: array<f32>;
@group(0) @binding(6) var<storage, read> spans: array<vec2u>;
@group(0) @binding(7) var<storage, read> input: array<f32>;
@group(0) @binding(8) var<storage, read_write> output: array<f32>;

// The offset of a bin's weights. It has one for each cell along the axis.
fn weights_at(roi: u32, axis: u32, bin: u32) -> u32 {
    let sizes = shape.bins * shape.cells;
    return roi * (sizes.x + sizes.y) + axis * sizes.x + bin * select(shape.cells.x, shape.cells.y, axis == 1);
}

// The index of the range of cells that a bin touches. The whole region's range follows the last
// bin's.
fn span_at(roi: u32, axis: u32, bin: u32) -> u32 {
    return roi * (shape.bins.x + shape.bins.y + 2) + axis * (shape.bins.x + 1) + bin;
}

// Whether its magnitude is at most 1e30. The test is on the bits, because a GPU may assume that no
// float is infinite or NaN.
fn is_bounded(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffff) <= 0x7149f2ca;
}

// The ceiling of size / bins, even where division is inexact.
fn cells_in_bin(size: f32, bins: f32) -> f32 {
    let nearest = round(size / bins);
    return nearest + f32(nearest * bins < size);
}

// x is the region and y the axis. The tables start as zeros, which is a region that reads nothing.
@compute @workgroup_size(64)
fn roi_align_weights(@builtin(global_invocation_id) id: vec3u) {
    let roi = id.x;
    let axis = id.y;
    if roi >= shape.rois {
        return;
    }
    let image = rois[5 * roi];
    let is_whole = is_bounded(image) && image == floor(image);
    if !is_in_range(bitcast<u32>(select(-1, i32(image), is_whole)), shape.images) {
        return;
    }
    let ends = vec2(rois[5 * roi + 2 - axis], rois[5 * roi + 4 - axis]);
    let start = ends.x * sampling.scale - sampling.shift;
    let end = ends.y * sampling.scale - sampling.shift;
    if !(is_bounded(ends.x) & is_bounded(ends.y) & is_bounded(start) & is_bounded(end)) {
        return;
    }
    let cells = select(shape.cells.x, shape.cells.y, axis == 1);
    let bins = select(shape.bins.x, shape.bins.y, axis == 1);
    let size = max(end - start, sampling.min_size);
    let adapts = sampling.samples == 0;
    let samples = select(f32(sampling.samples), cells_in_bin(size, f32(bins)), adapts);
    if samples < 1 {
        return;
    }
    let stride = size / f32(bins) / samples;

    var whole = vec2u(cells, 0);
    for (var bin = 0u; bin < bins; bin++) {
        let origin = start + f32(bin) * (size / f32(bins));
        // A huge box has very many samples, but they are half a cell apart or more, so only a
        // bounded run of them can lie on the map.
        var first = 0.0;
        if adapts && samples > 1 {
            first = max(floor((-1 - origin) / stride) - 1, 0);
        }
        let max_count = select(samples, f32(2 * cells + 8), adapts);
        let count = u32(clamp(samples - first, 0, max_count));

        var span = vec2u(cells, 0);
        for (var i = 0u; i < count; i++) {
            let at = origin + (first + f32(i) + 0.5) * stride;
            if at >= -1 && at <= f32(cells) {
                let inside = clamp(at, 0, f32(cells - 1));
                let low = min(u32(inside), cells - 1);
                let high = min(low + 1, cells - 1);
                let share = inside - f32(low);
                new_weights[weights_at(roi, axis, bin) + low] += (1 - share) / samples;
                new_weights[weights_at(roi, axis, bin) + high] += share / samples;
                span = vec2u(min(span.x, low), max(span.y, high + 1));
            }
        }
        new_spans[span_at(roi, axis, bin)] = span;
        whole = vec2u(min(whole.x, span.x), max(whole.y, span.y));
    }
    new_spans[span_at(roi, axis, bins)] = whole;
}

// x is the channel, y the bin and z the region.
@compute @workgroup_size(64)
fn roi_align(@builtin(global_invocation_id) id: vec3u) {
    let roi = id.z;
    let bin = vec2u(id.y / shape.bins.y, id.y % shape.bins.y);
    let rows = spans[span_at(roi, 0, bin.x)];
    let columns = spans[span_at(roi, 1, bin.y)];
    let image = u32(rois[5 * roi]);
    if id.x >= shape.channels {
        return;
    }
    var sum = 0.0;
    for (var row = rows.x; row < rows.y; row++) {
        let row_weight = weights[weights_at(roi, 0, bin.x) + row];
        if row_weight != 0 {
            for (var column = columns.x; column < columns.y; column++) {
                let weight = row_weight * weights[weights_at(roi, 1, bin.y) + column];
                if weight != 0 {
                    let cell = (image * shape.cells.x + row) * shape.cells.y + column;
                    sum += weight * input[cell * shape.channels + id.x];
                }
            }
        }
    }
    output[(roi * shape.bins.x * shape.bins.y + id.y) * shape.channels + id.x] = sum;
}

// x is the channel, y the cell and z the image. Each cell gathers from the bins that read it.
@compute @workgroup_size(64)
fn roi_align_backward(@builtin(global_invocation_id) id: vec3u) {
    let cell = vec2u(id.y / shape.cells.y, id.y % shape.cells.y);
    if id.x >= shape.channels {
        return;
    }
    var sum = 0.0;
    for (var roi = 0u; roi < shape.rois; roi++) {
        if u32(rois[5 * roi]) != id.z {
            continue;
        }
        let rows = spans[span_at(roi, 0, shape.bins.x)];
        let columns = spans[span_at(roi, 1, shape.bins.y)];
        if cell.x < rows.x || cell.x >= rows.y || cell.y < columns.x || cell.y >= columns.y {
            continue;
        }
        for (var row = 0u; row < shape.bins.x; row++) {
            let row_weight = weights[weights_at(roi, 0, row) + cell.x];
            if row_weight != 0 {
                for (var column = 0u; column < shape.bins.y; column++) {
                    let weight = row_weight * weights[weights_at(roi, 1, column) + cell.y];
                    if weight != 0 {
                        let bin = (roi * shape.bins.x + row) * shape.bins.y + column;
                        sum += weight * input[bin * shape.channels + id.x];
                    }
                }
            }
        }
    }
    output[(id.z * shape.cells.x * shape.cells.y + id.y) * shape.channels + id.x] = sum;
}
