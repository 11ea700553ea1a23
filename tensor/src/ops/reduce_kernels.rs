//! Launches the kernels that reduce along axes.

use tripod::{ViewMut, Wgsl};

use super::apply::bits_for;
use crate::axes::AxisSet;
use crate::fusion::{Arguments, Cache, Expression, Grid, Signature};
use crate::layout::{Layout, Shape};
use crate::{Axes, Result, Tensor};

tripod::kernels! {
    pub(super) mod op = ["kernels/bits.wgsl", "kernels/reduce.wgsl", "kernels/reduce_dense.wgsl"];
}

/// The most values that one invocation combines in a pass.
const CHUNK: usize = 64;
/// The values of a long column that a workgroup combines, twice as many for each invocation.
const LONG_CHUNK: usize = 2 * CHUNK * op::HEIGHT as usize;
/// Shorter rows, and fewer columns, would leave most of a workgroup idle.
const MIN_ROW_LEN: usize = 32;
const MIN_COLUMNS: usize = 12;

/// The entry points of `reduce.wgsl`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    Rows,
    Columns,
    LongColumns,
    FewColumns,
}

/// One pass over the middle of (outer, length, inner). The order of its sums follows from those
/// sizes alone, whatever is fused into it.
struct Pass {
    operation: u32,
    form: Form,
    params: op::Pass,
    /// Those of the coordinates that `value` takes.
    extents: [u32; 3],
    groups: u32,
}

impl Tensor {
    /// Reduces axes of 32-bit elements to length 1, with no gradient. Only a sum or a product may reduce an empty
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
            let identity = bits_for(self.dtype(), "reduce", (operation == op::PRODUCT).into())?;
            return Self::filled(self.device(), &shape, self.dtype(), identity);
        }
        let (mut values, mut factors) = (self.detach(), by.map(Self::detach));
        // Adjacent axes are reduced together, from the innermost out.
        let mut end = self.rank();
        while let Some(last) = (0..end).rfind(|&axis| axes.has(axis) && shape[axis] > 1) {
            let is_kept = |&axis: &usize| !axes.has(axis) && shape[axis] > 1;
            end = (0..last).rfind(is_kept).map_or(0, |kept| kept + 1);
            let mut sizes = [&shape[..end], &shape[end..=last], &shape[last + 1..]]
                .map(|lengths| lengths.iter().product());
            while sizes[1] > 1 {
                values = Pass::new(operation, sizes).run(values, factors.take())?;
                sizes = values.dims()?;
            }
            shape[end..=last].fill(1);
        }
        match factors {
            Some(factors) => values.mul(factors),
            None => values.reshape(shape),
        }
    }

    /// The sums of `self * other`, which are `f32`s of one shape, without storing the products. The
    /// axes are kept, and there is no gradient.
    pub(crate) fn sum_of_products(&self, other: &Self, axes: &impl Axes) -> Result<Self> {
        self.reduce_axes(op::SUM, self.axes("sum", axes)?, Some(other))
    }
}

impl Pass {
    fn new(operation: u32, [outer, length, inner]: [usize; 3]) -> Self {
        let (form, chunk, extents) = match inner {
            1 if length >= MIN_ROW_LEN => {
                (Form::Rows, CHUNK * op::WIDTH as usize, [length, outer, 1])
            }
            MIN_COLUMNS.. if length > CHUNK => {
                (Form::LongColumns, LONG_CHUNK, [inner, length, outer])
            }
            MIN_COLUMNS.. => (Form::Columns, CHUNK, [inner, length, outer]),
            _ => (Form::FewColumns, CHUNK, [inner, length, outer]),
        };
        let chunks = length.div_ceil(chunk);
        let params = op::Pass {
            length: length as u32,
            inner: inner as u32,
            chunk: chunk as u32,
            chunks: chunks as u32,
            outputs: (outer * chunks * inner) as u32,
            column_groups: (inner as u32).div_ceil(op::WIDTH),
        };
        let groups = match form {
            Form::FewColumns => params.outputs.div_ceil(op::WIDTH),
            _ => params.outputs / params.inner * params.column_groups,
        };
        let extents = extents.map(|it| it as u32);
        Self {
            operation,
            form,
            params,
            extents,
            groups,
        }
    }

