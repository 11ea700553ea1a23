// Elements as 32-bit words. NaN is detected from its bits, because a GPU may assume that there is
// none.

const FLOAT = 0u;
const SIGNED = 1u;
const UNSIGNED = 2u;

const SIGN = 0x80000000u;
const INFINITY = 0x7f800000u;
const NAN = 0x7fc00000u;

fn float(bits: u32) -> f32 {
    return bitcast<f32>(bits);
}

fn word(x: f32) -> u32 {
    return bitcast<u32>(x);
}

fn is_nan(bits: u32) -> bool {
    return (bits & ~SIGN) > INFINITY;
}

// The float with its magnitude clamped to `limit`, so that arithmetic never sees an infinity or a
// NaN.
fn clamped(bits: u32, limit: f32) -> f32 {
    return float((bits & SIGN) | min(bits & ~SIGN, word(limit)));
}

// An unsigned key that sorts like the element, with the two zeros equal. NaN's key is unspecified.
fn ordered(bits: u32, kind: u32) -> u32 {
    if kind == FLOAT {
        return select(SIGN + bits, 0u - bits, bits >= SIGN);
    }
    return bits ^ select(0u, SIGN, kind == SIGNED);
}
