// Moves values between dense arrays (outer, length, inner) and (outer, picks, inner).

const WIDTH = 64u;
// The address that a bad index gets. It sorts last, and matches no element.
const NOWHERE = 0xffffffffu;

struct Picking {
    length: u32,
    picks: u32,
    inner: u32,
    outputs: u32,
    // The workgroups across `inner`, or 0 if it is so short that they run on through the rows.
    across: u32,
    kind: u32,
    // Whether the last value for a place replaces what was there, and is not added to it.
    replaces: u32,
}

@group(0) @binding(0) var<uniform> job: Picking;
// Along the middle axis, and shared by all of outer and inner.
@group(0) @binding(1) var<storage, read> indexes: array<u32>;
@group(0) @binding(2) var<storage, read> sorted_from: array<u32>;
@group(0) @binding(3) var<storage, read> values: array<u32>;
@group(0) @binding(4) var<storage, read> initial: array<u32>;
@group(0) @binding(5) var<storage, read_write> output: array<u32>;

// Takes an index for every element of (outer, picks, inner), and gives its place in the other array.
@compute @workgroup_size(WIDTH)
fn addresses(@builtin(global_invocation_id) id: vec3u) {
    if id.x < job.outputs {
        let index = indexes[id.x];
        let address = (id.x / (job.picks * job.inner) * job.length + index) * job.inner + id.x % job.inner;
        output[id.x] = select(NOWHERE, address, is_in_range(index, job.length));
    }
}

fn take_one(row: u32, column: u32) {
    let outer = row / job.picks;
    let index = indexes[row - outer * job.picks];
    var value = 0u;
    if index != NOWHERE {
        value = values[(outer * job.length + index) * job.inner + column];
    }
    output[row * job.inner + column] = value;
}

@compute @workgroup_size(WIDTH)
fn take(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let at = group.x * WIDTH + lane;
    if job.across > 0u {
        let column = group.x % job.across * WIDTH + lane;
        if column < job.inner {
            take_one(group.x / job.across, column);
        }
    } else if at < job.outputs {
        take_one(at / job.inner, at % job.inner);
    }
}

// How many of the sorted indexes are below `bound`.
fn count_below(bound: u32) -> u32 {
    var count = 0u;
    for (var step = 1u << firstLeadingBit(job.picks); step > 0u; step >>= 1u) {
        if count + step <= job.picks {
            count += select(0u, step, indexes[count + step - 1u] < bound);
        }
    }
    return count;
}

fn add(a: u32, b: u32) -> u32 {
    return select(a + b, word(float(a) + float(b)), job.kind == FLOAT);
}

fn collect_one(row: u32, column: u32) {
    let outer = row / job.length;
    let index = row - outer * job.length;
    let first = outer * job.picks * job.inner + column;
    let start = count_below(index);
    let end = count_below(index + 1u);
    var total = initial[row * job.inner + column];
    if job.replaces == 0u {
        // Summing in blocks keeps a long segment accurate.
        for (var block = start; block < end; block += 1024u) {
            var sum = 0u;
            for (var at = block; at < min(block + 1024u, end); at++) {
                sum = add(sum, values[first + sorted_from[at] * job.inner]);
            }
            total = add(total, sum);
        }
    } else if start < end {
        total = values[first + sorted_from[end - 1u] * job.inner];
    }
    output[row * job.inner + column] = total;
}

// A scatter in gather form: `indexes` are sorted, and each place looks up the values meant for it.
@compute @workgroup_size(WIDTH)
fn collect(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let at = group.x * WIDTH + lane;
    if job.across > 0u {
        let column = group.x % job.across * WIDTH + lane;
        if column < job.inner {
            collect_one(group.x / job.across, column);
        }
    } else if at < job.outputs {
        collect_one(at / job.inner, at % job.inner);
    }
}
