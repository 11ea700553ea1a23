//! Eight lanes.

use std::arch::x86_64::*;
use std::mem::transmute;

use fearless_simd::prelude::*;
use fearless_simd::{Avx2, f32x8, i32x8, mask32x8, u32x8};

use super::access::{Unaligned, for_each_lane};

/// Compiles functions with the features that fearless_simd's `Avx2` stands for.
#[doc(hidden)]
#[macro_export]
macro_rules! __with_avx2 {
    ($($function:item)*) => {$(
        #[target_feature(enable = "avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,fxsr,lzcnt,movbe,popcnt,xsave")]
        $function
    )*};
}

pub type Ints = u32x8<Avx2>;
pub type Floats = f32x8<Avx2>;
pub type Mask = mask32x8<Avx2>;
type Signed = i32x8<Avx2>;
type Register = __m256i;
type HalfRegister = __m128i;
pub const WANTS_FAST_PATHS: bool = true;
const FUSES: bool = true;
const MASKS_STORES: bool = false;

arithmetic!(__with_avx2);
access!(__with_avx2);
load_one_register!(__with_avx2);
scatter_by_lane!(__with_avx2);

__with_avx2! {
    #[inline]
    fn token() -> Avx2 {
        Avx2::assume_supported()
    }

    #[inline]
    pub fn inverse_sqrt(a: Floats) -> Floats {
        splat_float(1.0) / a.sqrt()
    }

    #[inline]
    pub fn to_half(a: Floats) -> Ints {
        _mm256_cvtepu16_epi32(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(a.into())).simd_into(token())
    }

    #[inline]
    pub fn from_half(a: Ints) -> Floats {
        let halves: __m256i = a.into();
        let packed = _mm_packus_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256::<1>(halves));
        _mm256_cvtph_ps(packed).simd_into(token())
    }

    #[inline]
    pub(super) unsafe fn load_masked(at: *mut u32, m: Mask) -> Ints {
        // SAFETY: the caller vouches for the words of the active lanes, and no others are touched.
        unsafe { _mm256_maskload_epi32(at.cast(), m.to_vector().into()) }.simd_into(token())
    }

    #[inline]
    pub unsafe fn store_masked(at: *mut u32, m: Mask, a: Ints) {
        // SAFETY: as in `load_masked`. The masked instruction is slow on AMD, so it is avoided.
        unsafe {
            if m.all_true() {
                store(at, a);
            } else {
                _mm256_maskstore_epi32(at.cast(), m.to_vector().into(), a.into());
            }
        }
    }

    #[inline]
    pub unsafe fn gather(base: *mut u32, offsets: Ints, m: Mask) -> Ints {
        let (zero, m) = (_mm256_setzero_si256(), m.to_vector().into());
        // SAFETY: as in `load_masked`. Offsets in range are below 2^31.
        unsafe { _mm256_mask_i32gather_epi32::<4>(zero, base.cast(), offsets.into(), m) }.simd_into(token())
    }
}
