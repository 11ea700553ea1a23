//! COCO's twelve numbers for boxes.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;

use serde::Serialize;

use super::{Annotation, Category, Detection, Id, Image};

/// IoU 0.50, 0.55 and so on to 0.95.
const THRESHOLDS: usize = 10;
/// The most detections of one category that count in an image.
const MAX_DETECTIONS: usize = 100;
const SIZES: [(&str, RangeInclusive<f64>); 4] = [
    ("all", 0.0..=1e10),
    ("small", 0.0..=1024.0),
    ("medium", 1024.0..=9216.0),
    ("large", 9216.0..=1e10),
];

#[derive(Clone, Copy)]
enum Measure {
    /// At one of the thresholds, or the mean over all.
    Precision(Option<usize>),
    /// With at most so many detections in an image.
    Recall(usize),
}

/// Name, measure and size class, in the order of pycocotools' `stats`.
const STATS: [(&str, Measure, usize); 12] = [
    ("AP", Measure::Precision(None), 0),
    ("AP50", Measure::Precision(Some(0)), 0),
    ("AP75", Measure::Precision(Some(5)), 0),
    ("AP", Measure::Precision(None), 1),
    ("AP", Measure::Precision(None), 2),
    ("AP", Measure::Precision(None), 3),
    ("AR1", Measure::Recall(1), 0),
    ("AR10", Measure::Recall(10), 0),
    ("AR100", Measure::Recall(MAX_DETECTIONS), 0),
    ("AR100", Measure::Recall(MAX_DETECTIONS), 1),
    ("AR100", Measure::Recall(MAX_DETECTIONS), 2),
    ("AR100", Measure::Recall(MAX_DETECTIONS), 3),
];

#[derive(Serialize)]
pub struct Scores {
    /// -1 where there is no true box of that size.
    pub stats: [f64; 12],
    /// The categories that have true boxes.
    categories: Vec<CategoryScores>,
}

#[derive(Serialize)]
struct CategoryScores {
    #[serde(flatten)]
    category: Category,
    ap: f64,
    ap50: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    TruePositive,
    FalsePositive,
    Ignored,
}

struct MatchedDetection {
    score: f64,
    /// Its place by score in its image.
    rank: usize,
    outcomes: [Outcome; THRESHOLDS],
}

/// One category in one size class, pooled over the images.
#[derive(Default)]
struct Matches {
    true_boxes: usize,
    detections: Vec<MatchedDetection>,
}

