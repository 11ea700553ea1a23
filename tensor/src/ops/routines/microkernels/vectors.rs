//! What the microkernels need of an instruction set.

use std::ops::{Add, Mul, Sub};

use tripod::half::{bf16, f16};

use crate::Value;

/// The largest number of lanes in any instruction set.
pub(in crate::ops::routines) const MAX_LANES: usize = 16;

/// `self * factor + addend`, fused where the instruction set can.
pub(super) trait MulAdd<Factor> {
    fn mul_add(self, factor: Factor, addend: Self) -> Self;
}

/// An instruction set. Its `unsafe` methods need the words that they name to be valid, and touch no
/// others. A set of lanes is a bit mask.
pub(super) trait Vectors: Copy + Send + Sync {
    /// A vector, which holds nothing but its lanes.
    type Floats: Copy
        + Add<Output = Self::Floats>
        + Sub<Output = Self::Floats>
        + Mul<f32, Output = Self::Floats>
        + MulAdd<Self::Floats>
        + MulAdd<f32>;

    const LANES: usize = size_of::<Self::Floats>() / size_of::<f32>();
    const ALL: u32 = (1 << Self::LANES) - 1;
    /// Six rows of this many vectors, with their operands, fill the registers.
    const PANEL_VECTORS: usize = if cfg!(target_arch = "aarch64") { 4 } else { 2 };

    /// Calls `work` from a function that is compiled for the instruction set.
    fn vectorize(self, work: impl FnOnce());

    fn splat(self, value: f32) -> Self::Floats;

    /// NaN stays NaN.
    fn relu(self, vector: Self::Floats) -> Self::Floats;

    /// The first `count` lanes, or all of them.
    #[inline(always)]
    fn first(count: usize) -> u32 {
        (1 << count.min(Self::LANES)) - 1
    }

    #[inline(always)]
    unsafe fn load(self, at: *const f32) -> Self::Floats {
        // SAFETY: the caller vouches for the words, and a vector is only its lanes.
        unsafe { at.cast::<Self::Floats>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn store(self, at: *mut f32, vector: Self::Floats) {
        // SAFETY: as in `load`.
        unsafe { at.cast::<Self::Floats>().write_unaligned(vector) }
    }

    /// The other lanes are zero.
    unsafe fn load_lanes(self, at: *const f32, lanes: u32) -> Self::Floats;

    unsafe fn store_lanes(self, at: *mut f32, lanes: u32, vector: Self::Floats);

    /// `load_lanes` for 16-bit floats.
    #[inline(always)]
    unsafe fn load_f16(self, at: *const f16, lanes: u32) -> Self::Floats {
        // SAFETY: the caller vouches for the lanes.
        unsafe { load_each(self, at, lanes, f16::to_f32) }
    }

    #[inline(always)]
    unsafe fn load_bf16(self, at: *const bf16, lanes: u32) -> Self::Floats {
        let widen = |it: bf16| f32::from_bits(u32::from(it.to_bits()) << 16);
        // SAFETY: the caller vouches for the lanes.
        unsafe { load_each(self, at, lanes, widen) }
    }

    /// Transposes the square of the first `LANES` vectors.
    fn transpose(self, square: &mut [Self::Floats; MAX_LANES]);
}

/// Widens each of some lanes by itself. The compiler makes vector instructions of a whole vector's.
///
/// # Safety
///
/// The elements of those lanes must be valid.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "plain counters always unroll")]
pub(super) unsafe fn load_each<S: Vectors, T: Copy>(
    simd: S,
    at: *const T,
    lanes: u32,
    widen: impl Fn(T) -> f32,
) -> S::Floats {
    let mut floats = [0.0; MAX_LANES];
    // SAFETY: the caller vouches for the lanes, and `floats` holds any vector.
    unsafe {
        if lanes == S::ALL {
            for lane in 0..S::LANES {
                floats[lane] = widen(at.add(lane).read());
            }
        } else {
            for lane in (0..S::LANES).filter(|lane| lanes >> lane & 1 == 1) {
                floats[lane] = widen(at.add(lane).read());
            }
        }
        simd.load(floats.as_ptr())
    }
}

/// A type of float that a product's operands can have.
pub(super) trait Float: Value {
    /// [`Vectors::load_lanes`] for this type.
    unsafe fn load<S: Vectors>(simd: S, at: *const Self, lanes: u32) -> S::Floats;
}

macro_rules! floats {
    ($($float:ty: $load:ident),*) => {$(
        impl Float for $float {
            #[inline(always)]
            unsafe fn load<S: Vectors>(simd: S, at: *const Self, lanes: u32) -> S::Floats {
                // SAFETY: the caller vouches for the lanes.
                unsafe { simd.$load(at, lanes) }
            }
        }
    )*};
}

floats!(f32: load_lanes, f16: load_f16, bf16: load_bf16);

/// Prefetches a cache line. The address need not be valid.
#[inline(always)]
pub(super) fn prefetch<T>(at: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it reads nothing, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(at.cast());
    }
    let _ = at;
}
