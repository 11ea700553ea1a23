// A `let` is not a constant, so each of these has its run-time result.

@group(0) @binding(0) var<storage, read_write> output: array<i32>;

override NONE = 0;

@compute @workgroup_size(1)
fn plain() {
    let seven = 7;
    let zero = 0;
    let divisors = vec2(0, 2);
    let count: u32 = 33;
    output[0] = seven / zero;
    output[1] = seven % zero;
    output[2] = dot(vec2(9) / divisors, vec2(10, 1));
    output[3] = seven << count;
    var pair = array(1, 2);
    let beyond = 2;
    let before = -1;
    if beyond < 2 { pair[beyond] = 0; }
    if before >= 0 { pair[before] = 0; }
    output[4] = pair[0] + pair[1];
    const SIZE = 3i;
    let size = SIZE;
    const DOUBLE = 2 * SIZE;
    output[5] = size + DOUBLE;
    for (let none = 0; output[5] < 10; ) { output[5] += size / none; }
}

@compute @workgroup_size(1)
fn with_overrides() {
    let none = NONE;
    let largest = 2147483647;
    let low = 9;
    output[0] = 7 / none;
    output[1] = largest + 1;
    output[2] = (-largest - 1) / (none - 1);
    output[3] = clamp(5, low, 1);
}
