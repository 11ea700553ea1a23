//! LSTM and GRU.
//!
//! One product projects a whole sequence's inputs. Each step then takes a product of its own and a few
//! fused kernels. The states stay `f32` from step to step, whatever the weights are.

use super::layers::{default_init, linear};
use super::{Dropout, Module, Store};
use crate::ops::expect_probability;
use crate::{Error, Parameter, Result, Tensor};

/// What [`Lstm::new`] and [`Gru::new`] take. The defaults are PyTorch's: one layer with biases, in one
/// direction.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct RnnOptions {
    layers: usize,
    directions: usize,
    dropout: f32,
    bias: bool,
    batch_first: bool,
}

impl Default for RnnOptions {
    fn default() -> Self {
        Self {
            layers: 1,
            directions: 1,
            dropout: 0.0,
            bias: true,
            batch_first: false,
        }
    }
}

impl RnnOptions {
    /// Sets how many layers are stacked.
    #[doc(alias = "num_layers")]
    pub fn layers(self, layers: usize) -> Self {
        Self { layers, ..self }
    }

    /// Whether each layer also reads the sequence backwards, which doubles its output's features.
    pub fn bidirectional(self, is_bidirectional: bool) -> Self {
        let directions = 1 + usize::from(is_bidirectional);
        Self { directions, ..self }
    }

    /// Drops what passes between layers with this probability, while the store is training.
    pub fn dropout(self, dropout: f32) -> Self {
        Self { dropout, ..self }
    }

    /// Whether it has biases.
    pub fn bias(self, bias: bool) -> Self {
        Self { bias, ..self }
    }

    /// Whether sequences are (batch, steps, features), and not (steps, batch, features). The states
    /// keep their shape.
    pub fn batch_first(self, batch_first: bool) -> Self {
        Self {
            batch_first,
            ..self
        }
    }
}

/// A long short-term memory.
///
/// ```
/// use tripod_tensor::nn::{Lstm, RnnOptions, Store};
/// use tripod_tensor::{Device, Tensor};
///
/// let store = Store::new(&Device::open("cpu")?, 0);
/// let lstm = Lstm::new(&store, 10, 20, RnnOptions::default().layers(2))?;
/// let x = Tensor::ones(store.device(), [5, 3, 10])?;
/// let (_, state) = lstm.forward(&x, None)?;
/// let (y, (hidden, _cell)) = lstm.forward(&x, Some(state))?;
/// assert_eq!([y.shape(), hidden.shape()], [[5, 3, 20], [2, 3, 20]]);
/// # Ok::<(), tripod_tensor::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "LSTM")]
pub struct Lstm(Stack);

impl Lstm {
    /// Adds `weight_ih_l0`, `weight_hh_l0`, `bias_ih_l0` and `bias_hh_l0` to the store, and so on for
    /// each layer. Those of the backward direction end in `_reverse`.
    pub fn new(store: &Store, inputs: usize, hidden: usize, options: RnnOptions) -> Result<Self> {
        Stack::new("lstm", 4, store, [inputs, hidden], options).map(Self)
    }

    /// The last layer's output at each step, and the final hidden and cell states.
    ///
    /// A state is (layers * directions, batch, hidden), and `None` stands for zeros. The input and the
    /// states may all lack the batch's axis.
    pub fn forward(
        &self,
        input: &Tensor,
        state: Option<(Tensor, Tensor)>,
    ) -> Result<(Tensor, (Tensor, Tensor))> {
        let (output, state) = self.0.run(
            input,
            state.map(Into::into),
            |of_input, of_hidden, [_, cell]| {
                let [input, forget, candidate, output] = gates(&of_input.add(of_hidden)?)?;
                let written = input.sigmoid()?.mul(candidate.tanh()?)?;
                let cell = forget.sigmoid()?.mul_add(cell, written)?;
                // Otherwise the next step would compute it again.
                cell.evaluate()?;
                Ok([output.sigmoid()?.mul(cell.tanh()?)?, cell])
            },
        )?;
        Ok((output, state.into()))
    }
}

