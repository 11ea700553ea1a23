fn divide(a: i32, b: i32) -> i32 { return a / b; }
fn remainder(a: i32, b: i32) -> i32 { return a % b; }
fn shift(a: i32, by: u32) -> i32 { return (a << by) + (a >> by); }
fn truncate(x: f32) -> u32 { return u32(x) ^ u32(i32(x)); }

fn apply(a: u32, b: u32) {
    let x = bitcast<f32>(a);
    put(u32(-i32(a)));
    put(u32(sign(i32(a))));
    put(u32(i32(a) / -1 + i32(a) % -1 + i32(b) / -4));
    put_float(f32(i32(a)));
    put_float(f32(a));
    put(u32(i32(x)));
    put(u32(x));
    put(u32(bool(x)));

    let p = bool(a);
    let q = bool(i32(b));
    put(u32(p) + u32(2 * i32(q)) + u32(4.0 * f32(p)));
    put(u32(p & q) + 2 * u32(p | q) + 4 * u32(p == q) + 8 * u32(p != q) + 16 * u32(!p) + 32 * u32(select(p, q, a < b)));
    let tests = vec3(a, b, a ^ b) < vec3(40u);
    put(u32(all(tests)) + 2 * u32(any(tests)) + 4 * u32(any(!tests.xy)));
    put(dot(select(vec3(1u, 2, 4), vec3(a, b, 64), tests), vec3(1u, 3, 5)));

    // WGSL refuses these as constant expressions, but a compiler that inlines calls folds them.
    let lowest = -2147483647 - 1;
    put(b + u32(divide(7, 0) + divide(lowest, -1) + remainder(7, 0) + remainder(lowest, -1) + remainder(-7, 3)));
    put(b + u32(shift(-77, 35)) + truncate(5e9) + truncate(-2.5));
}
