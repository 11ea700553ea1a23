// The tiled product behind `matmul` and `conv2d`. A workgroup computes 64 rows by 128 columns of
// the result, and each invocation keeps 8 by 8 of them in registers.
//
// The file joined to this one has the entry points, and says what the matrices are, by defining:
// - `params`, a uniform with `splits`: the number of split-K slices, whose sums are stored
//   separately;
// - `product(index)`, which gives a `Product` with `rows`, `columns` and `depth`, and with
//   `left_along_depth` and `right_along_depth` for an operand whose depth is adjacent in memory,
//   and `left_in_vectors` and `right_in_vectors` for one that is whole, aligned vectors along its
//   adjacent side;
// - `left_row`, `left_depth`, `right_depth` and `right_column`. Each gives what one index adds to
//   an element's position, which is an offset and, in an image, a y and an x;
// - `read_left` and `read_right`, which take a position, and `read_left_vector` and
//   `read_right_vector`, which give the vector that holds it;
// - `result_column`, which gives a column's offset, and `write_result`.

const TILE_ROWS = 64u;
const TILE_COLUMNS = 128u;
const TILE_DEPTH = 8u;
// The depth of four tiles in a row.
const RUN = 4u * TILE_DEPTH;

// A tile's vector holds four rows or columns at one depth. One vector of padding for each depth
// avoids bank conflicts between writes along the depth.
const LEFT_PITCH = TILE_ROWS / 4u + 1u;
const RIGHT_PITCH = TILE_COLUMNS / 4u + 1u;
var<workgroup> left_tile: array<vec4f, TILE_DEPTH * LEFT_PITCH>;
var<workgroup> right_tile: array<vec4f, TILE_DEPTH * RIGHT_PITCH>;

// Which vector of a tile an invocation fetches, and at which depth.
struct Fetcher {
    slot: u32,
    depth: u32,
}

fn fetcher(local: vec2u, along_depth: bool) -> Fetcher {
    let index = local.y * 16u + local.x;
    return Fetcher(
        select(local.x, index / TILE_DEPTH, along_depth),
        select(local.y, index % TILE_DEPTH, along_depth),
    );
}

// The row or column in word `i` of a tile's vector, where words 4 to 7 are 16 vectors on. They lie
// 16 apart, so that neighbouring invocations use neighbouring words of each buffer, unless the
// vector was read whole.
fn line_in(slot: u32, i: u32, are_adjacent: bool) -> u32 {
    return select(slot + 16u * i, 4u * slot + i % 4u + i / 4u * 64u, are_adjacent);
}

// The operand's depth that a tile holds at its own `depth`. With `interleaves`, the four tiles of a
// run each take every fourth depth. A vector read along the depth then stays with the invocation
// that read it, and needs no transposing.
fn depth_in(start: u32, depth: u32, interleaves: bool) -> u32 {
    return select(start + depth, start / RUN * RUN + 4u * depth + start % RUN / TILE_DEPTH, interleaves);
}

