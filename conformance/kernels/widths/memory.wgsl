// Moves numbers of type `T` through every kind of memory, with no arithmetic on them.

enable f16, wgpu_f64, wgpu_int16;

// No SIMD width but 4 divides this.
const SIZE = 36u;
// The length of each array that `out_of_range` indexes.
const LEN = 38u;

@group(0) @binding(0) var<storage> input: array<T>;
@group(0) @binding(1) var<storage, read_write> output: array<T>;
@group(0) @binding(2) var<storage, read_write> pairs: array<vec2<T>>;
@group(0) @binding(3) var<storage, read_write> triples: array<vec3<T>>;
@group(0) @binding(4) var<storage, read_write> quads: array<vec4<T>>;
@group(0) @binding(5) var<uniform> value: T;
@group(0) @binding(6) var<uniform> row: vec4<T>;
@group(0) @binding(7) var<uniform> start: u32;
@group(0) @binding(8) var<storage, read_write> seen: array<T>;

const TABLE = array<T, 3>(T(1), T(20), T(300));

var<workgroup> tile: array<T, LEN>;
var<private> own: array<T, 13>;

// Each row of the output has `SIZE` elements.
@compute @workgroup_size(SIZE)
fn moves(@builtin(local_invocation_index) i: u32) {
    let x = input[i + 1];
    output[i] = x;
    output[SIZE + i] = input[i * 3];
    output[2 * SIZE + (i ^ 3)] = input[i * i % 101];
    output[3 * SIZE + i] = input[start];
    output[4 * SIZE + i] = select(value, row[i % 4], i > 5);
    if i % 3 == 1 { output[5 * SIZE + i] = x; }
    if i == 8 { output[6 * SIZE + start] = value; }
    output[7 * SIZE + i] = TABLE[i % 3];

    own[i % 13] = x;
    var short = array<T, 3>(value, row.y, row.z);
    short[i % 3] = x;
    var a = x;
    var b = value;
    for (var turn = 0u; turn < i % 5; turn++) {
        let old = a;
        a = b;
        b = select(old, input[turn], turn == 2);
    }
    let first = input[0];
    tile[i + 1] = x;
    workgroupBarrier();
    output[8 * SIZE + i] = tile[LEN - 1 - i];
    output[9 * SIZE + i] = own[i * 2 % 13];
    output[10 * SIZE + i] = short[i / 2 % 3];
    output[11 * SIZE + i] = select(a, first, i == 0);
    output[12 * SIZE + i] = workgroupUniformLoad(&tile[start]);

    pairs[i] = pairs[i].yx;
    triples[i] = triples[i].zxy;
    quads[i] = quads[i].wzyx;
    quads[i][i % 4] = x;
}

@compute @workgroup_size(SIZE)
fn out_of_range(@builtin(local_invocation_index) i: u32) {
    let at = start + i;
    var copy: array<T, LEN>;
    copy[at] = input[i];
    tile[at] = input[i];
    output[at] = input[i];
    workgroupBarrier();
    seen[i] = input[at];
    seen[SIZE + i] = tile[at];
    seen[2 * SIZE + i] = copy[at];
}
