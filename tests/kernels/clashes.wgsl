// Names that mean something else in the Rust that `kernels!` writes.
const width: u32 = 3;
const f: u32 = 5;
const other: u32 = 7;

struct Size {
    width: u32,
    Some: u32,
}

@group(0) @binding(0) var<uniform> None: Size;
@group(0) @binding(1) var<storage, read_write> area: u32;

@compute @workgroup_size(1)
fn measure() {
    area = None.width * None.Some + width * f * other;
}
