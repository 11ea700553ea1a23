//! The state dict of torchvision's `fasterrcnn_resnet50_fpn`, or of the same on another ResNet.
//!
//! It holds no settings, so they are that function's defaults.

use anyhow::{Context as _, Result, bail, ensure};
use tripod_tensor::weights::Reader;

use super::replace_start;
use crate::coco::{self, Category, Id};
use crate::model::{Architecture, Design, backbone, rcnn};
use crate::preprocess::{Convention, Preprocessor, Resize};

pub const CLASSIFIER: &str = "roi_heads.box_predictor.cls_score.weight";

/// COCO's highest category id. LVIS has 1,203.
const COCO_CLASSES: usize = 90;
const MAX_CLASSES: usize = 1 << 16;

pub fn open(name: &str, weights: Reader, prefix: &str) -> Result<(Architecture, Reader)> {
    let has = |key: &str| weights.shape(&format!("{prefix}{key}")).is_some();
    ensure!(
        !has("roi_heads.box_head.0.0.weight"),
        "{name} is torchvision's `fasterrcnn_resnet50_fpn_v2`, and this program has only the first version"
    );
    // The published COCO weights have these keys, and torchvision's loader gives them that epsilon.
    let has_old_keys = has("rpn.head.conv.weight");
    let weights = weights.rename(|it| it.strip_prefix(prefix).map(own_name))?;
    let outputs = |layer: &str| {
        let outputs = weights
            .shape(&format!("{layer}.weight"))
            .and_then(<[_]>::first);
        outputs.copied().with_context(|| {
            format!("{name} is not a Faster R-CNN with a feature pyramid: it has no `{layer}`")
        })
    };

    let classes = match outputs("head.cls_score")?.saturating_sub(1) {
        COCO_CLASSES => coco::categories(),
        count @ 1..=MAX_CLASSES => {
            let ids = (1..=count).map(|it| Id::Number(it as i128));
            ids.map(Category::unnamed).collect()
        }
        count => bail!("{name} has {count} classes, and not 1 to {MAX_CLASSES}"),
    };
    let design = rcnn::Design {
        anchor_sizes: vec![32, 64, 128, 256, 512],
        head_width: outputs("head.fc6")?,
        proposals: 1000,
        pyramid_width: Some(outputs("fpn.inner_blocks.0")?),
        has_torchvisions_head: true,
    };
    let mut backbone = backbone::Kind::of(&weights, "backbone.", name)?;
    backbone.norm_epsilon = has_old_keys.then_some(0.0);
    let resize = Resize::Within {
        short_side: 800,
        long_side: 1333,
    };
    let architecture = Architecture {
        backbone,
        classes,
        preprocessor: Preprocessor {
            convention: Convention::Torchvision,
            ..Preprocessor::new(resize)
        },
        design: Design::FasterRcnn(design),
    };
    Ok((architecture, weights))
}

fn own_name(name: &str) -> String {
    let name = replace_start(
        name,
        &[
            ("backbone.body.", "backbone."),
            ("backbone.fpn.", "fpn."),
            ("rpn.head.conv.0.0.", "rpn.conv."),
            ("rpn.head.", "rpn."),
            ("roi_heads.box_head.", "head."),
            ("roi_heads.box_predictor.", "head."),
        ],
    );
    // Newer versions wrap each of the pyramid's convolutions in a sequence.
    match name.split('.').collect::<Vec<_>>()[..] {
        ["fpn", blocks, level, "0", part] => format!("fpn.{blocks}.{level}.{part}"),
        _ => name,
    }
}
