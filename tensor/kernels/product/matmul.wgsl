// A batch of matrix products, for tiles.wgsl. The result is contiguous.
// The CPU's twin reads the same uniform and bindings.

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
    @align(16) left: Operand,
    right: Operand,
}

@group(0) @binding(0) var<uniform> job: Matmul;
@group(0) @binding(1) var<storage, read> left_values: array<f32>;
@group(0) @binding(2) var<storage, read> right_values: array<f32>;
@group(0) @binding(3) var<storage, read_write> result: array<f32>;

struct Product {
    rows: u32,
    columns: u32,
    depth: u32,
    left_along_depth: bool,
    right_along_depth: bool,
    index: u32,
    left: u32,
    right: u32,
}

fn product(index: u32) -> Product {
    let at = vec3(index / job.batch.z / job.batch.y, index / job.batch.z % job.batch.y, index % job.batch.z);
    return Product(
        job.rows, job.columns, job.depth,
        job.left.column < job.left.row, job.right.row < job.right.column,
        index, job.left.offset + dot(at, job.left.batch), job.right.offset + dot(at, job.right.batch),
    );
}

fn left_row(p: Product, row: u32) -> vec3u {
    return vec3(p.left + row * job.left.row, 0u, 0u);
}

fn left_depth(p: Product, depth: u32) -> vec3u {
    return vec3(depth * job.left.column, 0u, 0u);
}

fn right_depth(p: Product, depth: u32) -> vec3u {
    return vec3(depth * job.right.row, 0u, 0u);
}

fn right_column(p: Product, column: u32) -> vec3u {
    return vec3(p.right + column * job.right.column, 0u, 0u);
}

fn read_left(place: vec3u) -> f32 {
    return left_values[place.x];
}

fn read_right(place: vec3u) -> f32 {
    return right_values[place.x];
}

fn result_column(p: Product, column: u32) -> u32 {
    return column;
}

fn write_result(p: Product, split: u32, row: u32, column: u32, sum: f32) {
    let matrix = split * job.batch.x * job.batch.y * job.batch.z + p.index;
    result[(matrix * job.rows + row) * job.columns + column] = sum;
}
