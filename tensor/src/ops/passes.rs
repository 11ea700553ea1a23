//! Launches the kernels that reduce and scan along an axis.

use crate::axes::AxisSet;
use crate::layout::{Layout, Shape};
use crate::{Axes, Axis, Result, Tensor};

tripod::kernels!(pub(super) mod op = ["kernels/bits.wgsl", "kernels/reduce.wgsl"]);

/// The most values that one invocation combines in a pass.
const CHUNK: usize = 64;
/// Shorter rows, and fewer columns, would leave most of a workgroup idle.
const SHORTEST_ROW: usize = 32;
const FEWEST_COLUMNS: usize = 12;

impl Tensor {
    /// Reduces axes to length 1, with no gradient. Only a sum or a product may be of nothing.
    pub(super) fn folded(&self, operation: u32, axes: AxisSet, by: Option<&Self>) -> Result<Self> {
        let mut shape = Shape::from_slice(self.shape());
        if self.numel() == 0 {
            (0..self.rank())
                .filter(|&axis| axes.has(axis))
                .for_each(|axis| shape[axis] = 1);
            let neutral = self.word_for("reduce", (operation == op::PRODUCT).into())?;
            return Self::filled(self.device(), &shape, self.dtype(), neutral);
        }
        let mut values = self.detach();
        let mut factors = by.map(Self::contiguous).transpose()?;
        // Neighbouring axes go together, from the innermost out.
        let mut end = self.rank();
        while let Some(last) = (0..end).rfind(|&axis| axes.has(axis) && shape[axis] > 1) {
            let is_kept = |&axis: &usize| !axes.has(axis) && shape[axis] > 1;
            end = (0..last).rfind(is_kept).map_or(0, |kept| kept + 1);
            let mut sizes = [&shape[..end], &shape[end..=last], &shape[last + 1..]]
                .map(|lengths| lengths.iter().product());
            while sizes[1] > 1 {
                let by_rows = sizes[2] == 1 && sizes[1] >= SHORTEST_ROW;
                values = values.pass(operation, sizes, by_rows, factors.take().as_ref())?;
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
        self.folded(op::SUM, self.axes("sum", axes)?, Some(other))
    }

    /// One result for each chunk, in the shape (outer, chunks, inner).
    fn pass(
        &self,
        operation: u32,
        sizes: [usize; 3],
        by_rows: bool,
        factors: Option<&Self>,
    ) -> Result<Self> {
        let (values, width) = (self.contiguous()?, op::WIDTH as usize);
        let mut job = self.job(sizes, if by_rows { CHUNK * width } else { CHUNK });
        job.operation = factors.map_or(operation, |_| op::DOT);
        let dense = Layout::dense(&[sizes[0], job.chunks as usize, sizes[2]])?;
        let mut words = self.device().alloc_for(&dense)?;
        let (factors, values) = (factors.unwrap_or(&values).words()?, values.words()?);
        let output = words.view_mut().overwritten();
        self.device().launch(if by_rows {
            op::rows(job, values, factors, output).groups(job.outputs)
        } else if sizes[2] >= FEWEST_COLUMNS {
            job.across = job.inner.div_ceil(op::WIDTH);
            op::columns(job, values, factors, output).groups(job.outputs / job.inner * job.across)
        } else {
            op::columns(job, values, factors, output).over(job.outputs)
        })?;
        Ok(Self::wrap(self.device(), words, self.dtype(), dense))
    }

    fn job(&self, [outer, length, inner]: [usize; 3], chunk: usize) -> op::Pass {
        let chunks = length.div_ceil(chunk);
        op::Pass {
            operation: op::SUM,
            kind: self.dtype().kind(),
            length: length as u32,
            inner: inner as u32,
            chunk: chunk as u32,
            chunks: chunks as u32,
            outputs: (outer * chunks * inner) as u32,
            across: 0,
        }
    }

    /// The running sum along an axis. `bool`s are counted as `u32`s.
    pub fn cumsum(&self, axis: impl Axis) -> Result<Self> {
        let axis = self.axis("cumsum", axis)?;
        let result = self.countable().contiguous()?.running_sums(axis)?;
        Ok(result.with_unary_gradient(self, move |grad| grad.flip(axis)?.cumsum(axis)?.flip(axis)))
    }

    fn running_sums(&self, axis: usize) -> Result<Self> {
        let (sizes, dense) = (self.layout.around(axis), Layout::dense(self.shape())?);
        let job = self.job(sizes, CHUNK);
        let before = match job.chunks > 1 && job.outputs > 0 {
            true => &self.pass(op::SUM, sizes, false, None)?.running_sums(1)?,
            false => self,
        };
        let mut words = self.device().alloc_for(&dense)?;
        let output = words.view_mut().overwritten();
        let call = op::running_sums(job, self.words()?, before.words()?, output);
        self.device().launch(call.over(job.outputs))?;
        Ok(Self::wrap(self.device(), words, self.dtype(), dense))
    }
}
