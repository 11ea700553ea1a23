// `T` is i32 or u32.

fn put_integer(value: T) {
    put(bitcast<u32>(value));
}

fn apply(left: u32, right: u32) {
    let a = bitcast<T>(left);
    let b = bitcast<T>(right);
    put_integer(a + b);
    put_integer(a - b);
    put_integer(a * b);
    put_integer(a / b);
    put_integer(a % b);
    put_integer(a & b);
    put_integer(a | b);
    put_integer(a ^ b);
    put_integer(~a);
    put_integer(a << right);
    put_integer(a >> right);
    put(u32(a < b) + 2 * u32(a <= b) + 4 * u32(a > b) + 8 * u32(a >= b) + 16 * u32(a == b) + 32 * u32(a != b));
    put_integer(min(a, b));
    put_integer(max(a, b));
    put_integer(clamp(a, min(b, 100), 100));
    put_integer(abs(a));
    put_integer(dot(vec2(a, b), vec2(b, 3)));
    put_integer(countOneBits(a));
    put_integer(countLeadingZeros(a));
    put_integer(countTrailingZeros(a));
    put_integer(firstLeadingBit(a));
    put_integer(firstTrailingBit(a));
    put_integer(reverseBits(a));
    put_integer(a / 7 + b % 10);
    put_integer(a / 8 + b % 16);
    put_integer((a << 31) + (b >> 31) + (a >> 5) + b * 64);
    put_integer(1000 / a + 1000 % b);
    put_integer((a - a) + (b ^ b) + a * 0 + (b & 0) + (a | 0) + b * 1 + a / 1 + b % 1 + (0 - a));
}
