//! The detector that a training run starts from.

use std::path::Path;

use anyhow::{Result, bail};
use tripod_tensor::Device;

use crate::boxes;
use crate::config::{Config, OptimizerKind};
use crate::model::{Architecture, Design, Detector, backbone, rcnn};
use crate::preprocess::{Preprocessor, Resize};
use crate::pretrained::Model;
use crate::training_set::TrainingSet;

/// It also puts the defaults that it used into `config`, which is saved with the run.
pub fn new_detector(device: &Device, config: &mut Config, set: &TrainingSet) -> Result<Detector> {
    let detector = match &config.from {
        Some(model) => from_model(device, model, config, set)?,
        None => from_backbone(device, config, set)?,
    };
    config
        .optimizer
        .get_or_insert(match detector.architecture.design {
            Design::FasterRcnn(_) => OptimizerKind::Sgd,
            Design::Detr { .. } => OptimizerKind::Adamw,
        });
    Ok(detector)
}

fn from_model(
    device: &Device,
    model: &str,
    config: &Config,
    set: &TrainingSet,
) -> Result<Detector> {
    for (key, is_set) in [
        ("backbone", config.backbone.is_some()),
        ("pyramid", config.pyramid.is_some()),
        ("anchor_sizes", !config.anchor_sizes.is_empty()),
        ("head_width", config.head_width.is_some()),
    ] {
        if is_set {
            bail!("`{key}` cannot be set with `from`, since {model} brings its own network");
        }
    }
    let model = Model::open(Path::new(model))?;
    let architecture = Architecture {
        classes: set.classes.clone(),
        ..adjust(model.architecture.clone(), config)?
    };
    let detector = Detector::new(device, architecture, config.seed.into())?;
    model.load_body_into(&detector)?;
    Ok(detector)
}

fn from_backbone(device: &Device, config: &mut Config, set: &TrainingSet) -> Result<Detector> {
    let name = config
        .backbone
        .get_or_insert("timm/resnet18.a1_in1k".into());
    let source = backbone::Source::find(name)?;
    let short_side = *config.short_side.get_or_insert(256);
    let preprocessor = Preprocessor::new(within(short_side, config.long_side));
    let has_pyramid = *config.pyramid.get_or_insert(false);
    let chosen = boxes::anchor_sizes(set.box_sides(&preprocessor));
    let design = rcnn::Design {
        anchor_sizes: match (&config.anchor_sizes[..], has_pyramid) {
            ([], false) => chosen,
            ([], true) => Vec::from_iter((0..rcnn::LEVELS).map(|it| chosen[0].min(32) << it)),
            (given, _) => given.to_vec(),
        },
        head_width: *config.head_width.get_or_insert(256),
        proposals: *config.proposals.get_or_insert(100),
        // The usual 256 would cost several times as much as a small backbone does.
        pyramid_width: has_pyramid.then_some(if source.kind.depth < 50 { 128 } else { 256 }),
        has_torchvisions_head: false,
    };
    let architecture = Architecture {
        backbone: source.kind,
        classes: set.classes.clone(),
        preprocessor,
        design: Design::FasterRcnn(design),
    };
    let detector = Detector::new(device, architecture, config.seed.into())?;
    source.load_into(&detector.store.scope(backbone::SCOPE))?;
    Ok(detector)
}

/// Applies those settings that no weight depends on.
pub fn adjust(mut architecture: Architecture, config: &Config) -> Result<Architecture> {
    let resize = &mut architecture.preprocessor.resize;
    *resize = match (config.short_side, config.long_side, *resize) {
        (None, None, own) => own,
        (Some(short_side), long_side, _) | (None, long_side, Resize::Within { short_side, .. }) => {
            within(short_side, long_side)
        }
        _ => bail!("`long_side` needs a `short_side`, since this model has none of its own"),
    };
    match (config.proposals, &mut architecture.design) {
        (None, _) => {}
        (Some(proposals), Design::FasterRcnn(design)) => design.proposals = proposals,
        (Some(_), Design::Detr { .. }) => bail!("DETR has no `proposals`: leave that out"),
    }
    Ok(architecture)
}

fn within(short_side: usize, long_side: Option<usize>) -> Resize {
    let long_side = long_side.unwrap_or(short_side * 7 / 4);
    Resize::Within {
        short_side,
        long_side,
    }
}
