//! Reading and writing by tensors of indexes.

use crate::layout::{Layout, Shape};
use crate::{Axis, DType, Error, Order, Result, Tensor};

tripod::kernels! {
    mod kernels = ["kernels/bits.wgsl", "kernels/fault.wgsl", "kernels/index.wgsl"];
}

/// Fewer columns would leave most of a workgroup idle.
const MIN_COLUMNS: usize = 12;

/// How a scattered value combines with the element that is already there.
#[derive(Clone, Copy, PartialEq)]
enum ScatterMode {
    Add,
    Replace,
}

/// Indexes are `i32` or `u32`. One that is negative or too large accesses nothing, and is an error
/// at the next read.
impl Tensor {
    /// The slices of an axis at these indexes. The indexes' shape replaces that axis. With axis 0
    /// of a table, that is an embedding.
    pub fn index_select(&self, axis: impl Axis, indexes: &Self) -> Result<Self> {
        const NAME: &str = "index_select";
        let axis = self.axis(NAME, axis)?;
        let sizes = self.layout.around(axis);
        let addresses = self.addresses(NAME, indexes, [1, sizes[1], 1])?;
        let gathered = self.reshape(sizes)?.gather_at(&addresses)?;
        gathered.reshape(self.shape_with(axis, indexes.shape()))
    }

    /// The tensor with the slices of `values` added at these indexes of an axis.
    pub fn index_add(&self, axis: impl Axis, indexes: &Self, values: &Self) -> Result<Self> {
        const NAME: &str = "index_add";
        self.expect_numbers(NAME)?;
        self.expect_alike(NAME, values)?;
        let axis = self.axis(NAME, axis)?;
        let expected = self.shape_with(axis, indexes.shape());
        if values.shape() != &expected[..] {
            let rule = "the values must have the shape that `index_select` would give";
            return Err(Error::shapes(NAME, &expected, values.shape(), rule));
        }
        let [outer, length, inner] = self.layout.around(axis);
        let addresses = self.addresses(NAME, indexes, [1, length, 1])?;
        let values = values.reshape([outer, indexes.numel(), inner])?;
        let whole = self.reshape([outer, length, inner])?;
        whole
            .scatter_at(&addresses, &values, ScatterMode::Add)?
            .reshape(self.shape())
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
        let addresses = self.element_addresses(name, axis, indexes)?;
        let gathered = self.reshape([1, self.numel(), 1])?.gather_at(&addresses)?;
        gathered.reshape(indexes.shape())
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
        let is_set = self.cast(DType::Bool)?.flatten(0)?;
        let count = is_set.sum(..)?.item::<u32>()?;
        is_set
            .argsort(0, Order::Descending)?
            .narrow(0, 0, count as usize)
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
        self.expect_alike(name, values)?;
        if values.layout.broadcast(&indexes.layout).is_none() {
            let rule = "the values must broadcast to the indexes' shape";
            return Err(Error::shapes(name, indexes.shape(), values.shape(), rule));
        }
        let addresses = self.element_addresses(name, axis, indexes)?;
        let values = values
            .expand(indexes.shape())?
            .reshape([1, indexes.numel(), 1])?;
        let whole = self.reshape([1, self.numel(), 1])?;
        whole
            .scatter_at(&addresses, &values, mode)?
            .reshape(self.shape())
    }

    fn shape_with(&self, axis: usize, replacement: &[usize]) -> Shape {
        let shape = self.shape();
        [&shape[..axis], replacement, &shape[axis + 1..]]
            .concat()
            .into()
    }

    fn element_addresses(&self, name: &'static str, axis: usize, indexes: &Self) -> Result<Self> {
        let (own, theirs) = (self.shape(), indexes.shape());
        if own.len() != theirs.len() || (0..own.len()).any(|at| at != axis && own[at] != theirs[at])
        {
            return Err(Error::shapes(
                name,
                own,
                theirs,
                "only the indexed axis may differ",
            ));
        }
        self.addresses(name, indexes, self.layout.around(axis))
    }

