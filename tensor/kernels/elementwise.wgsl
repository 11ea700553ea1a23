// The elementwise kernels. Each serves many operations, and picks one by a uniform branch.

// Two kernels, so that the cheap operations do not pay for the others' registers.
@compute @workgroup_size(WIDTH)
fn cheap(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let span = span_of(group.x);
    for (var at = span.start + lane; at < span.end; at += WIDTH) {
        let given = operands(span, at);
        output[span.row_start + at] = arithmetic(walk.operation, walk.kind, given.x, given.y, given.z);
    }
}

@compute @workgroup_size(WIDTH)
fn costly(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let span = span_of(group.x);
    for (var at = span.start + lane; at < span.end; at += WIDTH) {
        let given = operands(span, at);
        output[span.row_start + at] = function_of(walk.operation, walk.kind, given.x, given.y);
    }
}

// Copies the first operand into the part of `output` that the second describes.
@compute @workgroup_size(WIDTH)
fn place(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let span = span_of(group.x);
    for (var at = span.start + lane; at < span.end; at += WIDTH) {
        let places = scattered(span, at);
        let value = read_first(span.offsets.x, at, places.x);
        if walk.forms.y == RUN {
            output[span.offsets.y + at] = value;
        } else {
            output[places.y] = value;
        }
    }
}
