//! Faster R-CNN: a backbone makes features, a region proposal network (RPN) proposes regions,
//! and a head classifies them and refines their boxes.

mod backbone;
mod head;
mod proposals;
mod sampling;

use std::path::Path;

use anyhow::{Context as _, ensure};
use image::RgbImage;
use serde::{Deserialize, Serialize};
use tripod_tensor::loss::{Reduction, smooth_l1};
use tripod_tensor::nn::{ResNet, Store};
use tripod_tensor::train::Checkpoint;
use tripod_tensor::{Device, REST, Result, Rng, Tensor};

use crate::boxes::{self, Rect};
use crate::coco::Category;
use crate::preprocess::{self, Example, Resize};
use backbone::STRIDE;
pub use backbone::Source as BackboneSource;
use head::RoiHead;
use proposals::Rpn;

/// Non-maximum suppression drops the weaker of two detections of one class above this IoU.
pub const NMS_THRESHOLD: f32 = 0.5;

/// Everything needed to build the network. A checkpoint stores it, and so needs no other file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Architecture {
    pub backbone: backbone::Kind,
    pub classes: Vec<Category>,
    pub anchor_sizes: Vec<usize>,
    pub head_width: usize,
    pub resize: Resize,
    pub proposals: usize,
}

/// A checkpoint's metadata.
#[derive(Serialize, Deserialize)]
pub struct Metadata {
    detector_version: u32,
    pub architecture: Architecture,
    /// The run's settings, as TOML.
    pub config: String,
}

impl Metadata {
    const VERSION: u32 = 1;

    pub fn new(architecture: Architecture, config: String) -> Self {
        Self {
            detector_version: Self::VERSION,
            architecture,
            config,
        }
    }

    pub fn open(path: &Path) -> anyhow::Result<(Self, Checkpoint)> {
        let checkpoint = Checkpoint::open(path)?;
        let metadata: serde_json::Value = checkpoint.metadata()?;
        let version = metadata["detector_version"].as_u64();
        let version = version
            .with_context(|| format!("{} is another program's checkpoint", path.display()))?;
        ensure!(
            version == u64::from(Self::VERSION),
            "{} is in format {version}, and this detector reads format {}: upgrade it",
            path.display(),
            Self::VERSION
        );
        Ok((checkpoint.metadata()?, checkpoint))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Found {
    pub rect: Rect,
    /// An index into [`Architecture::classes`].
    pub class: usize,
    pub score: f32,
}

pub struct Detector {
    pub store: Store,
    pub architecture: Architecture,
    backbone: ResNet,
    rpn: Rpn,
    head: RoiHead,
}

impl Detector {
    /// With random weights.
    pub fn new(device: &Device, architecture: Architecture, seed: u64) -> Result<Self> {
        let store = Store::new(device, seed);
        let Architecture {
            classes,
            anchor_sizes,
            head_width,
            ..
        } = &architecture;
        let backbone = architecture.backbone.build(&store.scope("backbone"))?;
        let channels = backbone.channels();
        Ok(Self {
            rpn: Rpn::new(&store.scope("rpn"), channels, anchor_sizes)?,
            head: RoiHead::new(&store.scope("head"), channels, *head_width, classes.len())?,
            backbone,
            architecture,
            store,
        })
    }

    /// From a checkpoint, or the folder of a run.
    pub fn load(device: &Device, path: &Path) -> anyhow::Result<Self> {
        let (saved, checkpoint) = match path.is_dir() {
            true => Metadata::open(&path.join(Checkpoint::FILE_NAME))?,
            false => Metadata::open(path)?,
        };
        let detector = Self::new(device, saved.architecture, 0)?;
        checkpoint.load_weights(&detector.store)?;
        Ok(detector)
    }

    pub fn load_backbone(&self, source: &BackboneSource) -> anyhow::Result<()> {
        source.load_into(&self.store.scope("backbone"))
    }

    fn features(&self, pictures: &[&RgbImage]) -> Result<Tensor> {
        self.backbone
            .features(&preprocess::input(self.store.device(), pictures, STRIDE)?)
    }

    /// The four losses, whose sum is minimised.
    pub fn losses(
        &self,
        batch: &[Example],
        rois_per_image: usize,
    ) -> Result<[(&'static str, Tensor); 4]> {
        let features = self.features(&Vec::from_iter(batch.iter().map(|it| &it.picture)))?;
        let prediction = self.rpn.predict(&features)?;
        let propose = |(image, it): (usize, &Example)| {
            prediction.proposals(image, it.size(), 2 * rois_per_image)
        };
        let proposals = batch
            .iter()
            .enumerate()
            .map(propose)
            .collect::<Result<_>>()?;

        // A checkpoint holds the store's generator, so a resumed run samples as an uninterrupted one.
        let mut rng = self.store.with_rng(|it| Rng::new(it.bits()));
        let [objectness, proposal_box] = prediction.losses(batch, &mut rng)?;
        let [class, final_box] =
            self.head
                .losses(&features, batch, proposals, rois_per_image, &mut rng)?;
        Ok([
            ("objectness", objectness),
            ("proposal_box", proposal_box),
            ("class", class),
            ("box", final_box),
        ])
    }

    /// The objects in a picture, in its own pixels, by falling score.
    pub fn detect(&self, picture: &RgbImage, nms_threshold: f32) -> Result<Vec<Found>> {
        let resized = self.architecture.resize.apply(picture);
        let size = preprocess::size(&resized);
        let mut found = self.store.evaluate(|| {
            let features = self.features(&[&resized])?;
            let proposals =
                self.rpn
                    .predict(&features)?
                    .proposals(0, size, self.architecture.proposals)?;
            self.head.detect(&features, &proposals, size, nms_threshold)
        })?;
        for object in &mut found {
            object.rect = boxes::rescale(object.rect, size, preprocess::size(picture));
        }
        Ok(found)
    }
}

fn gather_rows(tensor: &Tensor, indexes: impl Iterator<Item = usize>) -> Result<Tensor> {
    let indexes = Vec::from_iter(indexes.map(|it| it as u32));
    tensor.index_select(0, &Tensor::new(tensor.device(), indexes)?)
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
