//! Running sums.

use tripod::algorithms::{self, Number, Operation, Segments};

use crate::layout::Layout;
use crate::{Axis, DType, Result, Tensor};

impl Tensor {
    /// The running sum along an axis. `bool`s and `u8`s are counted as `u32`s.
    ///
    /// Despite rounding, it never falls at an element that is not negative, and never moves at a zero.
    pub fn cumsum(&self, axis: impl Axis) -> Result<Self> {
        let axis = self.axis("cumsum", axis)?;
        let sums = match self.dtype() {
            DType::F16 | DType::BF16 => return self.in_full_precision(|x| x.cumsum(axis)),
            DType::U8 => return self.widened()?.cumsum(axis),
            DType::F32 => self.running_sums::<f32>(axis, DType::F32),
            DType::I32 => self.running_sums::<i32>(axis, DType::I32),
            DType::U32 | DType::Bool => self.running_sums::<u32>(axis, DType::U32),
        }?;
        Ok(sums.with_unary_gradient(self, move |grad| grad.flip(axis)?.cumsum(axis)?.flip(axis)))
    }

    fn running_sums<T: Number>(&self, axis: usize, dtype: DType) -> Result<Self> {
        let (device, input) = (self.device(), self.contiguous()?);
        let dense = Layout::dense(self.shape())?;
        let mut sums = device.alloc_for::<T>(&dense)?;
        let segments = Segments::MiddleAxis(self.layout.around(axis));
        let input = input.words()?.cast()?;
        algorithms::scan(device.queue(), Operation::Sum, segments, input, &mut sums)?;
        Ok(Self::wrap(device, sums.cast()?, dtype, dense))
    }
}
