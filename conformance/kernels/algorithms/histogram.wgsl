@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, 100>;

var<workgroup> own_bins: array<atomic<u32>, 100>;

@compute @workgroup_size(128)
fn histogram(
    @builtin(local_invocation_index) local: u32,
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    for (var at = id.x; at < arrayLength(&input); at += groups.x * 128) { atomicAdd(&own_bins[input[at]], 1u); }
    workgroupBarrier();
    if local < 100 { atomicAdd(&bins[local], atomicLoad(&own_bins[local])); }
}
