// Butterflies in workgroup memory: a workgroup takes the radix-2 FFT of one of n rows of complex numbers.
@group(0) @binding(0) var<storage, read> signal: array<vec2f>;
@group(0) @binding(1) var<storage, read_write> spectrum: array<vec2f>;
@group(0) @binding(2) var<uniform> n: u32;

const LOG_SIZE = 10u;
const SIZE = 1u << LOG_SIZE;
const THREADS = 256u;
const PI = 3.14159265;

var<workgroup> row: array<vec2f, SIZE>;

fn complex_mul(a: vec2f, b: vec2f) -> vec2f {
    return vec2f(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

@compute @workgroup_size(THREADS)
fn fft(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    if group.x >= n {
        return;
    }
    let start = group.x * SIZE;
    for (var i = lane; i < SIZE; i += THREADS) {
        row[reverseBits(i) >> (32u - LOG_SIZE)] = signal[start + i];
    }
    workgroupBarrier();
    for (var span = 1u; span < SIZE; span <<= 1u) {
        for (var i = lane; i < SIZE / 2u; i += THREADS) {
            let k = i & (span - 1u);
            let low = 2u * i - k;
            let angle = -PI * f32(k) / f32(span);
            let a = row[low];
            let b = complex_mul(row[low + span], vec2f(cos(angle), sin(angle)));
            row[low] = a + b;
            row[low + span] = a - b;
        }
        workgroupBarrier();
    }
    for (var i = lane; i < SIZE; i += THREADS) {
        spectrum[start + i] = row[i];
    }
}
