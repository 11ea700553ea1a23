//! Compares an operation with a reference in `f64`.

use approx::relative_eq;
use tripod::ndarray::{ArrayD, Axis, Slice};
use tripod_tensor::{Device, Error, Result, Rng, Tensor};

use crate::check::{Check, equal, wrong};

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

pub(crate) fn upload(device: &Device, array: &Array) -> Result<Tensor> {
    Tensor::from_array(device, &array.mapv(|value| value as f32))
}

/// The same values as a view whose axes are stored in reverse order, the last of them backwards
/// and the first with NaN in between and before.
pub(crate) fn upload_strided(device: &Device, array: &Array) -> Result<Tensor> {
    let Some(last) = array.ndim().checked_sub(1) else {
        return Tensor::new(device, [f32::NAN, array.sum() as f32])?.select(0, 1);
    };
    let mut transposed = array.t();
    transposed.invert_axis(Axis(0));
    let mut shape = transposed.shape().to_vec();
    shape[last] = 2 * shape[last] + 1;
    let mut stored = Array::from_elem(shape, f64::NAN);
    stored
        .slice_axis_mut(Axis(last), Slice::new(1, None, 2))
        .assign(&transposed);
    let view = upload(device, &stored)?
        .slice(last, 1..)?
        .step_by(last, 2)?;
    view.flip(0)?
        .permute(&(0..=last).rev().collect::<Vec<_>>()[..])
}

/// Checks that the shape is the same, and the values are within `tolerance`.
#[track_caller]
pub(crate) fn close(what: &str, tensor: &Tensor, expected: &Array, tolerance: f64) -> Check {
    equal(tensor.shape(), expected.shape())?;
    let epsilon = tolerance * typical(expected.iter().copied());
    for ((at, &expected), found) in expected.indexed_iter().zip(tensor.to_vec::<f32>()?) {
        let found = f64::from(found);
        if !(relative_eq!(found, expected, epsilon = epsilon, max_relative = tolerance)
            || found.is_nan() && expected.is_nan())
        {
            return wrong(format!(
                "{what} at {at:?}: expected {expected}, found {found}"
            ));
        }
    }
    Ok(())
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
    device: &Device,
    inputs: [Array; N],
    operation: impl Fn(&[Tensor; N]) -> Result<Tensor>,
    reference: impl Fn(&[Array; N]) -> Array,
) -> Check {
    // The rest is compiled once, and not for each of some hundred closures.
    differentiable_lists(
        device,
        &inputs,
        &|tensors| operation(tensors.try_into().map_err(Error::other)?),
        &|arrays| arrays.try_into().map(&reference).unwrap_or_default(),
    )
}

#[track_caller]
#[inline(never)]
fn differentiable_lists(
    device: &Device,
    inputs: &[Array],
    operation: &dyn Fn(&[Tensor]) -> Result<Tensor>,
    reference: &dyn Fn(&[Array]) -> Array,
) -> Check {
    let rounded = |input: &Array| input.mapv(|value| f64::from(value as f32));
    let inputs: Vec<Array> = inputs.iter().map(rounded).collect();
    let expected = reference(&inputs);
    let weights = noise(expected.shape(), 99);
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
            tensors.push(upload(device, input)?.requires_grad()?);
        }
        let output = operation(&tensors)?;
        close(
            &format!("the {layout} result"),
            &output,
            &expected,
            TOLERANCE,
        )?;
        let gradients = output.backward_with(&upload(device, &weights)?)?;
        for (at, (tensor, probes)) in tensors.iter().zip(&probes).enumerate() {
            let found = gradients.of(tensor)?.to_array::<f32>()?.mapv(f64::from);
            if let Some(problem) = disagreement(&found, probes) {
                return wrong(format!("the gradient of {layout} input {at} {problem}"));
            }
        }
    }
    Ok(())
}

type Upload = fn(&Device, &Array) -> Result<Tensor>;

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

fn disagreement(gradient: &Array, probes: &[Probe]) -> Option<String> {
    // A gradient takes several operations, and the finite difference has an error of its own.
    let tolerance = 5.0 * TOLERANCE;
    let epsilon = tolerance * typical(gradient.iter().copied()) + 1e-7;
    probes.iter().find_map(|(direction, name, expected)| {
        let found = (gradient * direction).sum();
        let agrees = relative_eq!(
            found,
            *expected,
            epsilon = epsilon,
            max_relative = tolerance
        );
        (!agrees).then(|| format!("{name}: expected {expected}, found {found}"))
    })
}
