//! The operations, each beside its gradient.

mod activations;
mod elementwise;
mod index;
mod join;
mod logic;
mod nms;
mod norm;
mod operators;
mod passes;
mod pool;
mod reduce;
mod resample;
mod roi_align;
mod sort;
mod views;
mod walk;

pub use pool::Pool2dOptions;
pub use resample::Interpolation;
pub use roi_align::RoiAlignOptions;
pub use sort::Order;
pub use walk::Operand;
