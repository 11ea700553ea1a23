//! Sorting and top-k.

use tripod::algorithms::{self, Number, Segments};

use super::picks::Picks;
use crate::layout::Layout;
use crate::{Axis, DType, Error, Result, Tensor};

/// Which elements come first. NaN counts as the largest, and the sort is stable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The smallest.
    Ascending,
    /// The largest.
    Descending,
}

impl Tensor {
    /// The indexes along an axis that put it in order.
    pub fn argsort(&self, axis: impl Axis, order: Order) -> Result<Self> {
        let axis = self.axis("argsort", axis)?;
        let rows = self.detach().transpose(axis, -1)?;
        let (_, indexes) = rows.top_of_rows(self.shape()[axis], order)?;
        indexes.transpose(axis, -1)
    }

    /// The elements in order along an axis, and the indexes that they had.
    pub fn sort(&self, axis: impl Axis, order: Order) -> Result<(Self, Self)> {
        self.topk(self.shape()[self.axis("sort", axis)?], axis, order)
    }

    /// The first `k` of what [`Self::sort`] gives.
    pub fn topk(&self, k: usize, axis: impl Axis, order: Order) -> Result<(Self, Self)> {
        let axis = self.axis("topk", axis)?;
        if k > self.shape()[axis] {
            let problem = format!(
                "k is {k}, more than axis {axis} of shape {:?}",
                self.shape()
            );
            return Err(Error::invalid("topk", problem));
        }
        let (values, indexes) = self.transpose(axis, -1)?.top_of_rows(k, order)?;
        let restored = |rows: Self| rows.transpose(axis, -1)?.contiguous();
        Ok((restored(values)?, restored(indexes)?))
    }

    /// [`Self::topk`] along the last axis.
    fn top_of_rows(&self, k: usize, order: Order) -> Result<(Self, Self)> {
        let (values, indexes) = match self.dtype() {
            DType::F16 | DType::BF16 | DType::U8 => {
                let (values, indexes) = self.widened()?.top_of_rows(k, order)?;
                return Ok((values.cast(self.dtype())?, indexes));
            }
            DType::F32 => self.top_of_rows_as::<f32>(k, order),
            DType::I32 => self.top_of_rows_as::<i32>(k, order),
            DType::U32 | DType::Bool => self.top_of_rows_as::<u32>(k, order),
        }?;
        let picks = Picks::of_elements("topk", self, self.rank() - 1, &indexes)?;
        Ok((picks.with_gradient(values, self), indexes))
    }

    fn top_of_rows_as<T: Number>(&self, k: usize, order: Order) -> Result<(Self, Self)> {
        let (device, keys, last) = (self.device(), self.contiguous()?, self.rank() - 1);
        let [rows, len, _] = self.layout.around(last);
        let dense = Layout::dense(&self.shape_with(last, &[k]))?;
        let (mut values, mut indexes) = (device.alloc_for(&dense)?, device.alloc_for(&dense)?);
        let order = match order {
            Order::Ascending => algorithms::Order::Ascending,
            Order::Descending => algorithms::Order::Descending,
        };
        let (rows, keys) = (Segments::Rows([rows, len]), keys.words()?.cast::<T>()?);
        algorithms::top_k(
            device.queue(),
            order,
            rows,
            k,
            keys,
            &mut values,
            &mut indexes,
        )?;
        Ok((
            Self::wrap(device, values.cast()?, self.dtype(), dense),
            Self::wrap(device, indexes, DType::U32, dense),
        ))
    }
}
