//! The layers that are one operation and its parameters.

use super::{Init, Module, Store};
use crate::{Error, Parameter, Result, Tensor};

/// PyTorch's default: uniform within 1 / sqrt(fan_in) of zero.
pub(super) fn default_init(fan_in: usize) -> Init {
    Init::Uniform((fan_in.max(1) as f32).sqrt().recip())
}

/// A matrix product along the last axis, plus a bias.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Linear {
    /// (outputs, inputs).
    pub weight: Parameter,
    /// (outputs).
    pub bias: Option<Parameter>,
}

impl Linear {
    /// Adds `weight` and `bias` to the store.
    pub fn new(store: &Store, inputs: usize, outputs: usize) -> Result<Self> {
        let mut layer = Self::without_bias(store, inputs, outputs)?;
        layer.bias = Some(store.parameter("bias", [outputs], default_init(inputs))?);
        Ok(layer)
    }

    /// Adds only `weight`.
    pub fn without_bias(store: &Store, inputs: usize, outputs: usize) -> Result<Self> {
        let weight = store.parameter("weight", [outputs, inputs], default_init(inputs))?;
        Ok(Self { weight, bias: None })
    }

    /// One with no bias, whose `weight` is [tied](Store::tie) to another layer's, such as an
    /// [`Embedding`]'s.
    pub fn tied(store: &Store, weight: &Parameter) -> Result<Self> {
        weight.tensor().expect_rank::<2>("linear")?;
        let weight = store.tie("weight", weight)?;
        Ok(Self { weight, bias: None })
    }
}

impl Module for Linear {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let bias = self.bias.as_ref().map(Parameter::tensor);
        linear(input, &self.weight.tensor(), bias.as_ref())
    }
}

pub(super) fn linear(input: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
    if input.shape().last() != weight.shape().last() {
        let rule = "the input's last axis must be the weight's";
        return Err(Error::shapes("linear", input.shape(), weight.shape(), rule));
    }
    let product = input.matmul(&weight.t()?)?;
    match bias {
        Some(bias) => product.add(bias.lowered()?),
        None => Ok(product),
    }
}

/// A table with a vector for each index.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Embedding {
    /// (count, width).
    pub weight: Parameter,
}

impl Embedding {
    /// Adds `weight` to the store.
    pub fn new(store: &Store, count: usize, width: usize) -> Result<Self> {
        let weight = store.parameter("weight", [count, width], Init::Normal(1.0))?;
        Ok(Self { weight })
    }
}

impl Module for Embedding {
    fn forward(&self, indexes: &Tensor) -> Result<Tensor> {
        self.weight.tensor().index_select(0, indexes)
    }
}

/// [`Tensor::dropout`] while the store is training, and otherwise nothing.
#[derive(Clone, Debug)]
pub struct Dropout {
    store: Store,
    probability: f32,
}

impl Dropout {
    /// It draws from the store's generator.
    pub fn new(store: &Store, probability: f32) -> Self {
        let store = store.clone();
        Self { store, probability }
    }
}

impl Module for Dropout {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        match self.store.is_training() {
            true => self
                .store
                .with_rng(|rng| input.dropout(self.probability, rng)),
            false => Ok(input.clone()),
        }
    }
}
