// Lanes given as plain numbers and as `i32`. Every subgroup has at least four.
enable subgroups;

@group(0) @binding(0) var<storage, read_write> output: array<i32>;

const THIRD = 2;

@compute @workgroup_size(4)
fn main(@builtin(subgroup_invocation_id) lane: u32) {
    let x = 9 + 10 * i32(lane);
    let up = subgroupShuffleUp(x, 1);
    let down = subgroupShuffleDown(x, 2);
    var all = array(
        subgroupBroadcast(x, 0),
        subgroupBroadcast(x, THIRD + 1i),
        subgroupShuffle(x, 0i),
        subgroupShuffle(x, 3 - i32(lane)),
        subgroupShuffle(subgroupShuffleXor(x, 1), subgroupBroadcast(i32(lane), THIRD)),
        quadBroadcast(x, 1),
        select(0, up, lane >= 1),
        select(0, down, lane < 2),
    );
    for (var i = 0u; i < 8; i++) { output[8 * lane + i] = all[i]; }
}
