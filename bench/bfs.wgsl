// Graphs: one level of a breadth-first search. Each of the frontier's n vertices marks its unvisited neighbours.
@group(0) @binding(0) var<storage, read> starts: array<u32>;
@group(0) @binding(1) var<storage, read> neighbours: array<u32>;
@group(0) @binding(2) var<storage, read> frontier: array<u32>;
// These two have a bit for each vertex.
@group(0) @binding(3) var<storage, read> visited: array<u32>;
@group(0) @binding(4) var<storage, read_write> reached: array<atomic<u32>>;
@group(0) @binding(5) var<uniform> n: u32;

@compute @workgroup_size(256)
fn bfs(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n {
        return;
    }
    let vertex = frontier[id.x];
    let end = starts[vertex + 1u];
    for (var edge = starts[vertex]; edge < end; edge++) {
        let neighbour = neighbours[edge];
        let word = neighbour / 32u;
        let bit = 1u << (neighbour % 32u);
        if (visited[word] & bit) == 0u {
            atomicOr(&reached[word], bit);
        }
    }
}
