//! Exact nearest neighbours, in memory that does not grow with the number of pairs.
//!
//! A matrix product gives |x|² + |y|² - 2 x·y quickly, but with cancellation. So it is used only as
//! a lower bound, to make a shortlist for each query. The shortlist's distances are then computed
//! from differences. If the k-th nearest is closer than every other point's bound, the query is
//! done. The other queries are searched again by differences alone.

use std::ops::Range;

use tripod::{Buffer, Defect, View};

use super::matmul::product;
use super::product::Rounding;
use super::{READ_COST, cost};
use crate::{Error, Result, Tensor};

tripod::kernels! {
    mod kernels = ["kernels/knn_lists.wgsl", "kernels/knn.wgsl"];
    mod of_distances = ["kernels/knn_lists.wgsl", "kernels/knn_merge.wgsl"] {
        override PRODUCTS = false;
        override TRANSPOSED = false;
    };
    mod of_products = ["kernels/knn_lists.wgsl", "kernels/knn_merge.wgsl"] {
        override PRODUCTS = true;
        override TRANSPOSED = false;
    };
    mod of_transposed = ["kernels/knn_lists.wgsl", "kernels/knn_merge.wgsl"] {
        override PRODUCTS = true;
        override TRANSPOSED = true;
    };
}

const GANG: usize = kernels::GANG as usize;
/// The largest side of a tile. It is not a power of two, which would put a column in one cache set.
const MAX_SIDE: usize = 960;
/// A shortlist's slots beyond k. With more, fewer queries are searched twice.
const EXTRA_SLOTS: usize = 12;
/// Up to this many dimensions, a product saves nothing.
const MAX_DIRECT_DIMENSIONS: usize = 8;

impl Tensor {
    /// For each row of `self`, the `k` nearest rows of `points`: their squared Euclidean distances
    /// and their `u32` indexes, both of shape `[rows, k]` and without a gradient.
    ///
    /// The nearest comes first, the lower index first among equals, and NaN last. The search is
    /// exact, and a distance is as accurate as a sum of squared differences, however far the data
    /// is from the origin. It waits for the device.
    pub fn knn(&self, points: &Self, k: usize) -> Result<(Self, Self)> {
        Search::run("knn", self, Some(points), k)
    }

    /// As [`Self::knn`], for each row's nearest other rows. Its duplicates are among them, but not
    /// the row itself. Each pair's product is computed only once.
    pub fn knn_graph(&self, k: usize) -> Result<(Self, Self)> {
        Search::run("knn_graph", self, None, k)
    }
}

struct Search {
    queries: Tensor,
    points: Tensor,
    k: usize,
    skips_self: bool,
    distances: Buffer<u32>,
    indexes: Buffer<u32>,
    /// Whether each query's shortlist may have missed a neighbour.
    needs_retry: Buffer<u32>,
}

/// Rows with the points' mean subtracted, and their squared norms less a margin for rounding.
struct Block {
    first: u32,
    centred: Tensor,
    norms: Tensor,
}

impl Search {
    fn run(
        name: &'static str,
        queries: &Tensor,
        points: Option<&Tensor>,
        k: usize,
    ) -> Result<(Tensor, Tensor)> {
        let (skips_self, others) = (points.is_none(), points.unwrap_or(queries));
        queries.expect_floats(name)?;
        let dtype = queries.common_dtype(name, others)?;
        let ([count, dimensions], [point_count, theirs]) =
            (queries.expect_rank(name)?, others.expect_rank(name)?);
        if dimensions != theirs {
            let rule = "their rows must be equally long";
            return Err(Error::shapes(name, queries.shape(), others.shape(), rule));
        }
        let max_k = point_count.saturating_sub(skips_self.into());
        if k > max_k {
            let other = if skips_self { "other " } else { "" };
            let problem = format!("k is {k}, more than the {max_k} {other}points");
            return Err(Error::invalid(name, problem));
        }

        let (device, shape) = (queries.device(), [count, k]);
        // Points without coordinates are all at one place.
        let dense = |rows: &Tensor| match dimensions {
            0 => Tensor::zeros(device, [rows.size(0)?, 1]),
            _ => rows.detach().widened()?.contiguous(),
        };
        let queries = dense(queries)?;
        let mut search = Self {
            points: points.map_or_else(|| Ok(queries.clone()), dense)?,
            queries,
            k,
            skips_self,
            distances: device.alloc(shape)?,
            indexes: device.alloc(shape)?,
            needs_retry: device.alloc([count])?,
        };
        if count > 0 && k > 0 {
            let mut rows = device.collect(0..count as u32)?;
            if dimensions > MAX_DIRECT_DIMENSIONS && k + EXTRA_SLOTS < max_k {
                search.by_products()?;
                let needs_retry = device.queue().download(&search.needs_retry)?;
                rows.retain(|&row| needs_retry[row as usize] != 0);
            }
            search.by_differences(&rows)?;
        }
        Ok((
            Tensor::from_buffer::<f32>(device, search.distances.cast()?, shape)?.cast(dtype)?,
            Tensor::from_buffer(device, search.indexes, shape)?,
        ))
    }

