// The tiled product on cooperative matrices, which the settings name `Left`, `Right` and `Sum`, and
// which are `SIZE` by `SIZE`. A workgroup's tile of the result has four parts, and a subgroup keeps
// the sums of one. The two stages of tiles work as in tiles.wgsl.

const PARTS = 4u;
// The matrices of one part.
const DOWN = TILE_ROWS / 2u / SIZE;
const ACROSS = TILE_COLUMNS / 2u / SIZE;

// An operand's tile is stored along its runs, and matrices are loaded from it in either order. Padding
// of one run puts the lines of a matrix of f16 in different banks.
const LEFT_PITCH = select(TILE_ROWS, TILE_DEPTH, LEFT_RUNS_ALONG_DEPTH) + RUN;
const RIGHT_PITCH = select(TILE_COLUMNS, TILE_DEPTH, RIGHT_RUNS_ALONG_DEPTH) + RUN;
const LEFT_LEN = select(TILE_DEPTH, TILE_ROWS, LEFT_RUNS_ALONG_DEPTH) * LEFT_PITCH;
const STAGE_LEN = LEFT_LEN + select(TILE_DEPTH, TILE_COLUMNS, RIGHT_RUNS_ALONG_DEPTH) * RIGHT_PITCH;
var<workgroup> tiles: array<Scalar, 2u * STAGE_LEN>;

// Sums from each part, on their way to the result: a whole row of matrices if there is room, or one.
const OUTGOING = select(1u, ACROSS, WRITES_WHOLE_ROWS);
const SUMS_PITCH = OUTGOING * SIZE + 8u;
var<workgroup> outgoing: array<f32, PARTS * SIZE * SUMS_PITCH>;

// The offset of a line and a depth within an operand's tile.
fn offset_in(side: Side, at: vec2u) -> u32 {
    let pitch = select(LEFT_PITCH, RIGHT_PITCH, side.is_right);
    return select(at.y * pitch + at.x, at.x * pitch + at.y, side.runs_along_depth);
}

fn tile_start(side: Side, stage: u32) -> u32 {
    return stage * STAGE_LEN + select(0u, LEFT_LEN, side.is_right);
}

fn put(side: Side, p: Product, local: u32, stage: u32, runs: array<Run, MAX_RUNS>) {
    let first = tile_start(side, stage) + offset_in(side, run_start(side, local, 0u));
    for (var i = 0u; i < run_count(side); i++) {
        let start = first + offset_in(side, run_start(side, 0u, i));
        let values = elements(side, p, runs[i]);
        for (var j = 0u; j < RUN; j++) {
            tiles[start + j] = values[j];
        }
    }
}

// A part's first row and column within the tile.
fn part_origin(part: u32) -> vec2u {
    return vec2(part / 2u % 2u * (TILE_ROWS / 2u), part % 2u * (TILE_COLUMNS / 2u));
}

fn load_left(at: u32) -> Left {
    if LEFT_RUNS_ALONG_DEPTH {
        return coopLoadT<Left>(&tiles[at], LEFT_PITCH);
    }
    return coopLoad<Left>(&tiles[at], LEFT_PITCH);
}

fn load_right(at: u32) -> Right {
    if RIGHT_RUNS_ALONG_DEPTH {
        return coopLoad<Right>(&tiles[at], RIGHT_PITCH);
    }
    return coopLoadT<Right>(&tiles[at], RIGHT_PITCH);
}

alias Sums = array<Sum, DOWN * ACROSS>;

fn multiply_at(sums: ptr<function, Sums>, part: u32, stage: u32, depth: u32) {
    let left = tile_start(LEFT, stage) + offset_in(LEFT, vec2(part_origin(part).x, 0u));
    let right = tile_start(RIGHT, stage) + offset_in(RIGHT, vec2(part_origin(part).y, 0u));
    var columns: array<Right, ACROSS>;
    for (var j = 0u; j < ACROSS; j++) {
        columns[j] = load_right(right + offset_in(RIGHT, vec2(j * SIZE, depth)));
    }
    for (var i = 0u; i < DOWN; i++) {
        let rows = load_left(left + offset_in(LEFT, vec2(i * SIZE, depth)));
        for (var j = 0u; j < ACROSS; j++) {
            (*sums)[i * ACROSS + j] = coopMultiplyAdd(rows, columns[j], (*sums)[i * ACROSS + j]);
        }
    }
}

