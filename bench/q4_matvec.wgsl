// Language models: a matrix of 4-bit weights times a vector. A workgroup takes one row of n blocks.

// 32 weights, each `scale * (nibble - 8)`. Byte i has weight i in its low half, and weight i + 16 in its high half.
struct Block {
    scale: f32,
    quants: array<u32, 4>,
}

@group(0) @binding(0) var<storage, read> weights: array<Block>;
@group(0) @binding(1) var<storage, read> x: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> n: u32;

const THREADS = 64u;

var<workgroup> partial: array<f32, THREADS>;

fn low_nibbles(word: u32) -> vec4f {
    return vec4f((vec4u(word) >> vec4u(0, 8, 16, 24)) & vec4u(0xf)) - 8.0;
}

@compute @workgroup_size(THREADS)
fn q4_matvec(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    var sum = 0.0;
    for (var column = lane; column < n; column += THREADS) {
        let block = group.x * n + column;
        var unscaled = 0.0;
        for (var i = 0u; i < 4u; i++) {
            let word = weights[block].quants[i];
            unscaled += dot(low_nibbles(word), x[8u * column + i]);
            unscaled += dot(low_nibbles(word >> 4u), x[8u * column + i + 4u]);
        }
        sum += weights[block].scale * unscaled;
    }
    partial[lane] = sum;
    workgroupBarrier();
    for (var stride = THREADS / 2u; stride > 0u; stride >>= 1u) {
        if lane < stride {
            partial[lane] += partial[lane + stride];
        }
        workgroupBarrier();
    }
    if lane == 0u {
        y[group.x] = partial[0];
    }
}
