//! Sixteen lanes, on any processor with AVX-512 F, BW, DQ and VL.
//!
//! fearless_simd's `Avx512` needs Ice Lake, which would leave out Skylake and Cascade Lake servers.

use std::arch::x86_64::*;
use std::ops::{Add, Mul, Sub};

use tripod::half::{bf16, f16};

use super::vectors::{MAX_LANES, MulAdd, Vectors};

/// Proves that the processor has the features of `with_features`.
#[derive(Clone, Copy)]
pub(super) struct Avx512(());

/// Only an [`Avx512`] makes one, so it proves the same.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Floats(__m512);

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let is_present = fearless_simd::Level::new().as_avx2().is_some()
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        is_present.then_some(Self(()))
    }
}

/// All the 512-bit microkernels are inlined into this. The second line is fearless_simd's `Avx2`.
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
#[target_feature(enable = "avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,fxsr,lzcnt,movbe,popcnt,xsave")]
fn with_features(work: impl FnOnce()) {
    work();
}

impl Vectors for Avx512 {
    type Floats = Floats;
    const PANEL_VECTORS: usize = 4;

    #[inline(always)]
    fn vectorize(self, work: impl FnOnce()) {
        // SAFETY: the token proves the features.
        unsafe { with_features(work) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Floats {
        // SAFETY: the token proves the instruction.
        Floats(unsafe { _mm512_set1_ps(value) })
    }

    #[inline(always)]
    fn relu(self, Floats(vector): Floats) -> Floats {
        // SAFETY: the token proves the instructions.
        unsafe {
            let kept = _mm512_cmp_ps_mask::<_CMP_NLE_UQ>(vector, _mm512_setzero_ps());
            Floats(_mm512_maskz_mov_ps(kept, vector))
        }
    }

    #[inline(always)]
    unsafe fn load_lanes(self, at: *const f32, lanes: u32) -> Floats {
        // SAFETY: the token proves the instruction, and the caller vouches for the lanes.
        Floats(unsafe { _mm512_maskz_loadu_ps(lanes as u16, at) })
    }

    #[inline(always)]
    unsafe fn store_lanes(self, at: *mut f32, lanes: u32, vector: Floats) {
        // SAFETY: as in `load_lanes`.
        unsafe { _mm512_mask_storeu_ps(at, lanes as u16, vector.0) }
    }

    #[inline(always)]
    unsafe fn load_f16(self, at: *const f16, lanes: u32) -> Floats {
        // SAFETY: as in `load_lanes`.
        Floats(unsafe { _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(lanes as u16, at.cast())) })
    }

    #[inline(always)]
    unsafe fn load_bf16(self, at: *const bf16, lanes: u32) -> Floats {
        // SAFETY: as in `load_lanes`.
        unsafe {
            let bits = _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(lanes as u16, at.cast()));
            Floats(_mm512_castsi512_ps(_mm512_slli_epi32::<16>(bits)))
        }
    }

    /// Four times over, it interleaves each row of the upper half with one of the lower half.
    #[inline(always)]
    fn transpose(self, square: &mut [Floats; MAX_LANES]) {
        // SAFETY: the token proves the instructions.
        unsafe {
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
            for _ in 0..4 {
                let old = *square;
                for at in 0..8 {
                    let (top, bottom) = (old[at].0, old[at + 8].0);
                    square[2 * at] = Floats(_mm512_permutex2var_ps(top, low, bottom));
                    square[2 * at + 1] = Floats(_mm512_permutex2var_ps(top, high, bottom));
                }
            }
        }
    }
}

impl Add for Floats {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        // SAFETY: the vector proves the instruction.
        Self(unsafe { _mm512_add_ps(self.0, other.0) })
    }
}

impl Sub for Floats {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        // SAFETY: the vector proves the instruction.
        Self(unsafe { _mm512_sub_ps(self.0, other.0) })
    }
}

impl Mul<f32> for Floats {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        // SAFETY: the vector proves the instructions.
        Self(unsafe { _mm512_mul_ps(self.0, _mm512_set1_ps(factor)) })
    }
}

impl MulAdd<Self> for Floats {
    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        // SAFETY: the vector proves the instruction.
        Self(unsafe { _mm512_fmadd_ps(self.0, factor.0, addend.0) })
    }
}

impl MulAdd<f32> for Floats {
    #[inline(always)]
    fn mul_add(self, factor: f32, addend: Self) -> Self {
        self.mul_add(Avx512(()).splat(factor), addend)
    }
}
