// For a table of 32-bit numbers, which travel as their bits.

alias Word = u32;

fn put_float(value: f32) {
    put(bitcast<u32>(value));
}
