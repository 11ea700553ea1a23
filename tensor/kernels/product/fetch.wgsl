// Fetches the operands' tiles into registers, for tiles.wgsl and cooperative.wgsl.
//
// A line is a row of the left operand, or a column of the right one. A tile is some lines by
// `TILE_DEPTH`, and is fetched in runs of `RUN` elements, which take 16 bytes of workgroup memory.
// Neighbouring invocations always lie along the side that is adjacent in the operand's buffer.

// How an operand is read.
const VECTORS = 0u; // A run is an aligned vector, along the adjacent side.
const GATHERED = 1u; // A run lies across that side, and is read an element at a time.
const RAGGED = 2u; // The same, where it may be cut short or its stride is negative.

// The operands again.
@group(0) @binding(4) var<storage, read> left_vectors: array<Vector>;
@group(0) @binding(5) var<storage, read> right_vectors: array<Vector>;

// Always one of the two constants below, so every test of it is settled by the compiler.
struct Side {
    is_right: bool,
    lines: u32,
    access: u32,
    depth_is_adjacent: bool,
    runs_along_depth: bool,
}

const LEFT_RUNS_ALONG_DEPTH = LEFT_DEPTH_IS_ADJACENT == (LEFT_ACCESS == VECTORS);
const RIGHT_RUNS_ALONG_DEPTH = RIGHT_DEPTH_IS_ADJACENT == (RIGHT_ACCESS == VECTORS);
const LEFT = Side(false, TILE_ROWS, LEFT_ACCESS, LEFT_DEPTH_IS_ADJACENT, LEFT_RUNS_ALONG_DEPTH);
const RIGHT = Side(true, TILE_COLUMNS, RIGHT_ACCESS, RIGHT_DEPTH_IS_ADJACENT, RIGHT_RUNS_ALONG_DEPTH);
const MAX_RUNS = max(TILE_ROWS, TILE_COLUMNS) * TILE_DEPTH / RUN / INVOCATIONS;

// The first row and column of a workgroup's tile of the result. Workgroups go down a band of tiles
// before they go across, so those that run together share both operands in the cache.
fn tile_origin(p: Product, group: u32) -> vec2u {
    const BAND = 8u;
    let down = (p.rows + TILE_ROWS - 1u) / TILE_ROWS;
    let band = group / (BAND * params.tiles_across);
    let within = group - band * BAND * params.tiles_across;
    let height = min(BAND, down - band * BAND);
    return vec2((band * BAND + within % height) * TILE_ROWS, within / height * TILE_COLUMNS);
}

// Pairs from here on are a line and a depth.
fn run_size(side: Side) -> vec2u {
    return select(vec2(RUN, 1u), vec2(1u, RUN), side.runs_along_depth);
}

// How the invocations are arranged. Enough lie along the adjacent side for their reads to coalesce.
fn spread(side: Side) -> vec2u {
    let all = vec2(side.lines, TILE_DEPTH) / run_size(side);
    let runs = select(all, all.yx, side.depth_is_adjacent);
    let along = max(min(runs.x, select(32u, VECTORS_SIDE_BY_SIDE, side.access == VECTORS)), INVOCATIONS / runs.y);
    let invocations = vec2(along, INVOCATIONS / along);
    return select(invocations, invocations.yx, side.depth_is_adjacent);
}

// An invocation fetches a run at each of this many lines and depths.
fn counts(side: Side) -> vec2u {
    return vec2(side.lines, TILE_DEPTH) / run_size(side) / spread(side);
}

fn run_count(side: Side) -> u32 {
    return side.lines * TILE_DEPTH / RUN / INVOCATIONS;
}

// Where in the tile one of an invocation's runs starts.
fn run_start(side: Side, local: u32, run: u32) -> vec2u {
    let spread = spread(side);
    let along = select(spread.x, spread.y, side.depth_is_adjacent);
    var across = local / along;
    if along == 4u {
        // Two stretches of four runs are stored at once. Four apart, they are in different banks.
        across = across / 8u * 8u + across % 2u * 4u + across / 2u % 4u;
    }
    let first = select(vec2(local % along, across), vec2(across, local % along), side.depth_is_adjacent);
    let lines = counts(side).x;
    return (first + vec2(run % lines, run / lines) * spread) * run_size(side);
}

