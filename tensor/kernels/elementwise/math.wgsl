// The math functions. WGSL's own are unspecified at zero, infinity and NaN, may overflow on the way
// to a finite result, and promise few digits for `sin`, `cos`, `pow`, and `log` near 1. So only its
// `exp` is used here, and non-finite values are passed and tested as bits.
//
// Generated kernels are compiled without contraction, so each `fma` is written out.

// `result`, or NaN if `a` is.
fn unless_nan(a: u32, result: u32) -> u32 {
    return select(result, NAN, is_nan(a));
}

// The polynomial with these coefficients, from the constant up.
fn cubic(x: f32, c: vec4f) -> f32 {
    return fma(fma(fma(c.w, x, c.z), x, c.y), x, c.x);
}

// Rounds towards zero. Dividing by zero gives `a`, as in WGSL.
fn op_quotient(kind: u32, a: u32, b: u32) -> u32 {
    let is_negative = vec2(kind == SIGNED) & (vec2(a, b) >= vec2(SIGN));
    let sizes = select(vec2(a, b), vec2u() - vec2(a, b), is_negative);
    let size = sizes.x / sizes.y;
    return select(size, 0u - size, is_negative.x != is_negative.y);
}

fn op_remainder(kind: u32, a: u32, b: u32) -> u32 {
    if kind == FLOAT {
        return float_remainder(a, b);
    }
    // `%` is undefined for negative numbers on some Vulkan drivers.
    return select(a - op_quotient(kind, a, b) * b, 0u, b == 0u);
}

fn exponential(a: u32) -> u32 {
    let x = clamped(a, 105.0);
    // Some processors are very slow to underflow, and masks make that common.
    let is_zero = x < -104.0;
    return select(select(word(exp(select(x, 0.0, is_zero))), 0u, is_zero), INFINITY, x > 88.72283);
}

fn op_exp(a: u32) -> u32 {
    return unless_nan(a, exponential(a));
}

// (exp(x) - 1 - x) / x^2, for x within 0.5 of zero.
fn exp_tail(x: f32) -> f32 {
    let tail = cubic(x, 1.0 / vec4(120.0, 720.0, 5040.0, 40320.0));
    return cubic(x, vec4(0.5, 1.0 / 6.0, 1.0 / 24.0, tail));
}

fn op_expm1(a: u32) -> u32 {
    let x = clamped(a, 1.0);
    let exp_x = exponential(a);
    let far = select(word(float(exp_x) - 1.0), INFINITY, exp_x == INFINITY);
    return unless_nan(a, select(far, word(fma(x * x, exp_tail(x), x)), abs(x) < 0.5));
}

fn op_tanh(a: u32) -> u32 {
    let x = 2.0 * clamped(a & ~SIGN, 10.0);
    let e = select(exp(x) - 1.0, fma(x * x, exp_tail(x), x), x < 0.5);
    return unless_nan(a, (a & SIGN) | word(select(e / (e + 2.0), 1.0, x > 18.2)));
}

fn op_sigmoid(a: u32) -> u32 {
    let small = float(exponential(a | SIGN));
    return unless_nan(a, word(select(small, 1.0, a < SIGN) / (1.0 + small)));
}

fn op_softplus(a: u32) -> u32 {
    let sum = float(select(a, 0u, a >= INFINITY)) + float(op_log1p(exponential(a | SIGN)));
    return unless_nan(a, select(word(sum), a, a == INFINITY));
}

// log(1 + f) for f from -0.293 to 0.414, by a minimax fit that is good to 3e-8 of the result.
fn log_near_one(f: f32) -> f32 {
    let tail = cubic(f, vec4(-0.16570508, 0.14917973, -0.14307521, 0.087348446));
    return fma(f * f, cubic(f, vec4(-0.4999999, 0.3333395, -0.25001755, fma(f, tail, 0.19962072))), f);
}

// A positive number as a power of two and a factor from 0.707 to 1.414.
fn split_exponent(a: u32) -> vec2f {
    // A subnormal is its bits times 2^-149. Arithmetic on it might flush it to zero.
    let is_subnormal = a < word(0x1p-126f);
    let normal = select(a, word(f32(a)), is_subnormal);
    let exponent = bitcast<i32>(normal - word(0.70710677)) >> 23u;
    return vec2(f32(exponent - select(0, 149, is_subnormal)), float(normal - (u32(exponent) << 23u)));
}

