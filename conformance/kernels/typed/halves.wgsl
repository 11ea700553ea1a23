enable f16;

// One has no header, and the other a header of half a word.
struct Halves { items: array<vec3h> }
struct Odd { first: f16, items: array<f16> }

@group(0) @binding(0) var<storage> halves: Halves;
@group(0) @binding(1) var<storage, read_write> odd: Odd;

@compute @workgroup_size(1)
fn lengths() {
    odd.first = f16(arrayLength(&odd.items));
    odd.items[0] += halves.items[arrayLength(&halves.items) - 1].z;
}
