//! Compares an operation with a reference in `f64`.

use approx::relative_eq;
use tripod::ndarray::{ArrayD, Axis, Slice};
use tripod_tensor::{Error, Result, Rng, Tensor};

use crate::check::{Check, equal, wrong};
use crate::target::Target;

pub(crate) type Array = ArrayD<f64>;

/// The error allowed, relative to the value or to the typical one, whichever is larger. It is about
/// 170 roundings of an `f32`, which covers sums of thousands and WGSL's `exp`, `log` and division.
pub(crate) const TOLERANCE: f64 = 2e-5;
const STEP: f64 = 1e-6;
/// A larger input has this many of its derivatives checked alone, and all of them together.
const PROBES: usize = 24;

/// Numbers between -2 and 2 that `f32` holds exactly. The seed and the shape decide them.
pub(crate) fn noise(shape: &[usize], seed: u64) -> Array {
    let mut rng = Rng::new(seed).fork(shape.iter().sum::<usize>() as u64);
    Array::from_shape_simple_fn(shape, || f64::from(rng.uniform()) * 4.0 - 2.0)
}

pub(crate) fn upload(on: &Target, array: &Array) -> Result<Tensor> {
    let values = array.mapv(|value| value as f32);
    match values
        .iter()
        .find(|&&it| on.round(it) != it && !it.is_nan())
    {
        None => on.floats(&values),
        Some(value) => Err(Error::other(format!(
            "{} has no {value}, so the reference would see another input",
            on.float
        ))),
    }
}

/// The same values as a view whose axes are stored in reverse order, the last of them backwards
/// and the first with NaN in between and before.
pub(crate) fn upload_strided(on: &Target, array: &Array) -> Result<Tensor> {
    let Some(last) = array.ndim().checked_sub(1) else {
        return on.tensor([f32::NAN, array.sum() as f32])?.select(0, 1);
    };
    let mut transposed = array.t();
    transposed.invert_axis(Axis(0));
    let mut shape = transposed.shape().to_vec();
    shape[last] = 2 * shape[last] + 1;
    let mut stored = Array::from_elem(shape, f64::NAN);
    stored
        .slice_axis_mut(Axis(last), Slice::new(1, None, 2))
        .assign(&transposed);
    let view = upload(on, &stored)?.slice(last, 1..)?.step_by(last, 2)?;
    view.flip(0)?
        .permute(&(0..=last).rev().collect::<Vec<_>>()[..])
}

/// How often a computation rounds to 16 bits on the way to its result. Each time adds the type's
/// unit roundoff to the tolerance. A single operation has none: it rounds only its result.
#[derive(Clone, Copy, Default)]
pub(crate) struct Roundings {
    values: u32,
    gradients: u32,
    /// The size of the terms that are rounded, where they may cancel to something far smaller.
    terms: f64,
}

impl Target {
    /// The same target, for a computation with this many [`Roundings`] in its values and gradients.
    pub fn with_roundings(&self, values: u32, gradients: u32) -> Self {
        let mut on = self.clone();
        (on.roundings.values, on.roundings.gradients) = (values, gradients);
        on
    }

    /// The same target, for [`Self::close`] to check gradients.
    pub fn for_gradients(&self) -> Self {
        self.with_roundings(self.roundings.gradients, self.roundings.gradients)
    }

    /// The same target, where what is rounded has about this size, however small the result is.
    pub fn with_terms_of(mut self, size: f64) -> Self {
        self.roundings.terms = size;
        self
    }

    pub fn rounded(&self, array: &Array) -> Array {
        array.mapv(|value| self.round(value as f32).into())
    }

    /// [`noise`] that the type holds exactly.
    pub fn noise(&self, shape: &[usize], seed: u64) -> Array {
        self.rounded(&noise(shape, seed))
    }

