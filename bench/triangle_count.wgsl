// Graphs: how many triangles each of n edges is in, from the sorted neighbours of its two ends.
@group(0) @binding(0) var<storage, read> starts: array<u32>;
@group(0) @binding(1) var<storage, read> neighbours: array<u32>;
@group(0) @binding(2) var<storage, read> edges: array<vec2u>;
@group(0) @binding(3) var<storage, read_write> counts: array<u32>;
@group(0) @binding(4) var<uniform> n: u32;

fn common_neighbours(u: u32, v: u32) -> u32 {
    var i = starts[u];
    var j = starts[v];
    let i_end = starts[u + 1u];
    let j_end = starts[v + 1u];
    var count = 0u;
    while i < i_end && j < j_end {
        let a = neighbours[i];
        let b = neighbours[j];
        count += u32(a == b);
        i += u32(a <= b);
        j += u32(b <= a);
    }
    return count;
}

@compute @workgroup_size(256)
fn triangle_count(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n {
        return;
    }
    let edge = edges[id.x];
    counts[id.x] = common_neighbours(edge.x, edge.y);
}
