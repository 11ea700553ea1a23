//! The vector functions that generated code calls. **Internal**: they change with the compiler.
//!
//! Each instruction set has a module with the same names. Most come from two macros over
//! fearless_simd, and the module adds the gathers and masked accesses that fearless_simd lacks.
//! They are plain `#[inline]` functions, not generic and not forced inline: that keeps rustc quick.
//!
//! A function that takes a pointer is safe to call if the words that it names are valid, as
//! `memory.rs` describes, and the processor has the module's instruction set.

#![allow(missing_docs, clippy::missing_safety_doc)]

#[macro_use]
mod access;
#[macro_use]
mod arithmetic;
pub(crate) mod math;

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx2_pair;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
pub mod baseline;
