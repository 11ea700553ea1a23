// Operations of a few instructions, on 32-bit elements of any type.

const COPY = 0u;
const SELECT = 1u;
const ADD = 2u;
const SUBTRACT = 3u;
const MULTIPLY = 4u;
const MULTIPLY_ADD = 5u;
const DIVIDE = 6u;
const MAXIMUM = 7u;
const MINIMUM = 8u;
const EQUAL = 9u;
const NOT_EQUAL = 10u;
const LESS = 11u;
const LESS_OR_EQUAL = 12u;
// Equal, or both NaN.
const EQUAL_OR_BOTH_NAN = 13u;
const AND = 14u;
const OR = 15u;
const XOR = 16u;
const NEGATE = 17u;
const ABS = 18u;
const SIGN_OF = 19u;
const FLOOR = 20u;
const CEIL = 21u;
const ROUND = 22u;
const TRUNC = 23u;
const SQRT = 24u;
const TO_FLOAT = 25u;
const TO_SIGNED = 26u;
const TO_UNSIGNED = 27u;
// Leaky ReLU's backward pass: `b` where `a` is above zero or NaN, and `b * c` elsewhere. With `a`
// equal to `b` it is the forward pass.
const RELU_BACKWARD = 28u;
// The first of the operations in math.wgsl.
const FIRST_MATH = 32u;

fn apply_arithmetic(operation: u32, kind: u32, a: u32, b: u32, c: u32) -> u32 {
    switch operation {
        case COPY: { return a; }
        case SELECT: { return select(c, b, a != 0u); }
        case MAXIMUM, MINIMUM: { return extreme(a, b, kind, select(0u, ~0u, operation == MINIMUM)); }
        case EQUAL, NOT_EQUAL, LESS, LESS_OR_EQUAL, EQUAL_OR_BOTH_NAN: { return u32(compare(operation, kind, a, b)); }
        case AND: { return a & b; }
        case OR: { return a | b; }
        case XOR: { return a ^ b; }
        default: {}
    }
    if kind == FLOAT {
        return float_arithmetic(operation, a, b, c);
    }
    return integer_arithmetic(operation, kind == SIGNED, a, b, c);
}

fn compare(operation: u32, kind: u32, a: u32, b: u32) -> bool {
    let x = ordered(a, kind);
    let y = ordered(b, kind);
    let are_numbers = (kind != FLOAT) | !(is_nan(a) | is_nan(b));
    switch operation {
        case EQUAL: { return are_numbers & (x == y); }
        case NOT_EQUAL: { return !are_numbers | (x != y); }
        case LESS: { return are_numbers & (x < y); }
        case LESS_OR_EQUAL: { return are_numbers & (x <= y); }
        default: { return select(is_nan(a) & is_nan(b), x == y, are_numbers); }
    }
}

fn float_arithmetic(operation: u32, a: u32, b: u32, c: u32) -> u32 {
    let x = float(a);
    let y = float(b);
    // Such a value is an integer, an infinity or a NaN, so rounding must not change it.
    let is_large = (a & ~SIGN) >= word(0x1p23f);
    switch operation {
        case ADD: { return word(x + y); }
        case SUBTRACT: { return word(x - y); }
        case MULTIPLY: { return word(x * y); }
        case MULTIPLY_ADD: { return word(x * y + float(c)); }
        case DIVIDE: { return word(x / y); }
        case RELU_BACKWARD: {
            // A slope of zero gives zero even for an infinity.
            let leaked = select(word(y * float(c)), 0u, c == 0u);
            return select(leaked, b, (bitcast<i32>(a) > 0) | is_nan(a));
        }
        case NEGATE: { return a ^ SIGN; }
        case ABS: { return a & ~SIGN; }
        case SIGN_OF: { return select((a & SIGN) | word(1.0), a, is_nan(a) | ((a & ~SIGN) == 0u)); }
        case FLOOR: { return select(word(floor(x)), a, is_large); }
        case CEIL: { return select(word(ceil(x)), a, is_large); }
        case ROUND: { return select(word(round(x)), a, is_large); }
        case TRUNC: { return select(word(trunc(x)), a, is_large); }
        case SQRT: { return select(select(word(sqrt(x)), a, (a == 0u) | (a >= INFINITY)), NAN, a > SIGN); }
        // WGSL saturates at the largest integer that is also a float, and leaves the result for NaN
        // unspecified.
        case TO_SIGNED: {
            let finite = clamped(a, 0x1p32f);
            return select(select(u32(i32(finite)), ~SIGN, finite >= 0x1p31f), 0u, is_nan(a));
        }
        default: {
            let finite = clamped(a, 0x1p32f);
            return select(select(u32(finite), ~0u, finite >= 0x1p32f), 0u, is_nan(a));
        }
    }
}

fn integer_arithmetic(operation: u32, is_signed: bool, a: u32, b: u32, c: u32) -> u32 {
    let is_negative = is_signed & (a >= SIGN);
    switch operation {
        case ADD: { return a + b; }
        case SUBTRACT: { return a - b; }
        case MULTIPLY: { return a * b; }
        case MULTIPLY_ADD: { return a * b + c; }
        case NEGATE: { return 0u - a; }
        case ABS: { return select(a, 0u - a, is_negative); }
        case SIGN_OF: { return select(min(a, 1u), ~0u, is_negative); }
        case TO_FLOAT: { return word(select(f32(a), f32(bitcast<i32>(a)), is_signed)); }
        default: { return a; }
    }
}
