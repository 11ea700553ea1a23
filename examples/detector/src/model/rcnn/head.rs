//! The RoI head: a class and a refined box for each proposed region.

use tripod_tensor::loss::{Reduction, cross_entropy};
use tripod_tensor::nn::{LayerNorm, Linear, Module as _, Store};
use tripod_tensor::{Result, Rng, RoiAlignOptions, Tensor};

use super::pyramid::{self, LEVELS};
use super::sampling::Sampler;
use super::{Design, box_loss};
use crate::boxes::{self, BoxCoder, Rect};
use crate::model::{Found, MIN_SCORE, backbone, gather_rows, suppress};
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
const MAX_DETECTIONS: usize = 100;

pub struct RoiHead {
    /// Without the norms, a large early step can make every ReLU output zero for every object, and
    /// all objects then get the same score.
    hidden: [(Linear, Option<LayerNorm>); 2],
    is_channels_last: bool,
    classifier: Linear,
    offsets: Linear,
    /// The classes and the background.
    labels: usize,
}

impl RoiHead {
    pub fn new(store: &Store, channels: usize, design: &Design, classes: usize) -> Result<Self> {
        let (width, is_own) = (design.head_width, !design.has_torchvisions_head);
        let layer = |name: &str, inputs, outputs| Linear::new(&store.scope(name), inputs, outputs);
        let hidden = |number: u32, inputs| -> Result<_> {
            let norm = || LayerNorm::new(&store.scope(format!("norm{number}")), [width]);
            let norm = is_own.then(norm).transpose()?;
            Ok((layer(&format!("fc{number}"), inputs, width)?, norm))
        };
        let labels = classes + 1;
        Ok(Self {
            hidden: [
                hidden(6, POOLED_SIDE * POOLED_SIDE * channels)?,
                hidden(7, width)?,
            ],
            is_channels_last: is_own,
            classifier: layer("cls_score", width, labels)?,
            offsets: layer("bbox_pred", width, 4 * labels)?,
            labels,
        })
    }

    /// Logits of (regions, labels) and offsets of (regions, labels, 4), for regions that each come
    /// with the index of their image.
    fn predict(&self, maps: &[Tensor], regions: &[(usize, Rect)]) -> Result<[Tensor; 2]> {
        let mut x = match maps {
            [map] => self.pool(map, 2, regions.iter())?,
            _ => self.pool_from_pyramid(maps, regions)?,
        };
        for (layer, norm) in &self.hidden {
            x = layer.forward(&x)?;
            if let Some(norm) = norm {
                x = norm.forward(&x)?;
            }
            x = x.relu()?;
        }
        let offsets = self
            .offsets
            .forward(&x)?
            .reshape([regions.len(), self.labels, 4])?;
        Ok([self.classifier.forward(&x)?, offsets])
    }

    /// One row for each region, from a map with the stride of this stage of the backbone.
    fn pool<'a>(
        &self,
        map: &Tensor,
        stage: usize,
        regions: impl Iterator<Item = &'a (usize, Rect)>,
    ) -> Result<Tensor> {
        let row = |&(image, [left, top, right, bottom]): &(usize, Rect)| {
            [image as f32, left, top, right, bottom]
        };
        let rois = Vec::from_iter(regions.flat_map(row));
        let rois = Tensor::from_slice(map.device(), &rois, [rois.len() / 5, 5])?;
        let options = RoiAlignOptions::new(POOLED_SIDE, 1.0 / backbone::stride(stage) as f32);
        let pooled = map.roi_align(&rois, options.samples(2))?;
        match self.is_channels_last {
            // This is the order in which it is stored, so nothing is copied.
            true => pooled.permute([0, 2, 3, 1])?.flatten(1),
            false => pooled.flatten(1),
        }
    }

    fn pool_from_pyramid(&self, maps: &[Tensor], regions: &[(usize, Rect)]) -> Result<Tensor> {
        let (mut pooled, mut rows, mut count) = (Vec::new(), vec![0; regions.len()], 0);
        for (level, map) in maps[..LEVELS - 1].iter().enumerate() {
            let own = (0..regions.len()).filter(|&it| pyramid::level_of(regions[it].1) == level);
            pooled.push(self.pool(map, level, own.clone().map(|it| &regions[it]))?);
            for region in own {
                rows[region] = count;
                count += 1;
            }
        }
        gather_rows(&Tensor::cat(&pooled, 0)?, rows.into_iter())
    }

    /// The classification loss and the box loss, on `count` of each image's proposals.
    pub fn losses(
        &self,
        maps: &[Tensor],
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
                    object.map_or(0, |it| example.classes[it] as u32 + 1),
                );
                let row = regions.len() * self.labels + label as usize;
                targets.extend(object.map(|it| (row, BOX_CODER.encode(region, example.boxes[it]))));
                regions.push((image, region));
                labels.push(label);
            }
        }
        let [logits, offsets] = self.predict(maps, &regions)?;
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
        maps: &[Tensor],
        proposals: &[Rect],
        size: [f32; 2],
        nms_threshold: f32,
    ) -> Result<Vec<Found>> {
        let device = maps[0].device();
        let [logits, offsets] =
            self.predict(maps, &Vec::from_iter(proposals.iter().map(|&it| (0, it))))?;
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
        let mut kept = suppress(device, &candidates, nms_threshold)?;
        kept.truncate(MAX_DETECTIONS);
        Ok(kept)
    }
}
