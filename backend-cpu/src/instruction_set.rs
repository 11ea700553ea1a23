//! The SIMD instruction sets, and which of them this processor has.

use std::fmt;

/// The SIMD instructions that the CPU runs kernels with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InstructionSet {
    /// 16 lanes, with AVX-512 F, BW, DQ and VL: Intel's Skylake servers, AMD's Zen 4 and later.
    Avx512,
    /// 8 lanes.
    Avx2,
    /// 4 lanes, in what every processor of its kind has: SSE2 on x86-64, and NEON on AArch64.
    Baseline,
}

impl InstructionSet {
    /// Those that this processor has, the fastest first.
    pub fn available() -> Vec<Self> {
        let mut sets = Vec::new();
        #[cfg(target_arch = "x86_64")]
        if fearless_simd::Level::new().as_avx2().is_some() {
            if is_x86_feature_detected!("avx512f")
                && is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512dq")
                && is_x86_feature_detected!("avx512vl")
            {
                sets.push(Self::Avx512);
            }
            sets.push(Self::Avx2);
        }
        sets.extend([Self::Baseline]);
        sets
    }
}

/// Whether the processor has Ice Lake's extensions of AVX-512. Code that is built on fearless_simd's
/// `Avx512` needs them, and [`InstructionSet::Avx512`] does not promise them.
pub(crate) fn has_ice_lake_avx512() -> bool {
    #[cfg(target_arch = "x86_64")]
    return fearless_simd::Level::new().as_avx512().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// The name that follows `cpu:` to choose it.
impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Avx512 => "avx512",
            Self::Avx2 => "avx2",
            Self::Baseline => "baseline",
        })
    }
}
