//! Chooses the anchors and regions that a step learns from.

use tripod_tensor::Rng;

use crate::boxes::{Rect, iou};

pub struct Sampler {
    /// A candidate is a positive for the true box that it overlaps most, if their IoU is at least this.
    pub positive_iou: f32,
    /// It is a negative if the IoU is below this. One in between is ignored.
    pub negative_iou: f32,
    /// Whether the best candidates for each true box are positives, however low their IoU.
    pub allows_low_quality_matches: bool,
    /// At most one in this many samples is a positive.
    pub samples_per_positive: usize,
}

/// A candidate's index, and for a positive that of its true box.
pub type Choice = (usize, Option<usize>);

impl Sampler {
    /// Up to `count` candidates, at random.
    pub fn choose(
        &self,
        candidates: &[Rect],
        truth: &[Rect],
        count: usize,
        rng: &mut Rng,
    ) -> Vec<Choice> {
        let mut nearest = vec![(0.0, 0); candidates.len()];
        let mut is_best = vec![false; candidates.len()];
        for (index, &object) in truth.iter().enumerate() {
            let overlaps = Vec::from_iter(candidates.iter().map(|&it| iou(it, object)));
            let best = overlaps.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
            for (candidate, overlap) in overlaps.into_iter().enumerate() {
                is_best[candidate] |= self.allows_low_quality_matches && overlap == best;
                if overlap > nearest[candidate].0 {
                    nearest[candidate] = (overlap, index);
                }
            }
        }

        let (mut objects, mut background) = (Vec::new(), Vec::new());
        for (candidate, (overlap, object)) in nearest.into_iter().enumerate() {
            if overlap >= self.positive_iou || is_best[candidate] {
                objects.push((candidate, Some(object)));
            } else if overlap < self.negative_iou {
                background.push((candidate, None));
            }
        }
        rng.shuffle(&mut objects);
        rng.shuffle(&mut background);
        objects.truncate(count / self.samples_per_positive);
        objects.into_iter().chain(background).take(count).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chooses_by_overlap_within_the_quota() {
        let sampler = Sampler {
            positive_iou: 0.7,
            negative_iou: 0.3,
            allows_low_quality_matches: true,
            samples_per_positive: 2,
        };
        let span = |left, right| [left, 0.0, right, 1.0];
        let truth = [span(0.0, 10.0), span(50.0, 51.0), span(900.0, 901.0)];
        let candidates = [
            span(0.0, 9.0),
            span(0.0, 8.0),
            span(0.0, 5.0),
            span(0.0, 2.0),
            span(45.0, 55.0),
        ];
        let mut chosen = sampler.choose(&candidates, &truth, 8, &mut Rng::new(0));
        chosen.sort();
        assert_eq!(
            chosen,
            [(0, Some(0)), (1, Some(0)), (3, None), (4, Some(1))]
        );

        let chosen = sampler.choose(&candidates, &truth, 2, &mut Rng::new(0));
        assert!(matches!(chosen[..], [(_, Some(_)), (3, None)]));
    }
}
