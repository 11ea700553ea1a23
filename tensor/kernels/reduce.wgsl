// One pass over the middle axis of a dense (outer, length, inner) array, in chunks. The host repeats
// it until one chunk is left. So sums form a tree, which keeps them accurate and in a fixed order.

const SUM = 0u;
const PRODUCT = 1u;
const LARGEST = 2u;
const SMALLEST = 3u;
// The sum of `values` times `factors`.
const DOT = 4u;

const WIDTH = 64u;

struct Pass {
    operation: u32,
    kind: u32,
    length: u32,
    inner: u32,
    chunk: u32,
    chunks: u32,
    // Chunks times outer times inner.
    outputs: u32,
    // The workgroups across `inner`, or 0 if it is so short that they run on through the chunks.
    across: u32,
}

@group(0) @binding(0) var<uniform> job: Pass;
@group(0) @binding(1) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read> factors: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;

var<workgroup> partial: array<u32, WIDTH>;

fn combine(a: u32, b: u32) -> u32 {
    switch job.operation {
        case SUM, DOT: { return select(a + b, word(float(a) + float(b)), job.kind == FLOAT); }
        case PRODUCT: { return select(a * b, word(float(a) * float(b)), job.kind == FLOAT); }
        default: { return extreme(a, b, job.kind, select(0u, ~0u, job.operation == SMALLEST)); }
    }
}

// What combines with the chunk at `start` to no effect.
fn neutral(start: u32) -> u32 {
    switch job.operation {
        case SUM, DOT: { return 0u; }
        case PRODUCT: { return select(1u, word(1.0), job.kind == FLOAT); }
        default: { return values[start]; }
    }
}

// Combines `initial` with the values at `start`, `start + step` and so on, below `end`.
fn fold(initial: u32, start: u32, end: u32, step: u32) -> u32 {
    // Sums of floats are most of the work, and have loops with no branch.
    var sum = 0.0;
    if job.operation == DOT {
        for (var at = start; at < end; at += step) {
            sum += float(values[at]) * float(factors[at]);
        }
        return word(sum);
    }
    if (job.operation == SUM) & (job.kind == FLOAT) {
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

// Where the chunk with this number starts and ends, along all the rows put end to end.
fn chunk_range(number: u32) -> vec2u {
    let row = number / job.chunks;
    let start = (number - row * job.chunks) * job.chunk;
    return row * job.length + vec2(start, min(start + job.chunk, job.length));
}

// For an `inner` of 1: a workgroup shares a chunk.
@compute @workgroup_size(WIDTH)
fn rows(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let range = chunk_range(group.x);
    partial[lane] = fold(neutral(range.x), range.x + lane, range.y, WIDTH);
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
    let range = chunk_range(number) * job.inner;
    let start = range.x + column;
    output[number * job.inner + column] = fold(neutral(start), start, range.y, job.inner);
}

// An invocation has a chunk to itself, and its neighbours have the next columns.
@compute @workgroup_size(WIDTH)
fn columns(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    if job.across > 0u {
        let number = group.x / job.across;
        let column = (group.x - number * job.across) * WIDTH + lane;
        if column < job.inner {
            reduce_column(number, column);
        }
    } else if group.x * WIDTH + lane < job.outputs {
        let at = group.x * WIDTH + lane;
        reduce_column(at / job.inner, at % job.inner);
    }
}

// Running sums of each chunk. If there are several, `factors` has the running sums of their totals.
@compute @workgroup_size(WIDTH)
fn running_sums(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= job.outputs {
        return;
    }
    let number = id.x / job.inner;
    var before = 0u;
    if number % job.chunks > 0u {
        before = factors[id.x - job.inner];
    }
    let range = chunk_range(number) * job.inner;
    var total = 0u;
    for (var at = range.x + id.x % job.inner; at < range.y; at += job.inner) {
        total = combine(total, values[at]);
        output[at] = combine(before, total);
    }
}
