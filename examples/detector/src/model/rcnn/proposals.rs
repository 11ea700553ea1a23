//! The region proposal network: an objectness score and box offsets for each anchor.

use std::ops::Range;

use tripod_tensor::loss::{Reduction, binary_cross_entropy_with_logits};
use tripod_tensor::nn::{Conv2d, Init, Module as _, Store};
use tripod_tensor::{Error, Order, REST, Result, Rng, Tensor};

use super::sampling::Sampler;
use super::{Design, LEVELS, box_loss, convolution};
use crate::boxes::{self, BoxCoder, Rect};
use crate::model::gather_rows;
use crate::preprocess::Example;

/// Of the hidden layer, where no pyramid sets it.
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
    /// For each level.
    anchor_sizes: Vec<Vec<usize>>,
}

/// The network's output for a batch.
pub struct Prediction {
    anchors: Vec<Rect>,
    /// Which of them each level has.
    levels: Vec<Range<usize>>,
    /// (images, anchors).
    logits: Tensor,
    /// (images, anchors, 4).
    offsets: Tensor,
}

impl Rpn {
    pub fn new(store: &Store, channels: usize, design: &Design) -> Result<Self> {
        let anchor_sizes = match (design.pyramid_width, &design.anchor_sizes) {
            (None, sizes) => vec![sizes.clone()],
            (Some(_), sizes) if sizes.len() == LEVELS => sizes.iter().map(|&it| vec![it]).collect(),
            (Some(_), sizes) => {
                return Err(Error::other(format!(
                    "`anchor_sizes` is {sizes:?}, but a pyramid needs one for each of its {LEVELS} levels"
                )));
            }
        };
        let layer =
            |name, sizes, side| convolution(&store.scope(name), sizes, side, Init::Normal(0.01));
        let per_cell = anchor_sizes[0].len() * boxes::ASPECT_RATIOS.len();
        let width = design.pyramid_width.unwrap_or(WIDTH);
        Ok(Self {
            hidden: layer("conv", [channels, width], 3)?,
            objectness: layer("cls_logits", [width, per_cell], 1)?,
            offsets: layer("bbox_pred", [width, 4 * per_cell], 1)?,
            anchor_sizes,
        })
    }

    /// `padded` is the input's height and width.
    pub fn predict(&self, maps: &[Tensor], padded: [usize; 2]) -> Result<Prediction> {
        let (mut anchors, mut levels) = (Vec::new(), Vec::new());
        let (mut logits, mut offsets) = (Vec::new(), Vec::new());
        for (map, sizes) in maps.iter().zip(&self.anchor_sizes) {
            let [images, _, height, width] = map.dims()?;
            let hidden = self.hidden.forward(map)?.relu()?;
            let by_cell = |layer: &Conv2d| layer.forward(&hidden)?.permute([0, 2, 3, 1]);
            logits.push(by_cell(&self.objectness)?.reshape([images, REST])?);
            offsets.push(by_cell(&self.offsets)?.reshape([images, REST, 4])?);
            // As in torchvision, the coarsest level's is not a power of two if the next has an odd side.
            let (strides, first) = ([padded[0] / height, padded[1] / width], anchors.len());
            anchors.extend(boxes::anchors([height, width], strides, sizes));
            levels.push(first..anchors.len());
        }
        Ok(Prediction {
            anchors,
            levels,
            logits: Tensor::cat(&logits, 1)?,
            offsets: Tensor::cat(&offsets, 1)?,
        })
    }
}

impl Prediction {
    /// The best `count` boxes of one image, of this width and height, without near duplicates from
    /// one level.
    pub fn proposals(&self, image: usize, size: [f32; 2], count: usize) -> Result<Vec<Rect>> {
        let per_level = match self.levels.len() {
            1 => (4 * count).max(600),
            _ => count.max(200),
        };
        let (logits, device) = (self.logits.detach().select(0, image)?, self.logits.device());
        let (mut best, mut levels) = (Vec::new(), Vec::new());
        for (level, range) in (0u32..).zip(&self.levels) {
            let (own, considered) = (logits.slice(0, range.clone())?, per_level.min(range.len()));
            best.push(
                own.topk(considered, 0, Order::Descending)?
                    .1
                    .add(range.start as u32)?,
            );
            levels.extend(std::iter::repeat_n(level, considered));
        }
        let best = Tensor::cat(&best, 0)?;
        let anchors = boxes::upload(device, &self.anchors)?.index_select(0, &best)?;
        let offsets = self.offsets.detach().select(0, image)?;
        let moved = BOX_CODER.decode(&anchors, &offsets.index_select(0, &best)?, size)?;
        let (scores, levels) = (logits.index_select(0, &best)?, Tensor::new(device, levels)?);
        let kept = moved.batched_nms(&scores, &levels, 0.7)?;
        let distinct = boxes::download(&moved.index_select(0, &kept)?)?.into_iter();
        Ok(distinct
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
