// Tells every component from the others, in one word.
fn put_mixed(v: vec4u) {
    put(dot(v, vec4(1u, 1009u, 1000003u, 1000000007u)));
}

fn apply(a: u32, b: u32) {
    let offset = b & 255u;
    let count = b >> 8u;
    put(extractBits(a, offset, count));
    put(u32(extractBits(i32(a), offset, count)));
    put(insertBits(a, ~a * 77u, offset, count));
    let ints = vec4(i32(a), i32(a) >> 23u, i32(b), -i32(b));
    put(pack4xI8(ints));
    put(pack4xU8(vec4u(ints)));
    put(pack4xI8Clamp(ints));
    put(pack4xU8Clamp(vec4u(ints)));
    put_mixed(vec4u(unpack4xI8(a)));
    put_mixed(unpack4xU8(a));
    put(u32(dot4I8Packed(a, ~b)));
    put(dot4U8Packed(a, ~b));

    // These are 32nds, so every product with a scale is exact.
    let floats = vec4f(vec4(i32(a & 127u), i32(a >> 25u), i32(offset), i32(count & 255u)) - 41) / 32;
    put(pack4x8snorm(floats));
    put(pack4x8unorm(floats));
    put(pack2x16snorm(floats.xy));
    put(pack2x16unorm(floats.xy));
    put(pack2x16float(floats.xy));
    put_float(unpack4x8snorm(a)[b % 4]);
    put_float(unpack4x8unorm(a)[b % 4]);
    put_float(unpack2x16snorm(a)[b % 2]);
    put_float(unpack2x16unorm(a)[b % 2]);
    put_float(unpack2x16float(a)[b % 2]);
}
