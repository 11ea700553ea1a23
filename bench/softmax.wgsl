// Vector accesses and two reductions: a workgroup takes one row of n vectors.
@group(0) @binding(0) var<storage, read> x: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> y: array<vec4f>;
@group(0) @binding(2) var<uniform> n: u32;

var<workgroup> partial: array<f32, 64>;

@compute @workgroup_size(64)
fn softmax(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    let row = group.x * n;
    var top = -3.0e38;
    for (var i = lane; i < n; i += 64u) {
        let v = x[row + i];
        top = max(top, max(max(v.x, v.y), max(v.z, v.w)));
    }
    partial[lane] = top;
    workgroupBarrier();
    for (var stride = 32u; stride > 0u; stride >>= 1u) {
        if lane < stride {
            partial[lane] = max(partial[lane], partial[lane + stride]);
        }
        workgroupBarrier();
    }
    top = partial[0];
    workgroupBarrier();

    var sum = 0.0;
    for (var i = lane; i < n; i += 64u) {
        let e = exp(x[row + i] - top);
        y[row + i] = e;
        sum += e.x + e.y + e.z + e.w;
    }
    partial[lane] = sum;
    workgroupBarrier();
    for (var stride = 32u; stride > 0u; stride >>= 1u) {
        if lane < stride {
            partial[lane] += partial[lane + stride];
        }
        workgroupBarrier();
    }
    let scale = 1.0 / partial[0];
    for (var i = lane; i < n; i += 64u) {
        y[row + i] *= scale;
    }
}
