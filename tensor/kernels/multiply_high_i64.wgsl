// As multiply_high.wgsl, and much faster, for a device that has 64-bit integers.
fn multiply_high(a: u32, b: u32) -> u32 {
    return u32((u64(a) * u64(b)) >> 32u);
}
