@group(0) @binding(0) var<storage, read_write> visits: array<u32>;

@compute @workgroup_size(1)
fn visit(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u) {
    visits[(group.z * groups.y + group.y) * groups.x + group.x] += 1;
}
