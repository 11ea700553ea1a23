// The side of the cube of workgroups that `visits` has room for.
const SIDE = 8u;

struct Table {
    scale: u32,
    turn: mat2x2f,
    rows: array<vec4u, 3>,
}

@group(0) @binding(0) var<storage, read_write> visits: array<u32>;
@group(0) @binding(1) var<storage, read_write> count: atomic<u32>;
@group(0) @binding(2) var<uniform> table: Table;
@group(1) @binding(0) var<uniform> bias: u32;

var<workgroup> arrived: atomic<u32>;

// Each workgroup notes the grid that it sees, and how many of its invocations ran.
@compute @workgroup_size(4, 2, 3)
fn visit(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) local: u32,
    @builtin(num_workgroups) grid: vec3u,
) {
    atomicAdd(&arrived, 1);
    workgroupBarrier();
    let group = id / vec3(4, 2, 3);
    if local == 0 {
        visits[group.x + SIDE * (group.y + SIDE * group.z)] +=
            1000 * atomicLoad(&arrived) + 100 * grid.z + 10 * grid.y + grid.x;
    }
}

@compute @workgroup_size(1)
fn count_up() {
    atomicAdd(&count, 1);
}

@compute @workgroup_size(12)
fn look_up(@builtin(local_invocation_index) at: u32) {
    visits[at] = table.rows[at / 4][at % 4] * table.scale + u32(table.turn[1][at % 2]) + bias;
}
