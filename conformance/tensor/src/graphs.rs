//! Random expression graphs, with views, broadcasts, shared subexpressions and gradients.

use std::ops::Range;

use tripod::DeviceKind;
use tripod::ndarray::{Axis, Slice, Zip, concatenate};
use tripod_tensor::{DType, Device, Keep, Result, Rng, Tensor};

use crate::check::{Check, cases, equal};
use crate::compare::{Array, TOLERANCE, differentiable, noise, upload, upload_strided};
use crate::shapes::reshaped;
use crate::target::Target;

cases!(a_few);

/// They reach every class of layout: short and long rows, whole vectors or not, and tiles.
const LENGTHS: [usize; 7] = [1, 2, 3, 4, 9, 20, 68];
const MAX_ELEMENTS: usize = 3000;

type Unary = (fn(&Tensor) -> Result<Tensor>, fn(f64) -> f64);
type Binary = (fn(&Tensor, &Tensor) -> Result<Tensor>, fn(f64, f64) -> f64);

/// Each is well conditioned for values of a few units, and has no kink at a number such as 0 that a
/// graph could compute exactly, or at any other that 16 bits hold.
const UNARY: &[Unary] = &[
    (Tensor::neg, |x| -x),
    (Tensor::tanh, f64::tanh),
    (Tensor::sin, f64::sin),
    (Tensor::silu, |x| x / (1.0 + (-x).exp())),
    (Tensor::softplus, |x| x.exp().ln_1p()),
    (|x| x.mul(0.75), |x| x * 0.75),
    (|x| x.add(0.3124)?.relu(), |x| (x + 0.3124).max(0.0)),
    (|x| x.clamp(-1.3126, 1.1876), |x| x.clamp(-1.3126, 1.1876)),
    (|x| x.square()?.neg()?.exp(), |x| (-x * x).exp()),
    (|x| x.square()?.add(1)?.log(), |x| (x * x).ln_1p()),
    (
        |x| x.square()?.add(1)?.pow(0.375),
        |x| (x * x + 1.0).powf(0.375),
    ),
];

const BINARY: &[Binary] = &[
    (|a, b| a.add(b), |a, b| a + b),
    (|a, b| a.sub(b.mul(0.625)?), |a, b| a - b * 0.625),
    (|a, b| a.mul(b.cos()?), |a, b| a * b.cos()),
    (|a, b| a.mul(b)?.mul(0.25)?.add(a), |a, b| a * b * 0.25 + a),
    (
        |a, b| a.sigmoid()?.mul_add(b, a),
        |a, b| b / (1.0 + (-a).exp()) + a,
    ),
    (|a, b| a.div(b.square()?.add(1)?), |a, b| a / (b * b + 1.0)),
    (
        |a, b| a.gt(0.4376)?.where_cond(a, b),
        |a, b| if a > 0.4376 { a } else { b },
    ),
];

/// Its operands are earlier values, of which the first three are the inputs.
#[derive(Clone, Debug)]
enum Node {
    Unary(usize, usize),
    Binary(usize, usize, usize),
    Permute(usize, [usize; 3]),
    Flip(usize, usize),
    Slice(usize, usize, Range<usize>),
    Reshape(usize, [usize; 3]),
    Mean(usize, usize),
    /// A value and its negation, along an axis.
    Cat(usize, usize),
}

impl Node {
    fn on_tensors(&self, values: &[Tensor]) -> Result<Tensor> {
        match self.clone() {
            Self::Unary(x, op) => UNARY[op].0(&values[x]),
            Self::Binary(a, b, op) => BINARY[op].0(&values[a], &values[b]),
            Self::Permute(x, order) => values[x].permute(order),
            Self::Flip(x, axis) => values[x].flip(axis),
            Self::Slice(x, axis, range) => values[x].slice(axis, range),
            Self::Reshape(x, shape) => values[x].reshape(shape),
            Self::Mean(x, axis) => values[x].mean(Keep(axis)),
            Self::Cat(x, axis) => Tensor::cat(&[&values[x], &values[x].neg()?], axis),
        }
    }

