//! The convolutions.

use super::layers::default_init;
use super::{Module, Store};
use crate::{Conv1dOptions, Conv2dOptions, Error, Pair, Parameter, Result, Tensor};

fn expect_groups(name: &'static str, inputs: usize, outputs: usize, groups: usize) -> Result<()> {
    if groups > 0 && inputs.is_multiple_of(groups) && outputs.is_multiple_of(groups) {
        return Ok(());
    }
    let problem =
        format!("{inputs} inputs and {outputs} outputs do not make {groups} equal groups");
    Err(Error::invalid(name, problem))
}

/// PyTorch counts all but a weight's first axis, in a transposed convolution too.
fn fan_in(shape: &[usize]) -> usize {
    shape[1..].iter().copied().fold(1, usize::saturating_mul)
}

fn add_weight(store: &Store, shape: &[usize]) -> Result<Parameter> {
    store.parameter("weight", shape, default_init(fan_in(shape)))
}

fn add_bias(store: &Store, weight: &Parameter, outputs: usize) -> Result<Parameter> {
    store.parameter(
        "bias",
        [outputs],
        default_init(fan_in(weight.tensor().shape())),
    )
}

/// [`Tensor::conv1d`] with its parameters.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Conv1d {
    /// (outputs, inputs / groups, width).
    pub weight: Parameter,
    /// (outputs).
    pub bias: Option<Parameter>,
    /// How it moves over the input.
    pub options: Conv1dOptions,
}

impl Conv1d {
    /// Adds `weight` and `bias` to the store.
    pub fn new(
        store: &Store,
        inputs: usize,
        outputs: usize,
        kernel: usize,
        options: Conv1dOptions,
    ) -> Result<Self> {
        let mut layer = Self::without_bias(store, inputs, outputs, kernel, options)?;
        layer.bias = Some(add_bias(store, &layer.weight, outputs)?);
        Ok(layer)
    }

    /// Adds only `weight`.
    pub fn without_bias(
        store: &Store,
        inputs: usize,
        outputs: usize,
        kernel: usize,
        options: Conv1dOptions,
    ) -> Result<Self> {
        let groups = options.0.groups;
        expect_groups("conv1d", inputs, outputs, groups)?;
        Ok(Self {
            weight: add_weight(store, &[outputs, inputs / groups, kernel])?,
            bias: None,
            options,
        })
    }
}

impl Module for Conv1d {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let bias = self.bias.as_ref().map(Parameter::tensor);
        input.conv1d(&self.weight.tensor(), bias.as_ref(), self.options)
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
        layer.bias = Some(add_bias(store, &layer.weight, outputs)?);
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
        expect_groups("conv2d", inputs, outputs, groups)?;
        Ok(Self {
            weight: add_weight(store, &[outputs, inputs / groups, height, width])?,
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

/// [`Tensor::conv_transpose2d`] with its parameters.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConvTranspose2d {
    /// (inputs, outputs / groups, height, width).
    pub weight: Parameter,
    /// (outputs).
    pub bias: Option<Parameter>,
    /// Those of the convolution that it is the transpose of.
    pub options: Conv2dOptions,
    output_padding: [usize; 2],
}

impl ConvTranspose2d {
    /// Adds `weight` and `bias` to the store.
    pub fn new(
        store: &Store,
        inputs: usize,
        outputs: usize,
        kernel: impl Pair,
        options: Conv2dOptions,
    ) -> Result<Self> {
        let mut layer = Self::without_bias(store, inputs, outputs, kernel, options)?;
        layer.bias = Some(add_bias(store, &layer.weight, outputs)?);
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
        expect_groups("conv_transpose2d", inputs, outputs, groups)?;
        Ok(Self {
            weight: add_weight(store, &[inputs, outputs / groups, height, width])?,
            bias: None,
            options,
            output_padding: [0; 2],
        })
    }

    /// Sets how many rows the output gains at the bottom, and columns on the right.
    #[must_use]
    pub fn output_padding(mut self, output_padding: impl Pair) -> Self {
        self.output_padding = output_padding.pair();
        self
    }
}

impl Module for ConvTranspose2d {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let (weight, bias) = (
            self.weight.tensor(),
            self.bias.as_ref().map(Parameter::tensor),
        );
        input.conv_transpose2d(&weight, bias.as_ref(), self.options, self.output_padding)
    }
}
