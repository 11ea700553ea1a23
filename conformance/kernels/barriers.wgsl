// No SIMD width divides this, so the last gang of a workgroup is never full.
const SIZE = 70u;

@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> output: array<u32>;

var<workgroup> tile: array<u32, SIZE>;
var<workgroup> pages: array<array<u32, SIZE>, 2>;

// Takes the value of the invocation `by` places further on.
fn rotate(local: u32, value: u32, by: u32) -> u32 {
    tile[local] = value;
    workgroupBarrier();
    let taken = tile[(local + by) % SIZE];
    workgroupBarrier();
    return taken;
}

@compute @workgroup_size(SIZE)
fn exchange(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    let at = group.x * SIZE + local;
    tile[local] = input[at];
    workgroupBarrier();
    output[at] = tile[SIZE - 1 - local];
}

@compute @workgroup_size(SIZE)
fn in_a_loop(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    let at = group.x * SIZE + local;
    var value = input[at];
    for (var turn = 0u; turn < group.x; turn++) {
        pages[turn & 1][local] = value;
        workgroupBarrier();
        value += pages[turn & 1][SIZE - 1 - local] * (turn + 2);
    }
    output[at] = value;
}

@compute @workgroup_size(SIZE)
fn in_nested_loops(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    let at = group.x * SIZE + local;
    var value = input[at];
    var i = 0u;
    loop {
        for (var j = 0u; j < i; j++) {
            if j == 1 { continue; }
            value = rotate(local, value, 17) + local * j;
            if i + j == 6 { break; }
        }
        continuing {
            value = rotate(local, value, 1) + i;
            i++;
            break if i > group.x;
        }
    }
    output[at] = value;
}

@compute @workgroup_size(SIZE)
fn under_conditions(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    let at = group.x * SIZE + local;
    var value = input[at];
    if group.x == 5 {
        output[at] = 5;
        return;
    }
    if (group.x & 1) == 1 { value = rotate(local, value, 33); } else { value += local; }
    switch group.x % 3 {
        case 0: { value = rotate(local, value, 20); }
        case 1: {}
        default: { workgroupBarrier(); value *= 2; }
    }
    output[at] = value;
}

fn rotate_until(local: u32, first: u32, last_turn: u32) -> u32 {
    var value = first;
    for (var turn = 0u; turn < 4; turn++) {
        value = rotate(local, value, 19) + local;
        if turn == last_turn { return value; }
    }
    return value + 1000;
}

@compute @workgroup_size(SIZE)
fn in_callees(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    let at = group.x * SIZE + local;
    output[at] = input[at] + 2 * rotate_until(local, input[at], group.x);
}

// Values that are uniform, linear and varying across invocations.
@compute @workgroup_size(SIZE)
fn live_values(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    let at = group.x * SIZE + local;
    let common_value = input[group.x * SIZE];
    let common_flag = common_value > 500;
    let common_float = f32(common_value) * 0.5;
    let stepping = common_value + local * 3;
    let own = input[at];
    let own_flag = (own & 1) == 1;
    let own_vector = vec2f(f32(own), 0.25) * 4.0;
    var merged = 1u;
    if own > 300 { merged = 2; }
    var bits = 0u;
    while (own >> bits) != 0 { bits++; }
    let taken = rotate(local, own, 35);
    output[at] = taken + common_value + u32(common_flag) * 5 + u32(common_float * 4.0) + stepping * 7
        + u32(own_flag) * 11 + u32(own_vector.x + own_vector.y) + merged * 13 + bits * 17;
}

// A value that was loaded stays as it was when its memory changes.
@compute @workgroup_size(SIZE)
fn old_loads(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    let at = group.x * SIZE + local;
    tile[local] = input[at];
    workgroupBarrier();
    let last = tile[SIZE - 1];
    let own = tile[local];
    workgroupBarrier();
    tile[SIZE - 1 - local] = local;
    workgroupBarrier();
    output[at] = last + own * 2 + tile[local] * 3 + tile[0] * 4;
}

@compute @workgroup_size(SIZE)
fn swapped_variables(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    let at = group.x * SIZE + local;
    var own = array(input[at], local);
    var common_values = array(3u, group.x);
    var previous = 0u;
    for (var turn = 0u; turn < group.x; turn++) {
        own = array(own[1], own[0]);
        workgroupBarrier();
        common_values = array(common_values[1], common_values[0]);
        previous = turn;
    }
    output[at] = own[0] + own[1] * 3 + common_values[0] * 5 + common_values[1] * 7 + previous * 11;
}

var<private> kept: array<u32, 3>;

@compute @workgroup_size(SIZE)
fn private_arrays(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    let at = group.x * SIZE + local;
    var cells: array<u32, 4>;
    cells[local & 3] = input[at];
    kept[group.x % 3] = local;
    let taken = rotate(local, input[at], 41);
    cells[taken & 3] += 1;
    workgroupBarrier();
    output[at] = cells[local & 3] + cells[0] * 2 + kept[taken % 3] * 3;
}

@compute @workgroup_size(SIZE)
fn between_divergence(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    let at = group.x * SIZE + local;
    var value = input[at];
    for (var turn = 0u; turn < group.x; turn++) {
        while value > 100 { value >>= 1; }
        value = rotate(local, value, 29);
        if (value & 1) == 0 { value *= 9; }
    }
    if value < 40 { return; }
    output[at] = value;
}

struct Mixed { flag: bool, count: atomic<u32>, corner: vec3f, rest: array<u32, 5> }

var<workgroup> mixed: Mixed;

// Each workgroup leaves its memory dirty for the next.
@compute @workgroup_size(SIZE)
fn starts_at_zero(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    let at = group.x * SIZE + local;
    output[at] = input[at] + tile[SIZE - 1 - local] + u32(mixed.flag) + atomicLoad(&mixed.count)
        + u32(mixed.corner.z) + mixed.rest[local % 5];
    workgroupBarrier();
    tile[local] = 77;
    atomicAdd(&mixed.count, 1u);
    if local < 5 { mixed.rest[local] = 78; }
    if local == 5 { mixed.flag = true; mixed.corner = vec3(79.0); }
    workgroupBarrier();
    output[at] += tile[0] + u32(mixed.flag) + atomicLoad(&mixed.count) + u32(mixed.corner.y) + mixed.rest[4];
}

// A compiler may skip zeroing memory that is all written first. Here only a part of it is.
@compute @workgroup_size(SIZE)
fn partly_written(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    let at = group.x * SIZE + local;
    if local >= group.x * 9 { tile[local] = input[at]; }
    pages[group.x & 1][local] = 5;
    workgroupBarrier();
    output[at] = tile[SIZE - 1 - local] + pages[0][local];
}

@compute @workgroup_size(SIZE)
fn storage_barrier(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    let at = group.x * SIZE + local;
    output[at] = input[at];
    storageBarrier();
    let taken = output[group.x * SIZE + SIZE - 1 - local];
    storageBarrier();
    output[at] += taken * 2;
}

var<workgroup> plan: vec2u;

@compute @workgroup_size(SIZE)
fn uniform_load(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    let at = group.x * SIZE + local;
    var value = input[at];
    if local == SIZE - 1 { plan = vec2(value & 3, value); }
    let agreed = workgroupUniformLoad(&plan);
    // The load ends with a barrier of its own, so this does not race with it.
    if local == 0 { plan = vec2(9u); }
    for (var turn = 0u; turn < agreed.x; turn++) { value = rotate(local, value, agreed.y); }
    output[at] = value + workgroupUniformLoad(&plan).x;
}
