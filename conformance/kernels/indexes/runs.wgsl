// Elements of type `T` from `start` on, which may be in or out of range.

const SIZE = 40u;

@group(0) @binding(0) var<uniform> start: u32;
@group(0) @binding(1) var<storage> source: array<T>;
@group(0) @binding(2) var<storage, read_write> destination: array<T>;
@group(0) @binding(3) var<uniform> pattern: u32;

@compute @workgroup_size(SIZE)
fn load(@builtin(local_invocation_index) i: u32) {
    destination[i] = source[start + i];
    destination[i + SIZE] = source[i32(start + (i ^ 5))];
    destination[i + SIZE * 2] = source[start];
}

@compute @workgroup_size(SIZE)
fn store(@builtin(local_invocation_index) i: u32) {
    let value = source[i];
    switch pattern {
        case 0: { destination[start + i] = value; }
        case 1: { if i % 3 != 1 { destination[start + i] = value; } }
        case 2: { destination[i32(start + (i ^ 5))] = value; }
        default: { if i == 21 { destination[start] = value; } }
    }
}
