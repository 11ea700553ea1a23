// Arrays of four, each with a neighbour that an index out of range must not reach. Invocation `i`
// uses `indexes[i]`, and no two have the same one.

const SIZE = 12u;

struct Record { cells: array<u32, 4>, after: u32 }
struct Counters { cells: array<atomic<u32>, 4>, after: u32 }

@group(0) @binding(0) var<storage> indexes: array<u32>;
@group(0) @binding(1) var<storage, read_write> seen: array<u32>;
@group(0) @binding(2) var<storage, read_write> neighbours: array<u32>;
@group(0) @binding(3) var<storage, read_write> record: Record;
@group(0) @binding(4) var<storage, read_write> counters: Counters;
@group(0) @binding(5) var<uniform> rows: array<vec4u, 4>;

const TABLE = array(10u, 11, 12, 13);

var<workgroup> before: array<u32, 4>;
var<workgroup> tile: array<u32, 4>;
var<workgroup> after: array<u32, 4>;

@compute @workgroup_size(SIZE)
fn read_only(@builtin(local_invocation_index) i: u32) {
    let at = indexes[i];
    let vector = vec4(i) - i + rows[0];
    seen[i] = TABLE[at];
    seen[i + SIZE] = rows[at].x;
    seen[i + SIZE * 2] = vector[at];
    seen[i + SIZE * 3] = rows[0][at];
}

@compute @workgroup_size(SIZE)
fn in_storage(@builtin(local_invocation_index) i: u32) {
    let at = indexes[i];
    seen[i] = record.cells[at];
    record.cells[at] = 50;
    seen[i + SIZE] = atomicAdd(&counters.cells[at], 40u);
}

@compute @workgroup_size(SIZE)
fn in_workgroup(@builtin(local_invocation_index) i: u32) {
    let at = indexes[i];
    if i < 4 { before[i] = 1; after[i] = 2; }
    workgroupBarrier();
    tile[at] = at + 10;
    workgroupBarrier();
    seen[i] = tile[at];
    neighbours[i] = before[i & 3] + after[i & 3];
}

@compute @workgroup_size(SIZE)
fn in_function(@builtin(local_invocation_index) i: u32) {
    let at = indexes[i];
    var first = array(1u, 1, 1, 1);
    var cells = array(5u, 6, 7, 8);
    var last = array(2u, 2, 2, 2);
    cells[at] += 5;
    seen[i] = cells[at];
    seen[i + SIZE] = cells[0] + cells[1] + cells[2] + cells[3];
    neighbours[i] = first[i & 3] + last[i & 3];
}
