//! The baseline and AVX2, on fearless_simd's vectors.

use fearless_simd::f32x4;
use fearless_simd::prelude::*;

use super::vectors::{self, MAX_LANES, Vectors};

/// Implements `Vectors` for a token of fearless_simd, given the methods that it has none for.
macro_rules! impl_vectors {
    ($token:ty, $floats:ty, { $($methods:tt)* }) => {
        impl Vectors for $token {
            type Floats = $floats;

            #[inline(always)]
            fn vectorize(self, work: impl FnOnce()) {
                Simd::vectorize(self, work);
            }

            #[inline(always)]
            fn splat(self, value: f32) -> $floats {
                <$floats>::splat(self, value)
            }

            #[inline(always)]
            fn relu(self, vector: $floats) -> $floats {
                vector.simd_le(0.0).select(self.splat(0.0), vector)
            }

            $($methods)*
        }

        impl<Factor: SimdInto<Self, $token>> vectors::MulAdd<Factor> for $floats {
            #[inline(always)]
            fn mul_add(self, factor: Factor, addend: Self) -> Self {
                SimdFloat::mul_add(self, factor, addend)
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
type Baseline = fearless_simd::Sse2;
#[cfg(target_arch = "aarch64")]
type Baseline = fearless_simd::Neon;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
type Baseline = fearless_simd::Fallback;

impl_vectors!(Baseline, f32x4<Baseline>, {
    #[inline(always)]
    unsafe fn load_lanes(self, at: *const f32, lanes: u32) -> Self::Floats {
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
    unsafe fn store_lanes(self, at: *mut f32, lanes: u32, vector: Self::Floats) {
        if lanes == Self::ALL {
            // SAFETY: the caller vouches for every lane.
            return unsafe { self.store(at, vector) };
        }
        for lane in (0..Self::LANES).filter(|lane| lanes >> lane & 1 == 1) {
            // SAFETY: the caller vouches for this lane.
            unsafe { at.add(lane).write(vector[lane]) };
        }
    }

    #[inline(always)]
    fn transpose(self, square: &mut [Self::Floats; MAX_LANES]) {
        for _ in 0..Self::LANES.ilog2() {
            let old = *square;
            for at in 0..Self::LANES / 2 {
                (square[2 * at], square[2 * at + 1]) =
                    old[at].interleave(old[at + Self::LANES / 2]);
            }
        }
    }
});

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
mod avx2 {
    use std::arch::x86_64::*;

    use fearless_simd::prelude::*;
    use fearless_simd::{Avx2, f32x8, mask32x8};
    use tripod::half::f16;

    use super::{MAX_LANES, Vectors, vectors};

    impl_vectors!(Avx2, f32x8<Avx2>, {
        #[inline(always)]
        unsafe fn load_lanes(self, at: *const f32, lanes: u32) -> Self::Floats {
            let mask = mask32x8::from_bitmask(self, lanes.into()).to_vector();
            // SAFETY: the token proves the instruction, and the caller vouches for the lanes.
            unsafe {
                match lanes == Self::ALL {
                    true => self.load(at),
                    false => _mm256_maskload_ps(at, mask.into()).simd_into(self),
                }
            }
        }

        #[inline(always)]
        unsafe fn load_f16(self, at: *const f16, lanes: u32) -> Self::Floats {
            // SAFETY: the token proves F16C too, and the caller vouches for the lanes.
            unsafe {
                match lanes == Self::ALL {
                    true => _mm256_cvtph_ps(_mm_loadu_si128(at.cast())).simd_into(self),
                    false => vectors::load_each(self, at, lanes, f16::to_f32),
                }
            }
        }

        /// Each half is transposed by itself first, since crossing between them is slow.
        #[inline(always)]
        fn transpose(self, square: &mut [Self::Floats; MAX_LANES]) {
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
        unsafe fn store_lanes(self, at: *mut f32, lanes: u32, vector: Self::Floats) {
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
    });
}
