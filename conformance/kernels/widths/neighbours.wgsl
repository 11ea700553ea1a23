enable wgpu_int16;

@group(0) @binding(0) var<storage, read_write> counts: array<u16>;

// Every element has another workgroup than its neighbours, and one in three is left alone.
@compute @workgroup_size(16)
fn interleave(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) i: u32) {
    counts[(group.y * 16 + i) * 3 + group.x] += 1;
}
