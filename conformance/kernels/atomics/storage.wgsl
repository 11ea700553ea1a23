@group(0) @binding(0) var<storage, read_write> cells: array<atomic<T>>;

fn begin(local: u32) {}

fn end(local: u32) {}
