// `Left`, `Right` and `Total` are matrices with `SIZE` rows. The first two hold `In`, and the third `Sum`.
enable f16;
enable subgroups;
enable wgpu_cooperative_matrix;

override SIZE: u32;
const WIDTH = 64u;
const PRODUCTS = 4u;
const INPUTS = 512u;
const OUTPUTS = 1600u;

struct Place { offset: u32, stride: i32 }

@group(0) @binding(0) var<uniform> place: Place;
@group(0) @binding(1) var<storage, read> a: array<In>;
@group(0) @binding(2) var<storage, read> b: array<In>;
@group(0) @binding(3) var<storage, read> c: array<Sum>;
@group(0) @binding(4) var<storage, read_write> out: array<Sum>;

// The two bits of a product's number choose between rows and columns.
@compute @workgroup_size(WIDTH)
fn in_storage(@builtin(subgroup_id) subgroup: u32, @builtin(num_subgroups) subgroups: u32) {
    for (var n = subgroup; n < PRODUCTS; n += subgroups) {
        let at = place.offset + 8 * n;
        var left: Left;
        var right: Right;
        var sum: Total;
        if (n & 1) == 0 {
            left = coopLoadT<Left>(&a[at], place.stride);
            sum = coopLoad<Total>(&c[at], place.stride);
        } else {
            left = coopLoad<Left>(&a[at], place.stride);
            sum = coopLoadT<Total>(&c[at], place.stride);
        }
        let stride = u32(place.stride);
        if n < 2 {
            right = coopLoadT<Right>(&b[at], stride);
            coopStoreT(coopMultiplyAdd(left, right, sum), &out[place.offset + n * SIZE * stride], stride);
        } else {
            right = coopLoad<Right>(&b[at], stride);
            coopStore(coopMultiplyAdd(left, right, sum), &out[place.offset + n * SIZE * stride], stride);
        }
    }
}

var<workgroup> factors: array<array<In, INPUTS>, 2>;
var<workgroup> shared_c: array<Sum, INPUTS>;
var<workgroup> shared_out: array<Sum, OUTPUTS>;

// The same, on copies.
@compute @workgroup_size(WIDTH)
fn in_workgroup(
    @builtin(local_invocation_index) id: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
) {
    for (var i = id; i < INPUTS; i += WIDTH) {
        factors[0][i] = a[i];
        factors[1][i] = b[i];
        shared_c[i] = c[i];
    }
    for (var i = id; i < OUTPUTS; i += WIDTH) { shared_out[i] = out[i]; }
    workgroupBarrier();
    for (var n = subgroup; n < PRODUCTS; n += subgroups) {
        let at = place.offset + 8 * n;
        var left: Left;
        var right: Right;
        var sum: Total;
        if (n & 1) == 0 {
            left = coopLoadT<Left>(&factors[0][at], place.stride);
            sum = coopLoad<Total>(&shared_c[at], place.stride);
        } else {
            left = coopLoad<Left>(&factors[0][at], place.stride);
            sum = coopLoadT<Total>(&shared_c[at], place.stride);
        }
        let stride = u32(place.stride);
        let to = place.offset + n * SIZE * stride;
        if n < 2 {
            right = coopLoadT<Right>(&factors[n / 2 + 1][at], stride);
            coopStoreT(coopMultiplyAdd(left, right, sum), &shared_out[to], stride);
        } else {
            right = coopLoad<Right>(&factors[n / 2][at], stride);
            coopStore(coopMultiplyAdd(left, right, sum), &shared_out[to], stride);
        }
    }
    workgroupBarrier();
    for (var i = id; i < OUTPUTS; i += WIDTH) { out[i] = shared_out[i]; }
}

struct Running { sum: Total, steps: u32 }

var<private> scaled: Left;

fn accumulate(running: ptr<function, Running>, right: Right) {
    (*running).sum = coopMultiplyAdd(scaled, right, (*running).sum);
    (*running).steps++;
}

fn difference(x: Total, y: Total) -> Total { return x - y; }

// `offset` times, each workgroup adds up `2 * A * (B0 + B1)`, with the default strides. The first then
// stores `-sum - C`, and the second `C + sum`.
@compute @workgroup_size(WIDTH)
fn arithmetic(@builtin(workgroup_id) group: vec3u, @builtin(subgroup_id) subgroup: u32) {
    if subgroup != 0 { return; }
    let at = 8 * group.x;
    scaled = In(2) * coopLoadT<Left>(&a[at]);
    let right = coopLoadT<Right>(&b[at]) + coopLoad<Right>(&b[at + 16]);
    var running = Running(Total(), 0);
    while running.steps < place.offset { accumulate(&running, right); }
    let both = array(running.sum * Sum(-1), coopLoadT<Total>(&c[at]));
    coopStoreT(difference(both[group.x], both[1 - group.x]), &out[group.x * SIZE * SIZE]);
}

// A product of 32 by `DEPTH` and `DEPTH` by 32, as a fast kernel does it. The right factor comes transposed.
const SIDE = 32u;
const DEPTH = 48u;
const STEP = 16u;
// In vectors, with padding.
const ROW = 6u;

@group(0) @binding(1) var<storage, read> a_vectors: array<vec4<In>>;
@group(0) @binding(2) var<storage, read> b_vectors: array<vec4<In>>;
@group(0) @binding(4) var<storage, read_write> out_vectors: array<vec2<Sum>>;

var<workgroup> panel_a: array<vec4<In>, SIDE * ROW>;
var<workgroup> panel_b: array<vec4<In>, SIDE * ROW>;

@compute @workgroup_size(WIDTH)
fn in_vectors(@builtin(local_invocation_index) id: u32, @builtin(subgroup_id) subgroup: u32) {
    // Two subgroups take 16 rows each.
    let across = SIDE / SIZE;
    let tiles = 16 / SIZE * across;
    var sums: array<Total, 8>;
    for (var step = 0u; step < DEPTH; step += STEP) {
        for (var i = id; i < SIDE * STEP / 4; i += WIDTH) {
            panel_a[i / 4 * ROW + i % 4] = a_vectors[(i / 4 * DEPTH + step) / 4 + i % 4];
            panel_b[i / 4 * ROW + i % 4] = b_vectors[(i / 4 * DEPTH + step) / 4 + i % 4];
        }
        workgroupBarrier();
        if subgroup < 2 {
            for (var k = 0u; k < STEP; k += SIZE) {
                for (var t = 0u; t < tiles; t++) {
                    let left = coopLoadT<Left>(&panel_a[(16 * subgroup + t / across * SIZE) * ROW + k / 4], ROW);
                    let right = coopLoad<Right>(&panel_b[t % across * SIZE * ROW + k / 4], ROW);
                    sums[t] = coopMultiplyAdd(left, right, sums[t]);
                }
            }
        }
        workgroupBarrier();
    }
    if subgroup < 2 {
        for (var t = 0u; t < tiles; t++) {
            let row = 16 * subgroup + t / across * SIZE;
            let column = t % across * SIZE;
            coopStoreT(sums[t], &out_vectors[(row * SIDE + column) / 2], SIDE / 2);
            // Its transpose follows.
            coopStore(sums[t], &out_vectors[((SIDE + column) * SIDE + row) / 2], SIDE / 2);
        }
    }
}
