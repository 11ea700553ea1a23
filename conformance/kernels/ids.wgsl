override X = 1u;
override Y = 1u;
override Z = 1u;

@group(0) @binding(0) var<uniform> extent: vec3u;
@group(0) @binding(1) var<storage, read_write> records: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> visits: array<u32>;

var<workgroup> tile: array<u32, X * Y * Z>;

struct Ids {
    @builtin(local_invocation_id) local: vec3u,
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
}

fn pack(v: vec3u) -> u32 {
    return v.x + (v.y << 10) + (v.z << 20);
}

@compute @workgroup_size(X, Y, Z)
fn record(ids: Ids, @builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) index: u32) {
    tile[index] = pack(id);
    workgroupBarrier();
    if all(id < extent) {
        let at = (id.z * extent.y + id.y) * extent.x + id.x;
        let group = pack(ids.group) + (pack(ids.groups) << 4);
        records[at] = vec4(pack(ids.local), index, group, tile[X * Y * Z - 1 - index]);
        visits[at] += 1;
    }
}
