//! Launches the elementwise kernels on strided, broadcast or constant operands.

use smallvec::SmallVec;
use tripod::Buffer;

use crate::layout::{Layout, MAX_RANK, Shape, broadcast_shapes};
use crate::{DType, Error, Result, Tensor};

tripod::kernels! {
    pub(crate) mod op = [
        "kernels/bits.wgsl",
        "kernels/walk.wgsl",
        "kernels/arithmetic.wgsl",
        "kernels/functions.wgsl",
        "kernels/elementwise.wgsl",
    ];
}

/// A shorter row would leave most of a workgroup idle.
const SHORTEST_ROW: u32 = 24;

/// The other side of an elementwise operation: a tensor of the same type, or a plain number, which
/// takes that type if it can do so without losing its fraction or overflowing.
pub trait Operand: sealed::Give {}

impl<T: sealed::Give> Operand for T {}

pub(crate) use sealed::Given;

mod sealed {
    use crate::Tensor;

    #[derive(Clone, Copy)]
    pub enum Given<'a> {
        Tensor(&'a Tensor),
        Number(f64),
    }

    pub trait Give {
        #[doc(hidden)]
        fn given(&self) -> Given<'_>;
    }

    impl Give for Tensor {
        fn given(&self) -> Given<'_> {
            Given::Tensor(self)
        }
    }

    impl Give for Given<'_> {
        fn given(&self) -> Given<'_> {
            *self
        }
    }

    impl<T: Give> Give for &T {
        fn given(&self) -> Given<'_> {
            (**self).given()
        }
    }

    impl Give for usize {
        fn given(&self) -> Given<'_> {
            Given::Number(*self as f64)
        }
    }

    macro_rules! numbers {
        ($($number:ty),*) => {$(
            impl Give for $number {
                fn given(&self) -> Given<'_> {
                    Given::Number((*self).into())
                }
            }
        )*};
    }

    numbers!(f32, f64, i32, u32, bool);
}

impl<'a> Given<'a> {
    pub(crate) fn tensor(self) -> Option<&'a Tensor> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            Self::Number(_) => None,
        }
    }

    pub(crate) fn shape(self) -> Shape {
        self.tensor().map_or(&[][..], Tensor::shape).into()
    }

    /// A copy for a gradient to use later.
    pub(crate) fn saved(self) -> Saved {
        match self {
            Self::Tensor(tensor) => Saved::Tensor(tensor.detach()),
            Self::Number(number) => Saved::Number(number),
        }
    }
}

impl<'a> From<&'a Tensor> for Given<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<f64> for Given<'_> {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

pub(crate) enum Saved {
    Tensor(Tensor),
    Number(f64),
}

impl sealed::Give for Saved {
    fn given(&self) -> Given<'_> {
        match self {
            Self::Tensor(tensor) => Given::Tensor(tensor),
            Self::Number(number) => Given::Number(*number),
        }
    }
}

impl Saved {
    pub(crate) fn get(&self) -> Given<'_> {
        sealed::Give::given(self)
    }
}

impl DType {
    /// What `kernels/bits.wgsl` calls it.
    pub(crate) fn kind(self) -> u32 {
        match self {
            Self::F32 => op::FLOAT,
            Self::I32 => op::SIGNED,
            Self::U32 | Self::Bool => op::UNSIGNED,
        }
    }
}

