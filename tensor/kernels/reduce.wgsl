// One pass over the middle axis of an (outer, length, inner) array, in chunks. The host repeats it
// until one chunk is left. So sums form a tree, which keeps them accurate and in a fixed order.
//
// The file joined to this one defines `operation()`, `kind()`, and `value(x, y, z)`, whose coordinates
// run from the innermost axis out and leave out an `inner` of 1 in `reduce_rows`.

const SUM = 0u;
const PRODUCT = 1u;
const MAXIMUM = 2u;
const MINIMUM = 3u;

const WIDTH = 64u;
// The invocations that share a chunk of a long column.
const HEIGHT = 4u;
// The values that an invocation loads together in the sum of a row.
const UNROLL = 4u;

struct Pass {
    length: u32,
    inner: u32,
    chunk: u32,
    chunks: u32,
    // Chunks times outer times inner.
    outputs: u32,
    // The workgroups across `inner`.
    column_groups: u32,
}

@group(0) @binding(0) var<uniform> sizes: Pass;
@group(0) @binding(1) var<storage, read_write> output: array<u32>;

var<workgroup> partial: array<u32, WIDTH>;
var<workgroup> column_partial: array<array<u32, WIDTH>, HEIGHT>;

// What is combined in an element's place. For an extreme that is an unsigned key, which is largest
// for the winner and for NaN.
fn encode(bits: u32) -> u32 {
    if operation() < MAXIMUM {
        return bits;
    }
    let key = bits ^ select(sign_mask(), ~0u, (kind() == FLOAT) & (bits >= SIGN)) ^ reverse_mask();
    return select(key, ~0u, (kind() == FLOAT) & is_nan(bits));
}

fn decode(total: u32) -> u32 {
    if operation() < MAXIMUM {
        return total;
    }
    let key = total ^ reverse_mask();
    return key ^ select(sign_mask(), ~0u, (kind() == FLOAT) & (key < SIGN));
}

fn sign_mask() -> u32 {
    return select(SIGN, 0u, kind() == UNSIGNED);
}

fn reverse_mask() -> u32 {
    return select(0u, ~0u, operation() == MINIMUM);
}

fn combine(a: u32, b: u32) -> u32 {
    switch operation() {
        case SUM: { return select(a + b, word(float(a) + float(b)), kind() == FLOAT); }
        case PRODUCT: { return select(a * b, word(float(a) * float(b)), kind() == FLOAT); }
        default: { return max(a, b); }
    }
}

// Combines the values from `start` to `end`: all down a column, or along a row every `WIDTH`th from
// `start + column`.
fn fold(is_row: bool, outer: u32, column: u32, start: u32, end: u32) -> u32 {
    let step = select(1u, WIDTH, is_row);
    let offset = select(0u, column, is_row);
    // Sums of floats are most of the work, and have a loop with no branch.
    if (operation() == SUM) & (kind() == FLOAT) {
        var sum = 0.0;
        var base = start;
        // A row's invocations all leave this loop together, so a CPU needs no mask in it.
        // A column's do so in the next one, and are slower unrolled.
        for (; is_row & (base + UNROLL * WIDTH <= end); base += UNROLL * WIDTH) {
            for (var i = 0u; i < UNROLL; i++) {
                sum += float(value_at(is_row, outer, column, base + offset + i * WIDTH));
            }
        }
        for (var at = base + offset; at < end; at += step) {
            sum += float(value_at(is_row, outer, column, at));
        }
        return word(sum);
    }
    var total = select(0u, select(1u, word(1.0), kind() == FLOAT), operation() == PRODUCT);
    for (var at = start + offset; at < end; at += step) {
        total = combine(total, encode(value_at(is_row, outer, column, at)));
    }
    return total;
}

fn value_at(is_row: bool, outer: u32, column: u32, at: u32) -> u32 {
    let place = select(vec3(column, at, outer), vec3(at, outer, 0u), is_row);
    return value(place.x, place.y, place.z);
}

// The outer index of the chunk with this number, and where it starts and ends.
fn chunk_of(number: u32) -> vec3u {
    let outer = number / sizes.chunks;
    let start = (number - outer * sizes.chunks) * sizes.chunk;
    return vec3(outer, start, min(start + sizes.chunk, sizes.length));
}

// For an `inner` of 1: a workgroup shares a chunk.
@compute @workgroup_size(WIDTH)
fn reduce_rows(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let chunk = chunk_of(group.x);
    partial[lane] = fold(true, chunk.x, lane, chunk.y, chunk.z);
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
        output[group.x] = decode(total);
    }
}

fn reduce_column(number: u32, column: u32) {
    let chunk = chunk_of(number);
    output[number * sizes.inner + column] = decode(fold(false, chunk.x, column, chunk.y, chunk.z));
}

// An invocation has a chunk to itself, and its neighbours have the next columns.
@compute @workgroup_size(WIDTH)
fn reduce_columns(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let number = group.x / sizes.column_groups;
    let column = (group.x - number * sizes.column_groups) * WIDTH + lane;
    if column < sizes.inner {
        reduce_column(number, column);
    }
}

// For long columns several invocations share a larger chunk, which saves a pass.
@compute @workgroup_size(WIDTH, HEIGHT)
fn reduce_long_columns(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let number = group.x / sizes.column_groups;
    let column = (group.x - number * sizes.column_groups) * WIDTH + local.x;
    let chunk = chunk_of(number);
    let share = (chunk.z - chunk.y + HEIGHT - 1u) / HEIGHT;
    let start = chunk.y + local.y * share;
    var total = 0u;
    if column < sizes.inner {
        total = fold(false, chunk.x, column, start, min(start + share, chunk.z));
    }
    column_partial[local.y][local.x] = total;
    workgroupBarrier();
    if (local.y == 0u) & (column < sizes.inner) {
        for (var other = 1u; other < HEIGHT; other++) {
            total = combine(total, column_partial[other][local.x]);
        }
        output[number * sizes.inner + column] = decode(total);
    }
}

// For so few columns that a workgroup spans several chunks.
@compute @workgroup_size(WIDTH)
fn reduce_few_columns(@builtin(global_invocation_id) id: vec3u) {
    if id.x < sizes.outputs {
        reduce_column(id.x / sizes.inner, id.x % sizes.inner);
    }
}
