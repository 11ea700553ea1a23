//! Faster R-CNN: a region proposal network (RPN) proposes regions, and a head classifies them and
//! refines their boxes. Both read one map of features, or each level of a pyramid.

mod head;
mod proposals;
mod pyramid;
mod sampling;

use serde::{Deserialize, Serialize};
use tripod_tensor::loss::{Reduction, smooth_l1};
use tripod_tensor::nn::{Conv2d, Init, Store};
use tripod_tensor::{Conv2dOptions, REST, Result, Rng, Tensor};

use super::{Features, Found, Losses, Network, gather_rows};
use crate::boxes;
use crate::preprocess::Example;
use head::RoiHead;
use proposals::Rpn;
pub use pyramid::LEVELS;
use pyramid::Pyramid;

pub const CLASS_HEAD: [&str; 2] = ["head.cls_score.", "head.bbox_pred."];

/// Non-maximum suppression drops the weaker of two detections of one class above this IoU.
const NMS_THRESHOLD: f32 = 0.5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Design {
    /// With a pyramid, one for each level.
    pub anchor_sizes: Vec<usize>,
    pub head_width: usize,
    pub proposals: usize,
    /// The channels of the pyramid, if there is one.
    #[serde(default)]
    pub pyramid_width: Option<usize>,
    /// That one has no layer norms, and flattens a region channel by channel.
    #[serde(default)]
    pub has_torchvisions_head: bool,
}

pub struct FasterRcnn {
    store: Store,
    pyramid: Option<Pyramid>,
    rpn: Rpn,
    head: RoiHead,
    proposals: usize,
}

impl FasterRcnn {
    /// `channels` are those of the stages that it reads.
    pub fn new(store: &Store, design: &Design, channels: &[usize], classes: usize) -> Result<Self> {
        let pyramid = |width| Pyramid::new(&store.scope("fpn"), channels, width);
        let width = design.pyramid_width.unwrap_or(channels[0]);
        Ok(Self {
            store: store.clone(),
            pyramid: design.pyramid_width.map(pyramid).transpose()?,
            rpn: Rpn::new(&store.scope("rpn"), width, design)?,
            head: RoiHead::new(&store.scope("head"), width, design, classes)?,
            proposals: design.proposals,
        })
    }

    fn levels(&self, features: &Features) -> Result<Vec<Tensor>> {
        match &self.pyramid {
            Some(pyramid) => pyramid.forward(&features.stages),
            None => Ok(features.stages.clone()),
        }
    }
}

impl Network for FasterRcnn {
    fn losses(&self, features: &Features, batch: &[Example], rois: usize) -> Result<Losses> {
        let levels = self.levels(features)?;
        let prediction = self.rpn.predict(&levels, features.padded)?;
        let propose = |(image, it): (usize, &Example)| {
            prediction.proposals(image, it.picture.size(), 2 * rois)
        };
        let proposals = batch.iter().enumerate().map(propose);
        let proposals = proposals.collect::<Result<_>>()?;

        // A checkpoint holds the store's generator, so a resumed run samples as an uninterrupted one.
        let mut rng = self.store.with_rng(|it| Rng::new(it.bits()));
        let [objectness, proposal_box] = prediction.losses(batch, &mut rng)?;
        let [class, final_box] = (self.head).losses(&levels, batch, proposals, rois, &mut rng)?;
        Ok(vec![
            ("objectness", objectness),
            ("proposal_box", proposal_box),
            ("class", class),
            ("box", final_box),
        ])
    }

    fn detect(&self, features: &Features, size: [f32; 2], nms: Option<f32>) -> Result<Vec<Found>> {
        let levels = self.levels(features)?;
        let prediction = self.rpn.predict(&levels, features.padded)?;
        let proposals = prediction.proposals(0, size, self.proposals)?;
        let nms = nms.unwrap_or(NMS_THRESHOLD);
        self.head.detect(&levels, &proposals, size, nms)
    }
}

/// `targets` are the true offsets for some rows of four. The sum is divided by all that were
/// `sampled`, the background too, so that one object counts the same in any batch.
fn box_loss(offsets: &Tensor, targets: &[(usize, [f32; 4])], sampled: usize) -> Result<Tensor> {
    let predicted = gather_rows(&offsets.reshape([REST, 4])?, targets.iter().map(|it| it.0))?;
    let wanted = boxes::upload(
        offsets.device(),
        &Vec::from_iter(targets.iter().map(|it| it.1)),
    )?;
    smooth_l1(&predicted, &wanted, 1.0 / 9.0, Reduction::Sum)?.div(sampled as f32)
}

/// A convolution that keeps its input's size, with biases of zero.
fn convolution(
    store: &Store,
    [inputs, outputs]: [usize; 2],
    side: usize,
    init: Init,
) -> Result<Conv2d> {
    let options = Conv2dOptions::default().padding(side / 2);
    let layer = Conv2d::new(store, inputs, outputs, side, options)?;
    for (parameter, init) in store.parameters().iter().zip([init, Init::Constant(0.0)]) {
        parameter.set(&store.initial(parameter.tensor().shape(), init)?)?;
    }
    Ok(layer)
}
