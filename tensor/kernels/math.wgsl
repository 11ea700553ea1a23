// The math functions. WGSL's own are unspecified at zero, infinity and NaN, may overflow on the way
// to a finite result, and promise few digits for `sin`, `cos`, and `log` near 1. So only its `exp`
// is used here, and non-finite values are passed and tested as bits.
// 1. So only `exp` is used here, and whatever is not finite is passed and tested as a word.

const EXP = 32u;
const EXPM1 = 33u;
const LOG = 34u;
const LOG1P = 35u;
const SIN = 36u;
const COS = 37u;
const TANH = 38u;
const SIGMOID = 39u;
const SOFTPLUS = 40u;
const ERF = 41u;
const POWER = 42u;
const REMAINDER = 43u;
const QUOTIENT = 44u;

fn apply_math(operation: u32, kind: u32, a: u32, b: u32) -> u32 {
    if kind != FLOAT {
        let quotient = integer_quotient(a, b, kind == SIGNED);
        // `%` is undefined for negative numbers on some Vulkan drivers.
        return select(select(a - quotient * b, 0u, b == 0u), quotient, operation == QUOTIENT);
    }
    var y: u32;
    switch operation {
        case EXP: { y = exponential(a); }
        case EXPM1: { y = expm1(a); }
        case LOG: { y = logarithm(a); }
        case LOG1P: { y = log1p(a); }
        case SIN, COS: { y = sine(a, operation == COS); }
        case TANH: {
            let size = abs(clamped(a, 10.0));
            let e = float(expm1(word(2.0 * size)));
            y = (a & SIGN) | word(select(e / (e + 2.0), 1.0, size > 9.1));
        }
        case SIGMOID: {
            let small = float(exponential(a | SIGN));
            y = word(select(small, 1.0, a < SIGN) / (1.0 + small));
        }
        case SOFTPLUS: {
            let sum = float(select(a, 0u, a >= INFINITY)) + float(log1p(exponential(a | SIGN)));
            y = select(word(sum), a, a == INFINITY);
        }
        case ERF: { y = erf(a); }
        case POWER: { return power(a, b); }
        default: { return remainder(a, b); }
    }
    return select(y, NAN, is_nan(a));
}

// Rounds towards zero. Dividing by zero gives `a`, as in WGSL.
fn integer_quotient(a: u32, b: u32, is_signed: bool) -> u32 {
    let is_negative = vec2(is_signed) & (vec2(a, b) >= vec2(SIGN));
    let sizes = select(vec2(a, b), vec2u() - vec2(a, b), is_negative);
    let size = sizes.x / sizes.y;
    return select(size, 0u - size, is_negative.x != is_negative.y);
}

fn exponential(a: u32) -> u32 {
    let x = clamped(a, 105.0);
    return select(select(word(exp(x)), 0u, x < -104.0), INFINITY, x > 88.72283);
}

fn expm1(a: u32) -> u32 {
    let x = clamped(a, 1.0);
    let tail = 1.0 / 120.0 + x * (1.0 / 720.0 + x * (1.0 / 5040.0 + x * (1.0 / 40320.0)));
    let series = x + x * x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * tail)));
    let exp_x = exponential(a);
    return select(select(word(float(exp_x) - 1.0), INFINITY, exp_x == INFINITY), word(series), abs(x) < 0.5);
}

// log(1 + f) for f from -0.293 to 0.414, by a minimax fit that is good to 3e-8 of the result.
fn log_near_one(f: f32) -> f32 {
    let tail = -0.16570508 + f * (0.14917973 + f * (-0.14307521 + f * 0.087348446));
    return f + f * f * (-0.4999999 + f * (0.3333395 + f * (-0.25001755 + f * (0.19962072 + f * tail))));
}

fn logarithm(a: u32) -> u32 {
    // A subnormal is its bits times 2^-149. Arithmetic on it might flush it to zero.
    let is_subnormal = a < word(0x1p-126f);
    let normal = select(a, word(f32(a)), is_subnormal);
    let exponent = bitcast<i32>(normal - word(0.70710677)) >> 23u;
    let rest = log_near_one(float(normal - (u32(exponent) << 23u)) - 1.0);
    let finite = word(f32(exponent - select(0, 149, is_subnormal)) * 0.6931472 + rest);
    return select(select(select(finite, INFINITY, a == INFINITY), NAN, a > INFINITY), SIGN | INFINITY, (a << 1u) == 0u);
}

fn log1p(a: u32) -> u32 {
    let x = clamped(a, 0x1.fffffep127f);
    let far = logarithm(select(word(1.0 + x), a, a == INFINITY));
    return select(far, word(log_near_one(x)), (x > -0.29) & (x < 0.41));
}

// The bits of 1 / (2 pi), from 32 places before the point.
const INVERSE_TWO_PI = array(0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u, 0x7f9458eau);

