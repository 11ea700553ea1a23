// Needs `Head` and `Item`.
struct List { head: Head, items: array<Item> }

@group(0) @binding(0) var<storage> source: List;
@group(0) @binding(1) var<storage, read_write> reversed: List;
@group(0) @binding(2) var<storage, read_write> len: u32;

@compute @workgroup_size(1)
fn reverse() {
    len = arrayLength(&source.items);
    reversed.head = source.head;
    for (var at = 0u; at < len; at++) {
        reversed.items[at] = source.items[len - 1 - at];
    }
}
