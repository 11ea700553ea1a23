fn apply(left: u32, right: u32) {
    let x = bitcast<f32>(left);
    let y = bitcast<f32>(right);
    put_float(asin(x));
    put_float(acos(x));
    put_float(atan(x));
    put_float(atan2(x, y));
    put_float(sinh(x));
    put_float(cosh(x));
    put_float(asinh(x));
    put_float(acosh(x));
    put_float(atanh(x));
    put_float(quantizeToF16(x));
    put_float(ldexp(x, i32(y)));
    let split = frexp(vec2(y, x));
    put_float(split.fract.y);
    put_float(f32(split.exp.y));
    let parts = modf(vec2(x, y));
    put_float(parts.fract.x);
    put_float(parts.whole.x);
    put_float(determinant(mat2x2(x, 2, 3, y)));
    put_float(determinant(mat3x3(x, 2, 3, 5, 7, y, 1, 4, 6)));
    put_float(determinant(mat4x4(2, x, 3, 5, 7, 1, 4, y, 6, 9, 8, 2, 3, 1, 5, 4)));
    put_float(faceForward(vec2(3, 5), vec2(x, 0), vec2(y, 1)).y);
    put_float(refract(vec2(0.6, -0.8), vec2(0, 1), x).y);
}
