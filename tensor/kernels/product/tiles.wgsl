// The tiled product behind `matmul` and `conv2d`. A workgroup computes 64 rows by 128 columns of
// the result, and each invocation keeps 8 by 8 of them in registers.
//
// The file joined to this one says what the matrices are, by defining:
// - `job`, a uniform with `splits`: the sum is cut into that many parts, which are stored apart;
// - `product(index)`, which gives a `Product` with `rows`, `columns` and `depth`, and with
//   `left_along_depth` and `right_along_depth` for an operand whose depth is adjacent in memory;
// - `left_row`, `left_depth`, `right_depth` and `right_column`. Each gives one side's share of an
//   element's place, which is an offset and, in an image, a y and an x. Two shares add up to it;
// - `read_left` and `read_right`, which take a place;
// - `result_column`, which gives a column's offset, and `write_result`.

const TILE_ROWS = 64u;
const TILE_COLUMNS = 128u;
const TILE_DEPTH = 8u;

// A vector holds four rows or columns that lie 16 apart. Neighbouring invocations then use
// neighbouring words of each buffer, and still read the tiles a vector at a time.
// One spare vector for each depth keeps writes along the depth off each other's banks.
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

@compute @workgroup_size(16, 8)
fn multiply(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let split = group.z % job.splits;
    let p = product(group.z / job.splits);
    let first_row = group.y * TILE_ROWS;
    let first_column = group.x * TILE_COLUMNS;
    if first_column >= p.columns {
        return;
    }
    let share = (p.depth / (job.splits * TILE_DEPTH) + 1u) * TILE_DEPTH;
    let end = min(p.depth, (split + 1u) * share);

    // Past an edge the last row or column is read again, and its sums are dropped.
    let left = fetcher(local.xy, p.left_along_depth);
    let right = fetcher(local.xy, p.right_along_depth);
    var rows: array<vec3u, 4>;
    var columns: array<vec3u, 8>;
    for (var i = 0u; i < 4u; i++) {
        rows[i] = left_row(p, min(first_row + left.slot + 16u * i, p.rows - 1u));
    }
    for (var i = 0u; i < 8u; i++) {
        columns[i] = right_column(p, min(first_column + right.slot + 16u * i, p.columns - 1u));
    }

    var low: array<vec4f, 8>;
    var high: array<vec4f, 8>;
    for (var start = split * share; start < end; start += TILE_DEPTH) {
        var b: array<vec4f, 2>;
        if start + right.depth < end {
            let depth = right_depth(p, start + right.depth);
            for (var i = 0u; i < 8u; i++) {
                b[i / 4u][i % 4u] = read_right(columns[i] + depth);
            }
        }
        var a: vec4f;
        if start + left.depth < end {
            let depth = left_depth(p, start + left.depth);
            for (var i = 0u; i < 4u; i++) {
                a[i] = read_left(rows[i] + depth);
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

    let column = first_column + local.x;
    var offsets: array<u32, 8>;
    for (var i = 0u; i < 8u; i++) {
        offsets[i] = result_column(p, column + 16u * i);
    }
    // Moving the sums up, and not indexing them, keeps them in registers with one copy of this code.
    for (var row = first_row + local.y; row < min(p.rows, first_row + TILE_ROWS); row += 8u) {
        let sums = array(low[0], high[0]);
        for (var i = 0u; i < 8u; i++) {
            if column + 16u * i < p.columns {
                write_result(p, split, row, offsets[i], sums[i / 4u][i % 4u]);
            }
        }
        for (var i = 0u; i < 7u; i++) {
            low[i] = low[i + 1u];
            high[i] = high[i + 1u];
        }
    }
}
