// A batch of matrix products, as product.wgsl asks. The result is contiguous.
// Its host routines, in src/ops/routines/matmul.rs, take the same params and bindings.

// An operand's strides: along the batch's three axes, outermost first, and then within a matrix.
struct Operand {
    batch: vec3u,
    offset: u32,
    row: u32,
    column: u32,
}

struct Matmul {
    batch: vec3u,
    splits: u32,
    rows: u32,
    columns: u32,
    depth: u32,
    lanes: u32,
    // The strides of a result's rows and columns.
    result: vec2u,
    tiles_across: u32,
    @align(16) left: Operand,
    right: Operand,
}

@group(0) @binding(0) var<uniform> params: Matmul;

// A whole cache line.
const VECTORS_SIDE_BY_SIDE = 8u;

struct Product {
    rows: u32,
    columns: u32,
    depth: u32,
    radix: vec2u,
    strides: vec2u,
    index: u32,
    left: u32,
    right: u32,
}

fn product(index: u32, run: u32) -> Product {
    let at = unravel(index, params.batch.yz);
    let strides = vec2(
        select(params.left.column, params.left.row, LEFT_DEPTH_IS_ADJACENT),
        select(params.right.row, params.right.column, RIGHT_DEPTH_IS_ADJACENT),
    );
    return Product(
        params.rows, params.columns, params.depth, vec2(1u), strides, index,
        params.left.offset + dot(at, params.left.batch), params.right.offset + dot(at, params.right.batch),
    );
}

// For the thin kernel, which is compiled once for every order.
fn right_depth_is_adjacent() -> bool {
    return params.right.row < params.right.column;
}

fn left_row(p: Product, row: u32) -> Place {
    return place(p.left + row * params.left.row, row, p.rows);
}

fn left_depth(p: Product, at: Cursor) -> Place {
    return Place(vec3(at.depth * params.left.column, 0u, 0u), room_in_depth(p, at, LEFT_ACCESS));
}

fn right_depth(p: Product, at: Cursor) -> Place {
    return Place(vec3(at.depth * params.right.row, 0u, 0u), room_in_depth(p, at, RIGHT_ACCESS));
}

// The kernel tests a run's first depth itself.
fn room_in_depth(p: Product, at: Cursor, access: u32) -> i32 {
    return select(1, i32(p.depth - at.depth), access == RAGGED);
}

fn right_column(p: Product, column: u32) -> Place {
    return place(p.right + column * params.right.column, column, p.columns);
}

fn is_inside(position: vec3u) -> bool {
    return true;
}

fn result_column(p: Product, column: u32) -> u32 {
    return select(NOWHERE, column * params.result[1], column < p.columns);
}

fn write_result(p: Product, split: u32, row: u32, column: u32, sums: vec4f) {
    let matrix = split * params.batch.x * params.batch.y * params.batch.z + p.index;
    store(matrix * params.rows * params.columns + row * params.result[0] + column, sums);
}
