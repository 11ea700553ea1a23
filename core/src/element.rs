//! The types that buffers hold.

use std::fmt;

use half::{bf16, f16};

use crate::Scalar;

/// A type that buffers can hold, and that uniform bindings can take.
///
/// It is implemented for [`half::f16`], `f32`, [`F64`], the integers of 16, 32 and 64 bits, arrays of
/// elements, and the structs that `kernels!` writes. `u8` stands for raw bytes, and so does
/// [`half::bf16`], which WGSL lacks. For a `#[repr(C)]`
/// struct of your own, derive `bytemuck::Pod` and write `impl Element for MyStruct {}`.
///
/// `f64` will never implement it, so a bare `1.0` will always be an `f32` here, and a bare `1` is an
/// `i32`.
pub trait Element: bytemuck::Pod + Send + Sync {
    /// The type of all its numbers, which must match a binding's. With `None` it binds to any.
    const SCALAR: Option<Scalar> = None;
}

macro_rules! numbers {
    ($($number:ty => $scalar:ident),+) => {$(
        impl Element for $number {
            const SCALAR: Option<Scalar> = Some(Scalar::$scalar);
        }
    )+};
}

numbers!(f16 => F16, f32 => F32, F64 => F64);
numbers!(i16 => I16, i32 => I32, i64 => I64);
numbers!(u16 => U16, u32 => U32, u64 => U64);

impl Element for u8 {}

impl Element for bf16 {}

impl<T: Element, const N: usize> Element for [T; N] {
    const SCALAR: Option<Scalar> = T::SCALAR;
}

/// An `f64` in a buffer or a uniform. `f64` itself is no [`Element`], so that a bare `1.0` is an `f32`.
///
/// It has the layout of `f64`, so `bytemuck` converts slices of either without a copy.
///
/// ```
/// # let stream = tripod::open("cpu")?.stream()?;
/// use tripod::{F64, bytemuck::cast_slice};
///
/// let buffer = stream.upload(cast_slice::<f64, F64>(&[0.1, 1e300]))?;
/// assert_eq!(stream.download(&buffer)?, [F64(0.1), F64(1e300)]);
/// # Ok::<(), tripod::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
#[doc(alias = "double")]
pub struct F64(pub f64);

impl From<f64> for F64 {
    fn from(value: f64) -> Self {
        Self(value)
    }
}

impl From<F64> for f64 {
    fn from(value: F64) -> Self {
        value.0
    }
}

impl fmt::Display for F64 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The bytes that `count` elements take, saturating.
pub(crate) fn bytes_of<T>(count: usize) -> u64 {
    (count as u64).saturating_mul(size_of::<T>() as u64)
}
