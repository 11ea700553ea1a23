// The plain tiled product. A workgroup computes `TILE_ROWS` by `TILE_COLUMNS` of the result, and each
// invocation keeps `BLOCKS` by `BLOCKS` blocks of 4 by 4 sums in registers.
//
// There are two stages of tiles. While one is multiplied the next is fetched, and is then stored in
// the other, so a step takes one barrier.

const BLOCKS = select(1u, 2u, TILE_ROWS * TILE_COLUMNS == 64u * INVOCATIONS);
// The invocations, as they cover the result.
const DOWN = TILE_ROWS / 4u / BLOCKS;
const ACROSS = TILE_COLUMNS / 4u / BLOCKS;

// A quad holds four lines at one depth. It is no vector, because a run along the depth is stored in
// one element of four quads, and a store to a vector's element may rewrite the others.
// A depth has the left operand's quads, and then the right one's.
const PITCH = (TILE_ROWS + TILE_COLUMNS) / 4u + 3u;
// By stage, by four depths, and by depth.
var<workgroup> tiles: array<array<array<array<array<Scalar, 4>, PITCH>, 4>, TILE_DEPTH / 4u>, 2>;

// This skew and the odd pitch put the runs that are stored at once in different banks.
fn first_quad(side: Side, depth: u32) -> u32 {
    return select(0u, TILE_ROWS / 4u, side.is_right) + depth / 8u * 2u;
}

fn put(side: Side, p: Product, local: u32, stage: u32, runs: array<Run, MAX_RUNS>) {
    for (var i = 0u; i < run_count(side); i++) {
        let at = run_start(side, local, i);
        let quad = first_quad(side, at.y) + at.x / 4u;
        let values = elements(side, p, runs[i]);
        if side.runs_along_depth {
            for (var j = 0u; j < 4u; j++) {
                tiles[stage][at.y / 4u][j][quad][at.x % 4u] = values[j];
            }
        } else {
            tiles[stage][at.y / 4u][at.y % 4u][quad] = values;
        }
    }
}

fn quad(side: Side, stage: u32, depth: u32, index: u32) -> vec4f {
    let it = tiles[stage][depth / 4u][depth % 4u][first_quad(side, depth) + index];
    return vec4(it[0], it[1], it[2], it[3]);
}

// An invocation's first quad of rows, and of columns. Its others are `DOWN` and `ACROSS` further.
fn own_quads(local: u32) -> vec2u {
    if IS_FOR_CPU {
        return vec2(local / ACROSS, local % ACROSS);
    }
    // 32 invocations cover 4 by 8 quads. Of four neighbours two read each quad, which halves the
    // cycles that NVIDIA's GPUs take over it.
    let warp = local / 32u;
    let within = vec2(local % 2u + local / 16u % 2u * 2u, local / 2u % 8u);
    return vec2(warp / (ACROSS / 8u) * 4u, warp % (ACROSS / 8u) * 8u) + within;
}

// Eight rows of two blocks. With one block each way, only a quarter of it is used.
alias Sums = array<vec4f, 16>;

fn multiply_block(sums: ptr<function, Sums>, at: u32, rows: vec4f, columns: vec4f) {
    (*sums)[at] += rows.x * columns;
    (*sums)[at + 2u] += rows.y * columns;
    (*sums)[at + 4u] += rows.z * columns;
    (*sums)[at + 6u] += rows.w * columns;
}

fn multiply_at(sums: ptr<function, Sums>, first: vec2u, stage: u32, depth: u32) {
    let rows = quad(LEFT, stage, depth, first.x);
    let columns = quad(RIGHT, stage, depth, first.y);
    multiply_block(sums, 0u, rows, columns);
    if BLOCKS == 2u {
        let more_rows = quad(LEFT, stage, depth, first.x + DOWN);
        let more_columns = quad(RIGHT, stage, depth, first.y + ACROSS);
        multiply_block(sums, 1u, rows, more_columns);
        multiply_block(sums, 8u, more_rows, columns);
        multiply_block(sums, 9u, more_rows, more_columns);
    }
}

