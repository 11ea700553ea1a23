//! Scans that walk each segment in order. Floats are added in `f64`, which keeps a long sum accurate.

use super::TASK_LEN;
use crate::algorithms::elements::{Kind, Operation};
use crate::algorithms::scan::Params;
use crate::{Result, host};

/// A row is scanned in blocks of this many, so that few additions wait for each other.
const BLOCK: usize = 4;
/// The columns that are scanned side by side.
const STRIP: usize = 1024;

pub fn scan(context: &host::Context<'_>, kind: Kind, operation: Operation) -> Result<()> {
    match (operation, kind) {
        (Operation::Sum, Kind::Float) => run::<f64>(context, |a, b| a + b),
        (Operation::Sum, _) => run(context, u32::wrapping_add),
        _ => run(context, |a, b| operation.extreme(kind, a, b)),
    }
}

/// What a running total is held in.
trait Total: Copy + Sync {
    fn from_word(word: u32) -> Self;
    fn to_word(self) -> u32;
}

impl Total for u32 {
    fn from_word(word: u32) -> Self {
        word
    }

    fn to_word(self) -> u32 {
        self
    }
}

impl Total for f64 {
    fn from_word(word: u32) -> Self {
        f32::from_bits(word).into()
    }

    fn to_word(self) -> u32 {
        (self as f32).to_bits()
    }
}

fn run<T: Total>(context: &host::Context<'_>, combine: impl Fn(T, T) -> T + Sync) -> Result<()> {
    let params = context.value::<Params>("params")?;
    let (input, output) = (context.input("input")?, context.output("output")?);
    let (inner, identity) = (params.inner as usize, T::from_word(params.identity));
    let matrix_len = params.len as usize * inner;
    let task_len = TASK_LEN.next_multiple_of(matrix_len);
    // An exclusive scan is the inclusive one, written one row further on.
    let skipped = params.is_exclusive as usize * inner;
    context.for_each_chunk(output, task_len, 16 * task_len as u64, |task, output| {
        let inputs = input[task * task_len..].chunks_exact(matrix_len);
        let mut totals = [identity; STRIP];
        for (input, output) in inputs.zip(output.chunks_exact_mut(matrix_len)) {
            let (first, output) = output.split_at_mut(skipped);
            first.fill(params.identity);
            let input = &input[..output.len()];
            if inner == 1 {
                scan_row(input, output, identity, &combine);
                continue;
            }
            for start in (0..inner).step_by(STRIP) {
                let totals = &mut totals[..STRIP.min(inner - start)];
                totals.fill(identity);
                for (input, output) in input
                    .chunks_exact(inner)
                    .zip(output.chunks_exact_mut(inner))
                {
                    let columns = input[start..].iter().zip(&mut output[start..]);
                    for (total, (&word, result)) in totals.iter_mut().zip(columns) {
                        *total = combine(*total, T::from_word(word));
                        *result = total.to_word();
                    }
                }
            }
        }
        Ok(())
    })
}

/// Each block starts from exactly the last result of the one before, so a sum stays monotonic.
#[inline]
fn scan_row<T: Total>(
    input: &[u32],
    output: &mut [u32],
    mut total: T,
    combine: impl Fn(T, T) -> T,
) {
    let (blocks, rest) = input.as_chunks::<BLOCK>();
    let (results, rest_results) = output.as_chunks_mut::<BLOCK>();
    for (block, results) in blocks.iter().zip(results) {
        let mut within = block.map(T::from_word);
        for at in 1..BLOCK {
            within[at] = combine(within[at - 1], within[at]);
        }
        let totals = within.map(|it| combine(total, it));
        (*results, total) = (totals.map(T::to_word), totals[BLOCK - 1]);
    }
    for (&word, result) in rest.iter().zip(rest_results) {
        total = combine(total, T::from_word(word));
        *result = total.to_word();
    }
}
