//! The points to embed, and their labels.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};

/// The rows whose median becomes the origin.
const ORIGIN_ROWS: usize = 15;
/// Data whose largest value is outside this range is scaled, so that squares fit an `f32`.
const UNSCALED_RANGE: std::ops::Range<f64> = 1e-6..1e12;

/// Finite points with the same number of coordinates each.
///
/// A map depends neither on where the origin is nor on the unit. Both are chosen before the values
/// are rounded to `f32`, so that timestamps or lengths of 1e-30 keep their differences.
#[derive(Debug)]
pub struct Points {
    values: Vec<f32>,
    dimensions: usize,
}

impl Points {
    /// From rows of `dimensions` values, which `values` gives each time that it is called.
    pub fn new<I: Iterator<Item = f64>>(
        count: usize,
        dimensions: usize,
        values: impl Fn() -> I,
    ) -> Result<Self> {
        ensure!(count > 0, "there are no points");
        ensure!(dimensions > 0, "the points have no coordinates");
        let mut samples = vec![Vec::new(); dimensions];
        let (mut largest, every) = (0.0f64, count.div_ceil(ORIGIN_ROWS));
        let mut all = values();
        for row in 0..count {
            let is_sampled = row.is_multiple_of(every);
            for (column, value) in all.by_ref().take(dimensions).enumerate() {
                if !value.is_finite() {
                    bail!(
                        "the value at index [{row}, {column}] is {value}; remove or fill in \
                         missing values"
                    );
                }
                if is_sampled {
                    samples[column].push(value);
                }
                // Both are halved so that their difference cannot overflow.
                largest = largest.max((value / 2.0 - samples[column][0] / 2.0).abs());
            }
        }
        // A median is one of the values, so whole numbers stay whole and their distances exact.
        let origin = Vec::from_iter(samples.into_iter().map(|mut column| {
            column.sort_by(f64::total_cmp);
            column[column.len() / 2]
        }));
        let scale = match largest == 0.0 || UNSCALED_RANGE.contains(&largest) {
            true => 1.0,
            false => (30.0 - largest.log2().floor()).min(1000.0).exp2(),
        };
        let mut moved = Vec::new();
        ensure!(
            moved.try_reserve_exact(count * dimensions).is_ok(),
            "there is no memory for {count} points of {dimensions} coordinates"
        );
        let pairs = values().zip(origin.iter().cycle());
        moved.extend(pairs.map(|(value, at)| ((value / 2.0 - at / 2.0) * scale * 2.0) as f32));
        Ok(Self {
            values: moved,
            dimensions,
        })
    }

    /// From coordinates in row-major order.
    pub fn from_rows<T: Copy + Into<f64>>(values: &[T], dimensions: usize) -> Result<Self> {
        let count = values.len() / dimensions.max(1);
        Self::new(count, dimensions, || values.iter().map(|&it| it.into()))
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.values.len() / self.dimensions
    }

    /// How many coordinates each has.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// All coordinates, in row-major order.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// One point.
    pub fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.dimensions..][..self.dimensions]
    }
}

/// A class for each point.
#[derive(Debug, Default)]
pub struct Labels {
    /// The different labels: numbers by value, and then text.
    pub names: Vec<String>,
    /// Each point's index into `names`.
    pub classes: Vec<usize>,
}

impl Labels {
    /// From each point's label. Numbers that are equal, such as `1` and `1.0`, are one class.
    pub fn new(labels: &[String]) -> Self {
        let number = |label: &str| label.parse().ok().filter(|it: &f64| it.abs() < 1e15);
        let plain = |label: &String| match number(label) {
            Some(value) => value.to_string(),
            None if label.is_empty() => "(none)".to_owned(),
            None => label.clone(),
        };
        let labels = Vec::from_iter(labels.iter().map(plain));
        let mut names = labels.clone();
        let value = |label: &str| number(label).unwrap_or(f64::INFINITY);
        names.sort_by(|a, b| value(a).total_cmp(&value(b)).then_with(|| a.cmp(b)));
        names.dedup();
        let class_of: HashMap<&String, usize> = names.iter().zip(0..).collect();
        let classes = labels.iter().map(|label| class_of[label]).collect();
        Self { names, classes }
    }
}
