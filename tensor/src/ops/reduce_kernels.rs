//! Launches the kernels that reduce along an axis.

use crate::axes::AxisSet;
use crate::layout::{Layout, Shape};
use crate::{Axes, Result, Tensor};

tripod::kernels!(pub(super) mod op = ["kernels/bits.wgsl", "kernels/reduce.wgsl"]);

/// The most values that one invocation combines in a pass.
const CHUNK: usize = 64;
/// Shorter rows, and fewer columns, would leave most of a workgroup idle.
const MIN_ROW_LEN: usize = 32;
const MIN_COLUMNS: usize = 12;

impl Tensor {
    /// Reduces axes to length 1, with no gradient. Only a sum or a product may reduce an empty
    /// axis.
    pub(super) fn reduce_axes(
        &self,
        operation: u32,
        axes: AxisSet,
        by: Option<&Self>,
    ) -> Result<Self> {
        let mut shape = Shape::from_slice(self.shape());
        if self.numel() == 0 {
            (0..self.rank())
                .filter(|&axis| axes.has(axis))
                .for_each(|axis| shape[axis] = 1);
            let identity = self.word_for("reduce", (operation == op::PRODUCT).into())?;
            return Self::filled(self.device(), &shape, self.dtype(), identity);
        }
        let mut values = self.detach();
        let mut factors = by.map(Self::contiguous).transpose()?;
        // Adjacent axes are reduced together, from the innermost out.
        let mut end = self.rank();
        while let Some(last) = (0..end).rfind(|&axis| axes.has(axis) && shape[axis] > 1) {
            let is_kept = |&axis: &usize| !axes.has(axis) && shape[axis] > 1;
            end = (0..last).rfind(is_kept).map_or(0, |kept| kept + 1);
            let mut sizes = [&shape[..end], &shape[end..=last], &shape[last + 1..]]
                .map(|lengths| lengths.iter().product());
            while sizes[1] > 1 {
                let by_rows = sizes[2] == 1 && sizes[1] >= MIN_ROW_LEN;
                values = values.reduce_pass(operation, sizes, by_rows, factors.take().as_ref())?;
                sizes = values.dims()?;
            }
            shape[end..=last].fill(1);
        }
        match factors {
            Some(factors) => values.mul(factors.detach()),
            None => values.reshape(shape),
        }
    }

    /// The sums of `self * other`, of one shape, without storing the products. The axes are kept,
    /// and there is no gradient.
    pub(crate) fn sum_of_products(&self, other: &Self, axes: &impl Axes) -> Result<Self> {
        self.reduce_axes(op::SUM, self.axes("sum", axes)?, Some(other))
    }

    /// One result for each chunk, in the shape (outer, chunks, inner).
    fn reduce_pass(
        &self,
        operation: u32,
        sizes: [usize; 3],
        by_rows: bool,
        factors: Option<&Self>,
    ) -> Result<Self> {
        let (values, width) = (self.contiguous()?, op::WIDTH as usize);
        let mut params = self.reduce_params(sizes, if by_rows { CHUNK * width } else { CHUNK });
        params.operation = factors.map_or(operation, |_| op::DOT);
        let dense = Layout::dense(&[sizes[0], params.chunks as usize, sizes[2]])?;
        let mut words = self.device().alloc_for(&dense)?;
        let (factors, values) = (factors.unwrap_or(&values).words()?, values.words()?);
        let output = words.view_mut().overwritten();
        self.device().enqueue(if by_rows {
            op::reduce_rows(params, values, factors, output).groups(params.outputs)
        } else if sizes[2] >= MIN_COLUMNS {
            params.column_groups = params.inner.div_ceil(op::WIDTH);
            op::reduce_columns(params, values, factors, output)
                .groups(params.outputs / params.inner * params.column_groups)
        } else {
            op::reduce_columns(params, values, factors, output).over(params.outputs)
        })?;
        Ok(Self::wrap(self.device(), words, self.dtype(), dense))
    }

    fn reduce_params(&self, [outer, length, inner]: [usize; 3], chunk: usize) -> op::Params {
        let chunks = length.div_ceil(chunk);
        op::Params {
            operation: op::SUM,
            kind: self.dtype().kind(),
            length: length as u32,
            inner: inner as u32,
            chunk: chunk as u32,
            chunks: chunks as u32,
            outputs: (outer * chunks * inner) as u32,
            column_groups: 0,
        }
    }
}
