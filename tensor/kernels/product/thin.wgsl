// The product for a left operand of few rows, such as a vector or the filter of a depthwise
// convolution, which would leave most of a tile idle. It takes the definitions that tiles.wgsl
// lists, and `params.lanes`.
//
// An invocation sums 4 rows by 4 columns, and reads the right operand straight from its buffer.
// `params.lanes` invocations, a power of two, share out the depth of those columns.

const THIN_INVOCATIONS = 128u;
const THIN_ROWS = 4u;
const THIN_COLUMNS = 4u;

// For a stretch of the depth, the left operand's rows and the right one's positions.
var<workgroup> factors: array<vec4f, THIN_INVOCATIONS>;
var<workgroup> depths: array<vec3u, THIN_INVOCATIONS>;
var<workgroup> lane_sums: array<array<vec4f, THIN_INVOCATIONS>, THIN_COLUMNS>;

fn multiply_thin(group: vec3u, local: u32) {
    // This gives it the bindings of the tiled kernel, so that one call serves both.
    _ = read_left_vector(vec3u());
    _ = read_right_vector(vec3u());

    let split = group.z % params.splits;
    let p = product(group.z / params.splits);
    let lanes = params.lanes;
    let slots = THIN_INVOCATIONS / lanes;
    let first_row = group.y * THIN_ROWS;
    let first_column = group.x * slots * THIN_COLUMNS;
    if first_column >= p.columns {
        return;
    }
    let split_depth = (p.depth + params.splits * lanes - 1u) / (params.splits * lanes) * lanes;
    let end = min(p.depth, (split + 1u) * split_depth);

    // Neighbouring invocations read neighbouring words of the right operand.
    let lane = select(local / slots, local % lanes, p.right_along_depth);
    let slot = select(local % slots, local / lanes, p.right_along_depth);
    let lane_step = select(slots, 1u, p.right_along_depth);

    // Past an edge the last row or column is read again, and its sums are dropped.
    var columns: array<vec3u, THIN_COLUMNS>;
    for (var i = 0u; i < THIN_COLUMNS; i++) {
        columns[i] = right_column(p, min(first_column + i * slots + slot, p.columns - 1u));
    }

    var sums: array<vec4f, THIN_COLUMNS>;
    for (var start = split * split_depth; start < end; start += THIN_INVOCATIONS) {
        let stretch = min(end - start, THIN_INVOCATIONS);
        if local < stretch {
            let depth = left_depth(p, start + local);
            var rows: vec4f;
            for (var i = 0u; i < THIN_ROWS; i++) {
                rows[i] = read_left(left_row(p, min(first_row + i, p.rows - 1u)) + depth);
            }
            factors[local] = rows;
            depths[local] = right_depth(p, start + local);
        }
        workgroupBarrier();
        for (var k = lane; k < stretch; k += lanes) {
            for (var i = 0u; i < THIN_COLUMNS; i++) {
                sums[i] += factors[k] * read_right(columns[i] + depths[k]);
            }
        }
        workgroupBarrier();
    }

    // The upper half of the lanes hands its sums to the lower half, until one lane is left.
    for (var half = lanes / 2u; half > 0u; half /= 2u) {
        if (lane >= half) & (lane < 2u * half) {
            for (var i = 0u; i < THIN_COLUMNS; i++) {
                lane_sums[i][local] = sums[i];
            }
        }
        workgroupBarrier();
        if lane < half {
            for (var i = 0u; i < THIN_COLUMNS; i++) {
                sums[i] += lane_sums[i][local + half * lane_step];
            }
        }
    }

    for (var i = 0u; i < THIN_COLUMNS; i++) {
        let column = first_column + i * slots + slot;
        if (lane == 0u) & (column < p.columns) {
            let offset = result_column(p, column);
            var rows = sums[i];
            for (var row = first_row; row < min(first_row + THIN_ROWS, p.rows); row++) {
                write_result(p, split, row, offset, rows.x);
                rows = rows.yzww;
            }
        }
    }
}
