// A dense array for reduce.wgsl, with the operation chosen at the launch.

struct Dense {
    operation: u32,
    kind: u32,
    // Those of `y` and `z`.
    strides: vec2u,
    // Whether the `f32` values are multiplied by `factors` first.
    has_factors: u32,
}

@group(0) @binding(2) var<uniform> dense: Dense;
@group(0) @binding(3) var<storage, read> values: array<u32>;
@group(0) @binding(4) var<storage, read> factors: array<u32>;

fn operation() -> u32 {
    return dense.operation;
}

fn kind() -> u32 {
    return dense.kind;
}

fn value(x: u32, y: u32, z: u32) -> u32 {
    let at = x + y * dense.strides.x + z * dense.strides.y;
    if dense.has_factors != 0u {
        return word(float(values[at]) * float(factors[at]));
    }
    return values[at];
}