// Written out, since compilers leave so long a loop rolled.
fn multiply_eight(sums: ptr<function, Sums>, first: vec2u, stage: u32, depth: u32) {
    multiply_at(sums, first, stage, depth);
    multiply_at(sums, first, stage, depth + 1u);
    multiply_at(sums, first, stage, depth + 2u);
    multiply_at(sums, first, stage, depth + 3u);
    multiply_at(sums, first, stage, depth + 4u);
    multiply_at(sums, first, stage, depth + 5u);
    multiply_at(sums, first, stage, depth + 6u);
    multiply_at(sums, first, stage, depth + 7u);
}

fn multiply_stage(sums: ptr<function, Sums>, first: vec2u, stage: u32) {
    multiply_eight(sums, first, stage, 0u);
    if TILE_DEPTH == 16u {
        multiply_eight(sums, first, stage, 8u);
    }
}

// With few registers, runs are stored as soon as they are fetched, and these are read again at each
// step, so that nothing that follows from them is hoisted out of the loop.
var<workgroup> kept_product: Product;
var<workgroup> kept_step: Cursor;

fn multiply_tiles(group: vec3u, local: u32) {
    let split = group.z % params.splits;
    var p = product(group.z / params.splits, RUN);
    let origin = tile_origin(p, group.x);
    if origin.y >= p.columns {
        return;
    }
    let slice = slice_of(p, split, TILE_DEPTH);
    var step = cursor_at(p, TILE_DEPTH);
    let first = own_quads(local);

    var left = fetcher(LEFT, p, local, vec2(origin.x, slice.x));
    var right = fetcher(RIGHT, p, local, vec2(origin.y, slice.x));
    if HAS_FEW_REGISTERS {
        if local == 0u {
            kept_product = p;
            kept_step = step;
        }
        workgroupBarrier();
    }
    var sums: Sums;
    let steps = (max(slice.x, slice.y) - slice.x + TILE_DEPTH - 1u) / TILE_DEPTH;
    for (var i = 0u; i <= steps; i++) {
        if HAS_FEW_REGISTERS {
            p = kept_product;
            step = kept_step;
        }
        let left_runs = fetch(LEFT, p, left, slice.y);
        let right_runs = fetch(RIGHT, p, right, slice.y);
        left = next_fetcher(LEFT, p, left, step);
        right = next_fetcher(RIGHT, p, right, step);
        let stage = i % 2u;
        if HAS_FEW_REGISTERS {
            put(LEFT, p, local, stage, left_runs);
            put(RIGHT, p, local, stage, right_runs);
        }
        // The branch also keeps NVIDIA's compiler from moving the loads down to the stores.
        if i > 0u {
            multiply_stage(&sums, first, 1u - stage);
        }
        if !HAS_FEW_REGISTERS {
            put(LEFT, p, local, stage, left_runs);
            put(RIGHT, p, local, stage, right_runs);
        }
        workgroupBarrier();
    }
    if HAS_FEW_REGISTERS {
        p = kept_product;
    }
    write_sums(p, split, tile_origin(p, group.x) + 4u * first, &sums);
}

fn write_sums(p: Product, split: u32, first: vec2u, sums: ptr<function, Sums>) {
    var offsets: array<u32, 4u * BLOCKS>;
    for (var j = 0u; j < 4u * BLOCKS; j += RESULT_RUN) {
        offsets[j] = result_column(p, first.y + j / 4u * 4u * ACROSS + j % 4u);
    }
    // Shifting the sums down the array, instead of indexing it, keeps them in registers with one
    // copy of this code.
    for (var i = 0u; i < 4u * BLOCKS; i++) {
        let row = first.x + i / 4u * 4u * DOWN + i % 4u;
        for (var j = 0u; j < 4u * BLOCKS; j += RESULT_RUN) {
            let block = (*sums)[j / 4u];
            if (row < p.rows) & (offsets[j] != NOWHERE) {
                write_result(p, split, row, offsets[j], vec4(block[j % 4u], block.yzw));
            }
        }
        for (var j = 2u; j < 8u * BLOCKS; j++) {
            (*sums)[j - 2u] = (*sums)[j];
        }
    }
}
