//! The twin of tripod-tensor's `matmul.wgsl`.

use super::axes::Axes;
use super::product::{Matrices, Product};
use super::routines::Finish;
use super::{Twins, holds, uniform};
use crate::memory::Words;

pub(super) fn run(twins: &Twins, bindings: &[Words]) -> Option<()> {
    let &[job, left, right, result, ..] = bindings else {
        return None;
    };
    let job = uniform::<24>(job)?;
    let (batch, splits) = ([job[0], job[1], job[2]], job[3]);
    let (rows, columns, depth) = (job[4], job[5], job[6]);
    let len = holds(result, &[batch[0], batch[1], batch[2], rows, columns])?;
    if splits != 1 || depth == 0 {
        return None;
    }
    let left = operand(left, &job[8..16], batch, [rows, depth])?;
    let product = Product {
        left: Matrices {
            words: left.words,
            batch: left.batch,
            rows: left.rows,
            columns: Axes::line(depth, left.columns),
        },
        right: operand(right, &job[16..], batch, [depth, columns])?,
        result: Matrices {
            words: result,
            batch: Axes::line(left.batch.len(), rows * columns),
            rows: Axes::line(rows, columns),
            columns: 1,
        },
        columns,
        finish: Finish::default(),
    };
    product.run_split(twins, len)
}

/// The matrices that an `Operand` of the uniform describes, if they lie inside `words`.
fn operand<'a>(
    words: Words<'a>,
    operand: &[usize],
    batch: [usize; 3],
    [rows, columns]: [usize; 2],
) -> Option<Matrices<'a, usize>> {
    let &[outer, middle, inner, offset, row, column, ..] = operand else {
        return None;
    };
    let counts = batch.into_iter().chain([rows, columns]);
    let mut axes = counts.zip([outer, middle, inner, row, column]);
    let last = axes.try_fold(offset, |last, (count, stride)| {
        last.checked_add((count - 1).checked_mul(stride)?)
    })?;
    (last < words.len()).then(|| Matrices {
        words: words.skip(offset),
        batch: Axes::new(batch, [outer, middle, inner]),
        rows: Axes::line(rows, row),
        columns: column,
    })
}