// The upper half of a 64-bit product.
fn multiply_high(a: u32, b: u32) -> u32 {
    let middle = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let other = (a & 0xffffu) * (b >> 16u) + (middle & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (middle >> 16u) + (other >> 16u);
}

// Reduces an angle of at least 0.5 modulo 2 pi, to a 64-bit fraction of a turn with its upper word
// first. This is Payne and Hanek's reduction. It uses integers, so fast math cannot break it.
fn reduce_angle(size: u32) -> vec2u {
    let significand = (size & 0x7fffffu) | 0x800000u;
    // Earlier bits of the constant give whole turns.
    let first = max(size >> 23u, 118u) - 118u;
    let at = first / 32u;
    let words = vec4(INVERSE_TWO_PI[at], INVERSE_TWO_PI[at + 1u], INVERSE_TWO_PI[at + 2u], INVERSE_TWO_PI[at + 3u]);
    let window = (words.xyz << vec3(first % 32u)) | ((words.yzw >> vec3(1u)) >> vec3(31u - first % 32u));
    let product = significand * window.y;
    let low = product + multiply_high(significand, window.z);
    return vec2(significand * window.x + multiply_high(significand, window.y) + u32(low < product), low);
}

fn sine(a: u32, is_cosine: bool) -> u32 {
    let size = a & ~SIGN;
    let is_small = size < word(0.78);
    let turn = reduce_angle(size);
    let quarters = select((turn.x + (1u << 29u)) >> 30u, 0u, is_small);
    // The distance from that quarter turn. Taking the magnitude before converting keeps a small
    // distance accurate.
    let high = turn.x - (quarters << 30u);
    let is_before = (high >= SIGN) & !is_small;
    let distance = vec2f(select(vec2(high, turn.y), ~vec2(high, turn.y), is_before));
    let r = select((distance.x + distance.y * 0x1p-32f) * 1.4629181e-9, abs(clamped(a, 1.0)), is_small);
    let s = r * r;
    let odd = r + r * s * (-1.0 / 6.0 + s * (1.0 / 120.0 + s * (-1.0 / 5040.0 + s * (1.0 / 362880.0))));
    let even = 1.0 + s * (-0.5 + s * (1.0 / 24.0 + s * (-1.0 / 720.0 + s * (1.0 / 40320.0))));
    let quadrant = quarters + u32(is_cosine);
    let unsigned = select(word(odd) ^ select(0u, SIGN, is_before), word(even), (quadrant & 1u) != 0u);
    return select(unsigned ^ ((quadrant & 2u) << 30u) ^ select(a & SIGN, 0u, is_cosine), NAN, size >= INFINITY);
}

// Taylor's series near zero, and elsewhere Abramowitz and Stegun's 7.1.26, good to 1.5e-7.
fn erf(a: u32) -> u32 {
    let size = abs(clamped(a, 10.0));
    let s = size * size;
    let series = 1.0 - s * (1.0 / 3.0 - s * (0.1 - s * (1.0 / 42.0 - s * (1.0 / 216.0 - s / 1320.0))));
    let t = 1.0 / (1.0 + 0.3275911 * size);
    let fit = t * (0.2548296 + t * (-0.28449672 + t * (1.4214138 + t * (-1.4531521 + t * 1.0614054))));
    return (a & SIGN) | word(select(1.0 - fit * exp(-s), 1.1283792 * size * series, size < 0.5));
}

// As C's `pow`. Small whole exponents multiply, so that 3 to the 2 is exactly 9.
fn power(a: u32, b: u32) -> u32 {
    let base = a & ~SIGN;
    // Any larger exponent is even too, and overflows or underflows as this one does.
    let y = clamped(b, 0x1p60f);
    let is_whole = trunc(y) == y;
    let exponent = y * float(logarithm(clamp(base, 1u, INFINITY - 1u)));
    var size: u32;
    if (base == 0u) | (base == INFINITY) {
        size = select(0u, INFINITY, (base == 0u) == (b >= SIGN));
    } else if is_whole & (abs(y) <= 16.0) & (abs(exponent) < 88.73) {
        var product = 1.0;
        var square = float(base);
        for (var bit = 1u; bit <= 16u; bit <<= 1u) {
            product = select(product, product * square, (u32(abs(y)) & bit) != 0u);
            square *= square;
        }
        size = word(select(product, 1.0 / product, y < 0.0));
    } else {
        size = exponential(word(exponent));
    }
    let is_odd = is_whole & (trunc(0.5 * y) != 0.5 * y);
    let has_no_root = (a > SIGN) & (base != INFINITY) & !is_whole;
    let result = select(size | select(0u, a & SIGN, is_odd), NAN, has_no_root | is_nan(a) | is_nan(b));
    return select(result, word(1.0), (a == word(1.0)) | ((b << 1u) == 0u));
}

// As C's `fmod`, exactly, by long division of the significands. WGSL's `%` rounds on the way.
fn remainder(a: u32, b: u32) -> u32 {
    let sizes = vec2(a, b) & vec2(~SIGN);
    if (sizes.x >= INFINITY) | (sizes.y == 0u) | is_nan(b) {
        return NAN;
    }
    if sizes.x < sizes.y {
        return a;
    }
    let exponents = max(sizes >> vec2(23u), vec2(1u)) - 1u;
    let significands = sizes - (exponents << vec2(23u));
    var rest = significands.x;
    var bits_left = exponents.x - exponents.y;
    loop {
        let bits = min(bits_left, 8u);
        rest = (rest << bits) % significands.y;
        bits_left -= bits;
        if bits_left == 0u {
            break;
        }
    }
    let shift = min(countLeadingZeros(rest) - 8u, exponents.y);
    return (a & SIGN) | select((rest << shift) + ((exponents.y - shift) << 23u), 0u, rest == 0u);
}
