// Max pooling. Along z are the planes, and vectors hold x and then y.

struct Pool {
    input: vec2u,
    output: vec2u,
    kernel: vec2u,
    stride: vec2u,
    padding: vec2u,
}

@group(0) @binding(0) var<uniform> pool: Pool;
@group(0) @binding(1) var<storage, read> source: array<f32>;
@group(0) @binding(2) var<storage, read> taps: array<u32>;
@group(0) @binding(3) var<storage, read_write> result: array<f32>;
@group(0) @binding(4) var<storage, read_write> taps_out: array<u32>;

const NO_TAP = 0xffffffffu;

struct Winner {
    value: f32,
    // Its place in the window, in row-major order.
    tap: u32,
}

// The first maximum or else, as in PyTorch, the last NaN. Positions in the padding wrap round, and
// so fail the same test as those past the end.
fn winner(id: vec3u) -> Winner {
    let corner = id.xy * pool.stride - pool.padding;
    var best = Winner(0.0, NO_TAP);
    for (var ky = 0u; ky < pool.kernel.y; ky++) {
        let y = corner.y + ky;
        if y < pool.input.y {
            let row = (id.z * pool.input.y + y) * pool.input.x;
            for (var kx = 0u; kx < pool.kernel.x; kx++) {
                let x = corner.x + kx;
                if x < pool.input.x {
                    let value = source[row + x];
                    let larger = (value > best.value) & !is_nan(word(best.value));
                    if larger | is_nan(word(value)) | (best.tap == NO_TAP) {
                        best = Winner(value, ky * pool.kernel.x + kx);
                    }
                }
            }
        }
    }
    return best;
}

fn output_index(plane: u32, x: u32, y: u32) -> u32 {
    return (plane * pool.output.y + y) * pool.output.x + x;
}

@compute @workgroup_size(16, 8)
fn forward(@builtin(global_invocation_id) id: vec3u) {
    if id.x < pool.output.x && id.y < pool.output.y {
        result[output_index(id.z, id.x, id.y)] = winner(id).value;
    }
}

@compute @workgroup_size(16, 8)
fn forward_with_taps(@builtin(global_invocation_id) id: vec3u) {
    if id.x < pool.output.x && id.y < pool.output.y {
        let best = winner(id);
        let index = output_index(id.z, id.x, id.y);
        result[index] = best.value;
        taps_out[index] = best.tap;
    }
}

// Each input gathers from the windows that it won. An invocation takes one stride's worth of a
// padded row, so that neighbours read neighbouring windows and nothing is divided for each column.
@compute @workgroup_size(16, 8)
fn backward(@builtin(global_invocation_id) id: vec3u) {
    if id.y >= pool.input.y {
        return;
    }
    let padded_y = id.y + pool.padding.y;
    let last_window_y = padded_y / pool.stride.y;
    let row = (id.z * pool.input.y + id.y) * pool.input.x;
    for (var phase = 0u; phase < pool.stride.x; phase++) {
        var sum = 0.0;
        var window_y = last_window_y;
        for (var ky = padded_y - window_y * pool.stride.y; ky < pool.kernel.y; ky += pool.stride.y) {
            var window_x = id.x;
            for (var kx = phase; kx < pool.kernel.x; kx += pool.stride.x) {
                if window_y < pool.output.y && window_x < pool.output.x {
                    let index = output_index(id.z, window_x, window_y);
                    sum += select(0.0, source[index], taps[index] == ky * pool.kernel.x + kx);
                }
                window_x--;
            }
            window_y--;
        }
        let x = id.x * pool.stride.x + phase - pool.padding.x;
        if x < pool.input.x {
            result[row + x] = sum;
        }
    }
}