/// A gated recurrent unit.
#[derive(Clone, Debug)]
#[doc(alias = "GRU")]
pub struct Gru(Stack);

impl Gru {
    /// Adds parameters with the names of an [`Lstm`]'s.
    pub fn new(store: &Store, inputs: usize, hidden: usize, options: RnnOptions) -> Result<Self> {
        Stack::new("gru", 3, store, [inputs, hidden], options).map(Self)
    }

    /// As [`Lstm::forward`], with only a hidden state.
    pub fn forward(&self, input: &Tensor, state: Option<Tensor>) -> Result<(Tensor, Tensor)> {
        let (output, [state]) = self.0.run(
            input,
            state.map(|it| [it]),
            |of_input, of_hidden, [hidden]| {
                let (x, h) = (gates::<3>(of_input)?, gates::<3>(of_hidden)?);
                let (reset, update) = (x[0].add(&h[0])?.sigmoid()?, x[1].add(&h[1])?.sigmoid()?);
                let candidate = reset.mul_add(&h[2], &x[2])?.tanh()?;
                Ok([hidden.sub(&candidate)?.mul_add(update, candidate)?])
            },
        )?;
        Ok((output, state))
    }
}

/// The equal parts of (batch, `N` * hidden).
fn gates<const N: usize>(all: &Tensor) -> Result<[Tensor; N]> {
    let hidden = all.size(1)? / N;
    try_from_fn(|at| all.narrow(1, at * hidden, hidden))
}

fn try_from_fn<const N: usize>(make: impl FnMut(usize) -> Result<Tensor>) -> Result<[Tensor; N]> {
    let all = (0..N).map(make).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|at| all[at].clone()))
}

/// From the projections of a step's input and of the hidden state, and the `N` states, to the next
/// states. The first is the hidden one. All are `f32`.
type Step<const N: usize> = fn(&Tensor, &Tensor, &[Tensor; N]) -> Result<[Tensor; N]>;

#[derive(Clone, Debug)]
struct Stack {
    name: &'static str,
    /// Each direction of each layer.
    cells: Vec<Cell>,
    inputs: usize,
    hidden: usize,
    dropout: Dropout,
    options: RnnOptions,
}

/// The parameters for the input, and then those for the hidden state.
#[derive(Clone, Debug)]
struct Cell {
    weights: [Parameter; 2],
    biases: Option<[Parameter; 2]>,
}

impl Stack {
    fn new(
        name: &'static str,
        gates: usize,
        store: &Store,
        [inputs, hidden]: [usize; 2],
        options: RnnOptions,
    ) -> Result<Self> {
        if hidden == 0 || options.layers == 0 {
            return Err(Error::invalid(
                name,
                "it needs a layer and a hidden feature",
            ));
        }
        expect_probability(name, options.dropout)?;
        let (rows, mut cells) = (hidden.saturating_mul(gates), Vec::new());
        for layer in 0..options.layers {
            let inputs = if layer == 0 {
                inputs
            } else {
                hidden * options.directions
            };
            for suffix in &["", "_reverse"][..options.directions] {
                let add = |kind: &str, shape: &[usize]| {
                    store.parameter(
                        &format!("{kind}_l{layer}{suffix}"),
                        shape,
                        default_init(hidden),
                    )
                };
                cells.push(Cell {
                    weights: [
                        add("weight_ih", &[rows, inputs])?,
                        add("weight_hh", &[rows, hidden])?,
                    ],
                    biases: match options.bias {
                        true => Some([add("bias_ih", &[rows])?, add("bias_hh", &[rows])?]),
                        false => None,
                    },
                });
            }
        }
        Ok(Self {
            name,
            cells,
            inputs,
            hidden,
            dropout: Dropout::new(store, options.dropout),
            options,
        })
    }

