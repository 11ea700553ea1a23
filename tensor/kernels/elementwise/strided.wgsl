// A strided iterator over up to three strided operands of one shape.
//
// The shape is cut into rows, and a workgroup takes a span of one row. The span's start is then
// uniform, and most operands are read contiguously or as one broadcast value. If rows would be
// short, the whole shape is treated as one row, and each element computes its own offsets.

const WIDTH = 64u;

// How an operand is accessed along a row.
const CONSTANT = 0u; // a plain number, whose value is in its offset
const BROADCAST = 1u;
const CONTIGUOUS = 2u;
const STRIDED = 3u;

struct Params {
    offsets: vec3u,
    operation: u32,
    // Each operand's stride along a row.
    strides: vec3u,
    kind: u32,
    access: vec3u,
    row_length: u32,
    span: u32,
    spans_per_row: u32,
    // How many of `axes` are used to find a row's offsets, and how many to find an element's. One
    // of the two is zero.
    row_axes: u32,
    element_axes: u32,
    // Three strides and a length, from the innermost axis out.
    axes: array<vec4u, 8>,
}

@group(0) @binding(0) var<uniform> params: Params;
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

fn offsets_of(index: u32, axes: u32) -> vec3u {
    var offsets = vec3u();
    var rest = index;
    for (var axis = 0u; axis + 1u < axes; axis++) {
        let outer = rest / params.axes[axis].w;
        offsets += (rest - outer * params.axes[axis].w) * params.axes[axis].xyz;
        rest = outer;
    }
    return offsets + rest * params.axes[max(axes, 1u) - 1u].xyz;
}

fn span_of(group: u32) -> Span {
    var row = 0u;
    var offsets = params.offsets;
    if params.row_axes > 0u {
        row = group / params.spans_per_row;
        offsets += offsets_of(row, params.row_axes);
    }
    let start = (group - row * params.spans_per_row) * params.span;
    return Span(offsets, row * params.row_length, start, min(start + params.span, params.row_length));
}

fn element_offsets(span: Span, at: u32) -> vec3u {
    if params.element_axes > 0u {
        return span.offsets + offsets_of(at, params.element_axes);
    }
    return span.offsets + at * params.strides;
}

fn read_first(offset: u32, at: u32, strided_offset: u32) -> u32 {
    switch params.access.x {
        case CONTIGUOUS: { return first[offset + at]; }
        case CONSTANT: { return offset; }
        case BROADCAST: { return first[offset]; }
        default: { return first[strided_offset]; }
    }
}

fn read_second(offset: u32, at: u32, strided_offset: u32) -> u32 {
    switch params.access.y {
        case CONTIGUOUS: { return second[offset + at]; }
        case CONSTANT: { return offset; }
        case BROADCAST: { return second[offset]; }
        default: { return second[strided_offset]; }
    }
}

fn read_third(offset: u32, at: u32, strided_offset: u32) -> u32 {
    switch params.access.z {
        case CONTIGUOUS: { return third[offset + at]; }
        case CONSTANT: { return offset; }
        case BROADCAST: { return third[offset]; }
        default: { return third[strided_offset]; }
    }
}

fn operands(span: Span, at: u32) -> vec3u {
    var strided_offsets = vec3u();
    if any(params.access == vec3u(STRIDED)) {
        strided_offsets = element_offsets(span, at);
    }
    return vec3u(
        read_first(span.offsets.x, at, strided_offsets.x),
        read_second(span.offsets.y, at, strided_offsets.y),
        read_third(span.offsets.z, at, strided_offsets.z),
    );
}
