//! Running sums.
use crate::layout::Layout;
use crate::{Axis, Result, Tensor};
tripod::kernels!(mod op = "kernels/scan.wgsl");
const CHUNK: usize = 64;
const MIN_COLUMNS: usize = 12;
impl Tensor {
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

    /// The running sum along an axis. `bool`s are counted as `u32`s.
    pub fn cumsum(&self, axis: impl Axis) -> Result<Self> {
        let axis = self.axis("cumsum", axis)?;
        let result = self.bools_as_u32().contiguous()?.scan(axis)?;
        Ok(result.with_unary_gradient(self, move |grad| grad.flip(axis)?.cumsum(axis)?.flip(axis)))
    }

    fn scan(&self, axis: usize) -> Result<Self> {
        let (sizes, dense) = (self.layout.around(axis), Layout::dense(self.shape())?);
        let params = self.reduce_params(sizes, CHUNK);
        let before = match params.chunks > 1 && params.outputs > 0 {
            true => &self.reduce_pass(op::SUM, sizes, false, None)?.scan(1)?,
            false => self,
        };
        let mut words = self.device().alloc_for(&dense)?;
        let output = words.view_mut().overwritten();
        let call = op::scan(params, self.words()?, before.words()?, output);
        self.device().enqueue(call.over(params.outputs))?;
        Ok(Self::wrap(self.device(), words, self.dtype(), dense))
    }
}
