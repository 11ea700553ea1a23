//! The types that buffers hold.

use half::f16;

use crate::Scalar;

/// A type that buffers can hold, and that uniform bindings can take.
///
/// It is implemented for `f32`, `i32`, `u32`, [`half::f16`], arrays of elements, and the structs that
/// `kernels!` writes. `u8` stands for raw bytes. For a `#[repr(C)]` struct of your own, derive
/// `bytemuck::Pod` and write `impl Element for MyStruct {}`.
///
/// `f64` will never implement it, so a bare `1.0` will always be an `f32` here.
pub trait Element: bytemuck::Pod + Send + Sync {
    /// The type of all its numbers, which must match a binding's. With `None` it binds to any.
    const SCALAR: Option<Scalar> = None;
}

impl Element for f32 {
    const SCALAR: Option<Scalar> = Some(Scalar::F32);
}

impl Element for i32 {
    const SCALAR: Option<Scalar> = Some(Scalar::I32);
}

impl Element for u32 {
    const SCALAR: Option<Scalar> = Some(Scalar::U32);
}

impl Element for f16 {
    const SCALAR: Option<Scalar> = Some(Scalar::F16);
}

impl Element for u8 {}

impl<T: Element, const N: usize> Element for [T; N] {
    const SCALAR: Option<Scalar> = T::SCALAR;
}

/// The bytes that `count` elements take, saturating.
pub(crate) fn bytes_of<T>(count: usize) -> u64 {
    (count as u64).saturating_mul(size_of::<T>() as u64)
}
