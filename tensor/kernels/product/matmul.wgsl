// A batch of matrix products, for tiles.wgsl and thin.wgsl. The result is contiguous.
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
    @align(16) left: Operand,
    right: Operand,
}

@group(0) @binding(0) var<uniform> params: Matmul;
@group(0) @binding(1) var<storage, read> left_values: array<f32>;
@group(0) @binding(2) var<storage, read> right_values: array<f32>;
@group(0) @binding(3) var<storage, read_write> result: array<f32>;
// The operands again, as far as their last whole vector.
@group(0) @binding(4) var<storage, read> left_vectors: array<vec4f>;
@group(0) @binding(5) var<storage, read> right_vectors: array<vec4f>;

struct Product {
    rows: u32,
    columns: u32,
    depth: u32,
    left_along_depth: bool,
    right_along_depth: bool,
    left_in_vectors: bool,
    right_in_vectors: bool,
    index: u32,
    left: u32,
    right: u32,
}

// `size` is the matrix's rows and columns.
fn is_in_vectors(operand: Operand, start: u32, size: vec2u, along_rows: bool) -> bool {
    let step = select(operand.row, operand.column, along_rows);
    let others = select(operand.column | size[0], operand.row | size[1], along_rows);
    return (step == 1u) & ((start | others) % 4u == 0u);
}

fn product(index: u32) -> Product {
    let at = vec3(index / params.batch.z / params.batch.y, index / params.batch.z % params.batch.y, index % params.batch.z);
    let left = params.left.offset + dot(at, params.left.batch);
    let right = params.right.offset + dot(at, params.right.batch);
    let left_along_depth = params.left.column < params.left.row;
    let right_along_depth = params.right.row < params.right.column;
    return Product(
        params.rows, params.columns, params.depth, left_along_depth, right_along_depth,
        is_in_vectors(params.left, left, vec2(params.rows, params.depth), left_along_depth),
        is_in_vectors(params.right, right, vec2(params.depth, params.columns), !right_along_depth),
        index, left, right,
    );
}

fn left_row(p: Product, row: u32) -> vec3u {
    return vec3(p.left + row * params.left.row, 0u, 0u);
}

fn left_depth(p: Product, depth: u32) -> vec3u {
    return vec3(depth * params.left.column, 0u, 0u);
}

fn right_depth(p: Product, depth: u32) -> vec3u {
    return vec3(depth * params.right.row, 0u, 0u);
}

fn right_column(p: Product, column: u32) -> vec3u {
    return vec3(p.right + column * params.right.column, 0u, 0u);
}

fn read_left(position: vec3u) -> f32 {
    return left_values[position.x];
}

fn read_right(position: vec3u) -> f32 {
    return right_values[position.x];
}

fn read_left_vector(position: vec3u) -> vec4f {
    return left_vectors[position.x / 4u];
}

fn read_right_vector(position: vec3u) -> vec4f {
    return right_vectors[position.x / 4u];
}

fn result_column(p: Product, column: u32) -> u32 {
    return column * params.result[1];
}

fn write_result(p: Product, split: u32, row: u32, column: u32, sum: f32) {
    let matrix = split * params.batch.x * params.batch.y * params.batch.z + p.index;
    result[matrix * params.rows * params.columns + row * params.result[0] + column] = sum;
}

@compute @workgroup_size(16, 8)
fn matmul(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    multiply_tiles(group, local);
}

@compute @workgroup_size(THIN_INVOCATIONS)
fn matmul_thin(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    multiply_thin(group, local);
}
