// Max pooling. The grid's z axis is the plane, and vectors hold x and then y.
//
// The entry points `in_pairs` are for the usual case, an even width and a stride of 2. Neighbours
// then touch neighbouring `vec2f`s, where they would otherwise gather and scatter.

struct Pool {
    input: vec2u,
    output: vec2u,
    kernel: vec2u,
    stride: vec2u,
    padding: vec2u,
    saves_argmax: u32,
}

@group(0) @binding(0) var<uniform> pool: Pool;
@group(0) @binding(1) var<storage, read> source: array<f32>;
@group(0) @binding(2) var<storage, read> source_pairs: array<vec2f>;
// Each maximum's position in its window, in row-major order.
@group(0) @binding(3) var<storage, read> argmax: array<u32>;
@group(0) @binding(4) var<storage, read_write> result: array<f32>;
@group(0) @binding(5) var<storage, read_write> result_pairs: array<vec2f>;
@group(0) @binding(6) var<storage, read_write> new_argmax: array<u32>;

const NO_TAP = 0xffffffffu;

fn input_row(plane: u32, y: u32) -> u32 {
    return (plane * pool.input.y + y) * pool.input.x;
}

fn output_index(plane: u32, x: u32, y: u32) -> u32 {
    return (plane * pool.output.y + y) * pool.output.x + x;
}

// Column `kx` of a window, in the row that starts at `row`.
fn fetch(row: u32, window: u32, kx: u32, in_pairs: bool) -> f32 {
    let first = row + kx - pool.padding.x;
    if in_pairs {
        let pair = source_pairs[u32(i32(first) >> 1u) + window];
        return select(pair.x, pair.y, (first & 1u) != 0u);
    }
    return source[first + window * pool.stride.x];
}

// Finds the first maximum or else, as in PyTorch, the last NaN. Positions in the padding wrap
// around, and so fail the same test as those past the end.
fn pool_window(id: vec3u, in_pairs: bool) {
    if id.x >= pool.output.x || id.y >= pool.output.y {
        return;
    }
    let corner = id.xy * pool.stride - pool.padding;
    var best = 0.0;
    var tap = NO_TAP;
    for (var ky = 0u; ky < pool.kernel.y; ky++) {
        if corner.y + ky < pool.input.y {
            let row = input_row(id.z, corner.y + ky);
            for (var kx = 0u; kx < pool.kernel.x; kx++) {
                if corner.x + kx < pool.input.x {
                    let value = fetch(row, id.x, kx, in_pairs);
                    let is_larger = (value > best) & !is_nan(word(best));
                    if is_larger | is_nan(word(value)) | (tap == NO_TAP) {
                        best = value;
                        tap = ky * pool.kernel.x + kx;
                    }
                }
            }
        }
    }
    let index = output_index(id.z, id.x, id.y);
    result[index] = best;
    if pool.saves_argmax != 0u {
        new_argmax[index] = tap;
    }
}

@compute @workgroup_size(16, 8)
fn max_pool(@builtin(global_invocation_id) id: vec3u) {
    pool_window(id, false);
}

@compute @workgroup_size(16, 8)
fn max_pool_in_pairs(@builtin(global_invocation_id) id: vec3u) {
    pool_window(id, true);
}

// An input's gradient, gathered from the windows whose maximum it was. An invocation takes one
// stride's worth of a row, so that neighbours read neighbouring windows, and this is its column
// `offset`.
fn gradient(id: vec3u, offset: u32) -> f32 {
    let padded = vec2u(offset, id.y) + pool.padding;
    let last = padded / pool.stride;
    let first_tap = padded - last * pool.stride;
    var sum = 0.0;
    var y = last.y;
    for (var ky = first_tap.y; ky < pool.kernel.y; ky += pool.stride.y) {
        var x = id.x + last.x;
        for (var kx = first_tap.x; kx < pool.kernel.x; kx += pool.stride.x) {
            if y < pool.output.y && x < pool.output.x {
                let index = output_index(id.z, x, y);
                sum += select(0.0, source[index], argmax[index] == ky * pool.kernel.x + kx);
            }
            x--;
        }
        y--;
    }
    return sum;
}

@compute @workgroup_size(16, 8)
fn max_pool_backward(@builtin(global_invocation_id) id: vec3u) {
    if id.x > (pool.input.x - 1u) / pool.stride.x || id.y >= pool.input.y {
        return;
    }
    for (var offset = 0u; offset < min(pool.stride.x, pool.input.x); offset++) {
        let x = id.x * pool.stride.x + offset;
        if x < pool.input.x {
            result[input_row(id.z, id.y) + x] = gradient(id, offset);
        }
    }
}

@compute @workgroup_size(16, 8)
fn max_pool_backward_in_pairs(@builtin(global_invocation_id) id: vec3u) {
    if id.x < pool.input.x / 2u && id.y < pool.input.y {
        result_pairs[input_row(id.z, id.y) / 2u + id.x] = vec2f(gradient(id, 0u), gradient(id, 1u));
    }
}
