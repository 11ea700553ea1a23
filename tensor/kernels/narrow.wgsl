// The types that are packed several to a word, the first in the lowest bits. `widen_T` takes an
// element from the low bits of a word, and gives the bits of an `f32`, or a `u32` for `u8`. `narrow_T`
// rounds those to the nearest element, with ties to even and overflow to infinity.

// Whether the built-ins for `f16` follow IEEE 754. WGSL leaves their rounding, their subnormals and
// their overflow open.
override IEEE_F16 = false;

fn widen_f16(bits: u32) -> u32 {
    if IEEE_F16 {
        return bitcast<u32>(unpack2x16float(bits).x);
    }
    let size = bits & 0x7fffu;
    let normal = (size << 13u) + select(112u << 23u, 224u << 23u, size >= 0x7c00u);
    let subnormal = bitcast<u32>(f32(size) * 0x1p-24f);
    return select(normal, subnormal, size < 0x400u) | ((bits & 0x8000u) << 16u);
}

fn narrow_f16(wide: u32) -> u32 {
    if IEEE_F16 {
        return pack2x16float(vec2(bitcast<f32>(wide), 0.0));
    }
    const MIN_NORMAL = 113u << 23u;
    let size = wide & 0x7fffffffu;
    let normal = min((size - (112u << 23u) + 0xfffu + ((size >> 13u) & 1u)) >> 13u, 0x7c00u);
    let subnormal = u32(round(bitcast<f32>(min(size, MIN_NORMAL)) * 0x1p24f));
    let number = select(normal, subnormal, size < MIN_NORMAL);
    return select(number, 0x7e00u, size > 0x7f800000u) | ((wide >> 16u) & 0x8000u);
}

fn widen_bf16(bits: u32) -> u32 {
    return bits << 16u;
}

fn narrow_bf16(wide: u32) -> u32 {
    let number = (wide + 0x7fffu + ((wide >> 16u) & 1u)) >> 16u;
    return select(number, 0x7fc0u, (wide & 0x7fffffffu) > 0x7f800000u);
}

fn widen_u8(bits: u32) -> u32 {
    return bits & 0xffu;
}

fn narrow_u8(wide: u32) -> u32 {
    return wide & 0xffu;
}
