//! Products with very few columns, as in a depthwise convolution or a detector's last layer.

use super::Twins;
use super::axes::Blocks;
use super::product::Product;
use super::routines::{Span, Spans, Strided};

/// Its tables have an entry for each depth.
const MOST_DEPTH: usize = 1 << 14;
const ROWS_IN_A_TASK: usize = 4096;

impl Product<'_> {
    /// Whether vectors of adjacent rows would be much fuller than vectors of columns.
    pub fn is_thin(&self, lanes: usize) -> bool {
        let adjacent = self.left.rows.adjacent().min(self.result.rows.adjacent());
        4 * self.columns <= adjacent.min(lanes) && self.left.columns.len() <= MOST_DEPTH
    }

    pub fn run_thin(&self, twins: &Twins) -> Option<()> {
        let (batch, depth) = (self.left.batch.len(), self.left.columns.len());
        let (len, line) = (self.left.rows.len(), self.left.rows.adjacent());
        let down = twins.evenly(len.div_ceil(ROWS_IN_A_TASK), batch);
        let rows = Blocks::about(down, len, line);
        let (depths, weights) = (
            self.left.columns.offsets(0..depth),
            self.right.rows.offsets(0..depth),
        );
        let (lanes, result_line) = (twins.routines.lanes(), self.result.rows.adjacent());
        let cost = (rows.size * self.columns).saturating_mul(4 * depth);
        twins.each_task(
            [rows.count(), batch, 1],
            cost,
            [],
            |[block, index, _], []| {
                let (mut rows, mut spans) = (rows.get(block), Vec::new());
                while !rows.is_empty() {
                    let rest =
                        (line - rows.start % line).min(result_line - rows.start % result_line);
                    let [left, result] =
                        [self.left.rows, self.result.rows].map(|it| it.offset(rows.start));
                    spans.extend((0..rest).step_by(lanes).map(|at| Span {
                        left: (left + at) as u32,
                        result: (result + at) as u32,
                        rows: lanes.min(rest - at) as u32,
                    }));
                    rows.start += rest;
                }
                let left = Spans {
                    words: self.left.matrix(index),
                    spans: &spans,
                    columns: &depths,
                };
                for column in 0..self.columns {
                    let right = self.right.matrix(index).skip(column * self.right.columns);
                    let offset = self.result.batch.offset(index) + column * self.result.columns;
                    let finish = self.finish.skip(index * self.columns + column, offset);
                    let (right, result) = (
                        Strided::adjacent(right, &weights),
                        self.result.words.skip(offset),
                    );
                    twins.routines.correlate(left, right, result, finish);
                }
            },
        )
    }
}