    fn run<const N: usize>(
        &self,
        input: &Tensor,
        initial: Option<[Tensor; N]>,
        step: Step<N>,
    ) -> Result<(Tensor, [Tensor; N])> {
        let is_batched = input.rank() == 3;
        let mut sequence = self.steps_first(input)?;
        let shape = [self.cells.len(), sequence.size(1)?, self.hidden];
        let own_shape = if is_batched {
            &shape[..]
        } else {
            &[shape[0], shape[2]]
        };
        let initial: [_; N] = try_from_fn(|at| {
            let Some(state) = initial.as_ref().map(|it| &it[at]) else {
                return Tensor::zeros(input.device(), shape);
            };
            input.expect_alike_or_f32(self.name, state)?;
            if state.shape() != own_shape {
                let rule = "a state must be (layers * directions, batch, hidden)";
                return Err(Error::shapes(self.name, own_shape, state.shape(), rule));
            }
            state.widened()?.reshape(shape)
        })?;

        let mut finals = Vec::new();
        for layer in self.cells.chunks(self.options.directions) {
            if !finals.is_empty() && self.options.dropout > 0.0 {
                sequence = self.dropout.forward(&sequence)?;
            }
            let mut outputs = Vec::new();
            for (direction, cell) in layer.iter().enumerate() {
                let mut state = try_from_fn(|at| initial[at].select(0, finals.len()))?;
                outputs.push(cell.run(&sequence, direction == 1, &mut state, step)?);
                finals.push(state);
            }
            sequence = match &outputs[..] {
                [only] => only.clone(),
                both => Tensor::cat(both, 2)?,
            };
        }
        let state = try_from_fn(|at| {
            let all = Tensor::stack(&Vec::from_iter(finals.iter().map(|it| &it[at])), 0)?;
            all.cast(sequence.dtype())?.reshape(own_shape)
        })?;
        let output = match (is_batched, self.options.batch_first) {
            (false, _) => sequence.squeeze(1)?,
            (true, true) => sequence.transpose(0, 1)?,
            (true, false) => sequence,
        };
        Ok((output, state))
    }

    /// Checks the input, and gives it as (steps, batch, features).
    fn steps_first(&self, input: &Tensor) -> Result<Tensor> {
        input.expect_floats(self.name)?;
        let sequence = match input.rank() {
            2 => input.unsqueeze(1)?,
            3 if self.options.batch_first => input.transpose(0, 1)?,
            _ => input.clone(),
        };
        if matches!(*sequence.shape(), [steps, _, features] if steps > 0 && features == self.inputs)
        {
            return Ok(sequence);
        }
        let (shape, features) = (input.shape(), self.inputs);
        let problem = format!("shape {shape:?} is not one or more steps of {features} features");
        Err(Error::invalid(self.name, problem))
    }
}

impl Cell {
    /// Advances `state` over a sequence, and returns the hidden state at each step.
    fn run<const N: usize>(
        &self,
        sequence: &Tensor,
        is_reversed: bool,
        state: &mut [Tensor; N],
        step: Step<N>,
    ) -> Result<Tensor> {
        let weights = self.weights.each_ref().map(Parameter::tensor);
        let biases = [0, 1].map(|at| self.biases.as_ref().map(|it| it[at].tensor()));
        let projected = linear(sequence, &weights[0], biases[0].as_ref())?;
        let (dtype, steps) = (projected.dtype(), projected.size(0)?);
        let (projected, mut outputs) = (projected.widened()?, Vec::new());
        for done in 0..steps {
            let at = if is_reversed { steps - 1 - done } else { done };
            let of_hidden = linear(&state[0].cast(dtype)?, &weights[1], biases[1].as_ref())?;
            *state = step(&projected.select(0, at)?, &of_hidden.widened()?, state)?;
            state[0].evaluate()?;
            outputs.push(state[0].clone());
        }
        if is_reversed {
            outputs.reverse();
        }
        Tensor::stack(&outputs, 0)?.cast(dtype)
    }
}
