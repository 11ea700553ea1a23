// How a kernel reports a bad index. The host sees the first report at its next read.

// Whether it is set, the ticket, the index and the length.
@group(1) @binding(0) var<storage, read_write> status: array<atomic<u32>, 4>;
// Tells the host which operation this is.
@group(1) @binding(1) var<uniform> ticket: u32;

// Whether `index` is below `length`. If not, that is reported.
fn is_in_range(index: u32, length: u32) -> bool {
    if index >= length {
        if atomicOr(&status[0], 1u) == 0u {
            atomicStore(&status[1], ticket);
            atomicStore(&status[2], index);
            atomicStore(&status[3], length);
        }
    }
    return index < length;
}
