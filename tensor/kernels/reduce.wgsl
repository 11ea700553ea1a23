// One pass over the middle axis of a dense (outer, length, inner) array, in chunks. The host repeats
// it until one chunk is left. So sums form a tree, which keeps them accurate and in a fixed order.

const SUM = 0u;
const PRODUCT = 1u;
const MAXIMUM = 2u;
const MINIMUM = 3u;
// The sum of `values` times `factors`.
const DOT = 4u;

const WIDTH = 64u;

struct Params {
    operation: u32,
    kind: u32,
    length: u32,
    inner: u32,
    chunk: u32,
    chunks: u32,
    // Chunks times outer times inner.
    outputs: u32,
    // The workgroups across `inner`, or 0 if it is so short that a workgroup spans several chunks.
    column_groups: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read> factors: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;

var<workgroup> partial: array<u32, WIDTH>;

fn combine(a: u32, b: u32) -> u32 {
    switch params.operation {
        case SUM, DOT: { return select(a + b, word(float(a) + float(b)), params.kind == FLOAT); }
        case PRODUCT: { return select(a * b, word(float(a) * float(b)), params.kind == FLOAT); }
        default: { return extreme(a, b, params.kind, select(0u, ~0u, params.operation == MINIMUM)); }
    }
}

// The operation's identity. For a maximum or minimum, the chunk's first value serves as one.
fn identity(start: u32) -> u32 {
    switch params.operation {
        case SUM, DOT: { return 0u; }
        case PRODUCT: { return select(1u, word(1.0), params.kind == FLOAT); }
        default: { return values[start]; }
    }
}

// Combines `initial` with the values at `start`, `start + step` and so on, below `end`.
fn fold(initial: u32, start: u32, end: u32, step: u32) -> u32 {
    // Sums of floats are most of the work, and have loops with no branch.
    var sum = 0.0;
    if params.operation == DOT {
        for (var at = start; at < end; at += step) {
            sum += float(values[at]) * float(factors[at]);
        }
        return word(sum);
    }
    if (params.operation == SUM) & (params.kind == FLOAT) {
        for (var at = start; at < end; at += step) {
            sum += float(values[at]);
        }
        return word(sum);
    }
    var total = initial;
    for (var at = start; at < end; at += step) {
        total = combine(total, values[at]);
    }
    return total;
}

// Where the chunk with this number starts and ends, as offsets into the concatenated rows.
fn chunk_range(number: u32) -> vec2u {
    let row = number / params.chunks;
    let start = (number - row * params.chunks) * params.chunk;
    return row * params.length + vec2(start, min(start + params.chunk, params.length));
}

// For an `inner` of 1: a workgroup shares a chunk.
@compute @workgroup_size(WIDTH)
fn reduce_rows(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let range = chunk_range(group.x);
    partial[lane] = fold(identity(range.x), range.x + lane, range.y, WIDTH);
    workgroupBarrier();
    if lane < 8u {
        var total = partial[lane];
        for (var other = 8u; other < WIDTH; other += 8u) {
            total = combine(total, partial[lane + other]);
        }
        partial[lane] = total;
    }
    workgroupBarrier();
    if lane == 0u {
        var total = partial[0];
        for (var other = 1u; other < 8u; other++) {
            total = combine(total, partial[other]);
        }
        output[group.x] = total;
    }
}

fn reduce_column(number: u32, column: u32) {
    let range = chunk_range(number) * params.inner;
    let start = range.x + column;
    output[number * params.inner + column] = fold(identity(start), start, range.y, params.inner);
}

// An invocation has a chunk to itself, and its neighbours have the next columns.
@compute @workgroup_size(WIDTH)
fn reduce_columns(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    if params.column_groups > 0u {
        let number = group.x / params.column_groups;
        let column = (group.x - number * params.column_groups) * WIDTH + lane;
        if column < params.inner {
            reduce_column(number, column);
        }
    } else if group.x * WIDTH + lane < params.outputs {
        let at = group.x * WIDTH + lane;
        reduce_column(at / params.inner, at % params.inner);
    }
}
