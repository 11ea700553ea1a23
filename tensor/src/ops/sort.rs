//! Sorting and top-k.

use tripod::Buffer;

use crate::{Axis, Error, Result, Tensor};

tripod::kernels!(mod kernels = ["kernels/bits.wgsl", "kernels/sort.wgsl"]);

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
        let rows = self.detach().transpose(axis, -1)?.contiguous()?;
        let [_, indexes] = rows.sorted_rows(order)?;
        Self::from_buffer(self.device(), indexes, rows.shape())?.transpose(axis, -1)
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
        let indexes = self
            .argsort(axis, order)?
            .narrow(axis, 0, k)?
            .contiguous()?;
        Ok((self.gather(axis, &indexes)?, indexes))
    }

    /// Sorts the last axis of a contiguous tensor. It returns the sorted keys and their indexes.
    /// For ascending `u32`s, the keys are the values.
    pub(super) fn sorted_rows(&self, order: Order) -> Result<[Buffer<u32>; 2]> {
        let (device, length) = (self.device(), self.size(-1)? as u32);
        let pair = || Result::<_>::Ok([device.alloc(self.shape())?, device.alloc(self.shape())?]);
        let mut sorted = pair()?;
        if self.numel() == 0 {
            return Ok(sorted);
        }
        let mut params = kernels::Sort {
            length,
            tiles: length.div_ceil(kernels::TILE),
            kind: self.dtype().kind(),
            reverse: if order == Order::Descending { !0 } else { 0 },
            run: kernels::TILE,
        };
        let groups = self.numel() as u32 / length * params.tiles;
        let [keys, indexes] = sorted.each_mut().map(|it| it.view_mut().overwritten());
        device.enqueue(kernels::sort_tiles(params, self.words()?, keys, indexes).groups(groups))?;
        while params.run < length {
            let mut merged = pair()?;
            let [keys, indexes] = merged.each_mut().map(|it| it.view_mut().overwritten());
            let call = kernels::merge_runs(params, &sorted[0], &sorted[1], keys, indexes);
            device.enqueue(call.groups(groups))?;
            (sorted, params.run) = (merged, params.run * 2);
        }
        Ok(sorted)
    }
}
