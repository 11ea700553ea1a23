//! The region proposal network: an objectness score and box offsets for each anchor.

use tripod_tensor::loss::{Reduction, binary_cross_entropy_with_logits};
use tripod_tensor::nn::{Conv2d, Init, Module as _, Store};
use tripod_tensor::{Conv2dOptions, Order, REST, Result, Rng, Tensor};

use super::backbone::STRIDE;
use super::sampling::Sampler;
use super::{box_loss, gather_rows};
use crate::boxes::{self, BoxCoder, Rect};
use crate::preprocess::Example;

const WIDTH: usize = 256;
const BOX_CODER: BoxCoder = BoxCoder {
    centre_weight: 1.0,
    size_weight: 1.0,
};
const SAMPLER: Sampler = Sampler {
    positive_iou: 0.7,
    negative_iou: 0.3,
    allows_low_quality_matches: true,
    samples_per_positive: 2,
};
const ANCHORS_PER_IMAGE: usize = 128;

pub struct Rpn {
    hidden: Conv2d,
    objectness: Conv2d,
    offsets: Conv2d,
    anchor_sizes: Vec<usize>,
}

/// The network's output for a batch.
pub struct Prediction {
    anchors: Vec<Rect>,
    /// (images, anchors).
    logits: Tensor,
    /// (images, anchors, 4).
    offsets: Tensor,
}

impl Rpn {
    pub fn new(store: &Store, channels: usize, anchor_sizes: &[usize]) -> Result<Self> {
        let layer = |name: &str, inputs, outputs, size: usize| -> Result<Conv2d> {
            let store = store.scope(name);
            let layer = Conv2d::new(
                &store,
                inputs,
                outputs,
                size,
                Conv2dOptions::default().padding(size / 2),
            )?;
            for (name, parameter) in store.named_parameters() {
                let init = if name == "bias" {
                    Init::Constant(0.0)
                } else {
                    Init::Normal(0.01)
                };
                parameter.set(&store.initial(parameter.tensor().shape(), init)?)?;
            }
            Ok(layer)
        };
        let per_cell = anchor_sizes.len() * boxes::ASPECT_RATIOS.len();
        Ok(Self {
            hidden: layer("conv", channels, WIDTH, 3)?,
            objectness: layer("cls_logits", WIDTH, per_cell, 1)?,
            offsets: layer("bbox_pred", WIDTH, 4 * per_cell, 1)?,
            anchor_sizes: anchor_sizes.to_vec(),
        })
    }

    pub fn predict(&self, features: &Tensor) -> Result<Prediction> {
        let [images, _, height, width] = features.dims()?;
        let hidden = self.hidden.forward(features)?.relu()?;
        let by_cell = |layer: &Conv2d| layer.forward(&hidden)?.permute([0, 2, 3, 1]);
        Ok(Prediction {
            anchors: boxes::anchors([height, width], STRIDE, &self.anchor_sizes),
            logits: by_cell(&self.objectness)?.reshape([images, REST])?,
            offsets: by_cell(&self.offsets)?.reshape([images, REST, 4])?,
        })
    }
}

impl Prediction {
    /// The best `count` boxes of one image, of this width and height, without near duplicates.
    pub fn proposals(&self, image: usize, size: [f32; 2], count: usize) -> Result<Vec<Rect>> {
        let considered = (4 * count).max(600).min(self.anchors.len());
        let logits = self.logits.detach().select(0, image)?;
        let (scores, best) = logits.topk(considered, 0, Order::Descending)?;
        let anchors = boxes::upload(logits.device(), &self.anchors)?.index_select(0, &best)?;
        let offsets = self
            .offsets
            .detach()
            .select(0, image)?
            .index_select(0, &best)?;
        let moved = BOX_CODER.decode(&anchors, &offsets, size)?;
        let distinct = boxes::download(&moved.index_select(0, &moved.nms(&scores, 0.7)?)?)?;
        Ok(distinct
            .into_iter()
            .filter(|&it| boxes::has_area(it))
            .take(count)
            .collect())
    }

    /// The objectness loss and the box loss.
    pub fn losses(&self, batch: &[Example], rng: &mut Rng) -> Result<[Tensor; 2]> {
        let (mut chosen, mut is_object, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        for (image, example) in batch.iter().enumerate() {
            for (anchor, object) in
                SAMPLER.choose(&self.anchors, &example.boxes, ANCHORS_PER_IMAGE, rng)
            {
                let row = image * self.anchors.len() + anchor;
                chosen.push(row);
                is_object.push(f32::from(object.is_some()));
                targets.extend(object.map(|it| {
                    (
                        row,
                        BOX_CODER.encode(self.anchors[anchor], example.boxes[it]),
                    )
                }));
            }
        }
        let logits = gather_rows(&self.logits.flatten(0)?, chosen.iter().copied())?;
        let is_object = Tensor::new(logits.device(), is_object)?;
        Ok([
            binary_cross_entropy_with_logits(&logits, &is_object, Reduction::Mean)?,
            box_loss(&self.offsets, &targets, chosen.len())?,
        ])
    }
}