    fn by_products(&mut self) -> Result<()> {
        let slots = self.k + usize::from(self.skips_self) + EXTRA_SLOTS;
        let (mut side, mean) = (self.side(slots), self.points.mean(0)?);
        if self.skips_self {
            // Only tiles off the diagonal serve two blocks.
            side = side.min(self.points.size(0)?.div_ceil(4).next_multiple_of(GANG));
        }
        let blocks = |rows: &Tensor| {
            let spans = spans(rows.shape()[0], side);
            spans
                .map(|span| Block::new(rows, span, &mean))
                .collect::<Result<Vec<_>>>()
        };
        let points = blocks(&self.points)?;
        let others = (!self.skips_self)
            .then(|| blocks(&self.queries))
            .transpose()?;
        let queries = others.as_ref().unwrap_or(&points);
        let lists = queries
            .iter()
            .map(|it| self.empty_lists(it.norms.numel(), slots));
        let mut lists = lists.collect::<Result<Vec<_>>>()?;

        // Data is often sorted, so visiting nearby blocks first saves inserting far points into the
        // lists.
        let (skips_self, blocks) = (self.skips_self, [queries.len(), points.len()]);
        let pairs = (0..blocks[0].max(blocks[1])).flat_map(|gap| {
            (0..blocks[0]).flat_map(move |a| {
                let before = a.checked_sub(gap).filter(|_| gap > 0 && !skips_self);
                let both = before.into_iter().chain([a + gap]);
                both.filter(move |&b| b < blocks[1]).map(move |b| (a, b))
            })
        });
        let device = self.points.device();
        for (a, b) in pairs {
            let (near, far) = (&queries[a], &points[b]);
            // The margins for rounding are those of `f32`.
            let products = product(&far.centred, &near.centred.t()?, Rounding::Nothing)?;
            let (tile, slots) = (products.elements::<f32>()?, slots as u32);
            let (ours, theirs) = (near.norms.elements::<f32>()?, far.norms.elements::<f32>()?);
            let [m, n] = [ours, theirs].map(|norms| norms.len() as u32);
            let shape = of_products::Tile::new(m, n, far.first, slots);
            let cost = cost([tile.len(), READ_COST]);
            let call = of_products::knn_merge(shape, tile, ours, theirs, &mut lists[a]);
            device.enqueue(call.over(m).cost(cost))?;
            if self.skips_self && a != b {
                let shape = of_transposed::Tile::new(n, m, near.first, slots);
                let call = of_transposed::knn_merge(shape, tile, theirs, ours, &mut lists[b]);
                device.enqueue(call.over(n).cost(cost))?;
            }
        }
        for (block, lists) in queries.iter().zip(&lists) {
            let rows = Vec::from_iter((block.first..).take(block.norms.numel()));
            let rows = self.points.device().queue().upload(&rows)?;
            self.measure_and_rank(rows.view(), lists, slots)?;
        }
        Ok(())
    }

