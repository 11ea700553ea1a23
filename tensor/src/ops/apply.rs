//! Checks the operands of an elementwise operation, and hands it to `fusion`.

use super::operand::Input;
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
        self.apply_to_slice(name, op, &operands)
    }

    fn apply_to_slice(&self, name: &'static str, op: Op, inputs: &[Input<'_>]) -> Result<Self> {
        let tensors = || inputs.iter().filter_map(|it| it.tensor());
        for (at, tensor) in tensors().enumerate() {
            self.expect_same_device(name, tensor)?;
            match (op, at) {
                (Op::Select, 0) => tensor.expect_dtype(name, DType::Bool)?,
                _ => tensor.expect_dtype(name, self.dtype())?,
            }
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
                Input::Number(number) => Source::Number(self.word_for(name, number)?),
            };
        }
        let operation = Operation {
            name,
            op,
            dtype: self.dtype(),
            operands: &operands[..inputs.len()],
        };
        operation.result(self, dense)
    }

    pub(crate) fn word_for(&self, name: &'static str, number: f64) -> Result<u32> {
        self.dtype().word(number).ok_or_else(|| {
            let problem = format!("{} has no {number}; `cast` the tensor first", self.dtype());
            Error::invalid(name, problem)
        })
    }

    /// A dense copy, with no gradient.
    pub(crate) fn copied(&self) -> Result<Self> {
        self.apply("copy", Op::Copy, [self.into()])
    }
}