    /// `None` if the shapes do not go together.
    fn on_arrays(&self, values: &[Array]) -> Option<Array> {
        Some(match self.clone() {
            Self::Unary(x, op) => values[x].mapv(UNARY[op].1),
            Self::Binary(a, b, op) => {
                let (a, b) = (&values[a], &values[b]);
                let shape = Vec::from_iter(a.shape().iter().zip(b.shape()).map(|(a, b)| *a.max(b)));
                let pairs = Zip::from(a.broadcast(&shape[..])?).and(b.broadcast(&shape[..])?);
                pairs.map_collect(|&a, &b| BINARY[op].1(a, b))
            }
            Self::Permute(x, order) => values[x].clone().permuted_axes(&order[..]),
            Self::Flip(x, axis) => values[x]
                .slice_axis(Axis(axis), Slice::new(0, None, -1))
                .to_owned(),
            Self::Slice(x, axis, range) => {
                values[x].slice_axis(Axis(axis), range.into()).to_owned()
            }
            Self::Reshape(x, shape) => reshaped(&values[x], &shape),
            Self::Mean(x, axis) => values[x].mean_axis(Axis(axis))?.insert_axis(Axis(axis)),
            Self::Cat(x, axis) => {
                concatenate(Axis(axis), &[values[x].view(), (-&values[x]).view()]).ok()?
            }
        })
    }

    /// The size for which three roundings are allowed. It is 1, unless that is too little for
    /// `a * b / 4 + a`, which rounds one term as large as `a` and may then cancel it.
    fn terms(&self, values: &[Array]) -> f64 {
        match *self {
            Self::Binary(a, ..) => values[a].fold(1.0, |size, it| f64::max(size, it.abs() / 3.0)),
            _ => 1.0,
        }
    }

    /// Mostly it continues from the last value, so that chains are long.
    fn random(values: &[Array], rng: &mut Rng) -> Self {
        let x = values.len() - 1 - if rng.below(5) == 0 { rng.below(3) } else { 0 };
        let (shape, axis, mut order) = (values[x].shape(), rng.below(3), [0, 1, 2]);
        rng.shuffle(&mut order);
        match rng.below(22) {
            0..=4 => Self::Unary(x, rng.below(UNARY.len())),
            5 | 6 => Self::Permute(x, order),
            7 => Self::Flip(x, axis),
            8 => {
                let start = rng.below(shape[axis].div_ceil(2));
                Self::Slice(x, axis, start..shape[axis] - rng.below(shape[axis] / 2))
            }
            9 => Self::Reshape(x, order.map(|axis| shape[axis])),
            10 => Self::Mean(x, axis),
            11 => Self::Cat(x, axis),
            _ => Self::Binary(x, rng.below(values.len()), rng.below(BINARY.len())),
        }
    }
}

struct Graph {
    inputs: [Array; 3],
    nodes: Vec<Node>,
}

impl Graph {
    fn random(seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        let mut shape = [0; 3];
        while !(24..=MAX_ELEMENTS).contains(&shape.iter().product()) {
            shape = shape.map(|_| LENGTHS[rng.below(LENGTHS.len())]);
        }
        let broadcast = shape.map(|length| if rng.below(2) == 0 { 1 } else { length });
        let inputs = [
            noise(&broadcast, seed),
            noise(&shape, seed + 1),
            noise(&shape, seed + 2),
        ];
        let (mut values, mut nodes, count) = (inputs.to_vec(), Vec::new(), 4 + rng.below(20));
        while nodes.len() < count {
            let node = Node::random(&values, &mut rng);
            let is_tame =
                |it: &Array| it.len() <= 2 * MAX_ELEMENTS && it.iter().all(|it| it.abs() < 6.0);
            if let Some(value) = node.on_arrays(&values).filter(is_tame) {
                values.push(value);
                nodes.push(node);
            }
        }
        Self { inputs, nodes }
    }

    /// The inputs, and each node's value.
    fn values(&self, inputs: &[Tensor; 3]) -> Result<Vec<Tensor>> {
        let mut values = inputs.to_vec();
        for node in &self.nodes {
            values.push(node.on_tensors(&values)?);
        }
        Ok(values)
    }

    /// The last value, plus a term that gives every input a gradient.
    fn on_tensors(&self, inputs: &[Tensor; 3]) -> Result<Tensor> {
        let (values, [a, b, c]) = (self.values(inputs)?, inputs);
        values[values.len() - 1].add(a.mul(b)?.add(c)?.mean(..)?)
    }

