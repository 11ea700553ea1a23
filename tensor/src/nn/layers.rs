//! The layers that are one operation and its parameters.

use super::{Init, Module, Store};
use crate::{Conv2dOptions, Error, Pair, Parameter, Result, Tensor};

/// PyTorch's default: uniform within 1 / sqrt(fan_in) of zero.
fn default_init(fan_in: usize) -> Init {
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
        let weight = self.weight.tensor();
        if input.shape().last() != weight.shape().last() {
            let rule = "the input's last axis must be the weight's";
            return Err(Error::shapes("linear", input.shape(), weight.shape(), rule));
        }
        let product = input.matmul(&weight.t()?)?;
        match &self.bias {
            Some(bias) => product.add(bias.tensor().lowered()?),
            None => Ok(product),
        }
    }
}

/// [`Tensor::conv2d`] with its parameters.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Conv2d {
    /// (outputs, inputs / groups, height, width).
    pub weight: Parameter,
    /// (outputs).
    pub bias: Option<Parameter>,
    /// How it moves over the input.
    pub options: Conv2dOptions,
}

impl Conv2d {
    /// Adds `weight` and `bias` to the store.
    pub fn new(
        store: &Store,
        inputs: usize,
        outputs: usize,
        kernel: impl Pair,
        options: Conv2dOptions,
    ) -> Result<Self> {
        let mut layer = Self::without_bias(store, inputs, outputs, kernel, options)?;
        let init = default_init(layer.weight.tensor().shape()[1..].iter().product());
        layer.bias = Some(store.parameter("bias", [outputs], init)?);
        Ok(layer)
    }

    /// Adds only `weight`.
    pub fn without_bias(
        store: &Store,
        inputs: usize,
        outputs: usize,
        kernel: impl Pair,
        options: Conv2dOptions,
    ) -> Result<Self> {
        let (groups, [height, width]) = (options.groups, kernel.pair());
        if groups == 0 || !inputs.is_multiple_of(groups) || !outputs.is_multiple_of(groups) {
            let problem =
                format!("{inputs} inputs and {outputs} outputs do not make {groups} equal groups");
            return Err(Error::invalid("conv2d", problem));
        }
        let init = default_init(
            (inputs / groups)
                .saturating_mul(height)
                .saturating_mul(width),
        );
        Ok(Self {
            weight: store.parameter("weight", [outputs, inputs / groups, height, width], init)?,
            bias: None,
            options,
        })
    }
}

impl Module for Conv2d {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let bias = self.bias.as_ref().map(Parameter::tensor);
        input.conv2d(&self.weight.tensor(), bias.as_ref(), self.options)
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
