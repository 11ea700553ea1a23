// Rust would round this header up to 16 bytes, over the first item.
struct Packed { total: u64, count: u32, items: array<u32> }

@group(0) @binding(0) var<storage, read_write> packed: Packed;

@compute @workgroup_size(1)
fn add_up() {
    packed.count = arrayLength(&packed.items);
    for (var at = 0u; at < packed.count; at++) {
        packed.total += u64(packed.items[at]);
    }
}
