//! A detector: a backbone, and Faster R-CNN or DETR on top of it.

mod architecture;
pub mod backbone;
pub mod detr;
pub mod rcnn;

use image::RgbImage;
use tripod_tensor::nn::{ResNet, Store};
use tripod_tensor::{Device, Result, Tensor};

use crate::boxes::{self, Rect};
use crate::preprocess::{self, Example, Resized};
pub use architecture::{Architecture, Design, Metadata};
use detr::Detr;
use rcnn::FasterRcnn;

/// Detections that score no more than this are dropped.
const MIN_SCORE: f32 = 0.05;

#[derive(Clone, Copy, Debug)]
pub struct Found {
    pub rect: Rect,
    /// An index into [`Architecture::classes`].
    pub class: usize,
    pub score: f32,
}

/// The terms of the sum that is minimised.
pub type Losses = Vec<(&'static str, Tensor)>;

/// What finds objects in a backbone's features.
trait Network {
    fn losses(&self, features: &Features, batch: &[Example], rois: usize) -> Result<Losses>;

    /// The objects in one picture of this width and height, by falling score. `nms` replaces the
    /// network's own threshold.
    fn detect(&self, features: &Features, size: [f32; 2], nms: Option<f32>) -> Result<Vec<Found>>;
}

/// The backbone's output for a batch.
struct Features {
    /// Of each stage that the network reads, finest first.
    stages: Vec<Tensor>,
    /// The input's height and width, with its padding.
    padded: [usize; 2],
}

pub struct Detector {
    pub store: Store,
    pub architecture: Architecture,
    backbone: ResNet,
    network: Box<dyn Network>,
}

impl Detector {
    /// With random weights.
    pub fn new(device: &Device, architecture: Architecture, seed: u64) -> Result<Self> {
        let (store, classes) = (Store::new(device, seed), architecture.classes.len());
        let stages = architecture.design.stages().end;
        let backbone = (architecture.backbone).build(&store.scope(backbone::SCOPE), stages)?;
        let channels = &backbone.stage_channels()[architecture.design.stages()];
        let network: Box<dyn Network> = match &architecture.design {
            Design::FasterRcnn(it) => Box::new(FasterRcnn::new(&store, it, channels, classes)?),
            Design::Detr { detr } => Box::new(Detr::new(&store, detr, channels[0], classes)?),
        };
        Ok(Self {
            store,
            architecture,
            backbone,
            network,
        })
    }

    fn features(&self, pictures: &[&Resized]) -> Result<Features> {
        let Architecture {
            preprocessor,
            design,
            ..
        } = &self.architecture;
        let input = preprocessor.input(self.store.device(), pictures, design.padding())?;
        let stages = match design.stages().len() {
            1 => vec![self.backbone.features(&input)?],
            _ => self.backbone.stage_features(&input)?,
        };
        let padded = [input.size(2)?, input.size(3)?];
        Ok(Features { stages, padded })
    }

    pub fn losses(&self, batch: &[Example], rois_per_image: usize) -> Result<Losses> {
        let features = self.features(&Vec::from_iter(batch.iter().map(|it| &it.picture)))?;
        self.network.losses(&features, batch, rois_per_image)
    }

    /// The objects in a picture, in its own pixels, by falling score. `nms` is the most IoU between
    /// two of one class, if it is not to be the network's own.
    pub fn detect(&self, picture: &RgbImage, nms: Option<f32>) -> Result<Vec<Found>> {
        let resized = self.architecture.preprocessor.resize(picture);
        let size = resized.size();
        let detect = || self.network.detect(&self.features(&[&resized])?, size, nms);
        let mut found = self.store.evaluate(detect)?;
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

/// Non-maximum suppression within each class. What is left is in order of falling score.
fn suppress(device: &Device, found: &[Found], threshold: f32) -> Result<Vec<Found>> {
    let rects = boxes::upload(device, &Vec::from_iter(found.iter().map(|it| it.rect)))?;
    let scores = Tensor::new(device, Vec::from_iter(found.iter().map(|it| it.score)))?;
    let classes = Vec::from_iter(found.iter().map(|it| it.class as u32));
    let kept = rects.batched_nms(&scores, &Tensor::new(device, classes)?, threshold)?;
    let kept = kept.to_vec::<u32>()?.into_iter();
    Ok(kept.map(|it| found[it as usize]).collect())
}
