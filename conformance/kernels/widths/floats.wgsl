// `Word` is f16 or f64.

enable f16, wgpu_f64;

fn apply(x: Word, y: Word) {
    put(x + y);
    put(x - y);
    put(x * y);
    put(x / y);
    put(x % y);
    put(-x);
    put(x + 0.1);
    put(Word(u32(x < y) + 2 * u32(x <= y) + 4 * u32(x > y) + 8 * u32(x >= y) + 16 * u32(x == y) + 32 * u32(x != y)));
    put(select(y, x, x < y));
    put(max(x, y));
    put(clamp(x, -abs(y), abs(y)));
    put(saturate(x));
    put(sign(x));
    put(floor(x));
    put(ceil(x));
    put(trunc(x));
    put(round(x));
    put(fract(x));
    put(step(x, y));
    put(fma(x, y, 0.75));
    put(mix(x, y, 0.25));
    put(smoothstep(-1, 3, x));
    put(sqrt(x));
    put(inverseSqrt(x));
    put(ldexp(x, i32(y)));
    let split = frexp(x);
    put(split.fract);
    put(Word(split.exp));
    let parts = modf(x);
    put(parts.fract);
    put(parts.whole);
    let u = vec3(x, y, 2);
    let v = vec3(y, -3, x);
    put(dot(u, v));
    put(cross(u, v).z);
    put(length(u));
    put(normalize(u).y);
    let m = mat2x3(u, v);
    put((m * vec2(y, 5)).z);
    put((transpose(m) * m)[1].x);
    put(determinant(mat2x2(u.xy, v.xy)));
}
