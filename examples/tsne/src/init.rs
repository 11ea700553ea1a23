//! The first map. It is made on the host, from a sample, and so is the same for every device.

use tripod_tensor::Rng;

use crate::Points;

/// The standard deviation of a first map: small enough for points to move past each other.
const SPREAD: f64 = 1e-4;
/// Noise, as a share of the spread, that separates points which would start at one place or on one line.
const JITTER: f64 = 0.01;
const SAMPLE: usize = 1024;
const POWER_ITERATIONS: usize = 20;

/// Where the points start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Init {
    /// On their first two principal components, which keeps the clusters' arrangement
    Pca,
    /// Anywhere
    Random,
}

impl Init {
    /// A position for each point.
    pub fn map(self, points: &Points, seed: u64) -> Vec<[f32; 2]> {
        let mut random = Rng::new(seed);
        let (mut map, noise) = match self {
            Self::Pca => (principal_components(points, &mut random), JITTER),
            Self::Random => (vec![[0.0; 2]; points.count()], 1.0),
        };
        let variance = map.iter().map(|it| it[0] * it[0]).sum::<f64>() / map.len() as f64;
        let scale = if variance > 0.0 {
            variance.sqrt().recip()
        } else {
            0.0
        };
        for value in map.as_flattened_mut() {
            let unit_noise = f64::from(random.uniform() - 0.5) * 12f64.sqrt();
            *value = SPREAD * (*value * scale + noise * unit_noise);
        }
        map.iter().map(|it| it.map(|value| value as f32)).collect()
    }
}

/// Projects onto the first two principal components, found roughly by power iteration.
fn principal_components(points: &Points, random: &mut Rng) -> Vec<[f64; 2]> {
    let (count, dimensions) = (points.count(), points.dimensions());
    let mut sample = Vec::from_iter(0..count);
    random.shuffle(&mut sample);
    sample.truncate(SAMPLE);
    let mut mean = vec![0.0; dimensions];
    for &row in &sample {
        add(&mut mean, points.row(row), 1.0 / sample.len() as f64);
    }
    let project = |axes: &[Vec<f64>; 2]| {
        let axes = axes.clone().map(|axis| (dot(&axis, &mean), axis));
        move |row| [0, 1].map(|at| dot(&axes[at].1, points.row(row)) - axes[at].0)
    };

    let mut axes: [Vec<f64>; 2] = [(); 2].map(|()| {
        mean.iter()
            .map(|_| f64::from(random.uniform() - 0.5))
            .collect()
    });
    for _ in 0..POWER_ITERATIONS {
        let project = project(&axes);
        axes = [(); 2].map(|()| vec![0.0; dimensions]);
        // The projections sum to zero, so the rows need no centring here.
        for &row in &sample {
            for (axis, along) in axes.iter_mut().zip(project(row)) {
                add(axis, points.row(row), along);
            }
        }
        let [first, second] = &mut axes;
        normalise(first);
        let shared = dot(first, second);
        add(second, first, -shared);
        normalise(second);
    }
    (0..count).map(project(&axes)).collect()
}

fn add<T: Copy + Into<f64>>(sum: &mut [f64], row: &[T], factor: f64) {
    for (sum, &value) in sum.iter_mut().zip(row) {
        *sum += factor * value.into();
    }
}

/// Several sums at once let the compiler use vectors.
fn dot<T: Copy + Into<f64>>(a: &[f64], b: &[T]) -> f64 {
    let mut sums = [0.0; 8];
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|at| sums[at] + a[at] * b[at].into());
    }
    let rest = a_rest.iter().zip(b_rest).map(|(a, &b)| a * b.into());
    rest.chain(sums).sum()
}

fn normalise(axis: &mut [f64]) {
    let length = dot(axis, axis).sqrt().max(f64::MIN_POSITIVE);
    axis.iter_mut().for_each(|value| *value /= length);
}
