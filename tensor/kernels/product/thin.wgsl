// The product for a left operand of few rows, such as a vector or the filter of a depthwise
// convolution, which would leave most of a tile idle. Besides what product.wgsl lists, it takes
// `params.lanes` and `right_depth_is_adjacent`.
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
// Where each invocation's columns are in the result. The oldest GPUs have no registers left for them.
var<workgroup> offsets: array<array<u32, THIN_INVOCATIONS>, THIN_COLUMNS>;

fn read_left(position: vec3u) -> f32 {
    return from_word(left_values[position.x / PER_WORD], position.x);
}

fn read_right(position: vec3u) -> f32 {
    if is_inside(position) {
        return from_word(right_values[position.x / PER_WORD], position.x);
    }
    return 0.0;
}

fn multiply_thin(group: vec3u, local: u32) {
    let split = group.z % params.splits;
    let p = product(group.z / params.splits, 1u);
    let lanes = params.lanes;
    let slots = THIN_INVOCATIONS / lanes;
    let first_row = group.y * THIN_ROWS;
    let first_column = group.x * slots * THIN_COLUMNS;
    if first_column >= p.columns {
        return;
    }
    let slice = slice_of(p, split, lanes);

    // Neighbouring invocations read neighbouring words of the right operand.
    let lane = select(local / slots, local % lanes, right_depth_is_adjacent());
    let slot = select(local % slots, local / lanes, right_depth_is_adjacent());
    let lane_step = select(slots, 1u, right_depth_is_adjacent());

    // Past an edge the last row or column is read again, and its sums are dropped.
    var columns: array<vec3u, THIN_COLUMNS>;
    for (var i = 0u; i < THIN_COLUMNS; i++) {
        let column = first_column + i * slots + slot;
        columns[i] = right_column(p, min(column, p.columns - 1u)).position;
        offsets[i][local] = result_column(p, column);
    }

    var sums: array<vec4f, THIN_COLUMNS>;
    var cursor = cursor_at(p, slice.x + local);
    let step = cursor_at(p, THIN_INVOCATIONS);
    for (var start = slice.x; start < slice.y; start += THIN_INVOCATIONS) {
        let stretch = min(slice.y - start, THIN_INVOCATIONS);
        if local < stretch {
            let depth = left_depth(p, cursor).position;
            var rows: vec4f;
            for (var i = 0u; i < THIN_ROWS; i++) {
                rows[i] = read_left(left_row(p, min(first_row + i, p.rows - 1u)).position + depth);
            }
            factors[local] = rows;
            depths[local] = right_depth(p, cursor).position;
        }
        cursor = advanced(p, cursor, step);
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
        let offset = offsets[i][local];
        if (lane == 0u) & (offset != NOWHERE) {
            var rows = sums[0];
            for (var row = first_row; row < min(first_row + THIN_ROWS, p.rows); row++) {
                write_result(p, split, row, offset, rows);
                rows = rows.yzww;
            }
        }
        // Indexing the sums by `i` would put them in memory.
        sums = array(sums[1], sums[2], sums[3], sums[3]);
    }
}
