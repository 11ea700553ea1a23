// The elementwise kernels. Each serves many operations, and picks one by a uniform branch.

// There are two kernels, so that simple arithmetic does not pay for the math functions' registers.
@compute @workgroup_size(WIDTH)
fn arithmetic(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let span = span_of(group.x);
    for (var at = span.start + lane; at < span.end; at += WIDTH) {
        let values = operands(span, at);
        output[span.row_start + at] = apply_arithmetic(params.operation, params.kind, values.x, values.y, values.z);
    }
}

@compute @workgroup_size(WIDTH)
fn math(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let span = span_of(group.x);
    for (var at = span.start + lane; at < span.end; at += WIDTH) {
        let values = operands(span, at);
        output[span.row_start + at] = apply_math(params.operation, params.kind, values.x, values.y);
    }
}

// Copies the first operand into the part of `output` that the second describes.
@compute @workgroup_size(WIDTH)
fn copy_into(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let span = span_of(group.x);
    for (var at = span.start + lane; at < span.end; at += WIDTH) {
        let offsets = element_offsets(span, at);
        let value = read_first(span.offsets.x, at, offsets.x);
        if params.access.y == CONTIGUOUS {
            output[span.offsets.y + at] = value;
        } else {
            output[offsets.y] = value;
        }
    }
}
