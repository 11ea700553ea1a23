//! Sixteen lanes.

use std::arch::x86_64::*;
use std::mem::transmute;

use fearless_simd::prelude::*;
use fearless_simd::{Avx512, f32x16, i32x16, mask32x16, u32x16};

use super::access::{Unaligned, for_each_lane};

/// Compiles functions with the features that fearless_simd's `Avx512` stands for.
#[doc(hidden)]
#[macro_export]
macro_rules! __with_avx512 {
    ($($function:item)*) => {$(
        #[target_feature(enable = "adx,aes,avx512bitalg,avx512bw,avx512cd,avx512dq,avx512f,avx512ifma,avx512vbmi,avx512vbmi2,avx512vl,avx512vnni,avx512vpopcntdq,bmi1,bmi2,cmpxchg16b,fma,fxsr,gfni,lzcnt,movbe,pclmulqdq,popcnt,rdrand,rdseed,sha,vaes,vpclmulqdq,xsave,xsavec,xsaveopt,xsaves")]
        $function
    )*};
}

pub type Ints = u32x16<Avx512>;
pub type Floats = f32x16<Avx512>;
pub type Mask = mask32x16<Avx512>;
type Signed = i32x16<Avx512>;
type Register = __m512i;
type HalfRegister = __m256i;
pub const WANTS_FAST_PATHS: bool = true;
const FUSES: bool = true;
const MASKS_STORES: bool = true;

arithmetic!(__with_avx512);
access!(__with_avx512);
load_one_register!(__with_avx512);

__with_avx512! {
    #[inline]
    fn token() -> Avx512 {
        Avx512::assume_supported()
    }

    /// One Newton step takes the 14-bit estimate to within WGSL's 2 ULP.
    #[inline]
    pub fn inverse_sqrt(a: Floats) -> Floats {
        let estimate: Floats = _mm512_rsqrt14_ps(a.into()).simd_into(token());
        let error = (-(a * estimate)).mul_add(estimate, 1.0);
        // At zero and infinity the estimate is exact, and the step would give NaN.
        error.simd_eq(error).select((estimate * 0.5).mul_add(error, estimate), estimate)
    }

    #[inline]
    pub fn to_half(a: Floats) -> Ints {
        _mm512_cvtepu16_epi32(_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(a.into())).simd_into(token())
    }

    #[inline]
    pub fn from_half(a: Ints) -> Floats {
        _mm512_cvtph_ps(_mm512_cvtepi32_epi16(a.into())).simd_into(token())
    }

    #[inline]
    unsafe fn load_masked(at: *mut u32, m: Mask) -> Ints {
        // SAFETY: the caller vouches for the words of the active lanes, and no others are touched.
        unsafe { _mm512_maskz_loadu_epi32(m.to_bitmask() as u16, at.cast()) }.simd_into(token())
    }

    #[inline]
    pub unsafe fn store_masked(at: *mut u32, m: Mask, a: Ints) {
        // SAFETY: as in `load_masked`.
        unsafe { _mm512_mask_storeu_epi32(at.cast(), m.to_bitmask() as u16, a.into()) }
    }

    #[inline]
    pub unsafe fn gather(base: *mut u32, offsets: Ints, m: Mask) -> Ints {
        let (zero, m) = (_mm512_setzero_si512(), m.to_bitmask() as u16);
        // SAFETY: as in `load_masked`. Offsets in range are below 2^31.
        unsafe { _mm512_mask_i32gather_epi32::<4>(zero, m, offsets.into(), base.cast()) }.simd_into(token())
    }

    #[inline]
    pub unsafe fn scatter(base: *mut u32, offsets: Ints, m: Mask, a: Ints) {
        // SAFETY: as in `gather`.
        unsafe { _mm512_mask_i32scatter_epi32::<4>(base.cast(), m.to_bitmask() as u16, offsets.into(), a.into()) }
    }
}
