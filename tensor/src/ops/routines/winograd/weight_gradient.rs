//! A convolution's gradient for its filters. Each point's product has a row for each of the input's
//! channels, and sums over the tiles.

use std::ops::Range;

use tripod::Result;

use super::{COLUMNS, DEPTH, POINTS, ROWS, SCRATCH, TAPS};
use super::{Products, Tiled, set_right, tile_count};
use crate::ops::routines::Host;
use crate::ops::routines::axes::{Blocks, strided_offsets};
use crate::ops::routines::images::Images;
use crate::ops::routines::microkernels::{Epilogue, Strided, Transform};
use crate::ops::routines::words::Words;

/// Writing a split's sums and adding them up costs as much as about ten tiles.
const MIN_SPLIT_TILES: usize = 256;
/// Split-K stops at this many tasks, which bounds the partial sums at 9 MiB.
const MAX_SPLIT_TASKS: usize = 128;
/// The most rows and columns of a task. Smaller blocks transform each tile more often, but make
/// more tasks.
const BLOCKS: [[usize; 2]; 4] = [[ROWS, COLUMNS], [16, COLUMNS], [16, 32], [16, 16]];

/// Cuts the input's channels, the output's channels and the tiles into tasks. Only the last cut
/// changes the order of a sum, so only the others may depend on the threads.
fn tasks(host: &Host, input: Images, output: Images) -> [Blocks; 3] {
    let (lanes, width) = (host.microkernels.lanes(), host.microkernels.panel_width());
    let [larger @ .., smallest] = BLOCKS.map(|[rows, columns]| {
        [
            Blocks::at_most(rows, input.channels, lanes),
            Blocks::at_most(columns, output.channels, width.min(columns)),
        ]
    });
    let count = |[rows, columns]: [Blocks; 2]| rows.count() * columns.count();
    let tiles = tile_count(output.shape);
    let max_splits = (tiles / MIN_SPLIT_TILES).min(MAX_SPLIT_TASKS / count(larger[0]));
    let splits = Blocks::about(1 << max_splits.max(1).ilog2(), tiles, 1);
    let is_balanced = |&blocks: &[Blocks; 2]| host.is_balanced(count(blocks) * splits.count());
    let [rows, columns] = larger.into_iter().find(is_balanced).unwrap_or(smallest);
    [rows, columns, splits]
}

pub(in crate::ops::routines) fn weight_gradient(
    host: &Host,
    input: Images,
    filters: Words,
    output: Images,
) -> Result<()> {
    let (microkernels, lanes) = (host.microkernels, host.microkernels.lanes());
    let [rows, columns, splits] = tasks(host, input, output);
    let filter_len = input.channels * TAPS;
    let len = output.channels * filter_len;
    let depths = Blocks::at_most(DEPTH, splits.size, 1);
    let tasks = [rows.count(), columns.count(), splits.count()];
    let cost = (POINTS * rows.size * columns.size).saturating_mul(splits.size);

    let run = |input: &Tiled, gradient: &Tiled, result: Words| {
        host.for_each_task(
            tasks,
            cost,
            SCRATCH,
            |[row, column, split], [left, right, sums]| {
                let (rows, columns) = (rows.get(row), columns.get(column));
                let products = Products::new(host, [left, sums], rows.len(), columns.len());
                let left_rows = strided_offsets(rows.len(), 1);
                for (block, tiles) in depths.within(splits.get(split)).enumerate() {
                    let starts = gradient.tiles.offsets(tiles.clone());
                    for channel in columns.clone().step_by(lanes) {
                        let (from, column) =
                            (gradient.tiles(channel, &starts), channel - columns.start);
                        set_right(microkernels, Transform::OutputGradient, from, right, column);
                    }
                    let left_depths = strided_offsets(tiles.len(), ROWS);
                    products.set_left(
                        input,
                        rows.clone(),
                        &input.tiles.offsets(tiles),
                        &left_depths,
                    );
                    products.multiply([&left_rows, &left_depths], right, block > 0, &[]);
                }
                write(
                    &products,
                    result.skip(split * len + rows.start * TAPS),
                    filter_len,
                    columns,
                );
            },
        )
    };
    Tiled::with(host, input, output, 2, |input| {
        Tiled::with(host, output, output, 0, |gradient| {
            host.with_split_k(splits.count(), filters, len, |result| {
                run(input, gradient, result)
            })
        })
    })
}

/// `result` starts at the task's first weight of the first filter.
fn write(products: &Products, result: Words, filter_len: usize, filters: Range<usize>) {
    let (lanes, weights) = (
        products.microkernels.lanes(),
        products.sum_rows.len() * TAPS,
    );
    let (sources, targets) = (strided_offsets(weights, lanes), strided_offsets(weights, 1));
    for filter in filters.clone().step_by(lanes) {
        let squares = products.transform_sums(Transform::FilterGradient, filter - filters.start, 3);
        let to = Strided {
            words: result.skip(filter * filter_len),
            rows: &targets,
            column_stride: filter_len,
        };
        let (from, count) = (
            Strided::adjacent(squares, &sources),
            lanes.min(filters.end - filter),
        );
        products
            .microkernels
            .unpack(from, to, count, Epilogue::default());
    }
}
