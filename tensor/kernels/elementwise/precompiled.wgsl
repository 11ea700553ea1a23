// The elementwise kernels for a CPU that has no JIT. Each serves many operations, and picks one by a
// uniform branch on its place in `Op`, in src/fusion/op.rs.

fn apply_arithmetic(operation: u32, kind: u32, a: u32, b: u32, c: u32) -> u32 {
    switch operation {
        case 0u: { return op_copy(a); }
        case 1u: { return op_select(a, b, c); }
        case 2u: { return op_add(kind, a, b); }
        case 3u: { return op_subtract(kind, a, b); }
        case 4u: { return op_multiply(kind, a, b); }
        case 5u: { return op_multiply_add(kind, a, b, c); }
        case 6u: { return op_divide(a, b); }
        case 7u: { return op_maximum(kind, a, b); }
        case 8u: { return op_minimum(kind, a, b); }
        case 9u: { return op_equal(kind, a, b); }
        case 10u: { return op_not_equal(kind, a, b); }
        case 11u: { return op_less(kind, a, b); }
        case 12u: { return op_less_or_equal(kind, a, b); }
        case 13u: { return op_equal_or_both_nan(kind, a, b); }
        case 14u: { return op_and(a, b); }
        case 15u: { return op_or(a, b); }
        case 16u: { return op_xor(a, b); }
        case 17u: { return op_negate(kind, a); }
        case 18u: { return op_abs(kind, a); }
        case 19u: { return op_sign(kind, a); }
        case 20u: { return op_floor(kind, a); }
        case 21u: { return op_ceil(kind, a); }
        case 22u: { return op_round(kind, a); }
        case 23u: { return op_trunc(kind, a); }
        case 24u: { return op_sqrt(a); }
        case 25u: { return op_to_float(kind, a); }
        case 26u: { return op_to_signed(a); }
        case 27u: { return op_to_unsigned(a); }
        case 28u: { return op_relu(a, b); }
        case 29u, default: { return op_leaky_relu(a, b, c); }
    }
}

fn apply_math(operation: u32, kind: u32, a: u32, b: u32) -> u32 {
    switch operation {
        case 30u: { return op_exp(a); }
        case 31u: { return op_expm1(a); }
        case 32u: { return op_log(a); }
        case 33u: { return op_log1p(a); }
        case 34u: { return op_tanh(a); }
        case 35u: { return op_sigmoid(a); }
        case 36u: { return op_softplus(a); }
        case 37u: { return op_erf(a); }
        case 38u: { return op_gelu(a); }
        case 39u, default: { return op_gelu_backward(a, b); }
    }
}

fn apply_long_math(operation: u32, kind: u32, a: u32, b: u32) -> u32 {
    switch operation {
        case 40u: { return op_sin(a); }
        case 41u: { return op_cos(a); }
        case 42u: { return op_power(a, b); }
        case 43u: { return op_remainder(kind, a, b); }
        case 44u, default: { return op_quotient(kind, a, b); }
    }
}

// There are three kernels, so that simple arithmetic does not pay for the math functions' registers,
// and so that each is small enough for `kernels!` to give it to rustc.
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

@compute @workgroup_size(WIDTH)
fn long_math(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let span = span_of(group.x);
    for (var at = span.start + lane; at < span.end; at += WIDTH) {
        let values = operands(span, at);
        output[span.row_start + at] = apply_long_math(params.operation, params.kind, values.x, values.y);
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
