// Division by a uniform, and scattered swaps: a bitonic sort of each block of 512 keys.
@group(0) @binding(0) var<storage, read> keys: array<u32>;
@group(0) @binding(1) var<storage, read_write> sorted: array<u32>;
@group(0) @binding(2) var<uniform> n: u32;

var<workgroup> held: array<u32, 512>;

@compute @workgroup_size(256)
fn sort(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    let start = group.x * 512u;
    for (var i = lane; i < 512u; i += 256u) {
        held[i] = select(0xffffffffu, keys[start + i], start + i < n);
    }
    for (var size = 2u; size <= 512u; size *= 2u) {
        for (var gap = size / 2u; gap > 0u; gap /= 2u) {
            workgroupBarrier();
            let low = lane / gap * 2u * gap + lane % gap;
            let a = held[low];
            let b = held[low + gap];
            if (a > b) == ((low & size) == 0u) {
                held[low] = b;
                held[low + gap] = a;
            }
        }
    }
    workgroupBarrier();
    for (var i = lane; i < 512u; i += 256u) {
        if start + i < n {
            sorted[start + i] = held[i];
        }
    }
}
