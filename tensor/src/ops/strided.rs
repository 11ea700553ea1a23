//! Launches the elementwise kernels on strided, broadcast or constant operands.

use smallvec::SmallVec;
use tripod::Buffer;

use crate::layout::{Layout, MAX_RANK, Shape, broadcast_shapes};
use crate::{DType, Error, Result, Tensor};

tripod::kernels! {
    pub(crate) mod op = [
        "kernels/bits.wgsl",
        "kernels/strided.wgsl",
        "kernels/arithmetic.wgsl",
        "kernels/math.wgsl",
        "kernels/elementwise.wgsl",
    ];
}

/// A shorter row would leave most of a workgroup idle.
const MIN_ROW_LEN: u32 = 24;

/// The other side of an elementwise operation: a tensor of the same type, or a plain number, which
/// takes that type if it can do so without losing its fraction or overflowing.
pub trait Operand: sealed::AsInput {}

impl<T: sealed::AsInput> Operand for T {}

pub(crate) use sealed::Input;

mod sealed {
    use crate::Tensor;

    #[derive(Clone, Copy)]
    pub enum Input<'a> {
        Tensor(&'a Tensor),
        Number(f64),
    }

    pub trait AsInput {
        #[doc(hidden)]
        fn as_input(&self) -> Input<'_>;
    }

    impl AsInput for Tensor {
        fn as_input(&self) -> Input<'_> {
            Input::Tensor(self)
        }
    }

    impl AsInput for Input<'_> {
        fn as_input(&self) -> Input<'_> {
            *self
        }
    }

    impl<T: AsInput> AsInput for &T {
        fn as_input(&self) -> Input<'_> {
            (**self).as_input()
        }
    }

    impl AsInput for usize {
        fn as_input(&self) -> Input<'_> {
            Input::Number(*self as f64)
        }
    }

    macro_rules! numbers {
        ($($number:ty),*) => {$(
            impl AsInput for $number {
                fn as_input(&self) -> Input<'_> {
                    Input::Number((*self).into())
                }
            }
        )*};
    }

    numbers!(f32, f64, i32, u32, bool);
}

impl<'a> Input<'a> {
    pub(crate) fn tensor(self) -> Option<&'a Tensor> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            Self::Number(_) => None,
        }
    }

    pub(crate) fn shape(self) -> Shape {
        self.tensor().map_or(&[][..], Tensor::shape).into()
    }

    /// A detached copy, saved for the backward pass.
    pub(crate) fn saved(self) -> Saved {
        match self {
            Self::Tensor(tensor) => Saved::Tensor(tensor.detach()),
            Self::Number(number) => Saved::Number(number),
        }
    }
}

impl<'a> From<&'a Tensor> for Input<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<f64> for Input<'_> {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

pub(crate) enum Saved {
    Tensor(Tensor),
    Number(f64),
}

impl sealed::AsInput for Saved {
    fn as_input(&self) -> Input<'_> {
        match self {
            Self::Tensor(tensor) => Input::Tensor(tensor),
            Self::Number(number) => Input::Number(*number),
        }
    }
}

impl Saved {
    pub(crate) fn get(&self) -> Input<'_> {
        sealed::AsInput::as_input(self)
    }
}

impl DType {
    /// The code for this type in `kernels/bits.wgsl`.
    pub(crate) fn kind(self) -> u32 {
        match self {
            Self::F32 => op::FLOAT,
            Self::I32 => op::SIGNED,
            Self::U32 | Self::Bool => op::UNSIGNED,
        }
    }
}

impl Tensor {
    /// Runs one operation of the elementwise kernels, and records no gradient. The operands have
    /// this tensor's type and device, except for the condition of a select.
    pub(crate) fn apply<const N: usize>(
        &self,
        name: &'static str,
        operation: u32,
        operands: [Input<'_>; N],
    ) -> Result<Self> {
        self.apply_to_slice(name, operation, &operands)
    }

    fn apply_to_slice(
        &self,
        name: &'static str,
        code: u32,
        operands: &[Input<'_>],
    ) -> Result<Self> {
        let (mut tensors, mut constants) = ([None; 3], [0; 3]);
        for (at, operand) in operands.iter().enumerate() {
            let Some(tensor) = operand.tensor() else {
                continue;
            };
            let is_condition = (code, at) == (op::SELECT, 0);
            self.expect_same_device(name, tensor)?;
            tensor.expect_dtype(
                name,
                if is_condition {
                    DType::Bool
                } else {
                    self.dtype()
                },
            )?;
            tensors[at] = Some(tensor);
        }
        // Dense operands of one shape skip broadcasting and planning, which would dominate the time
        // of a small operation.
        let all_dense = (tensors.iter().flatten()).all(|it| it.layout.is_dense_as(self.shape()))
            && tensors.iter().any(Option::is_some);
        let dense = match all_dense {
            true => Layout::dense(self.shape())?,
            false => {
                let mut shapes = tensors.iter().flatten().map(|it| it.shape());
                let shape = shapes.try_fold(Shape::new(), |a, b| broadcast_shapes(name, &a, b))?;
                Layout::dense(&shape)?
            }
        };
        for (at, operand) in operands.iter().enumerate() {
            if let Input::Number(number) = *operand {
                constants[at] = self.word_for(name, number)?;
            }
        }
        let [a, b, c] = tensors.map(|it| it.unwrap_or(self).storage());
        let storages = [a?, b?, c?];
        let mut words = self.device().alloc_for(&dense)?;
        if !words.is_empty() {
            let (mut params, groups) = match all_dense {
                true => plan_dense(words.len() as u32, tensors, constants),
                false => {
                    let layouts = tensors.map(|it| it?.layout.broadcast(&dense));
                    plan(dense.shape(), &layouts, constants)
                }
            };
            (params.operation, params.kind) = (code, self.dtype().kind());
            let ([a, b, c], output) = (storages, words.view_mut().overwritten());
            let call = match code < op::FIRST_MATH {
                true => op::arithmetic(params, a, b, c, output),
                false => op::math(params, a, b, c, output),
            };
            self.device().enqueue(call.groups(groups))?;
        }
        let dtype = match code {
            op::EQUAL..=op::EQUAL_OR_BOTH_NAN => DType::Bool,
            op::TO_FLOAT => DType::F32,
            op::TO_SIGNED => DType::I32,
            op::TO_UNSIGNED => DType::U32,
            _ => self.dtype(),
        };
        Ok(Self::wrap(self.device(), words, dtype, dense))
    }

    pub(crate) fn word_for(&self, name: &'static str, number: f64) -> Result<u32> {
        self.dtype().word(number).ok_or_else(|| {
            let problem = format!("{} has no {number}; `cast` the tensor first", self.dtype());
            Error::invalid(name, problem)
        })
    }

    /// A dense copy, with no gradient.
    pub(crate) fn copied(&self) -> Result<Self> {
        self.apply("copy", op::COPY, [self.into()])
    }

    /// Copies it into the part of `target` that `part`, which has its shape, describes.
    pub(crate) fn copy_into(&self, target: &mut Buffer<u32>, part: Layout) -> Result<()> {
        if self.numel() == 0 {
            return Ok(());
        }
        let (params, groups) = plan(self.shape(), &[Some(self.layout), Some(part), None], [0; 3]);
        let call = op::copy_into(params, self.storage()?, target);
        self.device().enqueue(call.groups(groups))
    }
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
