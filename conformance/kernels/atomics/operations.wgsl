// One workgroup works on `cells`, which the file joined to this one puts in storage or in
// workgroup memory. `T` is an integer of 32 or 64 bits.

const SIZE = 70u;

@group(0) @binding(1) var<storage> operands: array<T>;
@group(0) @binding(2) var<storage, read_write> seen: array<T>;

// Each invocation has a cell to itself, so every old value is known.
@compute @workgroup_size(SIZE)
fn uncontended(@builtin(local_invocation_index) local: u32) {
    begin(local);
    let cell = &cells[local];
    let x = operands[local];
    let y = operands[local + SIZE];
    seen[local] = atomicAdd(cell, x);
    seen[local + SIZE] = atomicMax(cell, y);
    seen[local + SIZE * 2] = atomicSub(cell, x);
    seen[local + SIZE * 3] = atomicMin(cell, y);
    seen[local + SIZE * 4] = atomicAnd(cell, x);
    seen[local + SIZE * 5] = atomicXor(cell, y);
    seen[local + SIZE * 6] = atomicOr(cell, x);
    seen[local + SIZE * 7] = atomicExchange(cell, y);
    let refused = atomicCompareExchangeWeak(cell, y ^ 1, x);
    seen[local + SIZE * 8] = refused.old_value + T(refused.exchanged);
    if x > y { atomicStore(cell, x); }
    seen[local + SIZE * 9] = atomicLoad(cell);
    end(local);
}

// The order makes no difference to any of these.
@compute @workgroup_size(SIZE)
fn contended(@builtin(local_invocation_index) local: u32) {
    begin(local);
    let x = operands[local];
    let bin = u32(x) & 3;
    if local % 3 != 0 {
        atomicAdd(&cells[bin], x);
        atomicSub(&cells[4], 3);
        atomicMin(&cells[8 + bin], x);
        atomicMax(&cells[5], x);
        atomicAnd(&cells[12 + bin], ~(T(1) << local));
        atomicOr(&cells[16 + bin], T(1) << local);
        atomicXor(&cells[6], x);
    }
    end(local);
}

// The order is free, but there must be one.
@compute @workgroup_size(SIZE)
fn ordered(@builtin(local_invocation_index) local: u32) {
    begin(local);
    let x = operands[local];
    seen[local] = atomicAdd(&cells[0], 1);
    seen[local + SIZE] = atomicExchange(&cells[1], x);
    var expected = atomicLoad(&cells[2]);
    loop {
        let attempt = atomicCompareExchangeWeak(&cells[2], expected, expected + 1);
        if attempt.exchanged { break; }
        expected = attempt.old_value;
    }
    seen[local + SIZE * 2] = expected;
    end(local);
}
