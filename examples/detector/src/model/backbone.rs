//! A ResNet as far as its third stage, and where its first weights come from.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use serde::{Deserialize, Serialize};
use tripod_tensor::nn::{ResNet, Store};
use tripod_tensor::safetensors::Reader;

use crate::{config, hub};

/// Pixels of the image to each cell of the features.
pub const STRIDE: usize = 16;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Kind {
    depth: usize,
    is_pretrained: bool,
}

impl Kind {
    pub fn build(self, store: &Store) -> tripod_tensor::Result<ResNet> {
        let network = ResNet::backbone(store, self.depth, 3)?;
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
    weights: Option<PathBuf>,
}

impl Source {
    /// Downloads the weights if need be, and tells the depth from their names.
    pub fn find(name: &str) -> Result<Self> {
        let path = match name {
            "untrained" => {
                let kind = Kind {
                    depth: 18,
                    is_pretrained: false,
                };
                return Ok(Self {
                    kind,
                    weights: None,
                });
            }
            _ if config::is_weights_file(name) => PathBuf::from(name),
            _ if hub::is_model_name(name) && !PathBuf::from(name).exists() => {
                hub::file(name, "model.safetensors")?
            }
            _ => bail!(
                "the backbone `{name}` is not a .safetensors file, `untrained`, or a name on the \
                 Hugging Face hub such as `timm/resnet50.a1_in1k`"
            ),
        };
        let file = Reader::open(&path)?;
        let has = |layer: String| file.shape(&format!("layer3.{layer}.weight")).is_some();
        let blocks = (0..)
            .take_while(|block| has(format!("{block}.conv1")))
            .count();
        let depth = match (blocks, has("0.conv3".into())) {
            (2, false) => 18,
            (6, false) => 34,
            (6, true) => 50,
            (23, true) => 101,
            (36, true) => 152,
            _ => bail!(
                "{name} is not a ResNet with the names that timm and torchvision give its weights"
            ),
        };
        let kind = Kind {
            depth,
            is_pretrained: true,
        };
        Ok(Self {
            kind,
            weights: Some(path),
        })
    }

    pub fn load_into(&self, store: &Store) -> Result<()> {
        let Some(path) = &self.weights else {
            return Ok(());
        };
        let mut mismatch = store
            .load_matching(path)
            .context("cannot load the backbone")?;
        // The fourth stage and the classifier are left over, and old files count no batches.
        mismatch
            .unexpected
            .retain(|it| !it.starts_with("layer4.") && !it.starts_with("fc."));
        mismatch
            .missing
            .retain(|it| !it.ends_with("num_batches_tracked"));
        if !mismatch.is_empty() {
            bail!(
                "{} is not a plain ResNet-{}: {mismatch}",
                path.display(),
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
        let input = crate::preprocess::input(
            &opened,
            &[&picture::read_rgb(&folder.join("chelsea.png"))?],
            1,
        )?;

        let store = Store::new(&opened, 0);
        let whole = ResNet::new(&store, source.kind.depth, 1000)?;
        store.load(source.weights.as_ref().unwrap())?;
        assert_matches(store.evaluate(|| whole.forward(&input))?, "logits")?;

        let store = Store::new(&opened, 0);
        let backbone = source.kind.build(&store)?;
        source.load_into(&store)?;
        let features = backbone.features(&input)?;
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
