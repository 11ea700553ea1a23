override WIDTH = 5u;
override TWICE = WIDTH * 2;
override SHIFT: i32;
override MIRROR = false;
@id(7) override SCALE = 1.0;

@group(0) @binding(0) var<storage, read_write> results: array<f32>;

var<workgroup> tile: array<f32, WIDTH>;
var<private> base = SHIFT;

@compute @workgroup_size(WIDTH)
fn tabulate(@builtin(local_invocation_index) n: u32) {
    tile[n] = f32(i32(n + TWICE) + base) * SCALE;
    workgroupBarrier();
    if MIRROR { results[n] = tile[WIDTH - 1 - n]; } else { results[n] = tile[n]; }
}
