//! Reduction.

use super::elements::{Kind, Number, Operation};
use super::kernels::{Family, files};
use super::segments::{Checker, Segments, Shape};
use crate::{Element, Result, Stream, View, ViewMut};

static REDUCE: Family = Family::new(files!("reduce.wgsl"), "reduce");

/// The most elements that one invocation combines. A longer chain would round more.
const FAN_IN: usize = 64;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Params {
    input_block: u32,
    output_block: u32,
    outputs: u32,
}

impl Element for Params {}

/// Combines each segment of `input` into one element of `output`.
///
/// ```
/// use tripod::algorithms::{Operation, Segments, reduce};
///
/// let stream = tripod::open("cpu")?.stream()?;
/// let (x, mut sums) = (stream.upload(&[1, 2, 3, 4, 5, 6])?, stream.device().alloc(2)?);
/// reduce(&stream, Operation::Sum, Segments::Rows([2, 3]), &x, &mut sums)?;
/// assert_eq!(stream.download(&sums)?, [6, 15]);
/// # Ok::<(), tripod::Error>(())
/// ```
pub fn reduce<'a, T: Number>(
    stream: &Stream,
    operation: Operation,
    segments: Segments,
    input: impl Into<View<'a, T>>,
    output: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let (input, output) = (input.into().cast()?, output.into().cast()?);
    let check = Checker::new(stream.device(), "reduce");
    let shape = check.shape(segments, input.len())?;
    check.len("output", output.len(), shape.segments())?;
    reduce_words(stream, T::KIND, operation, shape, input, output)
}

fn reduce_words(
    stream: &Stream,
    kind: Kind,
    operation: Operation,
    shape: Shape,
    input: View<'_, u32>,
    output: ViewMut<'_, u32>,
) -> Result<()> {
    if input.is_empty() {
        return stream.fill(output, operation.identity(kind));
    }
    let fewer = shape.with_len(shape.len.div_ceil(FAN_IN));
    let params = Params {
        input_block: (shape.len * shape.inner) as u32,
        output_block: (fewer.len * shape.inner) as u32,
        outputs: fewer.elements() as u32,
    };
    let kernel = REDUCE.combining(kind, operation)?;
    let launch = |output: ViewMut<'_, u32>| {
        let call = kernel.call().value("params", params).bind("input", input);
        let call = call.bind("output", output.overwritten());
        stream.launch(call.over(params.outputs))
    };
    if fewer.len == 1 {
        return launch(output);
    }
    let mut partial = stream.device().alloc(fewer.elements())?;
    launch(partial.view_mut())?;
    reduce_words(stream, kind, operation, fewer, partial.view(), output)
}
