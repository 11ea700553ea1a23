//! Generating with a key-value cache does not copy it.

use tripod_tensor::nn::KvCache;
use tripod_tensor::{AttentionOptions, DType, Device, Result, Tensor};

use crate::cpu;
use crate::fusion::launches;

const TOKENS: usize = 64;

/// Attends from one new token, with two heads of queries for each of keys.
fn step(device: &Device, dtype: DType, cache: &mut KvCache) -> Result<()> {
    let queries = Tensor::ones(device, [1, 4, 1, 64])?.cast(dtype)?;
    let new = queries.slice(1, ..2)?;
    let causal = AttentionOptions::default().causal_after(cache.len());
    let (keys, values) = cache.append(&new, &new)?;
    queries.scaled_dot_product_attention(&keys, &values, causal)?;
    Ok(())
}

/// A copy of either the keys or the values, in `append` or in attention, would add half to the peak.
#[test]
fn generating_needs_no_room_for_a_copy() -> Result<()> {
    // The first has host routines, and the second runs the kernels of a GPU.
    for name in ["cpu", "cpu:check"] {
        for dtype in [DType::F32, DType::BF16] {
            let (device, mut cache) = (Device::open(name)?, KvCache::with_capacity(TOKENS));
            (0..TOKENS).try_for_each(|_| step(&device, dtype, &mut cache))?;
            let size = (2 * TOKENS * 2 * 64 * dtype.bytes()) as u64;
            let peak = device.raw().memory_stats().peak_bytes;
            assert!(
                (size..size + size / 4).contains(&peak),
                "{name}, {dtype}: {peak} bytes for a cache of {size}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_cache_moves_only_when_its_room_doubles() -> Result<()> {
    let (device, mut cache) = (cpu(), KvCache::default());
    let new = Tensor::from_slice(&device, &[1.0; 8], [2, 1, 4])?;
    let requests = || {
        let stats = device.raw().memory_stats();
        stats.allocations + stats.reuses
    };
    let mut moved_at = Vec::new();
    for len in 0..TOKENS {
        let before = requests();
        let kernels = launches(&device, || cache.append(&new, &new));
        match requests() - before {
            0 => assert_eq!(kernels.len(), if len == 0 { 0 } else { 2 }),
            _ => moved_at.push(len),
        }
    }
    assert_eq!(moved_at, [1, 2, 4, 8, 16, 32]);
    Ok(())
}
