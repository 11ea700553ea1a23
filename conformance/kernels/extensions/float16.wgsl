enable f16;

@group(0) @binding(0) var<storage> input: array<f16>;
@group(0) @binding(1) var<storage, read_write> output: array<f16>;
@group(0) @binding(2) var<uniform> scale: f16;

var<workgroup> tile: array<f16, 32>;

// Each row of the output is as long as the input.
@compute @workgroup_size(32)
fn compute(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) i: u32) {
    let width = arrayLength(&input);
    let x = input[id.x];
    let y = input[width - 1 - id.x];
    tile[i] = x;
    workgroupBarrier();
    output[id.x] = x + y;
    output[id.x + width] = x * scale;
    output[id.x + 2 * width] = x / input[1];
    output[id.x + 3 * width] = sqrt(abs(x));
    output[id.x + 4 * width] = select(-tile[31 - i], 0.25h, x < y);
    output[id.x + 5 * width] = f16(f32(x) * 1.2345);
    output[id.x + 6 * width] = f16(i32(x) * 7);
    output[id.x + 7 * width] = bitcast<vec2h>(bitcast<u32>(vec2(x, y)) ^ 0x8000u).x;
    output[id.x + 8 * width] = (mat2x2h(x, 0, 0, y) * vec2h(2, 0.5)).y;
}

// Every element has another workgroup than its neighbours, and one in three is left alone.
@compute @workgroup_size(16)
fn interleave(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) i: u32) {
    let at = (group.y * 16 + i) * 3 + group.x;
    output[at] += 1;
}

// Stores to consecutive elements from some invocations only, and then to one element.
@compute @workgroup_size(16)
fn mask(@builtin(global_invocation_id) id: vec3u) {
    if id.x % 3 == 1 && id.x < 37 {
        output[id.x] = scale;
    }
    if id.x == 5 {
        output[39] = -scale;
    }
}

struct Record {
    tag: f16,
    weight: f32,
    position: vec3h,
    spare: f16,
    turn: mat2x3h,
    odd: array<f16, 3>,
}

@group(0) @binding(3) var<storage, read_write> records: array<Record>;

@compute @workgroup_size(4)
fn update(@builtin(local_invocation_index) i: u32) {
    var record = records[i];
    record.odd[i % 3] = record.tag;
    records[i].odd = record.odd;
    records[i].position = record.turn * record.position.zx;
    records[i].turn[1][i % 3] = f16(record.weight);
}
