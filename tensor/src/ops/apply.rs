//! Checks the operands of an elementwise operation, and hands it to `fusion`.

use super::operand::Input;
use crate::autocast::is_autocasting;
use crate::fusion::{Op, Operation, Source};
use crate::layout::{Layout, Shape, broadcast_shapes};
use crate::{DType, Error, Result, Tensor};

impl Tensor {
    /// One elementwise operation, with no gradient. The operands have this tensor's type and device,
    /// except for the condition of a select. `name` is for errors and profiles.
    pub(crate) fn apply<const N: usize>(
        &self,
        name: &'static str,
        op: Op,
        operands: [Input<'_>; N],
    ) -> Result<Self> {
        self.apply_to_slice(name, op, &operands, None)
    }

    /// An operation of one operand, whose result is rounded or widened to `result`.
    pub(super) fn convert(&self, op: Op, result: DType) -> Result<Self> {
        self.apply_to_slice("cast", op, &[self.into()], Some(result))
    }

    fn apply_to_slice(
        &self,
        name: &'static str,
        op: Op,
        inputs: &[Input<'_>],
        result: Option<DType>,
    ) -> Result<Self> {
        let (tensors, mut dtype) = (|| inputs.iter().filter_map(|it| it.tensor()), self.dtype());
        for (at, tensor) in tensors().enumerate() {
            if (op, at) == (Op::Select, 0) {
                self.expect_same_device(name, tensor)?;
                tensor.expect_dtype(name, DType::Bool)?;
            } else if self.common_dtype(name, tensor)? != self.dtype() {
                dtype = DType::F32;
            }
        }
        if dtype.is_packed() && op.needs_full_precision() && is_autocasting() {
            dtype = DType::F32;
        }
        let dense = match tensors().all(|it| it.shape() == self.shape()) {
            true => Layout::dense(self.shape())?,
            false => {
                let broadcast =
                    |shape: Shape, it: &Self| broadcast_shapes(name, &shape, it.shape());
                Layout::dense(&tensors().try_fold(Shape::new(), broadcast)?)?
            }
        };
        let mut operands = [Source::Number(0); 3];
        for (operand, input) in operands.iter_mut().zip(inputs) {
            *operand = match *input {
                Input::Tensor(tensor) => Source::Tensor(tensor),
                Input::Number(mut number) => {
                    if dtype.is_packed() && op.is_exact() {
                        number = dtype.number(bits_for(dtype, name, number)?);
                    }
                    Source::Number(bits_for(dtype.wide(), name, number)?)
                }
            };
        }
        let operation = Operation {
            name,
            op,
            dtype,
            result: result.unwrap_or(op.result_type(dtype)),
            operands: &operands[..inputs.len()],
        };
        operation.result(self, dense)
    }

    /// A dense copy, with no gradient.
    pub(crate) fn copied(&self) -> Result<Self> {
        self.apply("copy", Op::Copy, [self.into()])
    }
}

/// The bits of the element for a plain number.
pub(super) fn bits_for(dtype: DType, name: &'static str, number: f64) -> Result<u32> {
    dtype.bits(number).ok_or_else(|| {
        let problem = format!("{dtype} has no {number}; `cast` the tensor first");
        Error::invalid(name, problem)
    })
}
