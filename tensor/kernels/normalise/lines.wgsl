// Lines along the middle axis of a dense (outer, length, inner) array. Each is one task. A workgroup
// shares a line only if `inner` is 1.

struct Lines {
    count: u32,
    length: u32,
    inner: u32,
}

@group(0) @binding(0) var<uniform> lines: Lines;

// Where an element of a line is.
fn address(line: u32, element: u32) -> u32 {
    if IS_SHARED {
        return line * lines.length + element;
    }
    return line + (line / lines.inner * (lines.length - 1u) + element) * lines.inner;
}

// A sum in blocks, which stays accurate along a long line.
struct Sum {
    earlier: f32,
    block: f32,
    terms: u32,
}

fn add(sum: ptr<function, Sum>, term: f32) {
    sum.block += term;
    sum.terms++;
    if sum.terms % 64u == 0u {
        sum.earlier += sum.block;
        sum.block = 0.0;
    }
}

// The sum over the whole line.
fn total(sum: Sum, lane: u32) -> f32 {
    return across(sum.earlier + sum.block, lane, false);
}
