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

// -2 ln(fraction), with 26 bits after the point.
fn squared_radius(fraction: u32) -> u32 {
    const TWICE_LN_2 = 93032640u;
    const HALF = 1u << 31u;
    const RECIPROCALS = array(
        HALF / 1, HALF / 2, HALF / 3, HALF / 4, HALF / 5, HALF / 6, HALF / 7, HALF / 8, HALF / 9, HALF / 10, HALF / 11,
        HALF / 12, HALF / 13, HALF / 14, HALF / 15, HALF / 16, HALF / 17, HALF / 18, HALF / 19, HALF / 20, HALF / 21, HALF / 22,
    );
    let halvings = countLeadingZeros(fraction | 1u);
    let gap = 0u - ((fraction | 1u) << halvings);
    var series = 0u;
    for (var k = 22u; k > 0u; k--) {
        series = multiply_high(gap, series + RECIPROCALS[k - 1u]);
    }
    return halvings * TWICE_LN_2 + (series >> 4u);
}

// `square` times 2^26 less the square of `root`, as its upper and lower words.
fn residual(square: u32, root: u32) -> vec2u {
    let low = root * root;
    return vec2((square >> 6u) - multiply_high(root, root) - u32((square << 26u) < low), (square << 26u) - low);
}

// The square root, rounded down, also with 26 bits after the point. Floats only supply a guess and a
// step of Newton's, after which integers settle the last place, so every device gives the same.
fn fixed_sqrt(square: u32) -> u32 {
    let estimate = max(sqrt(f32(square)) * 8192.0, 1.0);
    let guess = u32(estimate);
    let error = residual(square, guess);
    let scaled_error = f32(bitcast<i32>((error.x << 16u) | (error.y >> 16u))) * 65536.0 + f32(error.y & 0xffffu);
    let root = guess + u32(i32(floor(scaled_error / (2.0 * estimate))));
    let rest = bitcast<i32>(residual(square, root).y);
    return root - u32(rest < 0) + u32(rest > i32(2u * root));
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