// For a workgroup of 16 by 8.
fn multiply_tiles(group: vec3u, local: vec3u) {
    let split = group.z % params.splits;
    let p = product(group.z / params.splits);
    let first_row = group.y * TILE_ROWS;
    let first_column = group.x * TILE_COLUMNS;
    if first_column >= p.columns {
        return;
    }
    let split_depth = (p.depth + params.splits * RUN - 1u) / (params.splits * RUN) * RUN;
    let end = min(p.depth, (split + 1u) * split_depth);
    let interleaves = (p.left_in_vectors & p.left_along_depth) | (p.right_in_vectors & p.right_along_depth);
    let stop = select(end, (end + RUN - 1u) / RUN * RUN, interleaves);
    let adjacent_rows = p.left_in_vectors & !p.left_along_depth;
    let adjacent_columns = p.right_in_vectors & !p.right_along_depth;

    // Past an edge the last row or column is read again, and its sums are dropped.
    let left = fetcher(local.xy, p.left_along_depth);
    let right = fetcher(local.xy, p.right_along_depth);
    var rows: array<vec3u, 4>;
    var columns: array<vec3u, 8>;
    for (var i = 0u; i < 4u; i++) {
        rows[i] = left_row(p, min(first_row + line_in(left.slot, i, adjacent_rows), p.rows - 1u));
    }
    for (var i = 0u; i < 8u; i++) {
        columns[i] = right_column(p, min(first_column + line_in(right.slot, i, adjacent_columns), p.columns - 1u));
    }

    // Vectors along the depth, which give a word to each tile of a run.
    var left_run: array<vec4f, 4>;
    var right_run: array<vec4f, 8>;
    var low: array<vec4f, 8>;
    var high: array<vec4f, 8>;
    for (var start = split * split_depth; start < stop; start += TILE_DEPTH) {
        var b = array<vec4f, 2>();
        let right_at = depth_in(start, right.depth, interleaves);
        if right_at < end {
            let depth = right_depth(p, right_at);
            if !p.right_in_vectors {
                for (var i = 0u; i < 8u; i++) {
                    b[i / 4u][i % 4u] = read_right(columns[i] + depth);
                }
            } else if !p.right_along_depth {
                b = array(read_right_vector(columns[0] + depth), read_right_vector(columns[4] + depth));
            } else {
                if start % RUN == 0u {
                    for (var i = 0u; i < 8u; i++) {
                        right_run[i] = read_right_vector(columns[i] + depth);
                    }
                }
                for (var i = 0u; i < 8u; i++) {
                    b[i / 4u][i % 4u] = right_run[i].x;
                    right_run[i] = right_run[i].yzww;
                }
            }
        }
        var a = vec4f();
        let left_at = depth_in(start, left.depth, interleaves);
        if left_at < end {
            let depth = left_depth(p, left_at);
            if !p.left_in_vectors {
                for (var i = 0u; i < 4u; i++) {
                    a[i] = read_left(rows[i] + depth);
                }
            } else if !p.left_along_depth {
                a = read_left_vector(rows[0] + depth);
            } else {
                if start % RUN == 0u {
                    for (var i = 0u; i < 4u; i++) {
                        left_run[i] = read_left_vector(rows[i] + depth);
                    }
                }
                for (var i = 0u; i < 4u; i++) {
                    a[i] = left_run[i].x;
                    left_run[i] = left_run[i].yzww;
                }
            }
        }
        // The loads above are in flight while slower invocations finish with the old tiles.
        workgroupBarrier();
        left_tile[left.depth * LEFT_PITCH + left.slot] = a;
        right_tile[right.depth * RIGHT_PITCH + right.slot] = b[0];
        right_tile[right.depth * RIGHT_PITCH + right.slot + 16u] = b[1];
        workgroupBarrier();

        for (var k = 0u; k < TILE_DEPTH; k++) {
            let even = left_tile[k * LEFT_PITCH + local.y];
            let odd = left_tile[k * LEFT_PITCH + local.y + 8u];
            let near = right_tile[k * RIGHT_PITCH + local.x];
            let far = right_tile[k * RIGHT_PITCH + local.x + 16u];
            for (var i = 0u; i < 4u; i++) {
                low[2u * i] += even[i] * near;
                high[2u * i] += even[i] * far;
                low[2u * i + 1u] += odd[i] * near;
                high[2u * i + 1u] += odd[i] * far;
            }
        }
    }

    var offsets: array<u32, 8>;
    for (var i = 0u; i < 8u; i++) {
        offsets[i] = result_column(p, first_column + line_in(local.x, i, adjacent_columns));
    }
    // Shifting the sums down the array, instead of indexing it, keeps them in registers with one
    // copy of this code.
    for (var step = 0u; step < 8u; step++) {
        let row = first_row + line_in(local.y + step % 2u * 8u, step / 2u, adjacent_rows);
        let sums = array(low[0], high[0]);
        for (var i = 0u; i < 8u; i++) {
            if (row < p.rows) & (first_column + line_in(local.x, i, adjacent_columns) < p.columns) {
                write_result(p, split, row, offsets[i], sums[i / 4u][i % 4u]);
            }
        }
        for (var i = 0u; i < 7u; i++) {
            low[i] = low[i + 1u];
            high[i] = high[i + 1u];
        }
    }
}
