// Gathers and scatters between dense arrays (outer, length, inner) and (outer, picks, inner).

const WIDTH = 64u;
// The address that a bad index gets. It sorts last, and matches no element.
const INVALID = 0xffffffffu;

struct Params {
    length: u32,
    picks: u32,
    inner: u32,
    outputs: u32,
    // The workgroups across `inner`, or 0 if it is so short that a workgroup spans several rows.
    column_groups: u32,
    kind: u32,
    // Whether the last value for a place replaces what was there, and is not added to it.
    replaces: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
// Indexes into the middle axis. They are the same for every outer and inner position.
@group(0) @binding(1) var<storage, read> indexes: array<u32>;
@group(0) @binding(2) var<storage, read> sources: array<u32>;
@group(0) @binding(3) var<storage, read> values: array<u32>;
@group(0) @binding(4) var<storage, read> initial: array<u32>;
@group(0) @binding(5) var<storage, read_write> output: array<u32>;

// Takes an index for every element of (outer, picks, inner), and gives its flat offset in (outer,
// length, inner).
@compute @workgroup_size(WIDTH)
fn addresses(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.outputs {
        let index = indexes[id.x];
        let address = (id.x / (params.picks * params.inner) * params.length + index) * params.inner + id.x % params.inner;
        output[id.x] = select(INVALID, address, is_in_range(index, params.length));
    }
}

fn gather_one(row: u32, column: u32) {
    let outer = row / params.picks;
    let index = indexes[row - outer * params.picks];
    var value = 0u;
    if index != INVALID {
        value = values[(outer * params.length + index) * params.inner + column];
    }
    output[row * params.inner + column] = value;
}

@compute @workgroup_size(WIDTH)
fn gather(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let at = group.x * WIDTH + lane;
    if params.column_groups > 0u {
        let column = group.x % params.column_groups * WIDTH + lane;
        if column < params.inner {
            gather_one(group.x / params.column_groups, column);
        }
    } else if at < params.outputs {
        gather_one(at / params.inner, at % params.inner);
    }
}

// How many of the sorted indexes are below `bound`.
fn lower_bound(bound: u32) -> u32 {
    var count = 0u;
    for (var step = 1u << firstLeadingBit(params.picks); step > 0u; step >>= 1u) {
        if count + step <= params.picks {
            count += select(0u, step, indexes[count + step - 1u] < bound);
        }
    }
    return count;
}

fn add(a: u32, b: u32) -> u32 {
    return select(a + b, word(float(a) + float(b)), params.kind == FLOAT);
}

fn scatter_one(row: u32, column: u32) {
    let outer = row / params.length;
    let index = row - outer * params.length;
    let first = outer * params.picks * params.inner + column;
    let start = lower_bound(index);
    let end = lower_bound(index + 1u);
    var total = initial[row * params.inner + column];
    if params.replaces == 0u {
        // Summing in blocks keeps a long segment accurate.
        for (var block = start; block < end; block += 1024u) {
            var sum = 0u;
            for (var at = block; at < min(block + 1024u, end); at++) {
                sum = add(sum, values[first + sources[at] * params.inner]);
            }
            total = add(total, sum);
        }
    } else if start < end {
        total = values[first + sources[end - 1u] * params.inner];
    }
    output[row * params.inner + column] = total;
}

// A scatter in gather form: `indexes` are sorted, and each output element searches for the values
// addressed to it.
@compute @workgroup_size(WIDTH)
fn scatter(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let at = group.x * WIDTH + lane;
    if params.column_groups > 0u {
        let column = group.x % params.column_groups * WIDTH + lane;
        if column < params.inner {
            scatter_one(group.x / params.column_groups, column);
        }
    } else if at < params.outputs {
        scatter_one(at / params.inner, at % params.inner);
    }
}
