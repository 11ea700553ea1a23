// Operations of many instructions. WGSL leaves its own functions open at zero, infinity and NaN, and
// lets them overflow on the way to a finite result, so each of those is spelled out here.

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

fn function_of(operation: u32, kind: u32, a: u32, b: u32) -> u32 {
    if kind != FLOAT {
        let quotient = integer_quotient(a, b, kind == SIGNED);
        // `%` is undefined for negative numbers on some Vulkan drivers.
        return select(select(a - quotient * b, 0u, b == 0u), quotient, operation == QUOTIENT);
    }
    let x = float(a);
    var y: f32;
    switch operation {
        case EXP: { y = exponential(x); }
        case EXPM1: { y = expm1(x); }
        case LOG: { y = logarithm(x); }
        case LOG1P: { y = log1p(x); }
        case SIN: { y = select(sin(within_a_turn(x)), float(NAN), is_infinite(x)); }
        case COS: { y = select(cos(within_a_turn(x)), float(NAN), is_infinite(x)); }
        case TANH: {
            let grown = expm1(2.0 * min(abs(x), 10.0));
            y = with_sign_of(x, select(grown / (grown + 2.0), 1.0, abs(x) > 9.1));
        }
        case SIGMOID: {
            let small = exponential(-abs(x));
            y = select(small, 1.0, x >= 0.0) / (1.0 + small);
        }
        case SOFTPLUS: { y = max(x, 0.0) + log1p(exponential(-abs(x))); }
        case ERF: { y = erf(x); }
        case POWER: { return power(a, b); }
        default: { return remainder(a, b); }
    }
    return select(word(y), NAN, is_nan(a));
}

// Rounds towards zero. Dividing by zero gives `a`, as in WGSL.
fn integer_quotient(a: u32, b: u32, is_signed: bool) -> u32 {
    let is_negative = vec2(is_signed) & (vec2(a, b) >= vec2(SIGN));
    let sizes = select(vec2(a, b), vec2u() - vec2(a, b), is_negative);
    let size = sizes.x / sizes.y;
    return select(size, 0u - size, is_negative.x != is_negative.y);
}

fn is_infinite(x: f32) -> bool {
    return (word(x) & ~SIGN) == INFINITY;
}

fn with_sign_of(x: f32, size: f32) -> f32 {
    return float((word(x) & SIGN) | word(size));
}

fn exponential(x: f32) -> f32 {
    return select(select(exp(x), 0.0, x < -104.0), float(INFINITY), x > 88.72283);
}

fn expm1(x: f32) -> f32 {
    let tail = 1.0 / 120.0 + x * (1.0 / 720.0 + x * (1.0 / 5040.0 + x * (1.0 / 40320.0)));
    let series = x + x * x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * tail)));
    return select(exponential(x) - 1.0, series, abs(x) < 0.5);
}

fn logarithm(x: f32) -> f32 {
    let bits = word(x);
    let of_positive = select(word(log(x)), INFINITY, bits == INFINITY);
    return float(select(select(of_positive, NAN, bits > INFINITY), SIGN | INFINITY, (bits << 1u) == 0u));
}

fn log1p(x: f32) -> f32 {
    let s = x / (2.0 + x);
    let t = s * s;
    let series = 2.0 * s * (1.0 + t * (1.0 / 3.0 + t * (0.2 + t * (1.0 / 7.0 + t * (1.0 / 9.0)))));
    return select(logarithm(1.0 + x), series, (x > -0.33) & (x < 0.5));
}

// GPUs are accurate only between -pi and pi. A turn is taken off in three parts, the first two so
// short that their multiples are exact.
fn within_a_turn(x: f32) -> f32 {
    let turns = select(round(x * 0.15915494), 0.0, abs(x) > 5e4);
    return fma(turns, -3.019916e-7, fma(turns, -0.0019350052, fma(turns, -6.28125, x)));
}

// Taylor's series near zero, and elsewhere Abramowitz and Stegun's 7.1.26, good to 1.5e-7.
fn erf(x: f32) -> f32 {
    let size = min(abs(x), 10.0);
    let s = size * size;
    let series = 1.0 - s * (1.0 / 3.0 - s * (0.1 - s * (1.0 / 42.0 - s * (1.0 / 216.0 - s / 1320.0))));
    let t = 1.0 / (1.0 + 0.3275911 * size);
    let fit = t * (0.2548296 + t * (-0.28449672 + t * (1.4214138 + t * (-1.4531521 + t * 1.0614054))));
    return with_sign_of(x, select(1.0 - fit * exp(-s), 1.1283792 * size * series, size < 0.5));
}

// As C's `pow`. Small whole exponents multiply, so that 3 to the 2 is exactly 9.
fn power(a: u32, b: u32) -> u32 {
    let base = float(a & ~SIGN);
    let y = float(b);
    let is_whole = trunc(y) == y;
    var size = 1.0;
    if is_whole & (abs(y) <= 16.0) {
        var square = base;
        for (var bit = 1u; bit <= 16u; bit <<= 1u) {
            size = select(size, size * square, (u32(abs(y)) & bit) != 0u);
            square *= square;
        }
        size = select(size, 1.0 / size, y < 0.0);
    } else if base != 1.0 {
        size = exponential(y * logarithm(base));
    }
    let is_odd = is_whole & (trunc(0.5 * y) != 0.5 * y);
    let has_no_root = (a > SIGN) & !is_infinite(base) & !is_whole;
    let result = select(word(size) | select(0u, a & SIGN, is_odd), NAN, has_no_root | is_nan(a) | is_nan(b));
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
