// Indexes that are all in range, and that a compiler may or may not take for consecutive.

const SIZE = 40u;

@group(0) @binding(0) var<uniform> three: u32;
@group(0) @binding(1) var<storage> input: array<u32>;
@group(0) @binding(2) var<storage, read_write> output: array<u32>;
@group(0) @binding(3) var<storage, read_write> quads: array<vec4u>;
@group(0) @binding(4) var<storage, read_write> pairs: array<vec2u>;

@compute @workgroup_size(SIZE)
fn strides(@builtin(local_invocation_index) i: u32) {
    output[SIZE - 1 - i] = input[i * 2];
    output[SIZE + i] = input[200 - i] + input[(i << 2) + 1] * 256;
    output[SIZE * 2 + i * 2] = input[i * three] + input[i / 2] * 256;
    output[SIZE * 2 + i * 2 + 1] = input[i * 3 - i - i] + input[(i + 9) - i] * 256;
    output[SIZE * 4 + i] = input[(i + 0xfffffff0) + three * 7] + input[i * 0x80000000 * 2 + i] * 256;
}

@compute @workgroup_size(SIZE)
fn merges(@builtin(local_invocation_index) i: u32) {
    output[i] = input[select(i, i + 50, three == 3)] + input[select(i, i * 2, three == 3)] * 256;
    var at = i;
    if (i & 2) == 0 { at = i + 7; }
    output[SIZE + i] = input[at];
    var walker = i;
    while walker < 50 { walker += three * 5; }
    output[SIZE * 2 + i] = input[walker];
    var doubled = i;
    for (var turn = 1u; turn < three; turn++) { doubled *= 2; }
    output[SIZE * 3 + i] = input[doubled];
    output[SIZE * 4 + i] = input[min(i + 20, 45u)] + input[(i + 3) & 31] * 256;
}

// Stores to part of an element leave the rest alone, up to the buffer's very last word.
@compute @workgroup_size(SIZE)
fn components(@builtin(local_invocation_index) i: u32) {
    if i < arrayLength(&quads) {
        quads[i].w = quads[i].y + pairs[i].y;
        if (i & 1) == 0 { quads[i].x = 1; }
        quads[i][three - 1] = 2;
        pairs[i][i & 1] = 3;
    }
}
