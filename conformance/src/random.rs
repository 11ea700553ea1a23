//! Inputs that look random, and are the same on every run.

/// `len` words from SplitMix64.
pub(crate) fn words(seed: u64, len: usize) -> Vec<u32> {
    let word = |at: u64| {
        let z = (seed << 32 | at).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (z >> 32) as u32
    };
    (0..len as u64).map(word).collect()
}

/// `len` numbers of 64 bits.
pub(crate) fn longs(seed: u64, len: usize) -> Vec<u64> {
    let join = |&[low, high]: &[u32; 2]| u64::from(high) << 32 | u64::from(low);
    words(seed, 2 * len)
        .as_chunks()
        .0
        .iter()
        .map(join)
        .collect()
}

/// `len` words below `bound`.
pub(crate) fn below(seed: u64, len: usize, bound: u32) -> Vec<u32> {
    words(seed, len).iter().map(|word| word % bound).collect()
}

/// `len` floats from `low` to `high`.
pub(crate) fn floats(seed: u64, len: usize, low: f32, high: f32) -> Vec<f32> {
    let scale = |word: &u32| low + (high - low) * (*word as f32 / u32::MAX as f32);
    words(seed, len).iter().map(scale).collect()
}
