// `T` is a signed integer, which is used as an index.

enable wgpu_int16;

@group(0) @binding(0) var<storage> indexes: array<T>;
@group(0) @binding(1) var<storage> input: array<u32>;
@group(0) @binding(2) var<storage, read_write> seen: array<u32>;

@compute @workgroup_size(8)
fn gather(@builtin(local_invocation_index) i: u32) {
    seen[i] = input[indexes[i]];
}
