//! The ResNet under each network, and where its first weights come from.

use std::path::Path;

use anyhow::{Context as _, Result, bail};
use serde::{Deserialize, Serialize};
use tripod_tensor::nn::{ResNet, Store};
use tripod_tensor::weights::Reader;

use crate::{config, hub};

/// Where a detector's store has it.
pub const SCOPE: &str = "backbone";

/// Pixels of the image to each cell of a stage's features. Stages count from 0.
pub fn stride(stage: usize) -> usize {
    4 << stage
}

/// Whether a file may lack this. Old ones, and those with frozen norms, count no batches.
pub fn is_optional(name: &str) -> bool {
    name.ends_with("num_batches_tracked")
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Kind {
    pub depth: usize,
    is_pretrained: bool,
    /// If it is not the usual one.
    #[serde(default)]
    pub norm_epsilon: Option<f32>,
}

impl Kind {
    /// Tells the depth from the names of the weights that start with `prefix`.
    pub fn of(weights: &Reader, prefix: &str, name: &str) -> Result<Self> {
        let has = |layer: &str| {
            weights
                .shape(&format!("{prefix}layer3.{layer}.weight"))
                .is_some()
        };
        let blocks = (0..).take_while(|block| has(&format!("{block}.conv1")));
        let depth = match (blocks.count(), has("0.conv3")) {
            (2, false) => 18,
            (6, false) => 34,
            (6, true) => 50,
            (23, true) => 101,
            (36, true) => 152,
            _ => bail!(
                "{name} has no ResNet with the names that timm and torchvision give its weights"
            ),
        };
        Ok(Self {
            depth,
            is_pretrained: true,
            norm_epsilon: None,
        })
    }

    pub fn build(self, store: &Store, stages: usize) -> tripod_tensor::Result<ResNet> {
        let mut network = ResNet::backbone(store, self.depth, stages)?;
        if let Some(epsilon) = self.norm_epsilon {
            network.set_norm_epsilon(epsilon);
        }
        if self.is_pretrained {
            // Two images give poor statistics, and the first layers suit any photograph.
            network.freeze_norms();
            store.scope("conv1").set_frozen(true);
            store.scope("layer1").set_frozen(true);
        }
        Ok(network)
    }
}

pub struct Source {
    pub kind: Kind,
    name: String,
    weights: Option<Reader>,
}

impl Source {
    /// Downloads the weights if need be.
    pub fn find(name: &str) -> Result<Self> {
        let weights = match name {
            "untrained" => None,
            _ if config::is_weights_file(name) => Some(Reader::open(name)?),
            _ if hub::is_model_name(name) && !Path::new(name).exists() => {
                let path = hub::file(name, "model.safetensors").context(
                    "cannot get the backbone; `--backbone` also takes a file, or `untrained`",
                )?;
                Some(Reader::open(path)?)
            }
            _ => bail!(
                "the backbone `{name}` is not a .safetensors or .pth file, `untrained`, or a name on \
                 the Hugging Face hub such as `timm/resnet50.a1_in1k`"
            ),
        };
        let kind = match &weights {
            Some(weights) => Kind::of(weights, "", name)?,
            None => Kind {
                depth: 18,
                is_pretrained: false,
                norm_epsilon: None,
            },
        };
        let name = name.to_owned();
        Ok(Self {
            kind,
            name,
            weights,
        })
    }

    pub fn load_into(&self, store: &Store) -> Result<()> {
        let Some(weights) = &self.weights else {
            return Ok(());
        };
        let mismatch = store.load_matching_from(weights);
        let mut mismatch = mismatch.context("cannot load the backbone")?;
        // The classifier is left over, and without a pyramid the fourth stage too.
        mismatch
            .unexpected
            .retain(|it| !it.starts_with("layer4.") && !it.starts_with("fc."));
        mismatch.missing.retain(|it| !is_optional(it));
        if !mismatch.is_empty() {
            bail!(
                "{} is not a plain ResNet-{}: {mismatch}",
                self.name,
                self.kind.depth
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;
    use tripod_examples::{files, picture};
    use tripod_examples_testing as testing;
    use tripod_tensor::nn::Module as _;
    use tripod_tensor::{Device, Tensor};

    use super::*;
    use crate::preprocess::{Preprocessor, Resize};

    /// Compares the whole network with timm's logits, and the backbone with its features.
    fn reproduces_timm(model: &str, device: &str) -> Result<()> {
        let Some(folder) = testing::data("detect/reference") else {
            return Ok(());
        };
        let reference = files::read_text(&folder.join("resnet_chelsea.json"), 1 << 20)?;
        let reference = &serde_json::from_str::<Value>(&reference)?["models"][model];
        let assert_matches = |found: Tensor, name: &str| -> Result<()> {
            let wanted = Tensor::new(found.device(), Vec::<f32>::deserialize(&reference[name])?)?;
            let error = found
                .flatten(0)?
                .sub(wanted)?
                .abs()?
                .max(..)?
                .item::<f32>()?;
            assert!(
                error < 2e-4,
                "{name} of {model} on {device} are off by {error}"
            );
            Ok(())
        };
        let (source, opened) = (
            Source::find(&format!("timm/{model}"))?,
            Device::open(device)?,
        );
        let preprocessor = Preprocessor::new(Resize::Never);
        let photo = preprocessor.resize(&picture::read_rgb(&folder.join("chelsea.png"))?);
        let input = preprocessor.input(&opened, &[&photo], 1)?;

        let store = Store::new(&opened, 0);
        let whole = ResNet::new(&store, source.kind.depth, 1000)?;
        store.load_from(source.weights.as_ref().unwrap())?;
        assert_matches(store.evaluate(|| whole.forward(&input))?, "logits")?;

        let store = Store::new(&opened, 0);
        let backbone = source.kind.build(&store, 4)?;
        source.load_into(&store)?;
        let features = &backbone.stage_features(&input)?[2];
        assert_eq!(Value::from(features.shape()), reference["layer3_shape"]);
        assert_matches(features.mean([2, 3])?, "layer3_channel_means")
    }

    #[test]
    fn resnet_18_reproduces_timm() -> Result<()> {
        reproduces_timm("resnet18.a1_in1k", "cpu")
    }

    #[test]
    #[ignore = "downloads 100 MB, and runs on a software GPU"]
    fn resnet_50_and_wgpu_reproduce_timm() -> Result<()> {
        reproduces_timm("resnet50.a1_in1k", "cpu")?;
        match testing::has_device("wgpu") {
            true => reproduces_timm("resnet18.a1_in1k", "wgpu"),
            false => Ok(()),
        }
    }
}
