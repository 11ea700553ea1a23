//! t-SNE's definitions and scores, plainly and in `f64`.

use std::collections::BTreeMap;

use crate::harness::Rows;

pub type Pairs = BTreeMap<(usize, usize), f64>;

pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// The `k` points nearest to one, as squared distances and indexes.
pub fn nearest(rows: &Rows, point: usize, k: usize) -> Vec<(f64, usize)> {
    let others = (0..rows.len()).filter(|&other| other != point);
    let mut all = Vec::from_iter(others.map(|it| (distance(&rows[point], &rows[it]), it)));
    let order = |a: &(f64, usize), b: &(f64, usize)| a.partial_cmp(b).unwrap();
    all.select_nth_unstable_by(k - 1, order);
    all.truncate(k);
    all.sort_by(order);
    all
}

/// P, on three times `perplexity` neighbours.
pub fn affinities(rows: &Rows, perplexity: usize) -> Pairs {
    let mut pairs = Pairs::new();
    for point in 0..rows.len() {
        let near = nearest(rows, point, 3 * perplexity);
        let gaussian = |log_beta: f64| {
            let weights = near
                .iter()
                .map(|it| (log_beta.exp() * (near[0].0 - it.0)).exp());
            let weights = Vec::from_iter(weights);
            let total: f64 = weights.iter().sum();
            Vec::from_iter(weights.iter().map(|it| (it / total).max(1e-300)))
        };
        let (mut low, mut high) = (-40.0, 20.0);
        for _ in 0..30 {
            let middle = (low + high) / 2.0;
            let entropy: f64 = gaussian(middle).iter().map(|p| -p * p.ln()).sum();
            *(if entropy.exp() > perplexity as f64 {
                &mut low
            } else {
                &mut high
            }) = middle;
        }
        for (&(_, other), p) in near.iter().zip(gaussian(low)) {
            for pair in [(point, other), (other, point)] {
                *pairs.entry(pair).or_default() += p / (2 * rows.len()) as f64;
            }
        }
    }
    pairs
}

fn weight(map: &Rows, a: usize, b: usize) -> f64 {
    1.0 / (1.0 + distance(&map[a], &map[b]))
}

fn normaliser(map: &Rows) -> f64 {
    let pairs = (0..map.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
    pairs.map(|(a, b)| 2.0 * weight(map, a, b)).sum()
}

pub fn divergence(pairs: &Pairs, map: &Rows) -> f64 {
    let z = normaliser(map);
    let terms = pairs
        .iter()
        .map(|(&(a, b), p)| p * (p * z / weight(map, a, b)).ln());
    terms.sum()
}

/// A quarter of the divergence's gradient.
pub fn slopes(pairs: &Pairs, map: &Rows, exaggeration: f64) -> Rows {
    let z = normaliser(map);
    let slope = |a: usize| {
        let mut slope = vec![0.0; 2];
        for b in 0..map.len() {
            let (p, w) = (pairs.get(&(a, b)).unwrap_or(&0.0), weight(map, a, b));
            for (axis, sum) in slope.iter_mut().enumerate() {
                *sum += (exaggeration * p - w / z) * w * (map[a][axis] - map[b][axis]);
            }
        }
        slope
    };
    (0..map.len()).map(slope).collect()
}

/// Venna and Kaski's, on 10 neighbours: 1 less a penalty for how far down the data ranks them.
pub fn trustworthiness(rows: &Rows, map: &Rows) -> f64 {
    let (n, k) = (rows.len(), 10);
    let mut penalty = 0;
    for point in 0..n {
        let all = Vec::from_iter(rows.iter().map(|row| distance(&rows[point], row)).zip(0..));
        for (_, near) in nearest(map, point, k) {
            // The point itself is among those before, so this counts from 1.
            let rank = all.iter().filter(|&&other| other < all[near]).count();
            penalty += rank.saturating_sub(k);
        }
    }
    1.0 - 2.0 * penalty as f64 / (n * k * (2 * n - 3 * k - 1)) as f64
}

/// Of a vote among each point's 10 nearest others.
pub fn accuracy(map: &Rows, class: impl Fn(usize) -> usize) -> f64 {
    let is_right = |&point: &usize| {
        let mut votes = [0; 10];
        for (_, near) in nearest(map, point, 10) {
            votes[class(near)] += 1;
        }
        votes.iter().position(|it| Some(it) == votes.iter().max()) == Some(class(point))
    };
    (0..map.len()).filter(is_right).count() as f64 / map.len() as f64
}
