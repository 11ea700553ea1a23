// Converts a number of each type to each type. `Widest` is f64, or f32 for a device that lacks that.

enable f16, wgpu_f64, wgpu_int16;

struct Numbers {
    @size(8) as_i16: i16,
    @size(8) as_u16: u16,
    @size(8) as_i32: i32,
    @size(8) as_u32: u32,
    @size(8) as_i64: i64,
    @size(8) as_u64: u64,
    @size(8) as_f16: f16,
    @size(8) as_f32: f32,
    @size(8) as_widest: Widest,
    as_bool: u32,
}

@group(0) @binding(0) var<storage> operands: array<Numbers>;
@group(0) @binding(1) var<storage, read_write> results: array<array<Numbers, 10>>;

fn from_i16(x: i16) -> Numbers {
    return Numbers(i16(x), u16(x), i32(x), u32(x), i64(x), u64(x), f16(x), f32(x), Widest(x), u32(bool(x)));
}

fn from_u16(x: u16) -> Numbers {
    return Numbers(i16(x), u16(x), i32(x), u32(x), i64(x), u64(x), f16(x), f32(x), Widest(x), u32(bool(x)));
}

fn from_i32(x: i32) -> Numbers {
    return Numbers(i16(x), u16(x), i32(x), u32(x), i64(x), u64(x), f16(x), f32(x), Widest(x), u32(bool(x)));
}

fn from_u32(x: u32) -> Numbers {
    return Numbers(i16(x), u16(x), i32(x), u32(x), i64(x), u64(x), f16(x), f32(x), Widest(x), u32(bool(x)));
}

fn from_i64(x: i64) -> Numbers {
    return Numbers(i16(x), u16(x), i32(x), u32(x), i64(x), u64(x), f16(x), f32(x), Widest(x), u32(bool(x)));
}

fn from_u64(x: u64) -> Numbers {
    return Numbers(i16(x), u16(x), i32(x), u32(x), i64(x), u64(x), f16(x), f32(x), Widest(x), u32(bool(x)));
}

fn from_f16(x: f16) -> Numbers {
    return Numbers(i16(x), u16(x), i32(x), u32(x), i64(x), u64(x), f16(x), f32(x), Widest(x), u32(bool(x)));
}

fn from_f32(x: f32) -> Numbers {
    return Numbers(i16(x), u16(x), i32(x), u32(x), i64(x), u64(x), f16(x), f32(x), Widest(x), u32(bool(x)));
}

fn from_widest(x: Widest) -> Numbers {
    return Numbers(i16(x), u16(x), i32(x), u32(x), i64(x), u64(x), f16(x), f32(x), Widest(x), u32(bool(x)));
}

fn from_bool(x: bool) -> Numbers {
    return Numbers(i16(x), u16(x), i32(x), u32(x), i64(x), u64(x), f16(x), f32(x), Widest(x), u32(bool(x)));
}

fn convert(at: u32) {
    let x = operands[at];
    results[at][0] = from_i16(x.as_i16);
    results[at][1] = from_u16(x.as_u16);
    results[at][2] = from_i32(x.as_i32);
    results[at][3] = from_u32(x.as_u32);
    results[at][4] = from_i64(x.as_i64);
    results[at][5] = from_u64(x.as_u64);
    results[at][6] = from_f16(x.as_f16);
    results[at][7] = from_f32(x.as_f32);
    results[at][8] = from_widest(x.as_widest);
    results[at][9] = from_bool(x.as_bool != 0);
}

@compute @workgroup_size(1)
fn uniform_operands(@builtin(workgroup_id) group: vec3u) {
    convert(group.x);
}

@compute @workgroup_size(16)
fn varying_operands(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&operands) { convert(id.x); }
}
