//! The RoI head: a class and a refined box for each proposed region.

use tripod_tensor::loss::{Reduction, cross_entropy};
use tripod_tensor::nn::{LayerNorm, Linear, Module as _, Store};
use tripod_tensor::{Result, Rng, RoiAlignOptions, Tensor};

use super::backbone::STRIDE;
use super::sampling::Sampler;
use super::{Found, box_loss};
use crate::boxes::{self, BoxCoder, Rect};
use crate::preprocess::Example;

const POOLED_SIDE: usize = 7;
const BOX_CODER: BoxCoder = BoxCoder {
    centre_weight: 10.0,
    size_weight: 5.0,
};
const SAMPLER: Sampler = Sampler {
    positive_iou: 0.5,
    negative_iou: 0.5,
    allows_low_quality_matches: false,
    samples_per_positive: 4,
};
const MIN_SCORE: f32 = 0.05;
const MAX_DETECTIONS: usize = 100;

pub struct RoiHead {
    /// Without the norms, a large early step can make every ReLU output zero for every object, and
    /// all objects then get the same score.
    hidden: [(Linear, LayerNorm); 2],
    classifier: Linear,
    offsets: Linear,
    /// The classes and the background.
    labels: usize,
}

impl RoiHead {
    pub fn new(store: &Store, channels: usize, width: usize, classes: usize) -> Result<Self> {
        let layer = |name: &str, inputs, outputs| Linear::new(&store.scope(name), inputs, outputs);
        let hidden = |number: u32, inputs| -> Result<_> {
            let norm = LayerNorm::new(&store.scope(format!("norm{number}")), [width])?;
            Ok((layer(&format!("fc{number}"), inputs, width)?, norm))
        };
        let labels = classes + 1;
        Ok(Self {
            hidden: [
                hidden(6, POOLED_SIDE * POOLED_SIDE * channels)?,
                hidden(7, width)?,
            ],
            classifier: layer("cls_score", width, labels)?,
            offsets: layer("bbox_pred", width, 4 * labels)?,
            labels,
        })
    }

    /// Logits of (regions, labels) and offsets of (regions, labels, 4), for regions that each come
    /// with the index of their image.
    fn predict(&self, features: &Tensor, regions: &[(usize, Rect)]) -> Result<[Tensor; 2]> {
        let row = |&(image, [left, top, right, bottom]): &(usize, Rect)| {
            [image as f32, left, top, right, bottom]
        };
        let rois = Vec::from_iter(regions.iter().flat_map(row));
        let rois = Tensor::from_slice(features.device(), &rois, [regions.len(), 5])?;
        let pooled = features.roi_align(
            &rois,
            RoiAlignOptions::new(POOLED_SIDE, 1.0 / STRIDE as f32).samples(2),
        )?;
        // This is the order in which it is stored, so nothing is copied.
        let mut x = pooled.permute([0, 2, 3, 1])?.flatten(1)?;
        for (layer, norm) in &self.hidden {
            x = norm.forward(&layer.forward(&x)?)?.relu()?;
        }
        let offsets = self
            .offsets
            .forward(&x)?
            .reshape([regions.len(), self.labels, 4])?;
        Ok([self.classifier.forward(&x)?, offsets])
    }

    /// The classification loss and the box loss, on `count` of each image's proposals.
    pub fn losses(
        &self,
        features: &Tensor,
        batch: &[Example],
        proposals: Vec<Vec<Rect>>,
        count: usize,
        rng: &mut Rng,
    ) -> Result<[Tensor; 2]> {
        let (mut regions, mut labels, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        for (image, (example, mut candidates)) in batch.iter().zip(proposals).enumerate() {
            // The true boxes are candidates too, because early proposals overlap no object.
            candidates.extend(&example.boxes);
            for (candidate, object) in SAMPLER.choose(&candidates, &example.boxes, count, rng) {
                let (region, label) = (
                    candidates[candidate],
                    object.map_or(0, |it| example.labels[it]),
                );
                let row = regions.len() * self.labels + label as usize;
                targets.extend(object.map(|it| (row, BOX_CODER.encode(region, example.boxes[it]))));
                regions.push((image, region));
                labels.push(label);
            }
        }
        let [logits, offsets] = self.predict(features, &regions)?;
        Ok([
            cross_entropy(
                &logits,
                &Tensor::new(logits.device(), labels)?,
                Reduction::Mean,
            )?,
            box_loss(&offsets, &targets, regions.len())?,
        ])
    }

    /// The objects in one image of this width and height, by falling score.
    pub fn detect(
        &self,
        features: &Tensor,
        proposals: &[Rect],
        size: [f32; 2],
        nms_threshold: f32,
    ) -> Result<Vec<Found>> {
        let device = features.device();
        let [logits, offsets] = self.predict(
            features,
            &Vec::from_iter(proposals.iter().map(|&it| (0, it))),
        )?;
        let rects = BOX_CODER.decode(
            &boxes::upload(device, proposals)?.unsqueeze(1)?,
            &offsets,
            size,
        )?;
        let scored = boxes::download(&rects)?
            .into_iter()
            .zip(logits.softmax(1)?.to_vec::<f32>()?);

        let mut candidates = Vec::new();
        for (label, (rect, score)) in (0..self.labels).cycle().zip(scored) {
            if label > 0 && score > MIN_SCORE && boxes::has_area(rect) {
                candidates.push(Found {
                    rect,
                    class: label - 1,
                    score,
                });
            }
        }
        let kept = boxes::upload(device, &Vec::from_iter(candidates.iter().map(|it| it.rect)))?
            .batched_nms(
                &Tensor::new(device, Vec::from_iter(candidates.iter().map(|it| it.score)))?,
                &Tensor::new(
                    device,
                    Vec::from_iter(candidates.iter().map(|it| it.class as u32)),
                )?,
                nms_threshold,
            )?;
        let kept = kept.to_vec::<u32>()?.into_iter().take(MAX_DETECTIONS);
        Ok(kept.map(|it| candidates[it as usize]).collect())
    }
}