fn op_log(a: u32) -> u32 {
    let parts = split_exponent(a);
    let finite = word(fma(parts.x, 0.6931472, log_near_one(parts.y - 1.0)));
    return select(select(select(finite, INFINITY, a == INFINITY), NAN, a > INFINITY), SIGN | INFINITY, (a << 1u) == 0u);
}

fn op_log1p(a: u32) -> u32 {
    let x = clamped(a, 0x1.fffffep127f);
    let far = op_log(select(word(1.0 + x), a, a == INFINITY));
    return unless_nan(a, select(far, word(log_near_one(x)), (x > -0.29) & (x < 0.41)));
}

// The bits of 1 / (2 pi), from 32 places before the point.
const INVERSE_TWO_PI = array(0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u, 0x7f9458eau);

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
    let r = select(fma(distance.y, 0x1p-32f, distance.x) * 1.4629181e-9, abs(clamped(a, 1.0)), is_small);
    let s = r * r;
    let odd = fma(r * s, cubic(s, 1.0 / vec4(-6.0, 120.0, -5040.0, 362880.0)), r);
    let even = fma(s, cubic(s, 1.0 / vec4(-2.0, 24.0, -720.0, 40320.0)), 1.0);
    let quadrant = quarters + u32(is_cosine);
    let unsigned = select(word(odd) ^ select(0u, SIGN, is_before), word(even), (quadrant & 1u) != 0u);
    return select(unsigned ^ ((quadrant & 2u) << 30u) ^ select(a & SIGN, 0u, is_cosine), NAN, size >= INFINITY);
}

fn op_sin(a: u32) -> u32 {
    return sine(a, false);
}

fn op_cos(a: u32) -> u32 {
    return sine(a, true);
}

// erf(size) and exp(-size^2), for a size from 0 to 9. It is Taylor's series near zero, and elsewhere
// Abramowitz and Stegun's 7.1.26, good to 1.5e-7.
fn erf_and_slope(size: f32) -> vec2f {
    let s = size * size;
    let series = cubic(s, vec4(1.0, -1.0 / 3.0, 0.1, fma(s, fma(s, -1.0 / 1320.0, 1.0 / 216.0), -1.0 / 42.0)));
    let t = 1.0 / fma(0.3275911, size, 1.0);
    let fit = t * fma(t, cubic(t, vec4(-0.28449672, 1.4214138, -1.4531521, 1.0614054)), 0.2548296);
    let slope = exp(-s);
    return vec2(select(fma(-fit, slope, 1.0), 1.1283792 * size * series, size < 0.5), slope);
}

fn op_erf(a: u32) -> u32 {
    return unless_nan(a, (a & SIGN) | word(erf_and_slope(clamped(a & ~SIGN, 9.0)).x));
}

// The standard normal distribution function, and `a` times the density.
fn normal_distribution(a: u32) -> vec2f {
    let x = clamped(a, 12.0);
    let erf = erf_and_slope(abs(x) * 0.70710678);
    return vec2(fma(float((a & SIGN) | word(erf.x)), 0.5, 0.5), x * 0.39894228 * erf.y);
}

fn op_gelu(a: u32) -> u32 {
    return word(float(a) * normal_distribution(a).x);
}

fn op_gelu_backward(a: u32, gradient: u32) -> u32 {
    let terms = normal_distribution(a);
    return unless_nan(a, word(float(gradient) * (terms.x + terms.y)));
}

// The first 12 bits of the significand. The product of two such numbers is exact.
fn upper_half(x: f32) -> f32 {
    return float(word(x) & 0xfffff000u);
}

