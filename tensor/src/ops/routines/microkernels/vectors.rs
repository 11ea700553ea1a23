//! What the microkernels need beyond fearless_simd: access through pointers, and a transposition.

use fearless_simd::prelude::*;

/// The largest number of lanes in any instruction set.
pub(in crate::ops::routines) const MAX_LANES: usize = 16;

/// An instruction set. Its `unsafe` methods need the words that they name to be valid, and touch no
/// others. A set of lanes is a bit mask.
pub(super) trait Vectors: Simd {
    const LANES: usize = Self::f32s::LEN;
    const ALL: u32 = (1 << Self::LANES) - 1;
    /// Six rows of this many vectors, with their operands, fill the registers.
    const PANEL_VECTORS: usize = if cfg!(target_arch = "aarch64") { 4 } else { 2 };

    #[inline(always)]
    fn splat(self, value: f32) -> Self::f32s {
        Self::f32s::splat(self, value)
    }

    /// The first `count` lanes, or all of them.
    #[inline(always)]
    fn first(count: usize) -> u32 {
        (1 << count.min(Self::LANES)) - 1
    }

    #[inline(always)]
    unsafe fn load(self, at: *const f32) -> Self::f32s {
        // SAFETY: the caller vouches for the words, and a vector is only its lanes.
        unsafe { at.cast::<Self::f32s>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn store(self, at: *mut f32, vector: Self::f32s) {
        // SAFETY: as in `load`.
        unsafe { at.cast::<Self::f32s>().write_unaligned(vector) }
    }

    /// The other lanes are zero.
    #[inline(always)]
    unsafe fn load_lanes(self, at: *const f32, lanes: u32) -> Self::f32s {
        if lanes == Self::ALL {
            // SAFETY: the caller vouches for every lane.
            return unsafe { self.load(at) };
        }
        let mut vector = self.splat(0.0);
        for lane in (0..Self::LANES).filter(|lane| lanes >> lane & 1 == 1) {
            // SAFETY: the caller vouches for this lane.
            vector[lane] = unsafe { at.add(lane).read() };
        }
        vector
    }

    #[inline(always)]
    unsafe fn store_lanes(self, at: *mut f32, lanes: u32, vector: Self::f32s) {
        if lanes == Self::ALL {
            // SAFETY: the caller vouches for every lane.
            return unsafe { self.store(at, vector) };
        }
        for lane in (0..Self::LANES).filter(|lane| lanes >> lane & 1 == 1) {
            // SAFETY: the caller vouches for this lane.
            unsafe { at.add(lane).write(vector[lane]) };
        }
    }

    /// Transposes the square of the first `LANES` vectors.
    #[inline(always)]
    fn transpose(self, square: &mut [Self::f32s; MAX_LANES]) {
        for _ in 0..Self::LANES.ilog2() {
            let old = *square;
            for at in 0..Self::LANES / 2 {
                (square[2 * at], square[2 * at + 1]) =
                    old[at].interleave(old[at + Self::LANES / 2]);
            }
        }
    }
}

/// Prefetches a cache line. The address need not be valid.
#[inline(always)]
pub(super) fn prefetch(at: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it reads nothing, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(at.cast());
    }
    let _ = at;
}

#[cfg(target_arch = "x86_64")]
type Baseline = fearless_simd::Sse2;
#[cfg(target_arch = "aarch64")]
type Baseline = fearless_simd::Neon;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
type Baseline = fearless_simd::Fallback;

impl Vectors for Baseline {}

/// The instruction set that every processor of the target has.
pub(super) fn baseline() -> impl Vectors {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: SSE2 is part of x86-64, and NEON of every AArch64 target with the standard library.
    unsafe {
        Baseline::assume_supported()
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    Baseline::new()
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::prelude::*;
    use fearless_simd::{Avx2, Avx512, mask32x8};

    use super::{MAX_LANES, Vectors};

    impl Vectors for Avx512 {
        const PANEL_VECTORS: usize = 4;

        #[inline(always)]
        unsafe fn load_lanes(self, at: *const f32, lanes: u32) -> Self::f32s {
            // SAFETY: the token proves the instruction, and the caller vouches for the lanes.
            unsafe { _mm512_maskz_loadu_ps(lanes as u16, at) }.simd_into(self)
        }

        #[inline(always)]
        unsafe fn store_lanes(self, at: *mut f32, lanes: u32, vector: Self::f32s) {
            // SAFETY: as in `load_lanes`.
            unsafe { _mm512_mask_storeu_ps(at, lanes as u16, vector.into()) }
        }
    }

    impl Vectors for Avx2 {
        #[inline(always)]
        unsafe fn load_lanes(self, at: *const f32, lanes: u32) -> Self::f32s {
            let mask = mask32x8::from_bitmask(self, lanes.into()).to_vector();
            // SAFETY: the token proves the instruction, and the caller vouches for the lanes.
            unsafe {
                match lanes == Self::ALL {
                    true => self.load(at),
                    false => _mm256_maskload_ps(at, mask.into()).simd_into(self),
                }
            }
        }

        /// Each half is transposed by itself first, since crossing between them is slow.
        #[inline(always)]
        fn transpose(self, square: &mut [Self::f32s; MAX_LANES]) {
            let mut rows: [__m256; 8] = std::array::from_fn(|at| square[at].into());
            // SAFETY: the token proves the instructions.
            unsafe {
                for _ in 0..2 {
                    let old = rows;
                    for (from, to) in [(0, 0), (1, 2), (4, 4), (5, 6)] {
                        rows[to] = _mm256_unpacklo_ps(old[from], old[from + 2]);
                        rows[to + 1] = _mm256_unpackhi_ps(old[from], old[from + 2]);
                    }
                }
                for at in 0..4 {
                    let (top, bottom) = (rows[at], rows[at + 4]);
                    square[at] = _mm256_permute2f128_ps::<0x20>(top, bottom).simd_into(self);
                    square[at + 4] = _mm256_permute2f128_ps::<0x31>(top, bottom).simd_into(self);
                }
            }
        }

        #[inline(always)]
        unsafe fn store_lanes(self, at: *mut f32, lanes: u32, vector: Self::f32s) {
            let mask = mask32x8::from_bitmask(self, lanes.into()).to_vector();
            // SAFETY: as in `load_lanes`. The masked instruction is slow on AMD, so it is avoided.
            unsafe {
                if lanes == Self::ALL {
                    self.store(at, vector);
                } else {
                    _mm256_maskstore_ps(at, mask.into(), vector.into());
                }
            }
        }
    }
}
