//! Layers, whose parameters have PyTorch's names, shapes and initial distributions.

mod attention;
mod conv;
mod kv_cache;
mod layers;
mod norm;
mod recurrent;
mod resnet;
mod rotary;
mod store;

pub use attention::{AttentionMasks, MultiheadAttention, MultiheadOptions};
pub use conv::{Conv1d, Conv2d, ConvTranspose2d};
pub use kv_cache::KvCache;
pub use layers::{Dropout, Embedding, Linear};
pub use norm::{BatchNorm, GroupNorm, LayerNorm, RmsNorm};
pub use recurrent::{Gru, Lstm, RnnOptions};
pub use resnet::ResNet;
pub use rotary::RotaryEmbedding;
pub use store::{Init, Store};

pub use crate::recompute::Checkpointed;
use crate::{Result, Tensor};

/// A function from a tensor to a tensor. Closures are modules, and so is a `Vec` of modules, which
/// runs them in turn.
///
/// ```
/// use tripod_tensor::nn::{Linear, Module, Store};
/// use tripod_tensor::{Device, Tensor};
///
/// let store = Store::new(&Device::open("cpu")?, 0);
/// let network: Vec<Box<dyn Module>> = vec![
///     Box::new(Linear::new(&store.scope(0), 4, 8)?),
///     Box::new(Tensor::relu),
///     Box::new(Linear::new(&store.scope(2), 8, 3)?),
/// ];
/// assert_eq!(network.forward(&Tensor::ones(store.device(), [2, 4])?)?.shape(), [2, 3]);
/// # Ok::<(), tripod_tensor::Error>(())
/// ```
#[doc(alias = "Sequential")]
pub trait Module {
    /// Applies it.
    fn forward(&self, input: &Tensor) -> Result<Tensor>;
}

impl<F: Fn(&Tensor) -> Result<Tensor>> Module for F {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        self(input)
    }
}

// One for every `Box<M>` would overlap with the closures'.
macro_rules! boxes {
    ($($module:ty),*) => {$(
        impl Module for Box<$module> {
            fn forward(&self, input: &Tensor) -> Result<Tensor> {
                (**self).forward(input)
            }
        }
    )*};
}

boxes!(
    dyn Module + '_,
    dyn Module + Send + '_,
    dyn Module + Send + Sync + '_
);

impl<M: Module> Module for Vec<M> {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        self.iter()
            .try_fold(input.clone(), |x, module| module.forward(&x))
    }
}
