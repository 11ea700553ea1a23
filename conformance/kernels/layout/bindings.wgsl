// Declared out of order, with gaps, and with one that nothing uses.
@group(3) @binding(7) var<storage, read_write> results: array<T>;
@group(0) @binding(5) var<storage> second: array<T>;
@group(0) @binding(2) var<storage> first: array<T, 9>;
@group(1) @binding(0) var<storage> unused: array<T>;
@group(3) @binding(0) var<uniform> scale: T;
@group(2) @binding(1) var<storage> offset: T;
@group(2) @binding(3) var<uniform> ends: vec2<T>;

@compute @workgroup_size(9)
fn combine(@builtin(local_invocation_index) n: u32) {
    results[n] = (first[n] - second[n]) * scale + offset + ends[n & 1];
}