fn multiply_cooperatively(group: vec3u, local: u32, subgroup: u32, subgroups: u32) {
    let split = group.z % params.splits;
    let p = product(group.z / params.splits, RUN);
    let origin = tile_origin(p, group.x);
    if origin.y >= p.columns {
        return;
    }
    let slice = slice_of(p, split, TILE_DEPTH);
    let step = cursor_at(p, TILE_DEPTH);

    // The workgroup is sized for one pass. But a driver chooses the subgroups anew for each kernel.
    for (var first_part = 0u; first_part < PARTS; first_part += subgroups) {
        let part = first_part + subgroup;
        var left = fetcher(LEFT, p, local, vec2(origin.x, slice.x));
        var right = fetcher(RIGHT, p, local, vec2(origin.y, slice.x));
        var sums = Sums();
        for (var start = slice.x; start < slice.y + TILE_DEPTH; start += TILE_DEPTH) {
            let left_runs = fetch(LEFT, p, left, slice.y);
            let right_runs = fetch(RIGHT, p, right, slice.y);
            left = next_fetcher(LEFT, p, left, step);
            right = next_fetcher(RIGHT, p, right, step);
            let stage = start / TILE_DEPTH % 2u;
            if (start != slice.x) & (part < PARTS) {
                multiply_at(&sums, part, 1u - stage, 0u);
                if TILE_DEPTH >= 2u * SIZE {
                    multiply_at(&sums, part, 1u - stage, SIZE);
                }
                if TILE_DEPTH == 4u * SIZE {
                    multiply_at(&sums, part, 1u - stage, 2u * SIZE);
                    multiply_at(&sums, part, 1u - stage, 3u * SIZE);
                }
            }
            put(LEFT, p, local, stage, left_runs);
            put(RIGHT, p, local, stage, right_runs);
            workgroupBarrier();
        }
        let is_done = local / WRITERS - first_part < subgroups;
        write_sums(p, split, origin, local, part, is_done, &sums);
    }
}

// The invocations that write one part's sums. They need not be the subgroup that holds them.
const WRITERS = INVOCATIONS / PARTS;

// `is_done` tells whether this pass has summed the part that the invocation writes.
fn write_sums(p: Product, split: u32, origin: vec2u, local: u32, part: u32, is_done: bool, sums: ptr<function, Sums>) {
    // The writers that lie along a row, and the columns that they cover.
    const ALONG = min(WRITERS, OUTGOING * SIZE / RESULT_RUN);
    const SPAN = ALONG * RESULT_RUN;
    let corner = origin + part_origin(local / WRITERS);
    let column = local % ALONG * RESULT_RUN;
    var offsets: array<u32, ACROSS * SIZE / SPAN>;
    for (var j = 0u; j < ACROSS * SIZE / SPAN; j++) {
        offsets[j] = select(NOWHERE, result_column(p, corner.y + j * SPAN + column), is_done);
    }
    // The sums are shifted down their array, as in tiles.wgsl.
    for (var i = 0u; i < DOWN; i++) {
        for (var j = 0u; j < ACROSS; j += OUTGOING) {
            // A constant keeps the sums in registers, even if this loop is not unrolled.
            let first = select(j, 0u, WRITES_WHOLE_ROWS);
            workgroupBarrier();
            if part < PARTS {
                for (var k = 0u; k < OUTGOING; k++) {
                    coopStoreT((*sums)[first + k], &outgoing[part * SIZE * SUMS_PITCH + k * SIZE], SUMS_PITCH);
                }
            }
            workgroupBarrier();
            for (var row = 0u; row < SIZE; row += WRITERS / ALONG) {
                for (var k = 0u; k < OUTGOING * SIZE / SPAN; k++) {
                    let at = vec2(row + local % WRITERS / ALONG, k * SPAN + column);
                    write_run(p, split, local, at, corner.x + i * SIZE, offsets[first + k]);
                }
            }
        }
        for (var j = ACROSS; j < DOWN * ACROSS; j++) {
            (*sums)[j - ACROSS] = (*sums)[j];
        }
    }
}

// `at` is a row and a column of the outgoing sums.
fn write_run(p: Product, split: u32, local: u32, at: vec2u, first_row: u32, offset: u32) {
    if (at.x < SIZE) & (first_row + at.x < p.rows) & (offset != NOWHERE) {
        var values: vec4f;
        for (var i = 0u; i < RESULT_RUN; i++) {
            values[i] = outgoing[(local / WRITERS * SIZE + at.x) * SUMS_PITCH + at.y + i];
        }
        write_result(p, split, first_row + at.x, offset, values);
    }
}
