//! Reading and writing by tensors of indexes.

use tripod::algorithms;

use super::picks::{Picks, ScatterMode};
use crate::layout::Shape;
use crate::{Axis, DType, Error, Result, Tensor};

/// Indexes are `i32` or `u32`. One that is negative or too large accesses nothing, and is an error
/// at the next read.
impl Tensor {
    /// The slices of an axis at these indexes. The indexes' shape replaces that axis. With axis 0
    /// of a table, that is an embedding.
    pub fn index_select(&self, axis: impl Axis, indexes: &Self) -> Result<Self> {
        const NAME: &str = "index_select";
        let axis = self.axis(NAME, axis)?;
        let picks = Picks::of_slices(NAME, self, axis, indexes)?;
        picks.gather(self, &self.shape_with(axis, indexes.shape()))
    }

    /// The tensor with the slices of `values` added at these indexes of an axis.
    pub fn index_add(&self, axis: impl Axis, indexes: &Self, values: &Self) -> Result<Self> {
        const NAME: &str = "index_add";
        self.expect_numbers(NAME)?;
        self.common_dtype(NAME, values)?;
        let axis = self.axis(NAME, axis)?;
        let expected = self.shape_with(axis, indexes.shape());
        if values.shape() != &expected[..] {
            let rule = "the values must have the shape that `index_select` would give";
            return Err(Error::shapes(NAME, &expected, values.shape(), rule));
        }
        Picks::of_slices(NAME, self, axis, indexes)?.scatter(self, values, ScatterMode::Add)
    }

    /// An element for each index, whose other coordinates are the index's own: along axis 1 of a
    /// matrix, `result[i][j] = self[i][indexes[i][j]]`.
    pub fn gather(&self, axis: impl Axis, indexes: &Self) -> Result<Self> {
        self.gather_as("gather", self.axis("gather", axis)?, indexes)
    }

    pub(crate) fn gather_as(
        &self,
        name: &'static str,
        axis: usize,
        indexes: &Self,
    ) -> Result<Self> {
        Picks::of_elements(name, self, axis, indexes)?.gather(self, indexes.shape())
    }

    /// The tensor with each of `values` added where [`Self::gather`] would have read it. The
    /// values broadcast to the indexes' shape, and are added in order.
    pub fn scatter_add(&self, axis: impl Axis, indexes: &Self, values: &Self) -> Result<Self> {
        self.expect_numbers("scatter_add")?;
        let axis = self.axis("scatter_add", axis)?;
        self.scatter_as("scatter_add", axis, indexes, values, ScatterMode::Add)
    }

    /// The same, but a value replaces what was there. If several go to one element, the last wins.
    pub fn scatter(&self, axis: impl Axis, indexes: &Self, values: &Self) -> Result<Self> {
        let axis = self.axis("scatter", axis)?;
        self.scatter_as("scatter", axis, indexes, values, ScatterMode::Replace)
    }

    /// The row-major indexes of the elements that are not zero. It waits for the device, since the
    /// result's length depends on the values.
    pub fn nonzero(&self) -> Result<Self> {
        let (device, flags) = (self.device(), self.detach().widened()?.contiguous()?);
        let (mut indexes, mut count) = (device.alloc([self.numel()])?, device.alloc([1])?);
        // Nothing reads beyond the count, so the rest need not be zeroed.
        let (queue, output) = (device.queue(), indexes.view_mut().overwritten());
        match flags.dtype() {
            DType::F32 => algorithms::nonzero(queue, flags.elements::<f32>()?, output, &mut count),
            _ => algorithms::nonzero(queue, flags.words()?, output, &mut count),
        }?;
        let count = Self::from_buffer(device, count, [1])?.item::<u32>()?;
        Self::from_buffer(device, indexes, [self.numel()])?.narrow(0, 0, count as usize)
    }

    /// For each index, `f32` zeros along a new last axis with a 1 at that index.
    pub fn one_hot(&self, classes: usize) -> Result<Self> {
        let checked = self.addresses("one_hot", self, [1, classes, 1])?;
        let column = checked.reshape(self.shape())?.unsqueeze(-1)?;
        column
            .eq(Self::arange(self.device(), 0..classes)?)?
            .cast(DType::F32)
    }

    fn scatter_as(
        &self,
        name: &'static str,
        axis: usize,
        indexes: &Self,
        values: &Self,
        mode: ScatterMode,
    ) -> Result<Self> {
        self.common_dtype(name, values)?;
        if values.layout.broadcast(&indexes.layout).is_none() {
            let rule = "the values must broadcast to the indexes' shape";
            return Err(Error::shapes(name, indexes.shape(), values.shape(), rule));
        }
        let picks = Picks::of_elements(name, self, axis, indexes)?;
        picks.scatter(self, &values.expand(indexes.shape())?, mode)
    }

    pub(super) fn shape_with(&self, axis: usize, replacement: &[usize]) -> Shape {
        let shape = self.shape();
        [&shape[..axis], replacement, &shape[axis + 1..]]
            .concat()
            .into()
    }

    /// Checks indexes, and converts them to flat offsets into a dense array of these sizes. A bad
    /// index gives `u32::MAX`.
    pub(super) fn addresses(
        &self,
        name: &'static str,
        indexes: &Self,
        sizes: [usize; 3],
    ) -> Result<Self> {
        let picks = indexes.numel() / (sizes[0] * sizes[2]).max(1);
        Picks::new(name, self, indexes, sizes, picks)?.addresses()
    }
}
