//! Layers, whose parameters have PyTorch's names, shapes and initial distributions.

mod layers;
mod norm;
mod resnet;
mod store;

pub use layers::{Conv2d, Dropout, Embedding, Linear};
pub use norm::{BatchNorm, LayerNorm};
pub use resnet::ResNet;
pub use store::{Init, Store};

use crate::{Result, Tensor};

/// A function from a tensor to a tensor. Closures are modules, and so is a `Vec` of modules, which
/// runs them in turn.
pub trait Module {
    /// Applies it.
    fn forward(&self, input: &Tensor) -> Result<Tensor>;
}

impl<F: Fn(&Tensor) -> Result<Tensor>> Module for F {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        self(input)
    }
}

impl Module for Box<dyn Module + Send + Sync> {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        (**self).forward(input)
    }
}

impl<M: Module> Module for Vec<M> {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        self.iter()
            .try_fold(input.clone(), |x, module| module.forward(&x))
    }
}
