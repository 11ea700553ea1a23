// Elements as 32-bit words. NaN is detected from its bits, because a GPU may assume that there is
// none. `elements.rs` has the same for the host routines.

const FLOAT = 0u;
const SIGNED = 1u;
override KIND: u32 = FLOAT;

const SUM = 0u;
const MIN = 1u;
override OPERATION: u32 = SUM;

const SIGN = 0x80000000u;
const INFINITY = 0x7f800000u;

fn is_nan(bits: u32) -> bool {
    return (KIND == FLOAT) & ((bits & ~SIGN) > INFINITY);
}

// An unsigned number that sorts like the element. The two zeros are equal, and NaN is the largest.
fn ordered(bits: u32) -> u32 {
    if KIND == FLOAT {
        return select(select(SIGN + bits, 0u - bits, bits >= SIGN), ~0u, is_nan(bits));
    }
    return bits ^ select(0u, SIGN, KIND == SIGNED);
}

fn combine(a: u32, b: u32) -> u32 {
    if OPERATION == SUM {
        return select(a + b, bitcast<u32>(bitcast<f32>(a) + bitcast<f32>(b)), KIND == FLOAT);
    }
    let is_better = select((ordered(b) > ordered(a)), (ordered(b) < ordered(a)), OPERATION == MIN);
    return select(a, b, (is_better | is_nan(b)) & !is_nan(a));
}
