// Gathers and scatters between dense arrays (outer, length, inner) and (outer, picks, inner).

const WIDTH = 64u;
// A longer chain of additions would round more. The values for one place are summed in blocks of this many.
const SUM_BLOCK = 1024u;
// The address that a bad index gets. It sorts last, and matches no element.
const INVALID = 0xffffffffu;

struct Params {
    length: u32,
    picks: u32,
    inner: u32,
    // The elements of (outer, picks, inner).
    elements: u32,
    // The workgroups across `inner`, or 0 if it is so short that a workgroup spans several rows.
    column_groups: u32,
    // Whether there is an index for each of those elements, and not one for each pick.
    is_by_element: u32,
    is_float: u32,
    // Whether the last value for a place replaces what was there, and is not added to it.
    replaces: u32,
    // Whether a bad index is reported. It is 0 if an earlier launch has done that.
    reports: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
// Indexes into the middle axis.
@group(0) @binding(1) var<storage, read> indexes: array<u32>;
@group(0) @binding(2) var<storage, read> sources: array<u32>;
@group(0) @binding(3) var<storage, read> values: array<u32>;
@group(0) @binding(4) var<storage, read_write> output: array<u32>;
// The elements in a word, if they are packed.
@group(0) @binding(5) var<uniform> per_word: u32;

fn is_valid(index: u32) -> bool {
    if (index >= params.length) & (params.reports != 0u) {
        _ = is_in_range(index, params.length);
    }
    return index < params.length;
}

fn address_of(outer: u32, index: u32, column: u32) -> u32 {
    return (outer * params.length + index) * params.inner + column;
}

// The flat offset in (outer, length, inner) for an element of (outer, picks, inner).
fn element_address(at: u32) -> u32 {
    let index = indexes[at];
    let address = address_of(at / (params.picks * params.inner), index, at % params.inner);
    return select(INVALID, address, is_valid(index));
}

@compute @workgroup_size(WIDTH)
fn addresses(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.elements {
        output[id.x] = element_address(id.x);
    }
}

@compute @workgroup_size(WIDTH)
fn gather_elements(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.elements {
        let address = element_address(id.x);
        var value = 0u;
        if address != INVALID {
            value = values[address];
        }
        output[id.x] = value;
    }
}

// Gathers elements or slices of a packed type. An invocation writes one word.
@compute @workgroup_size(WIDTH)
fn gather_packed(@builtin(global_invocation_id) id: vec3u) {
    let first = id.x * per_word;
    let bits = 32u / per_word;
    var packed = 0u;
    for (var at = first; at < min(first + per_word, params.elements); at++) {
        let row = at / params.inner;
        let index = indexes[select(row % params.picks, at, params.is_by_element != 0u)];
        if is_valid(index) {
            let address = address_of(row / params.picks, index, at % params.inner);
            let value = extractBits(values[address / per_word], address % per_word * bits, bits);
            packed |= value << ((at - first) * bits);
        }
    }
    if first < params.elements {
        output[id.x] = packed;
    }
}

fn gather_one(row: u32, column: u32) {
    let outer = row / params.picks;
    let index = indexes[row - outer * params.picks];
    var value = 0u;
    if is_valid(index) {
        value = values[address_of(outer, index, column)];
    }
    output[row * params.inner + column] = value;
}

@compute @workgroup_size(WIDTH)
fn gather_slices(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let at = group.x * WIDTH + lane;
    if params.column_groups > 0u {
        let column = group.x % params.column_groups * WIDTH + lane;
        if column < params.inner {
            gather_one(group.x / params.column_groups, column);
        }
    } else if at < params.elements {
        gather_one(at / params.inner, at % params.inner);
    }
}

fn add(a: u32, b: u32) -> u32 {
    return select(a + b, word(float(a) + float(b)), params.is_float != 0u);
}

// Scatters in place, for few picks. An invocation takes all those of one outer and inner position, so no
// other writes where it does.
@compute @workgroup_size(WIDTH)
fn scatter_in_order(@builtin(global_invocation_id) id: vec3u) {
    let outer = id.x / params.inner;
    let column = id.x % params.inner;
    if id.x >= params.elements / params.picks {
        return;
    }
    for (var pick = 0u; pick < params.picks; pick++) {
        let at = (outer * params.picks + pick) * params.inner + column;
        let index = indexes[select(pick, at, params.is_by_element != 0u)];
        if is_valid(index) {
            let address = address_of(outer, index, column);
            output[address] = select(add(output[address], values[at]), values[at], params.replaces != 0u);
        }
    }
}

fn has_index(pick: u32, index: u32) -> bool {
    return pick < params.picks && indexes[pick] == index;
}

fn scatter_run(row: u32, column: u32) {
    let outer = row / params.picks;
    var pick = row - outer * params.picks;
    let index = indexes[pick];
    if !is_valid(index) {
        return;
    }
    let first = outer * params.picks * params.inner + column;
    let address = address_of(outer, index, column);
    if params.replaces != 0u {
        if !has_index(pick + 1u, index) {
            output[address] = values[first + sources[pick] * params.inner];
        }
    } else if !has_index(pick - 1u, index) {
        var sum = output[address];
        var total = 0u;
        while has_index(pick, index) {
            let end = pick + SUM_BLOCK;
            for (; pick < end && has_index(pick, index); pick++) {
                sum = add(sum, values[first + sources[pick] * params.inner]);
            }
            total = add(total, sum);
            sum = 0u;
        }
        output[address] = total;
    }
}

// Scatters slices in place. `indexes` are sorted, and `sources` has the picks that they came from. One
// invocation takes a whole run of equal indexes, so it needs no atomics.
@compute @workgroup_size(WIDTH)
fn scatter_sorted(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let at = group.x * WIDTH + lane;
    if params.column_groups > 0u {
        let column = group.x % params.column_groups * WIDTH + lane;
        if column < params.inner {
            scatter_run(group.x / params.column_groups, column);
        }
    } else if at < params.elements {
        scatter_run(at / params.inner, at % params.inner);
    }
}
