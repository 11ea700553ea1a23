//! What the microkernels need of an instruction set.

use std::ops::{Add, Mul, Sub};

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

    /// Transposes the square of the first `LANES` vectors.
    fn transpose(self, square: &mut [Self::Floats; MAX_LANES]);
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
