// The header is larger than a thread's stack.
struct Grid {
    cells: array<u32, 4194304>,
    used: u32,
    items: array<u32>,
}

@group(0) @binding(0) var<storage, read_write> grid: Grid;

@compute @workgroup_size(1)
fn count_items() {
    grid.used = arrayLength(&grid.items);
}