    /// `errors` are added to the nodes' values, if there are any.
    fn on_arrays(&self, inputs: &[Array; 3], errors: &[Array]) -> Array {
        let mut values = inputs.to_vec();
        for (at, node) in self.nodes.iter().enumerate() {
            let value = node.on_arrays(&values).unwrap_or_default();
            values.push(errors.get(at).into_iter().fold(value, |a, b| a + b));
        }
        let [a, b, c] = inputs;
        &values[values.len() - 1] + (a * b + c).mean().unwrap_or_default()
    }

    /// Holds each node to its reference on the operands that the device had, and gives the errors.
    /// With those the whole reference takes the same side of each kink, and they do not compound.
    fn rounding_errors(&self, on: &Target, inputs: &[Array; 3]) -> Check<Vec<Array>> {
        let [a, b, c] = inputs.each_ref().map(|it| upload(on, it));
        let tensors = self.values(&[a?, b?, c?])?;
        let (mut values, mut errors) = (inputs.to_vec(), Vec::new());
        for (node, tensor) in self.nodes.iter().zip(&tensors[inputs.len()..]) {
            let expected = node.on_arrays(&values).unwrap_or_default();
            let on = on.clone().with_terms_of(node.terms(&values));
            on.close(&format!("{node:?}"), tensor, &expected, TOLERANCE)?;
            values.push(on.read_array(tensor)?);
            errors.push(&values[values.len() - 1] - expected);
        }
        Ok(errors)
    }

    /// The bits of the result and of the gradients. One input is a strided view.
    fn bits(&self, on: &Target, is_fused: bool) -> Check<Vec<u32>> {
        let was_fused = on.fusion();
        on.set_fusion(is_fused);
        let [a, b, c] = &self.inputs.each_ref().map(|it| on.rounded(it));
        let [a, b, c] =
            [upload(on, a)?, upload_strided(on, b)?, upload(on, c)?].map(|it| it.requires_grad());
        let inputs = [a?, b?, c?];
        let output = self.on_tensors(&inputs)?;
        let gradients = output.backward_with(&upload(on, &on.noise(output.shape(), 9))?)?;
        let mut numbers = on.read(&output)?;
        for input in &inputs {
            numbers.extend(on.read(gradients.of(input)?)?);
        }
        on.set_fusion(was_fused);
        Ok(numbers.into_iter().map(f32::to_bits).collect())
    }

    fn check(&self, on: &Target) -> Check {
        let inputs = self.inputs.each_ref().map(|it| on.rounded(it));
        // A node has up to three operations. A gradient passes through every node, and independent
        // errors add up as the root of their number.
        let on = &on
            .with_roundings(3, 3 * self.nodes.len().isqrt() as u32)
            .with_terms_of(1.0);
        let errors = match on.is_f32() {
            true => Vec::new(),
            false => self.rounding_errors(on, &inputs)?,
        };
        differentiable(
            on,
            inputs,
            |it| self.on_tensors(it),
            |it| self.on_arrays(it, &errors),
        )?;
        if on.raw().info().kind != DeviceKind::Cpu {
            return Ok(());
        }
        let (fused, unfused) = (self.bits(on, true)?, self.bits(on, false)?);
        let differences = fused.iter().zip(&unfused).filter(|(a, b)| a != b).count();
        equal(differences, 0).map_err(|it| it.about("words that fusion changed"))
    }
}

/// Holds the graphs of these seeds to their reference, and on a CPU to the same bits without fusion.
pub fn check_random_graphs(device: &Device, float: DType, seeds: Range<u64>) -> Check {
    Target::run(device, float, |on| check_seeds(on, seeds))
}

fn check_seeds(on: &Target, mut seeds: Range<u64>) -> Check {
    seeds.try_for_each(|seed| {
        let graph = Graph::random(seed);
        let about = format!("seed {seed} in {}, {:?}", on.float, graph.nodes);
        graph.check(on).map_err(|it| it.about(about))
    })
}

/// Each graph costs a driver dozens of compilations, so `tests/graphs.rs` has the larger batches.
fn a_few(on: &Target) -> Check {
    check_seeds(on, on.pick([0..3, 0..1, 1..2]))
}