    /// The same without the ties that 16 bits would give, where a maximum has no derivative.
    pub fn distinct_noise(&self, shape: &[usize], seed: u64) -> Array {
        let mut array = self.noise(shape, seed);
        let mut values = Vec::from_iter(&mut array);
        values.sort_by(|a, b| b.total_cmp(a));
        let mut last = f32::MAX;
        for value in values {
            let below = self.round(last - 2.0 * self.unit_roundoff() * last.abs());
            last = below.min(*value as f32);
            *value = last.into();
        }
        array
    }

    /// Whether `found` is within `tolerance` of `expected`, relatively, or within `epsilon`. In 16
    /// bits it must be what such a number rounds to, which covers overflow and subnormals too.
    pub fn is_close(&self, found: f32, expected: f64, epsilon: f64, tolerance: f64) -> bool {
        let error = epsilon.max(tolerance * expected.abs());
        let [low, high] = [-error, error].map(|it| self.round((expected + it) as f32));
        relative_eq!(
            f64::from(found),
            expected,
            epsilon = epsilon,
            max_relative = tolerance
        ) || !self.is_f32() && (low..=high).contains(&found)
            || found.is_nan() && expected.is_nan()
    }

    /// Whether `found` is what an `f32` within this many places of `expected` rounds to.
    pub fn is_within_places(&self, found: f32, expected: f32, places: i32) -> bool {
        let near = |by| f32::from_bits(expected.to_bits().wrapping_add_signed(by));
        (-places..=places).any(|by| self.round(near(by)).to_bits() == found.to_bits())
            || found.is_nan() && expected.is_nan()
    }

    /// The error that this many roundings to 16 bits add, relative to what is rounded.
    fn error_of(&self, roundings: u32) -> f64 {
        match self.is_f32() {
            true => 0.0,
            false => f64::from(roundings) * f64::from(self.unit_roundoff()),
        }
    }

    /// Checks that the type and the shape are right, and the values are within `tolerance`, which
    /// is that of `f32`.
    #[track_caller]
    pub fn close(&self, what: &str, tensor: &Tensor, expected: &Array, tolerance: f64) -> Check {
        equal(tensor.shape(), expected.shape())?;
        let size = typical(expected.iter().copied());
        let extra = self.error_of(self.roundings.values);
        let epsilon = tolerance * size + extra * size.max(self.roundings.terms);
        for ((at, &expected), found) in expected.indexed_iter().zip(self.read(tensor)?) {
            if !self.is_close(found, expected, epsilon, tolerance + extra) {
                return wrong(format!(
                    "{what} at {at:?}: expected {expected}, found {found}"
                ));
            }
        }
        Ok(())
    }

    pub fn read_array(&self, tensor: &Tensor) -> Result<Array> {
        let values = self.read(tensor)?.into_iter().map(f64::from).collect();
        Array::from_shape_vec(tensor.shape(), values).map_err(Error::other)
    }
}

/// The root mean square of those that are finite.
fn typical(values: impl Iterator<Item = f64>) -> f64 {
    let finite = values.filter(|value| value.is_finite());
    let (sum, count) = finite.fold((0.0, 0.0), |(sum, count), it| (sum + it * it, count + 1.0));
    (sum / f64::max(count, 1.0)).sqrt()
}

/// Checks the values and every input's gradient, on dense inputs and on strided ones.
#[track_caller]
pub(crate) fn differentiable<const N: usize>(
    on: &Target,
    inputs: [Array; N],
    operation: impl Fn(&[Tensor; N]) -> Result<Tensor>,
    reference: impl Fn(&[Array; N]) -> Array,
) -> Check {
    // The rest is compiled once, and not for each of some hundred closures.
    differentiable_lists(
        on,
        &inputs,
        &|tensors| operation(tensors.try_into().map_err(Error::other)?),
        &|arrays| arrays.try_into().map(&reference).unwrap_or_default(),
    )
}

