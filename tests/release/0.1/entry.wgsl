@compute @workgroup_size(1)
fn add_up() {
    let moved = (turn * points[0]).x + body.mass * SCALE + f32(halves[1]) + mixed.items[0];
    sum = T(moved) + T(shift.z) + T(atomicAdd(&counted.count, TILE));
}