    fn by_differences(&mut self, rows: &[u32]) -> Result<()> {
        let slots = self.k + usize::from(self.skips_self);
        let (side, device) = (self.side(slots), self.points.device().clone());
        for rows in rows.chunks(side) {
            let mut spans = Vec::from_iter(spans(self.points.size(0)?, side));
            spans.sort_by_key(|span| span.start.abs_diff(rows[0] as usize));
            let (count, rows) = (rows.len(), Tensor::from_slice(&device, rows, [rows.len()])?);
            let columns = self.queries.index_select(0, &rows)?.t()?.contiguous()?;
            let (columns, points) = (columns.elements::<f32>()?, self.points.elements::<f32>()?);
            let mut lists = self.empty_lists(count, slots)?;
            for span in spans {
                let (first, length) = (span.start as u32, span.len() as u32);
                let mut tile = device.alloc::<f32>([span.len(), count])?;
                let output = tile.view_mut().overwritten();
                let call = kernels::knn_differences(
                    self.params(slots),
                    [first, length],
                    columns,
                    points,
                    output,
                );
                let grid = [
                    count as u32,
                    length.div_ceil(kernels::CANDIDATES_PER_INVOCATION),
                ];
                let cost = cost([count, span.len(), self.points.size(1)?, READ_COST]);
                device.enqueue(call.over(grid).cost(cost))?;
                let shape = of_distances::Tile::new(count as u32, length, first, slots as u32);
                // It reads no norms.
                let call = of_distances::knn_merge(shape, &tile, &tile, &tile, &mut lists);
                device.enqueue(call.over(count))?;
            }
            self.measure_and_rank(rows.elements()?, &lists, slots)?;
        }
        Ok(())
    }

    /// Measures the shortlists of these queries, and writes their results.
    fn measure_and_rank(
        &mut self,
        rows: View<'_, u32>,
        lists: &Buffer<u32>,
        slots: usize,
    ) -> Result<()> {
        let (device, params, count) = (self.points.device(), self.params(slots), rows.len());
        let (queries, points) = (
            self.queries.elements::<f32>()?,
            self.points.elements::<f32>()?,
        );
        let mut measured = device.alloc::<[u32; 2]>([count, slots])?;
        let output = measured.view_mut().overwritten();
        let call = kernels::knn_measure(params, rows, queries, points, lists, output);
        let launch = call.groups([slots.div_ceil(kernels::LANES as usize), count]);
        device.enqueue(launch.cost(cost([count, slots, self.points.size(1)?, READ_COST])))?;
        let (distances, indexes) = (&mut self.distances, &mut self.indexes);
        let call = kernels::knn_rank(
            params,
            rows,
            lists,
            &mut measured,
            distances,
            indexes,
            &mut self.needs_retry,
        );
        device.enqueue(
            call.over([slots, count])
                .cost(cost([count, slots, slots, READ_COST])),
        )
    }

    fn params(&self, slots: usize) -> kernels::Search {
        let dimensions = self.points.shape()[1] as u32;
        kernels::Search::new(
            dimensions,
            slots as u32,
            self.k as u32,
            self.skips_self.into(),
        )
    }

    /// The side of a tile, such that it and its queries' lists can be bound.
    fn side(&self, slots: usize) -> usize {
        let info = self.points.device().raw().info();
        let words = (info.limits.storage_binding_bytes / 4).min(1 << 30) as usize;
        let mut side = MAX_SIDE.min(words.isqrt()).min(words / (2 * slots));
        if info.defects.contains(&Defect::LongLoopsEndEarly) {
            // A candidate takes at most `slots + 4` loop iterations.
            side = side.min(usize::from(u16::MAX) / (slots + 4));
        }
        (side / GANG * GANG).max(GANG)
    }

    fn empty_lists(&self, queries: usize, slots: usize) -> Result<Buffer<u32>> {
        let device = self.points.device();
        let mut lists = device.alloc([queries.next_multiple_of(GANG), slots, 2])?;
        device.queue().fill(&mut lists, kernels::FREE)?;
        Ok(lists)
    }
}

impl Block {
    fn new(rows: &Tensor, span: Range<usize>, mean: &Tensor) -> Result<Self> {
        let first = span.start as u32;
        let centred = rows.slice(0, span)?.sub(mean)?;
        // A bound on the total rounding error of centring, the product, the norms and the
        // measuring, as a fraction of |x|² + |y|². The product alone may take one rounding for each
        // dimension.
        let roundings = 1.25 * centred.size(1)? as f32 + 256.0;
        let share = roundings * f32::EPSILON / 2.0;
        // Each of those roundings may also flush a subnormal.
        let flushed = roundings * 4.0 * f32::MIN_POSITIVE;
        let norms = centred
            .sum_of_products(&centred, &1)?
            .mul_add(1.0 - share, -flushed)?;
        Ok(Self {
            first,
            centred,
            norms,
        })
    }
}

fn spans(count: usize, side: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count)
        .step_by(side)
        .map(move |start| start..count.min(start + side))
}