// The logarithm to base 2 of a positive number, as an upper half and the rest, together good to
// about 2^-30. It is the series of 2 atanh(s), where s = (f - 1) / (f + 1).
fn precise_log2(a: u32) -> vec2f {
    const TWICE_LOG2_E = 2.8853900817779268;
    const FACTOR_HIGH = 2.884765625;
    let parts = split_exponent(a);
    let f = parts.y;
    let sum_high = upper_half(f + 1.0);
    let sum_low = f - upper_half(sum_high - 1.0);
    let inverse = 1.0 / (f + 1.0);
    let s_high = upper_half((f - 1.0) * inverse);
    let s_low = fma(-s_high, sum_low, fma(-s_high, sum_high, f - 1.0)) * inverse;
    let s = s_high + s_low;
    let tail = fma(s * s, cubic(s * s, 1.0 / vec4(5.0, 7.0, 9.0, 11.0)), 1.0 / 3.0);
    let low = fma(s_high, TWICE_LOG2_E - FACTOR_HIGH, fma(s * s * s, tail, s_low) * TWICE_LOG2_E);
    let high = upper_half(fma(s_high, FACTOR_HIGH, parts.x) + low);
    return vec2(high, fma(s_high, FACTOR_HIGH, upper_half(parts.x - high)) + low);
}

// 2 to the power `high + low`. All errors but the last rounding add up to under half a unit in the
// last place, so a result that a float can hold is exact.
fn precise_exp2(high: f32, low: f32) -> u32 {
    const LN_2 = 0.6931471805599453;
    const LN_2_HIGH = 0.693115234375;
    let whole = round(clamp(high + low, -160.0, 160.0));
    let z_high = round(clamp((high - whole) + low, -1.0, 1.0) * 2048.0) / 2048.0;
    let z_low = clamp((high - (whole + z_high)) + low, -1.0, 1.0);
    let w_low = fma(z_high, LN_2 - LN_2_HIGH, z_low * LN_2);
    let w = fma(z_high, LN_2_HIGH, w_low);
    let leading = upper_half(fma(z_high, LN_2_HIGH, 1.0));
    let rest = fma(z_high, LN_2_HIGH, upper_half(1.0 - leading)) + fma(w * w, exp_tail(w), w_low);
    let factor = leading + rest;
    // Two steps reach the subnormal numbers too.
    let exponent = clamp(i32(whole), -152, 128);
    let scales = bitcast<vec2f>((vec2(exponent >> 1u, exponent - (exponent >> 1u)) + 127) << vec2(23u));
    let overflows = (whole > 128.0) | ((whole == 128.0) & (factor >= 1.0));
    return select(word(select(factor, 0.0, overflows | (whole < -152.0)) * scales.x * scales.y), INFINITY, overflows);
}

// As C's `pow`, and exact wherever a float can hold the result.
fn op_power(a: u32, b: u32) -> u32 {
    let base = a & ~SIGN;
    // Any larger exponent is even too, and overflows or underflows as this one does.
    let y = clamped(b, 0x1p60f);
    let is_whole = trunc(y) == y;
    var size: u32;
    // A few multiplications are much faster, where they can neither overflow nor underflow.
    if is_whole & (abs(y) <= 4.0) & ((base - word(0x1p-31f) < (62u << 23u)) | ((base == 0u) & (y > 0.0))) {
        let x = float(base);
        var product = select(x, x * x, abs(y) >= 2.0) * select(1.0, select(x, x * x, abs(y) == 4.0), abs(y) >= 3.0);
        if y < 0.0 {
            product = 1.0 / product;
        }
        size = word(product);
    } else {
        let logarithm = precise_log2(clamp(base, 1u, INFINITY - 1u));
        let y_high = upper_half(y);
        size = precise_exp2(y_high * logarithm.x, fma(y - y_high, logarithm.x, y * logarithm.y));
        size = select(size, select(0u, INFINITY, (base == 0u) == (b >= SIGN)), (base == 0u) | (base == INFINITY));
    }
    let is_odd = is_whole & (trunc(0.5 * y) != 0.5 * y);
    let has_no_root = (a > SIGN) & (base != INFINITY) & !is_whole;
    let result = select(size | select(0u, a & SIGN, is_odd), NAN, has_no_root | is_nan(a) | is_nan(b));
    return select(result, word(1.0), (a == word(1.0)) | ((b << 1u) == 0u));
}

// As C's `fmod`, exactly, by long division of the significands. WGSL's `%` rounds on the way.
fn float_remainder(a: u32, b: u32) -> u32 {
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
