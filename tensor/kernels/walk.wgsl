// Visits the elements of up to three strided operands of one shape.
//
// The shape is cut into rows, and a workgroup takes a span of one row. Where it starts is then
// uniform, and most operands are read as a run or as one value. Rows that would be short are not
// used: the whole shape is one row, and each element is located by itself.

const WIDTH = 64u;

// How an operand lies along a row.
const CONSTANT = 0u; // it is no tensor, and its offset is its value
const REPEATED = 1u;
const RUN = 2u;
const SCATTERED = 3u;

struct Walk {
    offsets: vec3u,
    operation: u32,
    // From one element of a row to the next.
    steps: vec3u,
    kind: u32,
    forms: vec3u,
    row_length: u32,
    span: u32,
    spans_per_row: u32,
    // How many of `axes` locate a row, or else an element. One of the two is zero.
    row_axes: u32,
    element_axes: u32,
    // Three strides and a length, from the innermost axis out.
    axes: array<vec4u, 8>,
}

@group(0) @binding(0) var<uniform> walk: Walk;
@group(0) @binding(1) var<storage, read> first: array<u32>;
@group(0) @binding(2) var<storage, read> second: array<u32>;
@group(0) @binding(3) var<storage, read> third: array<u32>;
@group(0) @binding(4) var<storage, read_write> output: array<u32>;

struct Span {
    offsets: vec3u,
    // Where the row starts in a dense output.
    row_start: u32,
    start: u32,
    end: u32,
}

fn locate(index: u32, axes: u32) -> vec3u {
    var offsets = vec3u();
    var rest = index;
    for (var axis = 0u; axis + 1u < axes; axis++) {
        let outer = rest / walk.axes[axis].w;
        offsets += (rest - outer * walk.axes[axis].w) * walk.axes[axis].xyz;
        rest = outer;
    }
    return offsets + rest * walk.axes[max(axes, 1u) - 1u].xyz;
}

fn span_of(group: u32) -> Span {
    var row = 0u;
    var offsets = walk.offsets;
    if walk.row_axes > 0u {
        row = group / walk.spans_per_row;
        offsets += locate(row, walk.row_axes);
    }
    let start = (group - row * walk.spans_per_row) * walk.span;
    return Span(offsets, row * walk.row_length, start, min(start + walk.span, walk.row_length));
}

fn scattered(span: Span, at: u32) -> vec3u {
    if walk.element_axes > 0u {
        return span.offsets + locate(at, walk.element_axes);
    }
    return span.offsets + at * walk.steps;
}

fn read_first(offset: u32, at: u32, place: u32) -> u32 {
    switch walk.forms.x {
        case RUN: { return first[offset + at]; }
        case CONSTANT: { return offset; }
        case REPEATED: { return first[offset]; }
        default: { return first[place]; }
    }
}

fn read_second(offset: u32, at: u32, place: u32) -> u32 {
    switch walk.forms.y {
        case RUN: { return second[offset + at]; }
        case CONSTANT: { return offset; }
        case REPEATED: { return second[offset]; }
        default: { return second[place]; }
    }
}

fn read_third(offset: u32, at: u32, place: u32) -> u32 {
    switch walk.forms.z {
        case RUN: { return third[offset + at]; }
        case CONSTANT: { return offset; }
        case REPEATED: { return third[offset]; }
        default: { return third[place]; }
    }
}

fn operands(span: Span, at: u32) -> vec3u {
    var places = vec3u();
    if any(walk.forms == vec3u(SCATTERED)) {
        places = scattered(span, at);
    }
    return vec3u(
        read_first(span.offsets.x, at, places.x),
        read_second(span.offsets.y, at, places.y),
        read_third(span.offsets.z, at, places.z),
    );
}
