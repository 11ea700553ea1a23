//! The host routine of `matmul.wgsl`.

use tripod::Result;
use tripod::host::Context;

use super::Host;
use super::axes::Axes;
use super::gemm::{Matrices, Product};
use super::microkernels::Epilogue;
use super::words::Words;
use crate::ops::product::matmul::{Matmul, Operand};

/// No size may be zero, and no stride negative.
pub(in crate::ops) fn run(context: &Context) -> Result<()> {
    let params: Matmul = context.value("params")?;
    let [rows, columns, depth] = [params.rows, params.columns, params.depth].map(|it| it as usize);
    let batch = params.batch.map(|it| it as usize);
    Host::with(context, |host| {
        let left = operand(host.input("left_values")?, params.left, batch, rows);
        let product = Product {
            left: Matrices {
                words: left.words,
                batch: left.batch,
                rows: left.rows,
                columns: Axes::line(depth, left.columns),
            },
            right: operand(host.input("right_values")?, params.right, batch, depth),
            result: Matrices {
                words: host.output("result")?,
                batch: Axes::line(left.batch.len(), rows * columns),
                rows: Axes::line(rows, columns),
                columns: 1,
            },
            columns,
            epilogue: Epilogue::default(),
        };
        product.run_split_k(host, left.batch.len() * rows * columns)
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
