//! The operations, each beside its gradient.

mod activations;
mod batch_norm;
mod conv;
mod conv_kernels;
mod elementwise;
mod index;
mod join;
mod knn;
mod logic;
mod matmul;
mod nms;
mod norm;
mod operators;
mod passes;
mod pool;
mod product;
mod reduce;
mod resample;
mod roi_align;
mod sort;
mod views;
mod walk;

pub(crate) use batch_norm::Then;
pub use conv::Conv2dOptions;
pub(crate) use conv_kernels::Finish;
pub use pool::Pool2dOptions;
pub use resample::Interpolation;
pub use roi_align::RoiAlignOptions;
pub use sort::Order;
pub use walk::Operand;
