// What every product has, whichever kernel computes it.
//
// An operation's file says what the matrices are, by defining:
// - `params`, a uniform with `splits`: the number of split-K slices, whose sums are stored
//   separately;
// - `product(index, run)`, which gives a `Product`. That has `rows`, `columns` and `depth`, the
//   `radix` of a cursor, and each operand's stride across its adjacent side, in `strides`. Channels
//   are padded to a multiple of `run`;
// - `left_row`, `left_depth`, `right_depth` and `right_column`, which give a `Place`. An element's
//   position is the sum of those of its line and its depth;
// - `VECTORS_SIDE_BY_SIDE`, the fewest neighbouring vectors that a tile should be read in;
// - `is_inside`, which is false for a position of the right operand that is padding;
// - `result_column`, which gives a column's offset or `NOWHERE`, and `write_result`, which takes the
//   sums of `RESULT_RUN` columns.
//
// A file in elements/ says what the operands are made of. The settings come from
// src/ops/product/variant.rs, or from precompiled/settings.wgsl.

@group(0) @binding(1) var<storage, read> left_values: array<Word>;
@group(0) @binding(2) var<storage, read> right_values: array<Word>;
@group(0) @binding(3) var<storage, read_write> result: array<Stored>;

const NOWHERE = 0xffffffffu;

struct Place {
    // An offset in elements and, in an image, a y and an x.
    position: vec3u,
    // How many elements from this one on are one stride apart. Past the end it is not positive.
    room: i32,
}

fn place(offset: u32, index: u32, end: u32) -> Place {
    return Place(vec3(offset, 0u, 0u), i32(end - index));
}

// The three digits of `index`, of which the last two are below `radix`.
fn unravel(index: u32, radix: vec2u) -> vec3u {
    let row = index / radix[1];
    let plane = row / radix[0];
    return vec3(plane, row - plane * radix[0], index - row * radix[1]);
}

// A depth with its digits. Adding cursors only carries, so no loop along the depth divides.
struct Cursor {
    depth: u32,
    digits: vec3u,
}

fn cursor_at(p: Product, depth: u32) -> Cursor {
    return Cursor(depth, unravel(depth, p.radix));
}

fn advanced(p: Product, cursor: Cursor, step: Cursor) -> Cursor {
    var digits = cursor.digits + step.digits;
    digits += select(vec3u(), vec3(0u, 1u, 0u - p.radix[1]), digits.z >= p.radix[1]);
    digits += select(vec3u(), vec3(1u, 0u - p.radix[0], 0u), digits.y >= p.radix[0]);
    return Cursor(cursor.depth + step.depth, digits);
}

// The first depth of a split-K slice, which is a multiple of `step`, and its end.
fn slice_of(p: Product, split: u32, step: u32) -> vec2u {
    let depth = (p.depth + params.splits * step - 1u) / (params.splits * step) * step;
    return vec2(split * depth, min(p.depth, (split + 1u) * depth));
}

fn store(offset: u32, values: vec4f) {
    result[offset / RESULT_RUN] = stored(values);
}
