// Names that mean something else in the Rust that `kernels!` writes.
const width: u32 = 3;
const f: u32 = 5;
const other: u32 = 7;
const height = 0.5;

struct Size {
    width: u32,
    Some: u32,
}

struct Args {
    height: u32,
}

@group(0) @binding(0) var<uniform> None: Size;
@group(0) @binding(1) var<storage, read_write> area: u32;
@group(0) @binding(2) var<storage> Into: Args;
@group(0) @binding(3) var<uniform> tripod: Args;

@compute @workgroup_size(1)
fn measure() {
    area = None.width * None.Some + width * f * other;
}

@compute @workgroup_size(1)
fn kernel() {
    area = Into.height - tripod.height;
}
