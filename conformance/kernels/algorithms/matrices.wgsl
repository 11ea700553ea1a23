const TILE = 8u;

struct Shape { rows: u32, inner: u32, columns: u32 }

@group(0) @binding(0) var<uniform> shape: Shape;
@group(0) @binding(1) var<storage> left: array<f32>;
@group(0) @binding(2) var<storage> right: array<f32>;
@group(0) @binding(3) var<storage, read_write> result: array<f32>;

var<workgroup> left_tile: array<array<f32, TILE>, TILE>;
var<workgroup> right_tile: array<array<f32, TILE>, TILE>;

@compute @workgroup_size(TILE, TILE)
fn product(@builtin(local_invocation_id) local: vec3u, @builtin(global_invocation_id) id: vec3u) {
    var sum = 0.0;
    for (var first = 0u; first < shape.inner; first += TILE) {
        var a = 0.0;
        var b = 0.0;
        if id.y < shape.rows && first + local.x < shape.inner {
            a = left[id.y * shape.inner + first + local.x];
        }
        if id.x < shape.columns && first + local.y < shape.inner {
            b = right[(first + local.y) * shape.columns + id.x];
        }
        left_tile[local.y][local.x] = a;
        right_tile[local.y][local.x] = b;
        workgroupBarrier();
        for (var k = 0u; k < TILE; k++) { sum += left_tile[local.y][k] * right_tile[k][local.x]; }
        workgroupBarrier();
    }
    if id.y < shape.rows && id.x < shape.columns { result[id.y * shape.columns + id.x] = sum; }
}

var<workgroup> padded: array<array<f32, 17>, 16>;

@compute @workgroup_size(16, 16)
fn transposed(@builtin(local_invocation_id) local: vec3u, @builtin(workgroup_id) group: vec3u) {
    let here = group.xy * 16 + local.xy;
    if here.y < shape.rows && here.x < shape.columns {
        padded[local.y][local.x] = left[here.y * shape.columns + here.x];
    }
    workgroupBarrier();
    let there = group.yx * 16 + local.xy;
    if there.y < shape.columns && there.x < shape.rows {
        result[there.y * shape.rows + there.x] = padded[local.x][local.y];
    }
}

var<workgroup> partial: array<f32, 32>;

fn reduce(local: u32, value: f32, take_max: bool) -> f32 {
    workgroupBarrier();
    partial[local] = value;
    for (var reach = 16u; reach > 0; reach /= 2) {
        workgroupBarrier();
        if local < reach {
            let pair = vec2(partial[local], partial[local + reach]);
            partial[local] = select(pair.x + pair.y, max(pair.x, pair.y), take_max);
        }
    }
    return workgroupUniformLoad(&partial[0]);
}

// One workgroup for each row.
@compute @workgroup_size(32)
fn softmax(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    let first = group.x * shape.columns + local;
    let end = (group.x + 1) * shape.columns;
    var most = -1e30;
    for (var at = first; at < end; at += 32) { most = max(most, left[at]); }
    most = reduce(local, most, true);
    var total = 0.0;
    for (var at = first; at < end; at += 32) { total += exp(left[at] - most); }
    total = reduce(local, total, false);
    for (var at = first; at < end; at += 32) { result[at] = exp(left[at] - most) / total; }
}
