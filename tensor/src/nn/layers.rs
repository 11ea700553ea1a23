//! The layers that are one operation and its parameters.

use super::{Init, Module, Store};
use crate::{Parameter, Result, Tensor};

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
