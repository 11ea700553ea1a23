//! The host routines of `matmul.wgsl`. No size may be zero, and no stride negative. The operands have
//! any one type of float, and the result has `f32`s.

use tripod::Result;
use tripod::host::Context;

use super::axes::Axes;
use super::gemm::{Channels, Matrices, Product};
use super::microkernels::{Epilogue, MAX_ROWS};
use super::words::Words;
use super::{Host, gemv};
use crate::DType;
use crate::ops::product::matmul::{Matmul, Operand};

pub(in crate::ops) fn gemm(context: &Context, dtype: DType) -> Result<()> {
    with_product(context, dtype, |host, product, len| {
        product.run_split_k(host, len)
    })
}

/// Runs a launch whose params passed `suits_gemv`.
pub(in crate::ops) fn gemv(context: &Context, dtype: DType) -> Result<()> {
    with_product(context, dtype, gemv::run)
}

/// Whether there are few rows, and the right operand has a side that fills vectors.
pub(in crate::ops) fn suits_gemv(params: &Matmul) -> bool {
    let strides = [params.right.row, params.right.column].map(|it| it as usize);
    let lens = [params.depth, params.columns].map(|it| it as usize);
    params.rows as usize <= MAX_ROWS && gemv::Side::adjacent(lens, strides).is_some()
}

/// Calls `run` with a launch's product, and the length of its result.
fn with_product(
    context: &Context,
    dtype: DType,
    run: impl FnOnce(&Host, Product, usize) -> Result<()>,
) -> Result<()> {
    let params: Matmul = context.value("params")?;
    let [rows, columns, depth] = [params.rows, params.columns, params.depth].map(|it| it as usize);
    let batch = params.batch.map(|it| it as usize);
    let input = |name| context.input(name).map(|it| Words::of_type(it, dtype));
    Host::with(context, |host| {
        let left = operand(input("left_values")?, params.left, batch, rows);
        let product = Product {
            left: Matrices {
                words: left.words,
                batch: left.batch,
                rows: left.rows,
                columns: Axes::line(depth, left.columns),
            },
            right: operand(input("right_values")?, params.right, batch, depth),
            result: Matrices {
                words: host.output("result")?,
                batch: Axes::line(left.batch.len(), rows * columns),
                rows: Axes::line(rows, params.result[0] as usize),
                columns: params.result[1] as usize,
            },
            columns,
            epilogue: Epilogue::default(),
            channels: Channels::Columns,
        };
        run(host, product, left.batch.len() * rows * columns)
    })
}

fn operand(words: Words, operand: Operand, batch: [usize; 3], rows: usize) -> Matrices<usize> {
    Matrices {
        words: words.skip(operand.offset as usize),
        batch: Axes::new(batch, operand.batch.map(|it| it as usize)),
        rows: Axes::line(rows, operand.row as usize),
        columns: operand.column as usize,
    }
}
