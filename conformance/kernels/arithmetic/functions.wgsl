fn apply(left: u32, right: u32) {
    let x = bitcast<f32>(left);
    put_float(sqrt(x));
    put_float(inverseSqrt(x));
    put_float(exp(x));
    put_float(exp2(x));
    put_float(log(x));
    put_float(log2(x));
    put_float(pow(x, bitcast<f32>(right)));
    put_float(sin(x));
    put_float(cos(x));
    put_float(tan(x));
    put_float(tanh(x));
}
