//! Exact nearest neighbours, of more points than one binding may hold.

use anyhow::Result;
use tripod_tensor::{Device, Tensor};

use crate::{Labels, Points, rows_in_binding};

/// Each point's `k` nearest others: nearest first, and the lower index first among equals.
pub struct Neighbours {
    /// How many each point has.
    pub k: usize,
    /// `k` for each point in turn: the squared distance and the index.
    pub found: Vec<(f32, u32)>,
}

impl Neighbours {
    /// Searches each block of points against each, and merges what they give.
    pub fn find(device: &Device, points: &Points, k: usize) -> Result<Self> {
        let (count, dimensions) = (points.count(), points.dimensions());
        anyhow::ensure!(
            (1..count).contains(&k),
            "{count} points do not have {k} neighbours each"
        );
        let blocks = count.div_ceil(rows_in_binding(device, dimensions.max(k)));
        let size = count.div_ceil(blocks);
        let upload = |values: &[f32]| {
            Tensor::from_slice(device, values, [values.len() / dimensions, dimensions])
        };
        let blocks = points.values().chunks(size * dimensions).map(upload);
        let blocks = blocks.collect::<Result<Vec<_>, _>>()?;

        let mut found = Vec::new();
        anyhow::ensure!(
            found.try_reserve_exact(count.saturating_mul(k)).is_ok(),
            "there is no memory for {k} neighbours of each of {count} points; lower --perplexity"
        );
        found.resize(count * k, (f32::INFINITY, u32::MAX));
        for (at, (queries, lists)) in blocks.iter().zip(found.chunks_mut(size * k)).enumerate() {
            for (other, block) in blocks.iter().enumerate() {
                let held = k.min(block.shape()[0] - usize::from(other == at));
                if held == 0 {
                    continue;
                }
                let (distances, indexes) = match other == at {
                    true => queries.knn_graph(held)?,
                    false => queries.knn(block, held)?,
                };
                let first = u32::try_from(other * size)?;
                let indexes = indexes.to_vec::<u32>()?.into_iter().map(|it| first + it);
                let more = Vec::from_iter(distances.to_vec::<f32>()?.into_iter().zip(indexes));
                for (list, more) in lists.chunks_mut(k).zip(more.chunks(held)) {
                    let mut both = [list, more].concat();
                    // The blocks come in order, so a stable sort leaves lower indexes first.
                    both.sort_by(|a, b| a.0.total_cmp(&b.0));
                    list.copy_from_slice(&both[..k]);
                }
            }
        }
        drop(blocks);
        device.raw().release_pool();
        Ok(Self { k, found })
    }

    /// The share of points whose neighbours vote for their own label. A tie goes to the first class.
    pub fn accuracy(&self, labels: &Labels) -> f64 {
        let is_right = |&(list, &own): &(&[(f32, u32)], &usize)| {
            let votes = || list.iter().map(|it| labels.classes[it.1 as usize]);
            let support = |class| votes().filter(|&it| it == class).count();
            votes().max_by_key(|&class| (support(class), std::cmp::Reverse(class))) == Some(own)
        };
        let right = self
            .found
            .chunks(self.k)
            .zip(&labels.classes)
            .filter(is_right);
        right.count() as f64 / labels.classes.len() as f64
    }
}
