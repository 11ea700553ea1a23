// `Word` is an integer of `BITS` bits, `Signed` is the signed one of that width, and `Other` is the one
// with the other sign.

enable wgpu_int16;

override BITS: u32;

fn apply(a: Word, b: Word) {
    put(a + b);
    put(a - b);
    put(a * b);
    put(a / b);
    put(a % b);
    put((a & b) + (a | 0x55) * 3 + (a ^ b) * 5 + ~b * 7);
    put(a << u32(b));
    put(a >> u32(b));
    put(Word(a < b) + 2 * Word(a <= b) + 4 * Word(a > b) + 8 * Word(a >= b) + 16 * Word(a == b) + 32 * Word(a != b));
    put(min(a, b) - max(a, b) * 3);
    put(clamp(a, min(b, 100), 100));
    put(abs(a));
    put(Word(-Signed(a)) + Word(sign(Signed(b))));
    put(countOneBits(a));
    put(countLeadingZeros(a));
    put(countTrailingZeros(a));
    put(firstLeadingBit(a));
    put(firstTrailingBit(a));
    put(reverseBits(a));
    let offset = u32(b) % (BITS + 3);
    let count = u32(b) * 7 % (BITS + 5);
    put(extractBits(a, offset, count));
    put(insertBits(a, ~a * 77, offset, count));
    put(a / 7 + b % 10 + (a / 8) * 3 + b % 16);
    put((a << (BITS - 1)) + (b >> (BITS - 1)) + (a >> 5) + b * 64);
    put(1000 / a + 1000 % b);
    // A backend that keeps these in a wider register must wrap each before it is used.
    put((a + b) / 3 + ((a * b) >> 3) + Word(a - b < a) + countLeadingZeros(a << 4) + max(~a, abs(b)));
    let v = (vec3(a, b, a ^ b) * vec3(b, 3, a)) >> vec3(1u, 5, 9);
    put(dot(select(v, firstLeadingBit(v), v < vec3(a)), vec3<Word>(1, 3, 5)));
    let pair = bitcast<vec2<Word>>(bitcast<vec2<Other>>(vec2(a, b)) >> vec2(1u, 7));
    put(pair.x + pair.y * 3);
    var cells = array(a, b, 5, 7);
    var parts = vec4(b, a, 11, 13);
    cells[b & 3] += 100;
    parts[a & 3] = cells[a & 3];
    put(parts[b & 3]);
    var state = a;
    for (var i = Word(0); i < (a & 7); i++) {
        if (state & 4) == 0 { state = state * 12345 + b; } else { state -= i; }
    }
    put(state);
}
