@group(0) @binding(0) var<storage, read_write> stored: array<T>;

var<workgroup> cells: array<atomic<T>, SIZE>;

fn begin(local: u32) {
    atomicStore(&cells[local], stored[local]);
    workgroupBarrier();
}

fn end(local: u32) {
    workgroupBarrier();
    stored[local] = atomicLoad(&cells[local]);
}
