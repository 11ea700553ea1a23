// How a kernel reports a bad index. The host sees the first report at its next read.

// A flag that is set by the first report, and then that report's operation, index and length.
@group(1) @binding(0) var<storage, read_write> status: array<atomic<u32>, 4>;
// Tells the host which operation this is.
@group(1) @binding(1) var<uniform> operation_id: u32;

// Whether `index` is below `length`. If it is not, this reports it.
fn is_in_range(index: u32, length: u32) -> bool {
    if index >= length {
        if atomicOr(&status[0], 1u) == 0u {
            atomicStore(&status[1], operation_id);
            atomicStore(&status[2], index);
            atomicStore(&status[3], length);
        }
    }
    return index < length;
}
