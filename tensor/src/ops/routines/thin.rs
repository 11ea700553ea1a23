//! Products with very few columns, as in a detector's last layer.

use tripod::Result;

use super::Host;
use super::axes::Blocks;
use super::gemm::Product;
use super::microkernels::{Span, Spans, Strided};

/// Bounds the offset tables, which have an entry for each step of the depth.
const MAX_DEPTH: usize = 1 << 14;
const ROWS_PER_TASK: usize = 4096;

impl Product<'_> {
    /// Whether vectors of adjacent rows would be much fuller than vectors of columns.
    pub fn is_thin(&self, lanes: usize) -> bool {
        let adjacent = self.left.rows.adjacent().min(self.result.rows.adjacent());
        4 * self.columns <= adjacent.min(lanes) && self.left.columns.len() <= MAX_DEPTH
    }

    pub fn run_thin(&self, host: &Host) -> Result<()> {
        let (batch, depth) = (self.left.batch.len(), self.left.columns.len());
        let (len, line) = (self.left.rows.len(), self.left.rows.adjacent());
        let down = host.balanced(len.div_ceil(ROWS_PER_TASK), batch);
        let rows = Blocks::about(down, len, line);
        let (depths, weights) = (
            self.left.columns.offsets(0..depth),
            self.right.rows.offsets(0..depth),
        );
        let (lanes, result_line) = (host.microkernels.lanes(), self.result.rows.adjacent());
        let cost = (rows.size * self.columns).saturating_mul(4 * depth);
        host.for_each_task(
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
                    let epilogue = self.epilogue.skip(index * self.columns + column, offset);
                    let (right, result) = (
                        Strided::adjacent(right, &weights),
                        self.result.words.skip(offset),
                    );
                    host.microkernels.correlate(left, right, result, epilogue);
                }
            },
        )
    }
}
