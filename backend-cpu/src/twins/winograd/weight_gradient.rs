//! A convolution's gradient for its filters. Each point's product has a row for each of the input's
//! channels, and sums over the tiles.

use std::ops::Range;

use super::{COLUMNS, DEPTH, POINTS, ROWS, SCRATCH, SIDE, TAPS};
use super::{Products, Tiled, set_right, tile_count};
use crate::memory::Words;
use crate::twins::Twins;
use crate::twins::axes::{Blocks, steps};
use crate::twins::images::Images;
use crate::twins::product::splits;
use crate::twins::routines::{Finish, Strided, Transform};

pub(in crate::twins) fn weight_gradient(
    twins: &Twins,
    input: Images,
    filters: Words,
    output: Images,
) -> Option<()> {
    let (routines, lanes) = (twins.routines, twins.routines.lanes());
    let rows = Blocks::at_most(ROWS, input.channels, lanes);
    let columns = Blocks::at_most(COLUMNS, output.channels, routines.panel_width());
    let filter_len = input.channels * TAPS;
    let (len, tiles) = (output.channels * filter_len, tile_count(output));
    let parts = Blocks::about(splits(len, tiles * SIDE * SIDE), tiles, 1);
    let depths = Blocks::at_most(DEPTH, parts.size, 1);
    let tasks = [rows.count(), columns.count(), parts.count()];
    let cost = (POINTS * rows.size * COLUMNS).saturating_mul(parts.size);

    let run = |input: &Tiled, gradient: &Tiled, result: Words| {
        twins.each_task(
            tasks,
            cost,
            SCRATCH,
            |[row, column, part], [left, right, sums]| {
                let (rows, columns) = (rows.get(row), columns.get(column));
                let products = Products::new(twins, [left, sums], rows.len(), columns.len());
                let left_rows = steps(rows.len(), 1);
                for (block, tiles) in depths.within(parts.get(part)).enumerate() {
                    let starts = gradient.tiles.offsets(tiles.clone());
                    for channel in columns.clone().step_by(lanes) {
                        let (from, column) =
                            (gradient.tiles(channel, &starts), channel - columns.start);
                        set_right(routines, Transform::OutputGradient, from, right, column);
                    }
                    let left_depths = steps(tiles.len(), ROWS);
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
                    result.skip(part * len + rows.start * TAPS),
                    filter_len,
                    columns,
                );
            },
        )
    };
    Tiled::with(twins, input, output, 2, |input| {
        Tiled::with(twins, output, output, 0, |gradient| {
            twins.add_up(parts.count(), filters, len, |result| {
                run(input, gradient, result)
            })
        })
    })
}

/// `result` starts at the task's first weight of the first filter.
fn write(products: &Products, result: Words, filter_len: usize, filters: Range<usize>) {
    let (lanes, weights) = (products.routines.lanes(), products.sum_rows.len() * TAPS);
    let (sources, targets) = (steps(weights, lanes), steps(weights, 1));
    for filter in filters.clone().step_by(lanes) {
        let squares = products.finish(Transform::FilterGradient, filter - filters.start, 3);
        let to = Strided {
            words: result.skip(filter * filter_len),
            rows: &targets,
            column_stride: filter_len,
        };
        let (from, count) = (
            Strided::adjacent(squares, &sources),
            lanes.min(filters.end - filter),
        );
        products.routines.unpack(from, to, count, Finish::default());
    }
}
