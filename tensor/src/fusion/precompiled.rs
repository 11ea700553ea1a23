//! Runs one elementwise operation at once, on kernels that were compiled with this crate. That is
//! for a CPU with no JIT, which would have to interpret a generated kernel.

use smallvec::SmallVec;
use tripod::{Buffer, ViewMut};

use super::{Op, Operation, Source};
use crate::layout::{Layout, MAX_RANK};
use crate::{DType, Result, Tensor};

tripod::kernels! {
    mod op = [
        "kernels/bits.wgsl",
        "kernels/elementwise/arithmetic.wgsl",
        "kernels/multiply_high.wgsl",
        "kernels/elementwise/math.wgsl",
        "kernels/elementwise/strided.wgsl",
        "kernels/elementwise/precompiled.wgsl",
    ];
}

/// A shorter row would leave most of a workgroup idle.
const MIN_ROW_LEN: u32 = 24;

impl DType {
    /// The code for this type in `kernels/bits.wgsl`.
    pub(crate) fn kind(self) -> u32 {
        match self {
            Self::F32 | Self::F16 | Self::BF16 => op::FLOAT,
            Self::I32 => op::SIGNED,
            Self::U32 | Self::U8 | Self::Bool => op::UNSIGNED,
        }
    }
}

/// `like` is one of the operands, and `dense` the result's layout, which is not empty.
pub(super) fn run(like: &Tensor, operation: &Operation<'_>, dense: &Layout) -> Result<Buffer<u32>> {
    let (mut tensors, mut constants) = ([None; 3], [0; 3]);
    for (at, operand) in operation.operands.iter().enumerate() {
        match *operand {
            Source::Tensor(tensor) => tensors[at] = Some(tensor),
            Source::Number(word) => constants[at] = word,
        }
    }
    let device = like.device();
    let mut words = device.alloc_for(dense)?;
    // Planning would dominate the time of a small operation.
    let all_dense = (tensors.iter().flatten()).all(|it| it.layout.is_dense_as(dense.shape()));
    let (mut params, groups) = match all_dense {
        true => plan_dense(words.len() as u32, tensors, constants),
        false => {
            let layouts = tensors.map(|it| it?.layout.broadcast(dense));
            plan(dense.shape(), &layouts, constants)
        }
    };
    (params.operation, params.kind) = (operation.op as u32, operation.dtype.kind());
    let [a, b, c] = tensors.map(|it| it.unwrap_or(like).storage());
    let output = words.view_mut().overwritten();
    let call = match operation.op {
        long if long >= Op::Sin => op::long_math(params, a?, b?, c?, output),
        math if math.is_math() => op::math(params, a?, b?, c?, output),
        _ => op::arithmetic(params, a?, b?, c?, output),
    };
    device.enqueue(call.groups(groups))?;
    Ok(words)
}

/// Copies `source`, which is not empty, into the part of `target` that `part` describes.
pub(super) fn copy_into(source: &Tensor, target: ViewMut<'_, u32>, part: Layout) -> Result<()> {
    let layouts = [Some(source.layout), Some(part), None];
    let (params, groups) = plan(source.shape(), &layouts, [0; 3]);
    let call = op::copy_into(params, source.storage()?, target);
    source.device().enqueue(call.groups(groups))
}

/// The params and the workgroup count for iterating over a shape that is not empty.
fn plan(shape: &[usize], layouts: &[Option<Layout>; 3], constants: [u32; 3]) -> (op::Params, u32) {
    // Axes that are contiguous with each other in every operand are coalesced, from the innermost
    // out.
    let mut axes: SmallVec<[[u32; 4]; MAX_RANK]> = SmallVec::new();
    for (axis, &length) in shape.iter().enumerate().rev().filter(|&(_, &it)| it > 1) {
        let stride = |at: usize| layouts[at].as_ref().map_or(0, |it| it.strides[axis]);
        match axes.last_mut() {
            Some(inner) if (0..3).all(|at| stride(at) == inner[at].wrapping_mul(inner[3])) => {
                inner[3] *= length as u32;
            }
            _ => axes.push([stride(0), stride(1), stride(2), length as u32]),
        }
    }
    let count: u32 = axes.iter().map(|axis| axis[3]).product();
    let innermost = axes.first().copied().unwrap_or([1; 4]);
    let has_rows = axes.len() <= 1 || innermost[3] >= MIN_ROW_LEN;
    let (row, outer_axes) = axes.split_at(if has_rows {
        axes.len().min(1)
    } else {
        axes.len()
    });

    let mut params = op::Params::default();
    for (at, layout) in layouts.iter().enumerate() {
        params.offsets[at] = layout.as_ref().map_or(constants[at], |it| it.offset);
        params.strides[at] = innermost[at];
        params.access[at] = match layout {
            None => op::CONSTANT,
            Some(_) if row.iter().all(|axis| axis[at] == 0) && count > 1 => op::BROADCAST,
            Some(_) if has_rows && innermost[at] == 1 => op::CONTIGUOUS,
            Some(layout) if layout.is_dense() => op::CONTIGUOUS,
            Some(_) => op::STRIDED,
        };
    }
    let listed = if has_rows { outer_axes } else { row };
    params.axes[..listed.len()].copy_from_slice(listed);
    match has_rows {
        true => (params.row_length, params.row_axes) = (innermost[3], listed.len() as u32),
        false => (params.row_length, params.element_axes) = (count, listed.len() as u32),
    }
    split_into_spans(params, count)
}

/// The same for `count` elements of operands that are all dense, and of one shape.
#[inline]
fn plan_dense(count: u32, tensors: [Option<&Tensor>; 3], constants: [u32; 3]) -> (op::Params, u32) {
    let mut params = op::Params::default();
    for (at, tensor) in tensors.iter().enumerate() {
        (params.access[at], params.offsets[at]) = match tensor {
            Some(tensor) => (op::CONTIGUOUS, tensor.layout.offset),
            None => (op::CONSTANT, constants[at]),
        };
    }
    params.row_length = count;
    split_into_spans(params, count)
}

#[inline(always)]
fn split_into_spans(mut params: op::Params, count: u32) -> (op::Params, u32) {
    // Long spans amortise a workgroup's setup, and short ones give a GPU enough workgroups.
    params.span = (count / 1024).clamp(256, 1024).next_multiple_of(op::WIDTH);
    params.spans_per_row = params.row_length.div_ceil(params.span);
    (params, count / params.row_length * params.spans_per_row)
}
