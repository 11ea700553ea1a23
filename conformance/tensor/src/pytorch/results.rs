//! Reads what `record.py` wrote, and holds a computation to it.

use tripod_tensor::nn::Store;
use tripod_tensor::{Device, Error, Result, Tensor};

use crate::check::{Check, equal, wrong};
use crate::compare::{Array, TOLERANCE, upload, upload_strided};
use crate::target::Target;

/// A line of `results.txt`, after its case.
struct Line {
    key: &'static str,
    shape: Vec<usize>,
    numbers: Vec<f64>,
}

impl Line {
    fn parse(text: &'static str) -> Option<Self> {
        let mut words = text.split(' ');
        let (key, shape) = (words.next()?, words.next()?.split('x'));
        Some(Self {
            key,
            shape: shape.map(|it| it.parse().ok()).collect::<Option<_>>()?,
            numbers: words.map(|it| it.parse().ok()).collect::<Option<_>>()?,
        })
    }

    fn array(&self) -> Result<Array> {
        Array::from_shape_vec(&self.shape[..], self.numbers.clone()).map_err(Error::other)
    }

    /// As in `record.py`.
    fn pattern(&self, seed: usize) -> Array {
        let mut at = 17 * seed as u64;
        Array::from_shape_simple_fn(&self.shape[..], || {
            let sixteenths = (at.pow(3) + 7 * at) % 251 % 49;
            at += 1;
            (sixteenths as f64 - 24.0) / 16.0
        })
    }
}

fn lines(case: &str) -> Check<Vec<Line>> {
    let own = include_str!("results.txt")
        .lines()
        .filter_map(|it| it.strip_prefix(case)?.strip_prefix(' '));
    match own.map(Line::parse).collect::<Option<Vec<_>>>() {
        Some(lines) if !lines.is_empty() => Ok(lines),
        _ => wrong(format!("results.txt has no readable case `{case}`")),
    }
}

/// Checks that the store has just these names and shapes, in this order.
fn same_parameters(store: &Store, lines: &[Line]) -> Check {
    let state = store.state().into_iter();
    equal(
        Vec::from_iter(state.map(|(name, it)| (name, it.tensor().shape().to_vec()))),
        Vec::from_iter(lines.iter().map(|it| (it.key.to_owned(), it.shape.clone()))),
    )
}

/// Checks a layer's parameters, its outputs, and the gradients of its inputs and parameters. The
/// inputs are strided views.
pub(super) fn layer_matches<L>(
    on: &Target,
    case: &str,
    build: impl FnOnce(&Store) -> Result<L>,
    run: impl Fn(&L, &[Tensor]) -> Result<Vec<Tensor>>,
) -> Check {
    let (store, layer) = on.layer(|store| Ok((store.clone(), build(store)?)))?;
    compare(on, &lines(case)?, &store, &|inputs| run(&layer, inputs)).map_err(|it| it.about(case))
}

/// The same for an operation with no parameters and one output.
pub(super) fn matches(on: &Target, case: &str, run: impl Fn(&[Tensor]) -> Result<Tensor>) -> Check {
    layer_matches(on, case, |_| Ok(()), |(), inputs| Ok(vec![run(inputs)?]))
}

fn compare(
    on: &Target,
    lines: &[Line],
    store: &Store,
    run: &dyn Fn(&[Tensor]) -> Result<Vec<Tensor>>,
) -> Check {
    let (of_outputs, of_leaves) = lines.split_at(lines.partition_point(|it| it.key == "output"));
    let (of_inputs, of_parameters) =
        of_leaves.split_at(of_leaves.partition_point(|it| it.key == "input"));
    same_parameters(store, of_parameters)?;
    let parameters = store.parameters();
    for (seed, (parameter, line)) in (of_inputs.len()..).zip(parameters.iter().zip(of_parameters)) {
        parameter.set(&upload(on, &(line.pattern(seed) / 2.0))?)?;
    }
    let mut inputs = Vec::new();
    for (seed, line) in of_inputs.iter().enumerate() {
        inputs.push(upload_strided(on, &line.pattern(seed))?.requires_grad()?);
    }

    let outputs = run(&inputs)?;
    equal(outputs.len(), of_outputs.len())?;
    let (mut flat, mut weights) = (Vec::new(), Vec::new());
    for (at, (output, line)) in outputs.iter().zip(of_outputs).enumerate() {
        on.close(&format!("output {at}"), output, &line.array()?, TOLERANCE)?;
        flat.push(output.flatten(0)?);
        weights.push(upload(on, &line.pattern(100 + at))?.flatten(0)?);
    }
    let gradients = Tensor::cat(&flat, 0)?.backward_with(&Tensor::cat(&weights, 0)?)?;
    let found = inputs.iter().map(|it| gradients.get(it));
    let found = found.chain(parameters.iter().map(|it| gradients.get(it)));
    for (at, (found, line)) in found.zip(of_leaves).enumerate() {
        let found = found.cloned().map_or_else(|| on.zeros(&line.shape), Ok)?;
        let what = format!("gradient {at}, of {}", line.key);
        on.for_gradients()
            .close(&what, &found, &line.array()?, TOLERANCE)?;
    }
    Ok(())
}

/// Checks that each parameter starts within PyTorch's range, and comes near both of its ends. A
/// random one has at least 64 elements, which miss an eighth of it once in 5,000 seeds.
pub(super) fn starts_alike<L>(
    device: &Device,
    case: &str,
    build: impl FnOnce(&Store) -> Result<L>,
) -> Check {
    let (store, lines) = (Store::new(device, 0), lines(&format!("initial.{case}"))?);
    build(&store)?;
    same_parameters(&store, &lines)?;
    for (parameter, Line { key, numbers, .. }) in store.parameters().iter().zip(&lines) {
        let mut values = parameter.tensor().to_vec::<f32>()?;
        values.sort_by(f32::total_cmp);
        let found = [values[0], values[values.len() - 1]].map(f64::from);
        let (gaps, span) = (
            [found[0] - numbers[0], numbers[1] - found[1]],
            numbers[1] - numbers[0],
        );
        if !gaps
            .iter()
            .all(|it| (-span / 500.0..=span / 8.0).contains(it))
        {
            return wrong(format!(
                "{case}: `{key}` starts within {found:?}, not {numbers:?}"
            ));
        }
    }
    Ok(())
}
