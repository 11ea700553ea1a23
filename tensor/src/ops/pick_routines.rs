//! The host routines for gathers and scatters. A thread that writes values one by one keeps them in
//! order with no sort, however many picks there are.

use std::collections::BTreeMap;
use std::slice;
use std::sync::{LazyLock, OnceLock};

use tripod::{Kernel, Result, host};

use super::picks::kernels::{Params, SUM_BLOCK, gather_slices, scatter_in_order};

/// A task moves at least about this many values.
const TASK_LEN: usize = 8192;
/// Narrower slices cost less to add than for another thread to skip.
const MIN_SHARED_COLUMNS: usize = 16;

pub(super) static GATHER: LazyLock<Kernel> =
    LazyLock::new(|| host::attach(gather_slices::kernel(), "gather", gather));

pub(super) static SCATTER: LazyLock<Kernel> = LazyLock::new(|| {
    host::attach(scatter_in_order::kernel(), "scatter", |context| {
        let params = context.value::<Params>("params")?;
        let add = |a, b| (f32::from_bits(a) + f32::from_bits(b)).to_bits();
        match (params.replaces, params.is_float) {
            (0, 0) => scatter(context, params, false, u32::wrapping_add),
            (0, _) => scatter(context, params, params.picks > SUM_BLOCK, add),
            _ => scatter(context, params, false, |_, value| value),
        }
    })
});

fn gather(context: &host::Context<'_>) -> Result<()> {
    let params = context.value::<Params>("params")?;
    let (indexes, values) = (
        context.input::<u32>("indexes")?,
        context.input::<u32>("values")?,
    );
    let [length, picks, inner] = [params.length, params.picks, params.inner].map(|it| it as usize);
    let (rows, bad_index) = (TASK_LEN.div_ceil(inner), OnceLock::new());
    let (output, task_len) = (context.output("output")?, rows * inner);
    context.for_each_chunk(output, task_len, 8 * task_len as u64, |task, output| {
        let (mut outer, mut pick) = (task * rows / picks, task * rows % picks);
        for output in output.chunks_exact_mut(inner) {
            let index = indexes[pick];
            if index < params.length {
                output
                    .copy_from_slice(&values[(outer * length + index as usize) * inner..][..inner]);
            } else {
                output.fill(0);
                _ = bad_index.set(index);
            }
            (outer, pick) = if pick + 1 < picks {
                (outer, pick + 1)
            } else {
                (outer + 1, 0)
            };
        }
        Ok(())
    })?;
    report(context, params, bad_index)
}

fn scatter(
    context: &host::Context<'_>,
    params: Params,
    sums_in_blocks: bool,
    combine: impl Fn(u32, u32) -> u32 + Sync,
) -> Result<()> {
    let (indexes, values) = (
        context.input::<u32>("indexes")?,
        context.input::<u32>("values")?,
    );
    let [length, picks, inner] = [params.length, params.picks, params.inner].map(|it| it as usize);
    let (output, is_by_element) = (context.output::<u32>("output")?, params.is_by_element != 0);
    let (picked, bad_index) = (picks * inner, OnceLock::new());
    // A task takes whole matrices. The threads share a lone one by its rows, and each skips the others' slices.
    let is_shared = output.len() == length * inner && !is_by_element && inner >= MIN_SHARED_COLUMNS;
    let (task_rows, task_values) = match is_shared {
        true => (
            length.div_ceil(context.threads()),
            picked / context.threads(),
        ),
        false => (
            TASK_LEN.div_ceil(picked) * length,
            TASK_LEN.next_multiple_of(picked),
        ),
    };
    let cost = task_values as u64 * if is_by_element { 32 } else { 8 };
    context.for_each_chunk(output, task_rows * inner, cost, |task, output| {
        let (first_matrix, first_row) = (task * task_rows / length, task * task_rows % length);
        for (output, matrix) in output.chunks_mut(length * inner).zip(first_matrix..) {
            let matrix = Matrix {
                params: &params,
                indexes: match is_by_element {
                    true => &indexes[matrix * picked..][..picked],
                    false => indexes,
                },
                values: &values[matrix * picked..][..picked],
                first_row,
                bad_index: &bad_index,
            };
            if sums_in_blocks {
                let places = output.len() / if is_by_element { 1 } else { inner };
                context.with_scratch(places, |counts| {
                    matrix.add_in_blocks(output, counts, &combine);
                    Ok(())
                })?;
            } else {
                matrix.write(output, &combine, |_, _| {});
            }
        }
        Ok(())
    })?;
    report(context, params, bad_index)
}

