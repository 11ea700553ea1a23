@group(0) @binding(0) var<uniform> limit: u32;
@group(0) @binding(1) var<storage, read_write> results: array<u32>;

fn triple(x: u32) -> u32 {
    //@assert(x < limit, "{} has reached {}, at {}", x, limit, vec2(f32(x) / 2, -1))
    return 3 * x;
}

@compute @workgroup_size(8)
fn asserts(@builtin(global_invocation_id) id: vec3u) {
    results[id.x] = triple(id.x) + limit;
}

@compute @workgroup_size(8)
fn prints(@builtin(global_invocation_id) id: vec3u) {
    var total = 0u;
    for (var i = 0u; i < id.x; i++) {
        total += i;
        if i > limit {
            //@print("the first {} add up to {}", i + 1, total)
        }
    }
    // assert(false)
    /* //@assert(false) */
    results[id.x] = total;
}
