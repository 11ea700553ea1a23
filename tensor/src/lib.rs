//! Tensors, autograd and a trainer, on whichever Tripod device the config names.
//!
//! ```
//! use tripod_tensor::{Device, Tensor};
//!
//! # fn main() -> tripod_tensor::Result<()> {
//! let device = Device::open("cpu")?; // or "wgpu", "cuda:1", "cuda,wgpu,cpu"
//! let x = Tensor::new(&device, [[1.0, 2.0], [3.0, 4.0]])?.requires_grad()?;
//! let loss = x.square()?.mean(..)?;
//! let gradients = loss.backward()?;
//! assert_eq!(loss.item::<f32>()?, 7.5);
//! assert_eq!(gradients.of(&x)?.to_vec::<f32>()?, [0.5, 1.0, 1.5, 2.0]);
//! # Ok(())
//! # }
//! ```
//!
//! - Every operation is a WGSL kernel, written once. This crate never asks which backend it is on.
//! - A [`Tensor`] never changes. Only a [`Parameter`] does, and earlier readers keep their value.
//! - Work is queued, and chains of elementwise operations are fused into one kernel. Nothing
//!   waits until a value is read, or a shape depends on one.
//! - No kernel adds floats atomically, so a run repeats exactly on one device.
//! - Devices are never converted silently, nor types outside [`autocast`]. Shapes broadcast as in NumPy.

mod autocast;
mod autograd;
mod axes;
mod create;
mod device;
mod display;
mod dtype;
mod error;
mod fusion;
mod host_memory;
mod layout;
mod loading;
pub mod loss;
pub mod nn;
mod ops;
pub mod optim;
mod parameter;
mod random;
mod recompute;
pub mod safetensors;
mod storage;
mod tensor;
pub mod train;
pub mod weights;

pub use autocast::{Precision, autocast};
pub use autograd::{Gradients, Leaf, no_grad};
pub use axes::{Axes, Axis, Keep, Pair, REST};
pub use device::Device;
pub use dtype::{DType, Data, Value};
pub use error::{Error, Result};
pub use ops::{
    AttentionOptions, Conv1dOptions, Conv2dOptions, GridSampleOptions, Interpolation, Operand,
    Order, PaddingMode, Pool2dOptions, RoiAlignOptions, TensorCores,
};
pub use parameter::Parameter;
pub use random::Rng;
pub use recompute::checkpoint_activations;
pub use tensor::Tensor;
pub use tripod::{self, ndarray};

#[cfg(doctest)]
#[doc = include_str!("../../docs/tensors.md")]
struct TensorsPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/training.md")]
struct TrainingPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/precision.md")]
struct PrecisionPage;
