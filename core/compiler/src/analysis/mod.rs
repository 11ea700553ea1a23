//! Facts about a program that passes and back ends share. Nothing here changes the IR.

pub(crate) mod affine;
pub(crate) mod alignment;
pub(crate) mod branches;
mod cost;
pub(crate) mod likely;
pub(crate) mod loops;
pub(crate) mod spread;
mod uniformity;
pub(crate) mod zeroing;

pub use cost::estimated_cost;
pub use uniformity::{Divergence, Lanes};
