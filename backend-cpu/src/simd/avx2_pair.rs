//! Sixteen lanes in two AVX2 registers. The two halves hide each other's latency, and share the
//! scalar work of a gang.

use fearless_simd::prelude::*;
use fearless_simd::{Avx2, f32x16, i32x16, mask32x16, u32x16};

use super::access::for_each_lane;
use super::avx2 as half;
use crate::__with_avx2;

pub type Ints = u32x16<Avx2>;
pub type Floats = f32x16<Avx2>;
pub type Mask = mask32x16<Avx2>;
type Signed = i32x16<Avx2>;
pub const WANTS_FAST_PATHS: bool = true;
const FUSES: bool = true;
const MASKS_STORES: bool = false;

arithmetic!(__with_avx2);
access!(__with_avx2);
scatter_by_lane!(__with_avx2);

__with_avx2! {
    #[inline]
    fn token() -> Avx2 {
        Avx2::assume_supported()
    }

    #[inline]
    fn split(m: Mask) -> (half::Mask, half::Mask) {
        token().split_mask32x16(m)
    }

    #[inline]
    pub fn inverse_sqrt(a: Floats) -> Floats {
        splat_float(1.0) / a.sqrt()
    }

    #[inline]
    pub fn to_half(a: Floats) -> Ints {
        half::to_half(a.split().0).combine(half::to_half(a.split().1))
    }

    #[inline]
    pub fn from_half(a: Ints) -> Floats {
        half::from_half(a.split().0).combine(half::from_half(a.split().1))
    }

    #[inline]
    pub unsafe fn load(at: *mut u32) -> Ints {
        // SAFETY: the caller vouches for `LANES` words.
        unsafe { half::load(at).combine(half::load(at.add(half::LANES))) }
    }

    #[inline]
    pub unsafe fn store_whole(at: *mut u32, a: Ints) {
        // SAFETY: as in `load`.
        unsafe {
            half::store_whole(at, a.split().0);
            half::store_whole(at.add(half::LANES), a.split().1);
        }
    }

    #[inline]
    unsafe fn load_halves(at: *mut u16) -> Ints {
        // SAFETY: the caller vouches for `LANES` halves.
        unsafe { half::load_halves(at).combine(half::load_halves(at.add(half::LANES))) }
    }

    #[inline]
    unsafe fn load_masked(at: *mut u32, m: Mask) -> Ints {
        let (low, high) = split(m);
        // SAFETY: the caller vouches for the words of the active lanes.
        unsafe { half::load_masked(at, low).combine(half::load_masked(at.wrapping_add(half::LANES), high)) }
    }

    #[inline]
    pub unsafe fn store_masked(at: *mut u32, m: Mask, a: Ints) {
        // SAFETY: as in `load_masked`.
        unsafe {
            half::store_masked(at, split(m).0, a.split().0);
            half::store_masked(at.wrapping_add(half::LANES), split(m).1, a.split().1);
        }
    }

    #[inline]
    pub unsafe fn gather(base: *mut u32, offsets: Ints, m: Mask) -> Ints {
        let ((low, high), m) = (offsets.split(), split(m));
        // SAFETY: as in `load_masked`.
        unsafe { half::gather(base, low, m.0).combine(half::gather(base, high, m.1)) }
    }
}
