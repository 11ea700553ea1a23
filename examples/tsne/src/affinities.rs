//! P, the probability of each pair of neighbours.

use std::iter::zip;

use anyhow::{Result, bail, ensure};
use tripod_tensor::Device;

use crate::{Neighbours, rows_in_binding};

tripod::kernels!(mod kernel = "src/kernels/perplexity.wgsl");

/// Beyond three times the perplexity, a Gaussian has almost nothing left.
const NEIGHBOURS_PER_PERPLEXITY: usize = 3;

/// A sparse symmetric matrix whose entries sum to 1.
pub struct Affinities {
    /// For each point, the column and the value of its entries, by column.
    pub rows: Vec<Vec<(u32, f32)>>,
}

impl Affinities {
    /// How many neighbours a perplexity needs, if there are that many.
    pub fn neighbours_for(perplexity: f32, points: usize) -> Result<usize> {
        let max_perplexity = points.saturating_sub(1) / NEIGHBOURS_PER_PERPLEXITY;
        ensure!(
            max_perplexity > 0,
            "a map needs 4 points or more, not {points}"
        );
        let k = (perplexity * NEIGHBOURS_PER_PERPLEXITY as f32) as usize;
        ensure!(
            k < points,
            "a perplexity of {perplexity} is too large for {points} points, as it takes {k} \
             neighbours of each; use --perplexity {max_perplexity} or less"
        );
        Ok(k)
    }

    /// Gives each point's neighbours a Gaussian of this perplexity, and averages each pair's two
    /// probabilities.
    pub fn new(device: &Device, neighbours: &Neighbours, perplexity: f32) -> Result<Self> {
        let Neighbours { k, ref found } = *neighbours;
        let count = found.len() / k;
        let mut lengths = vec![k; count];
        for &(_, other) in found {
            lengths[other as usize] += 1;
        }
        let mut rows = vec![Vec::<(u32, f32)>::new(); count];
        if zip(&mut rows, lengths).any(|(row, length)| row.try_reserve_exact(length).is_err()) {
            // Free the rows first, since the error message allocates.
            drop(rows);
            bail!(
                "there is no memory for {k} affinities of each of {count} points; lower --perplexity"
            );
        }

        let size = rows_in_binding(device, k).min(count);
        for (block, first) in found.chunks(size * k).zip((0..).step_by(size)) {
            let n = block.len() / k;
            let by_rank = (0..k).flat_map(|rank| block[rank..].iter().step_by(k));
            let mut values = device
                .stream()
                .upload(&Vec::from_iter(by_rank.map(|it| it.0)))?;
            let params = kernel::Params::new(n as u32, k as u32, perplexity.ln());
            device.launch(kernel::calibrate(params, &mut values).over(n))?;
            let values = device.stream().download(&values)?;
            for (at, list) in block.chunks(k).enumerate() {
                let point = first + at;
                for (&(_, other), p) in list.iter().zip(values[at..].iter().step_by(n)) {
                    let p = p / (2 * count) as f32;
                    if p.is_normal() {
                        rows[point].push((other, p));
                        rows[other as usize].push((point as u32, p));
                    }
                }
            }
        }
        for row in &mut rows {
            row.sort_unstable_by_key(|entry| entry.0);
            row.dedup_by(|later, kept| {
                let is_same = later.0 == kept.0;
                kept.1 += if is_same { later.1 } else { 0.0 };
                is_same
            });
        }
        Ok(Self { rows })
    }
}
