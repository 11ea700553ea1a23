// Forms that a compiler optimises. The uniforms take each across the boundary where the optimisation
// stops being valid.

const SIZE = 64u;

@group(0) @binding(0) var<uniform> a: u32;
@group(0) @binding(1) var<uniform> b: u32;
@group(0) @binding(2) var<storage> input: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;
@group(0) @binding(4) var<storage, read_write> sums: array<atomic<u32>>;
@group(0) @binding(5) var<storage, read_write> minima: array<atomic<i32>>;

@compute @workgroup_size(SIZE)
fn comparisons(@builtin(global_invocation_id) id: vec3u) {
    let at = a + id.x;
    var bits = u32(at == b) + 2 * u32(b - id.x * 3 > a);
    if at < b { bits += 4; }
    if i32(at) <= i32(b) { bits += 8; }
    output[id.x] = bits;
}

@compute @workgroup_size(SIZE)
fn window(@builtin(global_invocation_id) id: vec3u) {
    output[id.x * 2] = input[a + id.x];
    output[id.x * 2 + 1] = input[b - id.x * 8];
}

@compute @workgroup_size(SIZE)
fn quotients(@builtin(local_invocation_index) i: u32) {
    let x = input[i];
    output[i * 4] = x / a;
    output[i * 4 + 1] = x % a;
    output[i * 4 + 2] = u32(i32(x) / i32(a));
    output[i * 4 + 3] = u32(i32(x) % i32(a));
}

@compute @workgroup_size(SIZE)
fn rows_and_columns(@builtin(global_invocation_id) id: vec3u) {
    let i = id.x;
    output[i ^ b] = input[i % a] + input[i / a] * 256 + input[min(i, a)] * 65536;
}

var<workgroup> marks: array<u32, SIZE>;

@compute @workgroup_size(SIZE)
fn first_few(@builtin(local_invocation_index) i: u32) {
    if i < a { marks[i] += 1; }
    workgroupBarrier();
    if i32(i) <= i32(a) && i != 3 { marks[i] += 2; }
    workgroupBarrier();
    if i == a { marks[i] += 4; }
    workgroupBarrier();
    if a < i { } else { marks[i] += 8; }
    workgroupBarrier();
    if i < a { } else { marks[i] += 16; }
    workgroupBarrier();
    output[i] = marks[SIZE - 1 - i];
}

@compute @workgroup_size(SIZE)
fn unread_atomics(@builtin(global_invocation_id) id: vec3u) {
    let x = input[id.x];
    atomicAdd(&sums[x % a], x);
    atomicMin(&minima[x % a], i32(x));
}

// Rows of different lengths, each a list of places in the same input.
@compute @workgroup_size(8, 5)
fn ragged_rows(@builtin(local_invocation_index) row: u32, @builtin(local_invocation_id) local: vec3u) {
    var sum = local.y * 1000 + local.x;
    let end = input[row + 1];
    for (var i = input[row]; i < end; i++) {
        sum += input[input[i]];
    }
    output[row] = sum;
}

@compute @workgroup_size(SIZE)
fn function_arrays(@builtin(local_invocation_index) i: u32) {
    var short: array<vec2u, 3>;
    var long: array<u32, 13>;
    for (var turn = 0u; turn < a; turn++) {
        if (i + turn) % 4 != 0 {
            short[i * turn % 3] += vec2(turn, 1);
            long[i * turn % 13] += turn;
        }
    }
    output[i] = short[i % 3].x + short[(i + 1) % 3].y * 256 + long[i % 13] * 65536;
}