// Where an invocation's runs of the next tile are.
struct Fetcher {
    lines: array<Place, MAX_RUNS>,
    cursors: array<Cursor, MAX_RUNS>,
}

fn fetcher(side: Side, p: Product, local: u32, origin: vec2u) -> Fetcher {
    var lines: array<Place, MAX_RUNS>;
    var cursors: array<Cursor, MAX_RUNS>;
    for (var i = 0u; i < counts(side).x; i++) {
        let line = origin.x + run_start(side, local, i).x;
        if side.is_right {
            lines[i] = right_column(p, line);
        } else {
            lines[i] = left_row(p, line);
        }
    }
    for (var i = 0u; i < counts(side).y; i++) {
        cursors[i] = cursor_at(p, origin.y + run_start(side, local, i * counts(side).x).y);
    }
    return Fetcher(lines, cursors);
}

fn next_fetcher(side: Side, p: Product, fetcher: Fetcher, step: Cursor) -> Fetcher {
    var cursors = fetcher.cursors;
    for (var i = 0u; i < counts(side).y; i++) {
        cursors[i] = advanced(p, cursors[i], step);
    }
    return Fetcher(fetcher.lines, cursors);
}

// A run as it was loaded. Nothing looks at it until it is stored, so the loads can stay in flight.
struct Run {
    vector: Vector,
    words: array<Word, RUN>,
    offset: u32,
}

// Padding is zero, and so is whatever lies at a depth of `end` or more.
fn fetch(side: Side, p: Product, fetcher: Fetcher, end: u32) -> array<Run, MAX_RUNS> {
    var runs: array<Run, MAX_RUNS>;
    for (var i = 0u; i < run_count(side); i++) {
        let cursor = fetcher.cursors[i / counts(side).x];
        runs[i] = fetch_run(side, p, fetcher.lines[i % counts(side).x], cursor, end);
    }
    return runs;
}

// An offset that is beyond any tensor, even with a run's strides added. On a device where that reads
// zero, it takes the place of a branch round the load.
const OUTSIDE = 0x80000000u;

fn fetch_run(side: Side, p: Product, line: Place, cursor: Cursor, end: u32) -> Run {
    var depth = left_depth(p, cursor);
    if side.is_right {
        depth = right_depth(p, cursor);
    }
    let position = line.position + depth.position;
    // A line past the end may hold anything, since its sums are dropped.
    let exists = (cursor.depth < end) & (depth.room > 0) & (OUTSIDE_READS_ZERO | (line.room > 0));
    let is_read = exists & (!side.is_right | (side.access == VECTORS) | is_inside(position));
    let offset = select(OUTSIDE, position.x, is_read | (side.access == RAGGED));
    var vector: Vector;
    var words: array<Word, RUN>;
    if side.access == VECTORS {
        if OUTSIDE_READS_ZERO | is_read {
            if side.is_right {
                vector = right_vectors[offset / RUN];
            } else {
                vector = left_vectors[offset / RUN];
            }
        }
    } else {
        let room = select(0, select(line.room, depth.room, side.runs_along_depth), is_read);
        var next = offset;
        for (var i = 0u; i < RUN; i++) {
            let fits = (side.access == GATHERED) | (i32(i) < room);
            let word = select(OUTSIDE, next, fits) / PER_WORD;
            next += stride(side, p);
            if OUTSIDE_READS_ZERO | (is_read & fits) {
                if side.is_right {
                    words[i] = right_values[word];
                } else {
                    words[i] = left_values[word];
                }
            }
        }
    }
    return Run(vector, words, offset);
}

fn stride(side: Side, p: Product) -> u32 {
    return select(p.strides[0], p.strides[1], side.is_right);
}

fn elements(side: Side, p: Product, run: Run) -> array<Scalar, RUN> {
    var all: array<Scalar, RUN>;
    for (var i = 0u; i < RUN; i++) {
        if side.access == VECTORS {
            all[i] = from_vector(run.vector, i);
        } else {
            all[i] = from_word(run.words[i], run.offset + i * stride(side, p));
        }
    }
    return all;
}