#[track_caller]
#[inline(never)]
fn differentiable_lists(
    on: &Target,
    inputs: &[Array],
    operation: &dyn Fn(&[Tensor]) -> Result<Tensor>,
    reference: &dyn Fn(&[Array]) -> Array,
) -> Check {
    let inputs: Vec<Array> = inputs.iter().map(|it| on.rounded(it)).collect();
    let expected = reference(&inputs);
    let weights = on.noise(expected.shape(), 99);
    // The derivative of the weighted sum of the outputs, as one input moves in a direction.
    let slope = |input: usize, direction: &Array| {
        let [ahead, behind] = [STEP, -STEP].map(|step| {
            let mut moved = inputs.clone();
            moved[input].scaled_add(step, direction);
            reference(&moved)
        });
        ((ahead - behind) * &weights).sum() / (2.0 * STEP)
    };
    let probes_of = |at: usize| probes(&inputs[at], |it| slope(at, it));
    let probes: Vec<_> = (0..inputs.len()).map(probes_of).collect();

    for (layout, upload) in [("dense", upload as Upload), ("strided", upload_strided)] {
        let mut tensors = Vec::new();
        for input in &inputs {
            tensors.push(upload(on, input)?.requires_grad()?);
        }
        let output = operation(&tensors)?;
        on.close(
            &format!("the {layout} result"),
            &output,
            &expected,
            TOLERANCE,
        )?;
        let gradients = output.backward_with(&upload(on, &weights)?)?;
        for (at, (tensor, probes)) in tensors.iter().zip(&probes).enumerate() {
            let found = on.read_array(gradients.of(tensor)?)?;
            // Each element sums this many terms, whose errors are independent.
            let terms = (weights.len() as f64 / found.len() as f64).max(1.0);
            if let Some(problem) =
                disagreement(on, &found, on.roundings.terms * terms.sqrt(), probes)
            {
                return wrong(format!("the gradient of {layout} input {at} {problem}"));
            }
        }
    }
    Ok(())
}

type Upload = fn(&Target, &Array) -> Result<Tensor>;

/// A direction, what to call it, and the true derivative along it.
type Probe = (Array, String, f64);

fn probes(input: &Array, slope: impl Fn(&Array) -> f64) -> Vec<Probe> {
    let (count, mut rng) = (input.len(), Rng::new(7));
    let mut places: Vec<usize> = (0..count).collect();
    if count > PROBES {
        rng.shuffle(&mut places[1..count - 1]);
        places.drain(PROBES - 1..count - 1);
    }
    let single = places.into_iter().map(|place| {
        let mut direction = Array::zeros(input.shape());
        direction
            .iter_mut()
            .skip(place)
            .take(1)
            .for_each(|it| *it = 1.0);
        (direction, format!("at element {place}"))
    });
    let all = noise(input.shape(), 98) / (count as f64).sqrt();
    let directions = single.chain([(all, "along a random direction".to_owned())]);
    let measure = |(direction, name)| {
        let slope = slope(&direction);
        (direction, name, slope)
    };
    directions.map(measure).collect()
}

fn disagreement(on: &Target, gradient: &Array, terms: f64, probes: &[Probe]) -> Option<String> {
    // A gradient takes several operations, and the finite difference has an error of its own.
    let (tolerance, size) = (5.0 * TOLERANCE, typical(gradient.iter().copied()));
    let mut all = probes.iter().enumerate();
    all.find_map(|(at, (direction, name, expected))| {
        // The last probe adds up the final roundings of all the elements.
        let roundings = on.roundings.gradients + if at + 1 == probes.len() { 2 } else { 0 };
        let (found, extra) = ((gradient * direction).sum(), on.error_of(roundings));
        let epsilon = tolerance * size + extra * size.max(terms) + 1e-7;
        let agrees = on.is_close(found as f32, *expected, epsilon, tolerance + extra);
        (!agrees).then(|| format!("{name}: expected {expected}, found {found}"))
    })
}
