//! Four lanes, in what the target always has: SSE2, NEON, or else plain arrays.

use std::mem::transmute;

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, i32x4, mask32x4, u32x4};
use tripod_compiler::ir::{Convert, Type};

use super::access::{Unaligned, for_each_lane};

/// Compiles functions as they are.
#[doc(hidden)]
#[macro_export]
macro_rules! __with_baseline {
    ($($function:item)*) => { $($function)* };
}

#[cfg(target_arch = "x86_64")]
mod target {
    pub use std::arch::x86_64::__m128i as Register;

    pub use fearless_simd::Sse2 as Token;

    #[inline]
    pub fn token() -> Token {
        // SAFETY: SSE2 is part of x86-64.
        unsafe { Token::assume_supported() }
    }
}

#[cfg(target_arch = "aarch64")]
mod target {
    pub use std::arch::aarch64::uint32x4_t as Register;

    pub use fearless_simd::Neon as Token;

    #[inline]
    pub fn token() -> Token {
        // SAFETY: NEON is part of every AArch64 target that has the standard library.
        unsafe { Token::assume_supported() }
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod target {
    pub use fearless_simd::Fallback as Token;

    pub type Register = [u32; 4];

    #[inline]
    pub fn token() -> Token {
        Token::new()
    }
}

pub(super) use target::Register;
pub(crate) use target::{Token, token};

pub type Ints = u32x4<Token>;
pub type Floats = f32x4<Token>;
pub type Mask = mask32x4<Token>;
type Signed = i32x4<Token>;
type HalfRegister = u64;
/// Few x86 processors have only the baseline, so fast paths are not worth compiling there.
pub const WANTS_FAST_PATHS: bool = !cfg!(target_arch = "x86_64");
const FUSES: bool = cfg!(target_arch = "aarch64");
const MASKS_STORES: bool = false;

arithmetic!(__with_baseline);
access!(__with_baseline);
load_one_register!(__with_baseline);
scatter_by_lane!(__with_baseline);

#[inline]
pub fn inverse_sqrt(a: Floats) -> Floats {
    splat_float(1.0) / a.sqrt()
}

#[inline]
pub fn to_half(a: Floats) -> Ints {
    each(to_bits(a), |bits| {
        Convert::FloatToFloat.eval(Type::F32, Type::F16, bits.into()) as u32
    })
}

#[inline]
pub fn from_half(a: Ints) -> Floats {
    from_bits(each(a, |bits| {
        Convert::FloatToFloat.eval(Type::F16, Type::F32, bits.into()) as u32
    }))
}

#[inline]
pub unsafe fn gather(base: *mut u32, offsets: Ints, m: Mask) -> Ints {
    let mut words = splat_int(0);
    for_each_lane::<LANES>(m.to_bitmask(), |lane| {
        // SAFETY: the caller vouches for the words of the active lanes.
        words[lane] = unsafe { base.wrapping_add(offsets[lane] as usize).read_volatile() };
    });
    words
}

#[inline(never)]
unsafe fn load_masked(at: *mut u32, m: Mask) -> Ints {
    // SAFETY: as in `gather`.
    unsafe { gather(at, linear(0, 1), m) }
}

#[inline]
pub unsafe fn store_masked(at: *mut u32, m: Mask, a: Ints) {
    // SAFETY: as in `gather`.
    unsafe {
        if m.all_true() {
            store(at, a)
        } else {
            scatter(at, linear(0, 1), m, a)
        }
    }
}
