//! The SIMD instruction sets, and which of them this processor has.

use std::fmt;

/// The SIMD instructions that the CPU runs kernels with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InstructionSet {
    /// 16 lanes, on Intel's Ice Lake, AMD's Zen 4 and later.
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
        {
            let level = fearless_simd::Level::new();
            sets.extend(level.as_avx512().map(|_| Self::Avx512));
            sets.extend(level.as_avx2().map(|_| Self::Avx2));
        }
        sets.extend([Self::Baseline]);
        sets
    }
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