    /// One result for each chunk, in the shape (outer, chunks, inner).
    fn run(&self, mut values: Tensor, mut factors: Option<Tensor>) -> Result<Tensor> {
        let op::Pass {
            outputs,
            chunks,
            inner,
            ..
        } = self.params;
        let dense =
            Layout::dense(&[outputs / chunks / inner, chunks, inner].map(|it| it as usize))?;
        let device = &values.device().clone();
        let generates = device.generates_kernels()?;
        if let Some(factors) = factors.take_if(|_| generates) {
            values = values.mul(factors)?;
        }
        let mut words = device.alloc_for(&dense)?;
        if !(generates && self.run_fused(&values, words.view_mut().overwritten())?) {
            self.run_dense(&values, factors, words.view_mut().overwritten())?;
        }
        Ok(Tensor::wrap(device, words, values.dtype(), dense))
    }

    /// Reads the values through their pending work and their strides, if that pays.
    fn run_fused(&self, values: &Tensor, output: ViewMut<'_, u32>) -> Result<bool> {
        static KERNELS: Cache<Fused> = Cache::new();
        let expression = Expression::of_tensor(values)?;
        if expression.is_only_a_load() && values.is_contiguous() {
            return Ok(false);
        }
        // A transposed input is faster through a tiled copy.
        let pays = |(it, _): &(Signature, _)| self.form == Form::FewColumns || it.is_coalesced();
        let grid = Grid::dense(self.extents);
        let Some((signature, arguments)) =
            Arguments::to_reduce(values.device(), &expression, &grid).filter(pays)
        else {
            return Ok(false);
        };
        let fused = Fused {
            signature,
            form: self.form,
            operation: self.operation,
            kind: values.dtype().kind(),
        };
        let kernel = KERNELS.get(values.device(), &fused, || fused.source())?;
        let mut call = kernel
            .call()
            .value("sizes", self.params)
            .bind("output", output);
        arguments.push_to(&mut call)?;
        values.device().enqueue(call.groups(self.groups))?;
        Ok(true)
    }

    fn run_dense(
        &self,
        values: &Tensor,
        factors: Option<Tensor>,
        output: ViewMut<'_, u32>,
    ) -> Result<()> {
        let [x, y, _] = self.extents;
        let dense = op::Dense::new(
            self.operation,
            values.dtype().kind(),
            [x, x * y],
            factors.is_some().into(),
        );
        let values = values.contiguous()?;
        let factors = factors.as_ref().unwrap_or(&values).contiguous()?;
        let launch = match self.form {
            Form::Rows => op::reduce_rows,
            Form::Columns => op::reduce_columns,
            Form::LongColumns => op::reduce_long_columns,
            Form::FewColumns => op::reduce_few_columns,
        };
        let call = launch(
            self.params,
            output,
            dense,
            values.words()?,
            factors.words()?,
        );
        values.device().enqueue(call.groups(self.groups))
    }
}

/// A generated kernel that reduces an expression.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Fused {
    signature: Signature,
    form: Form,
    operation: u32,
    kind: u32,
}

impl Fused {
    fn source(&self) -> Wgsl {
        let Self {
            operation, kind, ..
        } = *self;
        let name = self.signature.name(match operation {
            op::SUM => "sum_of",
            op::PRODUCT => "prod_of",
            op::MAXIMUM => "max_of",
            _ => "min_of",
        });
        let entry = match self.form {
            Form::Rows => "reduce_rows",
            Form::Columns => "reduce_columns",
            Form::LongColumns => "reduce_long_columns",
            Form::FewColumns => "reduce_few_columns",
        };
        let main = include_str!("../../kernels/reduce.wgsl").replace(entry, &name)
            + &format!("fn operation() -> u32 {{ return {operation}u; }}\n")
            + &format!("fn kind() -> u32 {{ return {kind}u; }}");
        self.signature.source(&main).entry(&name)
    }
}
