// Each query's shortlist: its best candidates so far, in order of key and then of index. A key is
// the bits of a squared distance, or of a lower bound on one, and keys sort as the distances do.

// The lists of this many queries are interleaved, so that they are read together.
const GANG: u32 = 32;
// The key and the index of a free slot.
const FREE: u32 = 0xffffffff;
const INFINITE = 0x7f800000u;

// Where a slot's key is. Its index is GANG further on.
fn slot_at(gang: u32, lane: u32, slots: u32, slot: u32) -> u32 {
    return (gang * slots + slot) * 2 * GANG + lane;
}

fn precedes(a: vec2u, b: vec2u) -> bool {
    return a.x < b.x || (a.x == b.x && a.y < b.y);
}

// All NaNs get one key, which sorts after infinity's.
fn key_of(distance: f32) -> u32 {
    let bits = bitcast<u32>(distance) & 0x7fffffff;
    return select(bits, 0x7fc00000u, bits > INFINITE);
}
