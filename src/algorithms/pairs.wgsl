// What sorting and selection share: passes that move the keys of each row, each with its payload.

const NO_PAYLOAD = 0u;
const INDEXES = 1u;
const VALUES = 2u;

struct Params {
    rows: u32,
    len: u32,
    // The length of an output row. What would go beyond it is dropped.
    kept: u32,
    // A row is cut into `tiles` parts of `span` keys.
    span: u32,
    tiles: u32,
    // All ones for descending order.
    reverse: u32,
    payload: u32,
    // The lowest bit of a radix pass's digit.
    shift: u32,
    // How many keys a selection takes from each part.
    k: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> keys: array<u32>;
@group(0) @binding(2) var<storage, read> values: array<u32>;
@group(0) @binding(3) var<storage, read_write> output_keys: array<u32>;
@group(0) @binding(4) var<storage, read_write> output_values: array<u32>;

// A digit has 8 bits, so there is one invocation for each of its values.
const DIGIT_BITS = 8u;

var<workgroup> histogram: array<atomic<u32>, WIDTH>;

// The output is in ascending order of this.
fn sort_key(row: u32, index: u32) -> u32 {
    return ordered(keys[row * params.len + index]) ^ params.reverse;
}

fn digit_of(key: u32, shift: u32) -> u32 {
    return (key >> shift) % WIDTH;
}

fn move_pair(row: u32, index: u32, place: u32) {
    if place >= params.kept {
        return;
    }
    let source = row * params.len + index;
    let destination = row * params.kept + place;
    output_keys[destination] = keys[source];
    if params.payload == INDEXES {
        output_values[destination] = index;
    } else if params.payload == VALUES {
        output_values[destination] = values[source];
    }
}
