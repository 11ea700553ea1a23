// Random numbers as a function of a key and the element's index. Everything is done in integers,
// because floats round differently from one device to the next.

const UNIFORM = 0u;
const NORMAL = 1u;
const BELOW = 2u;
// Uniform from -1 to 1.
const CENTRED = 3u;

struct Draw {
    key: vec2u,
    distribution: u32,
    bound: u32,
    // Multiplies a float, with one rounding.
    scale: f32,
}

@group(0) @binding(0) var<uniform> draw: Draw;
@group(0) @binding(1) var<storage, read_write> output: array<u32>;

fn four_rounds(state: vec2u, rotations: vec4u) -> vec2u {
    var x = state;
    for (var i = 0; i < 4; i++) {
        x.x += x.y;
        x.y = ((x.y << rotations[i]) | (x.y >> (32u - rotations[i]))) ^ x.x;
    }
    return x;
}

// Threefry-2x32 with 20 rounds (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3").
fn threefry(key: vec2u, counter: vec2u) -> vec2u {
    const EVEN = vec4u(13, 15, 26, 6);
    const ODD = vec4u(17, 29, 16, 24);
    let parity = key.x ^ key.y ^ 0x1bd11bdau;
    var x = four_rounds(counter + key, EVEN) + vec2(key.y, parity + 1u);
    x = four_rounds(x, ODD) + vec2(parity, key.x + 2u);
    x = four_rounds(x, EVEN) + vec2(key.x, key.y + 3u);
    x = four_rounds(x, ODD) + vec2(key.y, parity + 4u);
    return four_rounds(x, EVEN) + vec2(parity, key.x + 5u);
}

// The high word of the product. For a fraction of 32 bits, that is multiplying by it.
fn multiply_high(a: u32, b: u32) -> u32 {
    let middle = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let carry = (middle & 0xffffu) + (a & 0xffffu) * (b >> 16u);
    return (a >> 16u) * (b >> 16u) + (middle >> 16u) + (carry >> 16u);
}

// -2 ln(fraction), with 26 bits after the point.
fn squared_radius(fraction: u32) -> u32 {
    const TWICE_LN_2 = 93032640u;
    let halvings = countLeadingZeros(fraction | 1u);
    let gap = 0u - ((fraction | 1u) << halvings);
    var series = 0u;
    for (var k = 22u; k > 0u; k--) {
        series = multiply_high(gap, series + (1u << 31u) / k);
    }
    return halvings * TWICE_LN_2 + (series >> 4u);
}

// The square root, digit by digit, also with 26 bits after the point.
fn fixed_sqrt(square: u32) -> u32 {
    var digits = square;
    var rest = 0u;
    var result = 0u;
    for (var i = 0; i < 29; i++) {
        rest = (rest << 2u) | (digits >> 30u);
        digits <<= 2u;
        let trial = (result << 2u) | 1u;
        result = (result << 1u) | u32(rest >= trial);
        rest -= select(0u, trial, rest >= trial);
    }
    return result;
}

// The cosine of this fraction of a right angle, with 30 bits after the point.
fn fixed_cos(fraction: u32) -> u32 {
    // Taylor's series: the powers of pi / 2 over their factorials.
    const TERMS = array<u32, 7>(1073741824, 1324675879, 272375560, 22401992, 987048, 27060, 506);
    let square = multiply_high(fraction, fraction);
    var sum = 0u;
    for (var k = 6; k >= 0; k--) {
        sum = TERMS[k] - min(TERMS[k], multiply_high(square, sum));
    }
    return sum;
}

fn scaled(value: f32) -> u32 {
    return bitcast<u32>(value * draw.scale);
}

@compute @workgroup_size(256)
fn random(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&output) {
        return;
    }
    let bits = threefry(draw.key, vec2(id.x, 0u));
    switch draw.distribution {
        case UNIFORM, CENTRED: {
            let steps = select(bits.x >> 8u, (bits.x >> 8u) * 2u - (1u << 24u), draw.distribution == CENTRED);
            output[id.x] = scaled(f32(i32(steps)) * 0x1p-24f);
        }
        case NORMAL: {
            // The Box-Muller transform, truncated to the 24 bits that a float holds exactly.
            let size = multiply_high(fixed_sqrt(squared_radius(bits.x)), fixed_cos(bits.y << 1u)) >> 3u;
            output[id.x] = scaled(f32(size) * 0x1p-21f) ^ (bits.y & 0x80000000u);
        }
        default: {
            // The bound times a fraction of 64 bits.
            let low = bits.x * draw.bound;
            output[id.x] = multiply_high(bits.x, draw.bound) + u32(low + multiply_high(bits.y, draw.bound) < low);
        }
    }
}
