//! The host routine that scatters single elements. A thread that writes them one by one keeps them in
//! order with no sort, however many picks there are.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use tripod::{Kernel, Result, host};

use super::picks::kernels::{Params, SUM_BLOCK, scatter_elements};

/// A task takes whole matrices, and about this many values if they are small.
const TASK_LEN: usize = 8192;

pub(super) static KERNEL: LazyLock<Kernel> = LazyLock::new(|| {
    host::attach(scatter_elements::kernel(), "scatter", |context| {
        let params = context.value::<Params>("params")?;
        let add = |a, b| (f32::from_bits(a) + f32::from_bits(b)).to_bits();
        match (params.replaces, params.is_float) {
            (0, 0) => scatter(context, params, false, u32::wrapping_add),
            (0, _) => scatter(context, params, params.picks > SUM_BLOCK, add),
            _ => scatter(context, params, false, |_, value| value),
        }
    })
});

fn scatter(
    context: &host::Context<'_>,
    params: Params,
    sums_in_blocks: bool,
    combine: impl Fn(u32, u32) -> u32 + Sync,
) -> Result<()> {
    let (indexes, values) = (context.input("indexes")?, context.input("values")?);
    let inner = params.inner as usize;
    let (places, picked) = (
        params.length as usize * inner,
        params.picks as usize * inner,
    );
    let (matrices, bad_index) = (TASK_LEN.div_ceil(picked), OnceLock::new());
    let (output, cost) = (context.output("output")?, 32 * (matrices * picked) as u64);
    context.for_each_chunk(output, matrices * places, cost, |task, output| {
        for (output, matrix) in output.chunks_exact_mut(places).zip(task * matrices..) {
            let matrix = Matrix {
                indexes: &indexes[matrix * picked..][..picked],
                values: &values[matrix * picked..][..picked],
                inner,
                bad_index: &bad_index,
            };
            if sums_in_blocks {
                context.with_scratch(places, |counts| {
                    matrix.add_in_blocks(output, counts, &combine);
                    Ok(())
                })?;
            } else {
                matrix.for_each(output, |_, place, value| *place = combine(*place, value));
            }
        }
        Ok(())
    })?;
    // This is how `kernels/fault.wgsl` reports it.
    let status = context.output::<u32>("status")?;
    if let (Some(&index), 1.., 0) = (bad_index.get(), params.reports, status[0]) {
        status.copy_from_slice(&[1, context.value("operation_id")?, index, params.length]);
    }
    Ok(())
}

/// The (picks, inner) values for one outer position, with their indexes.
struct Matrix<'a> {
    indexes: &'a [u32],
    values: &'a [u32],
    inner: usize,
    bad_index: &'a OnceLock<u32>,
}

impl Matrix<'_> {
    /// Calls `write` with each value's offset in `output`, the element there, and the value.
    #[inline]
    fn for_each(&self, output: &mut [u32], mut write: impl FnMut(usize, &mut u32, u32)) {
        let mut visit = |offset: usize, index: u32, value: u32| match output.get_mut(offset) {
            Some(place) => write(offset, place, value),
            None => _ = self.bad_index.set(index),
        };
        if self.inner == 1 {
            let pairs = self.indexes.iter().zip(self.values);
            return pairs.for_each(|(&index, &value)| visit(index as usize, index, value));
        }
        let rows = self.indexes.chunks_exact(self.inner);
        for (indexes, values) in rows.zip(self.values.chunks_exact(self.inner)) {
            for (column, (&index, &value)) in indexes.iter().zip(values).enumerate() {
                visit(index as usize * self.inner + column, index, value);
            }
        }
    }

    /// Adds in the same blocks as `scatter_slices`, and so gives the same bits.
    fn add_in_blocks(&self, output: &mut [u32], counts: &mut [u16], add: impl Fn(u32, u32) -> u32) {
        counts.fill(0);
        let mut totals = BTreeMap::new();
        self.for_each(output, |offset, sum, value| {
            let count = &mut counts[offset];
            (*sum, *count) = (add(*sum, value), count.wrapping_add(1));
            if u32::from(*count).is_multiple_of(SUM_BLOCK) {
                let total = totals.entry(offset).or_insert(0);
                *total = add(*total, std::mem::take(sum));
            }
        });
        for (offset, total) in totals {
            output[offset] = add(total, output[offset]);
        }
    }
}
