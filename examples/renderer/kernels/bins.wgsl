// Lists the triangles that touch each tile.

@group(0) @binding(1) var<storage> outlines: array<Outline>;
@group(0) @binding(2) var<storage, read_write> cursors: array<atomic<u32>>;
@group(0) @binding(3) var<storage, read_write> lists: array<u32>;
@group(0) @binding(4) var<uniform> capacity: u32;

// Runs twice: from cursors of zero, to count, and from where each list starts, to fill the lists.
// Being one kernel, it makes the same decisions both times, however a compiler rounds.
//
// x is the triangle and z the view. Where triangles are few and large, y divides their rows.
@compute @workgroup_size(64)
fn bin(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    if id.x >= frame.triangles {
        return;
    }
    let triangle = id.z * frame.triangles + id.x;
    let outline = outlines[triangle];
    let pixels = pixels_in(outline.bounds);
    if any(pixels.xy >= pixels.zw) {
        return;
    }
    let first = pixels.xy / TILE;
    let last = (pixels.zw - 1) / TILE;
    for (var y = first.y + id.y; y <= last.y; y += grid.y) {
        for (var x = first.x; x <= last.x; x++) {
            if touches(outline.edges, vec2u(x, y)) {
                let slot = atomicAdd(&cursors[tile_index(vec2u(x, y), id.z)], 1);
                if slot < capacity {
                    lists[slot] = triangle;
                }
            }
        }
    }
}

// Whether each edge has some of the tile on its inner side. This keeps a long, slanting triangle
// out of most of the tiles in its bounds.
fn touches(edges: mat3x3f, tile: vec2u) -> bool {
    let centre = to_screen((vec2f(tile) + 0.5) * vec2f(TILE));
    let reach = vec2f(TILE) / f32(frame.size.y);
    let slopes = mat3x2f(abs(edges[0].xy), abs(edges[1].xy), abs(edges[2].xy));
    return all(vec3f(centre, 1) * edges + reach * slopes >= vec3f(0));
}
