// Strided workgroup memory: Blelloch's exclusive prefix sum of each block of 512 numbers.
@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> sums: array<u32>;
@group(0) @binding(2) var<uniform> n: u32;

var<workgroup> tree: array<u32, 512>;

@compute @workgroup_size(256)
fn scan(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let i = 2u * id.x;
    if i + 1u < n {
        tree[2u * lane] = x[i];
        tree[2u * lane + 1u] = x[i + 1u];
    }
    var offset = 1u;
    for (var pairs = 256u; pairs > 0u; pairs >>= 1u) {
        workgroupBarrier();
        if lane < pairs {
            tree[offset * (2u * lane + 2u) - 1u] += tree[offset * (2u * lane + 1u) - 1u];
        }
        offset *= 2u;
    }
    if lane == 0u {
        tree[511] = 0u;
    }
    for (var pairs = 1u; pairs < 512u; pairs *= 2u) {
        offset >>= 1u;
        workgroupBarrier();
        if lane < pairs {
            let left = offset * (2u * lane + 1u) - 1u;
            let right = offset * (2u * lane + 2u) - 1u;
            let before = tree[left];
            tree[left] = tree[right];
            tree[right] += before;
        }
    }
    workgroupBarrier();
    if i + 1u < n {
        sums[i] = tree[2u * lane];
        sums[i + 1u] = tree[2u * lane + 1u];
    }
}
