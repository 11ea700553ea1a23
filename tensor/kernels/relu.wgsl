// ReLU, if enabled. The test is on the bits, so that NaN stays NaN on every device.
fn relu_if(value: f32, enabled: bool) -> f32 {
    let is_negative = bitcast<u32>(value) - 0x80000000u <= 0x7f800000u;
    return select(value, 0.0, enabled && is_negative);
}