/// Detections of other images and categories are not counted.
pub fn score(images: &[Image], categories: &[Category], detections: &[Detection]) -> Scores {
    let mut found = BTreeMap::<(&Id, &Id), Vec<&Detection>>::new();
    for detection in detections {
        let key = (&detection.category_id, &detection.image_id);
        found.entry(key).or_default().push(detection);
    }
    for list in found.values_mut() {
        list.sort_by(|a, b| b.score.total_cmp(&a.score));
        list.truncate(MAX_DETECTIONS);
    }
    // The order of the images breaks ties between scores.
    let mut images = Vec::from_iter(images);
    images.sort_by_key(|it| &it.id);

    let stats_of = |(index, category): (usize, &Category)| {
        let mut by_size: [Matches; 4] = Default::default();
        for image in &images {
            let truth = Vec::from_iter(image.annotations.iter().filter(|it| it.category == index));
            let found = found.get(&(&category.id, &image.id));
            for (matches, (_, areas)) in by_size.iter_mut().zip(&SIZES) {
                matches.add_image(&truth, found.map_or(&[], Vec::as_slice), areas);
            }
        }
        for matches in &mut by_size {
            matches
                .detections
                .sort_by(|a, b| b.score.total_cmp(&a.score));
        }
        STATS.map(|(_, measure, size)| by_size[size].measure(measure))
    };
    let table = Vec::from_iter(categories.iter().enumerate().map(stats_of));

    let summary = |(category, stats): (&Category, &[Option<f64>; 12])| {
        Some(CategoryScores {
            category: category.clone(),
            ap: stats[0]?,
            ap50: stats[1]?,
        })
    };
    Scores {
        stats: std::array::from_fn(|stat| {
            mean(table.iter().filter_map(|row| row[stat])).unwrap_or(-1.0)
        }),
        categories: categories.iter().zip(&table).filter_map(summary).collect(),
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), it| (sum + it, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// IoU, or for a crowd the share of the detection that lies in it.
fn overlap(detection: &Detection, truth: &Annotation) -> f64 {
    let (a, b) = (detection.bbox, truth.bbox);
    let shared = |i: usize| (a[i] + a[i + 2]).min(b[i] + b[i + 2]) - a[i].max(b[i]);
    if shared(0) <= 0.0 || shared(1) <= 0.0 {
        return 0.0;
    }
    let (both, own) = (shared(0) * shared(1), a[2] * a[3]);
    match truth.is_crowd {
        true => both / own,
        false => both / (own + b[2] * b[3] - both),
    }
}

impl Matches {
    /// `found` is in order of falling score.
    fn add_image(
        &mut self,
        truth: &[&Annotation],
        found: &[&Detection],
        areas: &RangeInclusive<f64>,
    ) {
        let counts = |it: &Annotation| !it.is_crowd && areas.contains(&it.area);
        self.true_boxes += truth.iter().filter(|it| counts(it)).count();

        let mut is_matched = vec![[false; THRESHOLDS]; truth.len()];
        for (rank, detection) in found.iter().enumerate() {
            let overlaps = Vec::from_iter(truth.iter().map(|it| overlap(detection, it)));
            let outcomes = std::array::from_fn(|level| {
                // Rounded as numpy's `linspace` rounds it, since IoUs of exactly 0.6 do occur.
                let threshold = level as f64 * ((0.95 - 0.5) / 9.0) + 0.5;
                let free =
                    (0..truth.len()).filter(|&it| truth[it].is_crowd || !is_matched[it][level]);
                let best = free
                    .filter(|&it| overlaps[it] >= threshold)
                    .max_by(|&a, &b| {
                        (counts(truth[a]).cmp(&counts(truth[b])))
                            .then(overlaps[a].total_cmp(&overlaps[b]))
                    });
                if let Some(best) = best {
                    is_matched[best][level] = true;
                }
                match best {
                    Some(best) if counts(truth[best]) => Outcome::TruePositive,
                    None if areas.contains(&(detection.bbox[2] * detection.bbox[3])) => {
                        Outcome::FalsePositive
                    }
                    _ => Outcome::Ignored,
                }
            });
            self.detections.push(MatchedDetection {
                score: detection.score,
                rank,
                outcomes,
            });
        }
    }

    fn measure(&self, measure: Measure) -> Option<f64> {
        match measure {
            _ if self.true_boxes == 0 => None,
            Measure::Precision(Some(level)) => Some(self.average_precision(level)),
            Measure::Precision(None) => mean((0..THRESHOLDS).map(|it| self.average_precision(it))),
            Measure::Recall(limit) => {
                let best = self.detections.iter().filter(|it| it.rank < limit);
                let hits = best
                    .flat_map(|it| it.outcomes)
                    .filter(|&it| it == Outcome::TruePositive);
                Some(hits.count() as f64 / (self.true_boxes * THRESHOLDS) as f64)
            }
        }
    }

    /// The mean, over 101 recalls, of the best precision at that recall or a higher one.
    fn average_precision(&self, level: usize) -> f64 {
        let outcomes = self.detections.iter().map(|it| it.outcomes[level]);
        let mut curve = Vec::new();
        for (before, outcome) in outcomes.filter(|&it| it != Outcome::Ignored).enumerate() {
            if outcome == Outcome::TruePositive {
                let hits = (curve.len() + 1) as f64;
                curve.push((hits / self.true_boxes as f64, hits / (before + 1) as f64));
            }
        }
        let (mut best, mut sum) = (0.0, 0.0);
        for wanted in (0..=100).rev().map(|it| f64::from(it) * 0.01) {
            while let Some((_, precision)) = curve.pop_if(|(recall, _)| *recall >= wanted) {
                best = precision.max(best);
            }
            sum += best;
        }
        sum / 101.0
    }
}

impl fmt::Display for Scores {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "score  boxes    value")?;
        for ((name, _, size), value) in STATS.iter().zip(self.stats) {
            write!(formatter, "\n{name:<6} {:<7} {value:>6.3}", SIZES[*size].0)?;
        }
        if self.categories.len() > 1 {
            write!(formatter, "\n\n   AP   AP50  category")?;
            for CategoryScores { category, ap, ap50 } in &self.categories {
                write!(formatter, "\n{ap:.3}  {ap50:.3}  {}", category.name)?;
            }
        }
        Ok(())
    }
}
