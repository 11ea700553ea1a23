// The random bits of an element, from its index and a key.

fn four_rounds(state: vec2u, rotations: vec4u) -> vec2u {
    var x = state;
    for (var i = 0; i < 4; i++) {
        x.x += x.y;
        x.y = ((x.y << rotations[i]) | (x.y >> (32u - rotations[i]))) ^ x.x;
    }
    return x;
}

// Threefry-2x32 with 20 rounds (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3").
fn threefry(key: vec2u, counter: vec2u) -> vec2u {
    const EVEN = vec4u(13, 15, 26, 6);
    const ODD = vec4u(17, 29, 16, 24);
    let parity = key.x ^ key.y ^ 0x1bd11bdau;
    var x = four_rounds(counter + key, EVEN) + vec2(key.y, parity + 1u);
    x = four_rounds(x, ODD) + vec2(parity, key.x + 2u);
    x = four_rounds(x, EVEN) + vec2(key.x, key.y + 3u);
    x = four_rounds(x, ODD) + vec2(key.y, parity + 4u);
    return four_rounds(x, EVEN) + vec2(parity, key.x + 5u);
}

// A float from 0 up to 1, as `random` in random.wgsl gives it.
fn op_uniform(index: u32, key_low: u32, key_high: u32) -> u32 {
    return bitcast<u32>(f32(i32(threefry(vec2(key_low, key_high), vec2(index, 0u)).x >> 8u)) * 0x1p-24f);
}
