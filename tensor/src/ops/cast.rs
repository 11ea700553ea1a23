//! Conversions between types of element.

use std::cmp::Reverse;

use crate::fusion::Op;
use crate::layout::Shape;
use crate::{DType, Result, Tensor};

impl Tensor {
    /// The elements as another type, as Rust's `as` gives them. Whatever is not zero is `true`.
    /// A gradient passes between types of float.
    pub fn cast(&self, dtype: DType) -> Result<Self> {
        let from = self.dtype();
        match (from.wide(), dtype) {
            _ if from == dtype => Ok(self.clone()),
            (_, DType::Bool) => self.ne(0),
            (DType::F32, DType::I32) => self.convert(Op::ToSigned, dtype),
            (DType::F32, DType::U32) => self.convert(Op::ToUnsigned, dtype),
            (DType::F32, DType::U8) => self.cast(DType::U32)?.minimum(u8::MAX)?.cast(dtype),
            (DType::F32, _) => {
                // The backward pass gives each gradient its tensor's type.
                let result = self.convert(Op::Copy, dtype)?;
                Ok(result.with_unary_gradient(self, |grad| Ok(grad.clone())))
            }
            _ if dtype.is_float() => self.convert(Op::ToFloat, dtype),
            _ if from.is_packed() || dtype.is_packed() => self.convert(Op::Copy, dtype),
            _ => Ok(self.reinterpreted(dtype)),
        }
    }

    /// A cast with no work pending, which would keep the old elements alive.
    pub(crate) fn cast_now(self, dtype: DType) -> Result<Self> {
        if self.dtype() == dtype {
            return Ok(self);
        }
        let result = self.cast(dtype)?;
        result.evaluate()?;
        Ok(result)
    }

    /// A cast of floats after which a transposed matrix is still transposed in memory.
    pub(crate) fn cast_keeping_strides(&self, dtype: DType) -> Result<Self> {
        self.cast_in_memory_order(dtype, |run| run.cast(dtype))
    }

    pub(crate) fn cast_in_memory_order(
        &self,
        dtype: DType,
        cast: impl FnOnce(&Self) -> Result<Self>,
    ) -> Result<Self> {
        if self.dtype() == dtype {
            return Ok(self.clone());
        }
        let mut order = Shape::from_iter(0..self.rank());
        order.sort_by_key(|&axis| Reverse(self.layout.strides[axis]));
        let (run, mut layout) = (self.layout.select_axes(order), self.layout);
        if !run.is_dense() {
            return self.cast(dtype);
        }
        layout.offset = 0;
        let result = cast(&self.with_layout(run))?.with_layout(layout);
        Ok(result.with_unary_gradient(self, |grad| Ok(grad.clone())))
    }

    /// A packed type's elements in 32 bits.
    pub(crate) fn widened(&self) -> Result<Self> {
        self.cast(self.dtype().wide())
    }

    /// Runs `operation` on the elements in 32 bits, and rounds its result to this tensor's type.
    pub(crate) fn in_32_bits(&self, operation: impl FnOnce(&Self) -> Result<Self>) -> Result<Self> {
        match self.dtype().is_packed() {
            true => operation(&self.widened()?)?.cast(self.dtype()),
            false => operation(self),
        }
    }
}