    /// Checks indexes, and converts them to flat offsets into a dense array of these sizes.
    pub(super) fn addresses(
        &self,
        name: &'static str,
        indexes: &Self,
        sizes: [usize; 3],
    ) -> Result<Self> {
        self.expect_same_device(name, indexes)?;
        indexes.expect_integers(name)?;
        Layout::dense(&sizes)?;
        let (device, count, dense) = (self.device(), indexes.numel(), indexes.contiguous()?);
        let params = self.index_params(sizes, count / (sizes[0] * sizes[2]).max(1), count);
        let mut addresses = device.alloc([count])?;
        device.with_status(name, indexes, |status, operation_id| {
            let output = addresses.view_mut().overwritten();
            device.enqueue(
                kernels::addresses(params, dense.words()?, output, status, operation_id)
                    .over(count),
            )
        })?;
        Self::from_buffer(device, addresses, [count])
    }

    /// Gathers from (outer, length, inner) to (outer, addresses, inner).
    fn gather_at(&self, addresses: &Self) -> Result<Self> {
        let sizes @ [outer, _, inner] = self.dims()?;
        let dense = Layout::dense(&[outer, addresses.numel(), inner])?;
        let mut words = self.device().alloc_for(&dense)?;
        if self.numel() > 0 {
            let params = self.index_params(sizes, addresses.numel(), dense.numel());
            let (values, output) = (self.contiguous()?, words.view_mut().overwritten());
            let call = kernels::gather(params, addresses.words()?, values.words()?, output);
            self.device().enqueue(call.groups(groups(&params)))?;
        }
        let (result, addresses) = (
            Self::wrap(self.device(), words, self.dtype(), dense),
            addresses.clone(),
        );
        Ok(result.with_unary_gradient(self, move |grad| {
            Self::zeros(grad.device(), sizes)?.scatter_at(&addresses, grad, ScatterMode::Add)
        }))
    }

    /// Scatters into (outer, length, inner), which is also the backward pass of `gather_at`.
    /// Sorting the addresses groups each element's values, so it needs no atomics.
    fn scatter_at(&self, addresses: &Self, values: &Self, mode: ScatterMode) -> Result<Self> {
        let (sizes, dense) = (self.dims()?, Layout::dense(self.shape())?);
        let mut result = self.detach();
        if self.numel() > 0 && values.numel() > 0 {
            let mut params = self.index_params(sizes, addresses.numel(), self.numel());
            params.replaces = (mode == ScatterMode::Replace).into();
            let [sorted, sources] = addresses.sorted_rows(Order::Ascending)?;
            let (initial, values) = (self.contiguous()?, values.contiguous()?);
            let mut words = self.device().alloc_for(&dense)?;
            let output = words.view_mut().overwritten();
            let (values, initial) = (values.words()?, initial.words()?);
            let call = kernels::scatter(params, &sorted, &sources, values, initial, output);
            self.device().enqueue(call.groups(groups(&params)))?;
            result = Self::wrap(self.device(), words, self.dtype(), dense);
        }
        let addresses = addresses.clone();
        Ok(result.with_gradient([self, values], move |grad, _| {
            let of_values = grad.gather_at(&addresses)?;
            if mode == ScatterMode::Add {
                return Ok([Some(grad.clone()), Some(of_values)]);
            }
            // Only the last value written to an element gets that element's gradient.
            let numbers =
                Self::arange(grad.device(), 0..of_values.numel())?.reshape(of_values.shape())?;
            let untouched = Self::full(grad.device(), sizes, u32::MAX)?;
            let last_writer = untouched.scatter_at(&addresses, &numbers, mode)?;
            Ok([
                Some(last_writer.eq(u32::MAX)?.where_cond(grad, 0)?),
                Some(
                    last_writer
                        .gather_at(&addresses)?
                        .eq(&numbers)?
                        .where_cond(&of_values, 0)?,
                ),
            ])
        }))
    }

    fn index_params(
        &self,
        [_, length, inner]: [usize; 3],
        picks: usize,
        outputs: usize,
    ) -> kernels::Params {
        let column_groups = (inner as u32).div_ceil(kernels::WIDTH);
        kernels::Params {
            length: length as u32,
            picks: picks as u32,
            inner: inner as u32,
            outputs: outputs as u32,
            column_groups: if inner >= MIN_COLUMNS {
                column_groups
            } else {
                0
            },
            kind: self.dtype().kind(),
            replaces: 0,
        }
    }
}

fn groups(params: &kernels::Params) -> u32 {
    match params.column_groups {
        0 => params.outputs.div_ceil(kernels::WIDTH),
        column_groups => params.outputs / params.inner * column_groups,
    }
}