impl Tensor {
    /// One operation of the elementwise kernels, with no gradient. The operands have this tensor's
    /// type and device, except for the condition of a select.
    pub(crate) fn apply<const N: usize>(
        &self,
        name: &'static str,
        operation: u32,
        operands: [Given<'_>; N],
    ) -> Result<Self> {
        self.apply_to_any(name, operation, &operands)
    }

    fn apply_to_any(&self, name: &'static str, code: u32, operands: &[Given<'_>]) -> Result<Self> {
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
        // The usual case needs no broadcasting and no plan, which would be much of a small one's time.
        let is_plain = (tensors.iter().flatten()).all(|it| it.layout.is_dense_as(self.shape()))
            && tensors.iter().any(Option::is_some);
        let dense = match is_plain {
            true => Layout::dense(self.shape())?,
            false => {
                let mut shapes = tensors.iter().flatten().map(|it| it.shape());
                let shape = shapes.try_fold(Shape::new(), |a, b| broadcast_shapes(name, &a, b))?;
                Layout::dense(&shape)?
            }
        };
        for (at, operand) in operands.iter().enumerate() {
            if let Given::Number(number) = *operand {
                constants[at] = self.word_for(name, number)?;
            }
        }
        let storages = tensors.map(|it| it.unwrap_or(self).storage());
        let mut words = self.device().alloc_for(&dense)?;
        if !words.is_empty() {
            let (mut walk, groups) = match is_plain {
                true => plan_plain(words.len() as u32, tensors, constants),
                false => {
                    let layouts = tensors.map(|it| it?.layout.broadcast(&dense));
                    plan(dense.shape(), &layouts, constants)
                }
            };
            (walk.operation, walk.kind) = (code, self.dtype().kind());
            let ([a, b, c], output) = (storages, words.view_mut().overwritten());
            let call = match code < op::COSTLY {
                true => op::cheap(walk, a, b, c, output),
                false => op::costly(walk, a, b, c, output),
            };
            self.device().launch(call.groups(groups))?;
        }
        let dtype = match code {
            op::EQUAL..=op::SAME => DType::Bool,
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
    pub(crate) fn place(&self, target: &mut Buffer<u32>, part: Layout) -> Result<()> {
        if self.numel() == 0 {
            return Ok(());
        }
        let (walk, groups) = plan(self.shape(), &[Some(self.layout), Some(part), None], [0; 3]);
        let call = op::place(walk, self.storage(), target);
        self.device().launch(call.groups(groups))
    }
}

/// How to walk a shape that is not empty, and with how many workgroups.
fn plan(shape: &[usize], layouts: &[Option<Layout>; 3], constants: [u32; 3]) -> (op::Walk, u32) {
    // Axes that follow each other in every operand are merged, from the innermost out.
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
    let has_rows = axes.len() <= 1 || innermost[3] >= SHORTEST_ROW;
    let (row, located) = axes.split_at(if has_rows {
        axes.len().min(1)
    } else {
        axes.len()
    });

    let mut walk = op::Walk::default();
    for (at, layout) in layouts.iter().enumerate() {
        walk.offsets[at] = layout.as_ref().map_or(constants[at], |it| it.offset);
        walk.steps[at] = innermost[at];
        walk.forms[at] = match layout {
            None => op::CONSTANT,
            Some(_) if row.iter().all(|axis| axis[at] == 0) && count > 1 => op::REPEATED,
            Some(_) if has_rows && innermost[at] == 1 => op::RUN,
            Some(layout) if layout.is_dense() => op::RUN,
            Some(_) => op::SCATTERED,
        };
    }
    let listed = if has_rows { located } else { row };
    walk.axes[..listed.len()].copy_from_slice(listed);
    match has_rows {
        true => (walk.row_length, walk.row_axes) = (innermost[3], listed.len() as u32),
        false => (walk.row_length, walk.element_axes) = (count, listed.len() as u32),
    }
    cut_into_spans(walk, count)
}

/// The same for `count` elements of operands that are all dense, and of one shape.
#[inline]
fn plan_plain(count: u32, tensors: [Option<&Tensor>; 3], constants: [u32; 3]) -> (op::Walk, u32) {
    let mut walk = op::Walk::default();
    for (at, tensor) in tensors.iter().enumerate() {
        (walk.forms[at], walk.offsets[at]) = match tensor {
            Some(tensor) => (op::RUN, tensor.layout.offset),
            None => (op::CONSTANT, constants[at]),
        };
    }
    walk.row_length = count;
    cut_into_spans(walk, count)
}

#[inline(always)]
fn cut_into_spans(mut walk: op::Walk, count: u32) -> (op::Walk, u32) {
    // Long spans spread the cost of starting one, and short ones fill a GPU.
    walk.span = (count / 1024).clamp(256, 1024).next_multiple_of(op::WIDTH);
    walk.spans_per_row = walk.row_length.div_ceil(walk.span);
    (walk, count / walk.row_length * walk.spans_per_row)
}
