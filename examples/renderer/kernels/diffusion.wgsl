// One sweep of an iterative solver for (1 + stiffness * Laplacian) x = b on a mesh's vertices.

struct Params {
    stiffness: f32,
    // 1 is Jacobi's method. More is over-relaxation, as in Chebyshev's method.
    weight: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
// A vertex's neighbours are `neighbours[starts[vertex]..starts[vertex + 1]]`.
@group(0) @binding(1) var<storage> starts: array<u32>;
@group(0) @binding(2) var<storage> neighbours: array<u32>;
@group(0) @binding(3) var<storage> b: array<f32>;
@group(0) @binding(4) var<storage> latest: array<f32>;
// Holds the guess before the latest, and gets the next.
@group(0) @binding(5) var<storage, read_write> other: array<f32>;

@compute @workgroup_size(64)
fn sweep(@builtin(global_invocation_id) id: vec3u) {
    if 3 * id.x >= arrayLength(&b) {
        return;
    }
    let start = starts[id.x];
    let end = starts[id.x + 1];
    var neighbour_sum = vec3f(0);
    for (var slot = start; slot < end; slot++) {
        let i = 3 * neighbours[slot];
        neighbour_sum += vec3f(latest[i], latest[i + 1], latest[i + 2]);
    }
    for (var axis = 0u; axis < 3; axis++) {
        let i = 3 * id.x + axis;
        let jacobi = (b[i] + params.stiffness * neighbour_sum[axis]) / (1 + params.stiffness * f32(end - start));
        other[i] = mix(other[i], jacobi, params.weight);
    }
}
