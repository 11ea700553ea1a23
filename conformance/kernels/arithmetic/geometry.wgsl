// The operands are small whole numbers, so sums and products are exact in any order.

// Weighs each component differently, so that one in the wrong place shows.
fn put_vector(v: vec3f) {
    put_float(v.x + 3.0 * v.y + 7.0 * v.z);
}

fn apply(left: u32, right: u32) {
    let x = bitcast<f32>(left);
    let y = bitcast<f32>(right);
    let u = vec3(x, y, 2.0);
    let v = vec3(y + 1.0, -3.0, x);
    put_float(dot(u, v));
    put_vector(cross(u, v));
    put_float(length(u) + length(x));
    put_float(distance(u, v));
    put_vector(abs(normalize(u)));
    put_vector(reflect(u, v));
    put_vector(2.0 * u - v * y + (x + v) * u.zxy);
    put_vector(mix(u, v, y) + max(u, v) + vec3f(vec3i(v) % 2));

    let tall = mat2x3(u, v);
    let wide = mat3x2(x, 1.0, 2.0, y, -1.0, 4.0);
    put_vector(tall * vec2(y, 5.0));
    put_vector(vec2(y, 5.0) * wide);
    put_vector((tall * wide) * vec3(1.0, -2.0, 5.0));
    put_vector((transpose(wide) * x + tall - 2.0 * transpose(wide)) * vec2(1.0, 11.0));
}
