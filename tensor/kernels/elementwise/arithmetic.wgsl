// Operations of a few instructions, on 32-bit words. `kind` is the type of the operands.

fn op_copy(a: u32) -> u32 {
    return a;
}

fn op_select(condition: u32, yes: u32, no: u32) -> u32 {
    return select(no, yes, condition != 0u);
}

fn op_add(kind: u32, a: u32, b: u32) -> u32 {
    return select(a + b, word(float(a) + float(b)), kind == FLOAT);
}

fn op_subtract(kind: u32, a: u32, b: u32) -> u32 {
    return select(a - b, word(float(a) - float(b)), kind == FLOAT);
}

fn op_multiply(kind: u32, a: u32, b: u32) -> u32 {
    if kind == FLOAT {
        return word(float(a) * float(b));
    }
    return a * b;
}

fn op_multiply_add(kind: u32, a: u32, b: u32, c: u32) -> u32 {
    if kind == FLOAT {
        return word(fma(float(a), float(b), float(c)));
    }
    return a * b + c;
}

fn op_divide(a: u32, b: u32) -> u32 {
    return word(float(a) / float(b));
}

// NaN propagates, and a tie gives `a`.
fn op_maximum(kind: u32, a: u32, b: u32) -> u32 {
    return extreme(a, b, kind, 0u);
}

fn op_minimum(kind: u32, a: u32, b: u32) -> u32 {
    return extreme(a, b, kind, ~0u);
}

// The larger of two elements, or the smaller if `reverse` is all ones.
fn extreme(a: u32, b: u32, kind: u32, reverse: u32) -> u32 {
    var is_b = (ordered(b, kind) ^ reverse) > (ordered(a, kind) ^ reverse);
    if kind == FLOAT {
        is_b = (is_b | is_nan(b)) & !is_nan(a);
    }
    return select(a, b, is_b);
}

fn are_numbers(kind: u32, a: u32, b: u32) -> bool {
    return (kind != FLOAT) | !(is_nan(a) | is_nan(b));
}

fn op_equal(kind: u32, a: u32, b: u32) -> u32 {
    return u32(are_numbers(kind, a, b) & (ordered(a, kind) == ordered(b, kind)));
}

fn op_not_equal(kind: u32, a: u32, b: u32) -> u32 {
    return op_equal(kind, a, b) ^ 1u;
}

fn op_less(kind: u32, a: u32, b: u32) -> u32 {
    return u32(are_numbers(kind, a, b) & (ordered(a, kind) < ordered(b, kind)));
}

fn op_less_or_equal(kind: u32, a: u32, b: u32) -> u32 {
    return u32(are_numbers(kind, a, b) & (ordered(a, kind) <= ordered(b, kind)));
}

fn op_equal_or_both_nan(kind: u32, a: u32, b: u32) -> u32 {
    return op_equal(kind, a, b) | u32((kind == FLOAT) & is_nan(a) & is_nan(b));
}

fn op_and(a: u32, b: u32) -> u32 {
    return a & b;
}

fn op_or(a: u32, b: u32) -> u32 {
    return a | b;
}

fn op_xor(a: u32, b: u32) -> u32 {
    return a ^ b;
}

fn op_negate(kind: u32, a: u32) -> u32 {
    return select(0u - a, a ^ SIGN, kind == FLOAT);
}

fn op_abs(kind: u32, a: u32) -> u32 {
    return select(a, op_negate(kind, a), (kind != UNSIGNED) & (a >= SIGN));
}

fn op_sign(kind: u32, a: u32) -> u32 {
    if kind == FLOAT {
        return select((a & SIGN) | word(1.0), a, is_nan(a) | ((a & ~SIGN) == 0u));
    }
    return select(min(a, 1u), ~0u, (kind == SIGNED) & (a >= SIGN));
}

// Rounding must not change an integer, a float too large to have a fraction, or a NaN.
fn rounded(kind: u32, a: u32, result: f32) -> u32 {
    return select(word(result), a, (kind != FLOAT) | ((a & ~SIGN) >= word(0x1p23f)));
}

fn op_floor(kind: u32, a: u32) -> u32 {
    return rounded(kind, a, floor(float(a)));
}

fn op_ceil(kind: u32, a: u32) -> u32 {
    return rounded(kind, a, ceil(float(a)));
}

fn op_round(kind: u32, a: u32) -> u32 {
    return rounded(kind, a, round(float(a)));
}

fn op_trunc(kind: u32, a: u32) -> u32 {
    return rounded(kind, a, trunc(float(a)));
}

fn op_sqrt(a: u32) -> u32 {
    return select(select(word(sqrt(float(a))), a, (a == 0u) | (a >= INFINITY)), NAN, a > SIGN);
}

fn op_to_float(kind: u32, a: u32) -> u32 {
    return word(select(f32(a), f32(bitcast<i32>(a)), kind == SIGNED));
}

// WGSL saturates at the largest integer that is also a float, and leaves the result for NaN
// unspecified.
fn op_to_signed(a: u32) -> u32 {
    let finite = clamped(a, 0x1p32f);
    return select(select(u32(i32(finite)), ~SIGN, finite >= 0x1p31f), 0u, is_nan(a));
}

fn op_to_unsigned(a: u32) -> u32 {
    let finite = clamped(a, 0x1p32f);
    return select(select(u32(finite), ~0u, finite >= 0x1p32f), 0u, is_nan(a));
}

// ReLU's backward pass: `value` where `a` is above zero or NaN, and zero elsewhere. With `a` as the
// value it is the forward pass.
fn op_relu(a: u32, value: u32) -> u32 {
    return select(0u, value, (bitcast<i32>(a) > 0) | is_nan(a));
}

// The same with `value * slope` elsewhere. A slope of zero gives zero even for an infinity.
fn op_leaky_relu(a: u32, value: u32, slope: u32) -> u32 {
    let leaked = select(word(float(value) * float(slope)), 0u, slope == 0u);
    return select(leaked, value, (bitcast<i32>(a) > 0) | is_nan(a));
}
