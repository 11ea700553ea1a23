// A padded tile that is written by rows and read by columns.
@group(0) @binding(0) var<storage, read> matrix: array<f32>;
@group(0) @binding(1) var<storage, read_write> flipped: array<f32>;
@group(0) @binding(2) var<uniform> n: u32;

var<workgroup> tile: array<array<f32, 33>, 32>;

@compute @workgroup_size(32, 8)
fn transpose_tiled(@builtin(local_invocation_id) at: vec3u, @builtin(workgroup_id) group: vec3u) {
    let source = group.xy * 32u + at.xy;
    for (var j = 0u; j < 32u; j += 8u) {
        if source.x < n && source.y + j < n {
            tile[at.y + j][at.x] = matrix[(source.y + j) * n + source.x];
        }
    }
    workgroupBarrier();
    let place = group.yx * 32u + at.xy;
    for (var j = 0u; j < 32u; j += 8u) {
        if place.x < n && place.y + j < n {
            flipped[(place.y + j) * n + place.x] = tile[at.x][at.y + j];
        }
    }
}
