//! The operations, each beside its gradient.

mod activations;
mod apply;
mod attention;
mod cast;
mod conv;
mod conv1d;
mod conv_kernels;
mod conv_transpose;
mod elementwise;
mod grid_sample;
mod index;
mod join;
mod knn;
mod logic;
mod matmul;
mod multinomial;
mod nms;
mod normalise;
mod operand;
mod operators;
mod pick_routines;
mod picks;
mod pool;
mod product;
mod reduce;
mod reduce_kernels;
mod resample;
mod roi_align;
mod routines;
mod scan;
mod sort;
mod views;

pub(crate) use activations::expect_probability;
pub use attention::AttentionOptions;
pub use conv::Conv2dOptions;
pub(crate) use conv_kernels::Epilogue;
pub use conv1d::Conv1dOptions;
pub use grid_sample::{GridSampleOptions, PaddingMode};
pub(crate) use normalise::{NormEpilogue, Running};
pub use operand::Operand;
pub use pool::Pool2dOptions;
pub(crate) use product::Checked;
pub use product::TensorCores;
pub use resample::Interpolation;
pub use roi_align::RoiAlignOptions;
pub use sort::Order;

/// The product of `factors`, for [`tripod::Launch::cost`].
fn cost<const N: usize>(factors: [usize; N]) -> u64 {
    let factors = factors.map(|it| it as u64);
    factors.into_iter().fold(1, u64::saturating_mul)
}

/// The cost of one loop iteration that reads memory, counted in multiply-adds of the tiled product.
const READ_COST: usize = 32;