/// The (picks, inner) values for one outer position, with their indexes.
struct Matrix<'a> {
    params: &'a Params,
    indexes: &'a [u32],
    values: &'a [u32],
    /// The index at which the task's part of the output starts.
    first_row: usize,
    bad_index: &'a OnceLock<u32>,
}

impl Matrix<'_> {
    /// Combines each value with its place, an element or a slice. After each, it calls `written` with the
    /// place's number and the place.
    #[inline(never)] // Inlined, its loops run short of registers.
    fn write(
        &self,
        output: &mut [u32],
        combine: impl Fn(u32, u32) -> u32,
        mut written: impl FnMut(usize, &mut [u32]),
    ) {
        let inner = self.params.inner as usize;
        let mut write_element = |index, offset, value| match output.get_mut::<usize>(offset) {
            Some(place) => {
                *place = combine(*place, value);
                written(offset, slice::from_mut(place));
            }
            None => _ = self.bad_index.set(index),
        };
        let rows = self.values.chunks_exact(inner);
        if inner == 1 {
            for (&index, &value) in self.indexes.iter().zip(self.values) {
                write_element(index, index as usize, value);
            }
        } else if self.params.is_by_element != 0 {
            for (indexes, row) in self.indexes.chunks_exact(inner).zip(rows) {
                for (column, (&index, &value)) in indexes.iter().zip(row).enumerate() {
                    write_element(index, index as usize * inner + column, value);
                }
            }
        } else {
            let own_rows = output.len() / inner;
            for (&index, row) in self.indexes.iter().zip(rows) {
                let number = (index as usize).wrapping_sub(self.first_row);
                if number < own_rows {
                    let place = &mut output[number * inner..][..inner];
                    let pairs = place.iter_mut().zip(row);
                    pairs.for_each(|(old, &value)| *old = combine(*old, value));
                    written(number, place);
                } else if index >= self.params.length {
                    _ = self.bad_index.set(index);
                }
            }
        }
    }

    /// Adds in the same blocks as `scatter_sorted`, and so gives the same bits.
    fn add_in_blocks(&self, output: &mut [u32], counts: &mut [u16], add: impl Fn(u32, u32) -> u32) {
        counts.fill(0);
        let mut totals = BTreeMap::new();
        self.write(output, &add, |number, sums| {
            let count = &mut counts[number];
            *count = count.wrapping_add(1);
            if u32::from(*count).is_multiple_of(SUM_BLOCK) {
                end_block(&mut totals, number * sums.len(), sums, &add);
            }
        });
        for (offset, total) in totals {
            output[offset] = add(total, output[offset]);
        }
    }
}

/// Moves the sums that start at `offset` in the output into their totals.
#[cold]
#[inline(never)]
fn end_block(
    totals: &mut BTreeMap<usize, u32>,
    offset: usize,
    sums: &mut [u32],
    add: impl Fn(u32, u32) -> u32,
) {
    for (sum, offset) in sums.iter_mut().zip(offset..) {
        let total = totals.entry(offset).or_insert(0);
        *total = add(*total, std::mem::take(sum));
    }
}

/// Reports a bad index as `kernels/fault.wgsl` does.
fn report(context: &host::Context<'_>, params: Params, bad_index: OnceLock<u32>) -> Result<()> {
    let status = context.output::<u32>("status")?;
    if let Some(&index) = bad_index.get()
        && params.reports != 0
        && status[0] == 0
    {
        status.copy_from_slice(&[1, context.value("operation_id")?, index, params.length]);
    }
    Ok(())
}
