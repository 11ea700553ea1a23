// Built-in functions of constants. Every result is exact.

@group(0) @binding(0) var<storage, read_write> reals: array<f32>;
@group(0) @binding(1) var<storage, read_write> words: array<u32>;

// These come before what they use.
const STEP = smoothstep(LOW, 8.0, mix(LOW, 8, 0.5));
const LOW = 0;
const TURN = transpose(mat2x3(1, 2, 3, 4, 5, 6));
const PARTS = modf(vec2(-2.25, 7.5));
const SPLIT = frexp(48.0);

@compute @workgroup_size(1)
fn floats() {
    let middle = mix(0.0, 10.0, 0.5);
    const LOW = 2f;
    var parts = PARTS;
    var all = array(
        middle,
        10 * smoothstep(0.0, 8.0, 4.0),
        STEP,
        mix(vec2(LOW, 4), vec2(10), 0.25).y,
        // Only an abstract float holds the steps between.
        ldexp(mix(1e300, 3e300, 0.5) / 1e300, 3),
        (mix(1.0, 2.0, 1.0 / 1073741824) - 1) * 1073741824,
        TURN[2].x,
        determinant(mat3x3(2, 0, 1, 1, 3, 2, 1, 1, 4)),
        PARTS.fract.x,
        parts.whole.y,
        SPLIT.fract * SPLIT.exp,
        QUANTISED,
        UNPACKED.x,
        UNPACKED.w,
        HALVES.y,
        LEAST_NORMAL * 0x1p126f,
    );
    for (var i = 0; i < 16; i++) { reals[i] = all[i]; }
}

const QUANTISED = quantizeToF16(2049.25);
const UNPACKED = unpack4x8snorm(0x8000007fu);
const HALVES = unpack2x16float(0xc1003c00);
const LEAST_NORMAL = bitcast<f32>(0x00800000);

alias Bits = vec2u;
const ONE = bitcast<i32>(1.0f);
const BITS = bitcast<Bits>(vec2(-2.0, 0.5));
const PACKED = array(
    pack4x8unorm(vec4(0, 1, 0.5, 7)),
    pack4x8snorm(vec4(-1, 1, -9, 0)),
    pack2x16unorm(vec2(1, 0.25)),
    pack2x16snorm(vec2(-1, 0.5)),
    pack2x16float(vec2(1, -2.5)),
    pack4xI8(vec4(-1, 2, 259, -128)),
    pack4xI8Clamp(vec4(-200, 2, 259, -1)),
    pack4xU8Clamp(vec4(1, 256, 3, 4)),
);
var<private> sized: array<u32, unpack4xU8(0x00000300).y>;
override SIGN = bitcast<u32>(bitcast<i32>(0x80000000u));

@compute @workgroup_size(bitcast<u32>(1i))
fn bits() {
    for (var i = 0; i < 8; i++) { words[i] = PACKED[i]; }
    const BYTES = unpack4xI8(0x000000feu);
    sized = array(u32(ONE), BITS.x, BITS.y);
    for (var i = 0; i < 3; i++) { words[8 + i] = sized[i]; }
    words[11] = SIGN;
    switch BYTES.x + i32(words[11] & 1) {
        case bitcast<i32>(0xfffffffeu): { words[12] = 1; }
        default: { words[12] = 0; }
    }
}

override SHARE = 0.25;

@compute @workgroup_size(1)
fn of_overrides() {
    var pair = vec2(mix(4.0, 8.0, SHARE), 1);
    var word = bitcast<u32>(SHARE);
    pair.y += bitcast<f32>(word);
    reals[0] = pair.x;
    reals[1] = pair.y;
}
