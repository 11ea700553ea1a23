//! Opens a MODEL: a checkpoint of this program, transformers' DETR, or torchvision's Faster R-CNN.

mod torchvision;
mod transformers;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use tripod_tensor::Device;
use tripod_tensor::train::Checkpoint;
use tripod_tensor::weights::Reader;

use crate::config::is_weights_file;
use crate::hub;
use crate::model::{Architecture, Detector, Metadata, backbone};

pub struct Model {
    pub architecture: Architecture,
    name: String,
    /// Under this program's names.
    weights: Reader,
}

/// Whether a MODEL is a name on the hub, if paths start at `folder`. One that starts with a folder's
/// name is a path, so that a mistyped run is not sent to the network.
pub fn is_on_the_hub(model: &str, folder: &Path) -> bool {
    let local = match model.contains('@') {
        true => model,
        false => model.split('/').next().unwrap_or(model),
    };
    hub::is_model_name(model) && !is_weights_file(model) && !folder.join(local).exists()
}

impl Model {
    pub fn open(path: &Path) -> Result<Self> {
        let (name, checkpoint) = (path.display().to_string(), path.join(Checkpoint::FILE_NAME));
        let (architecture, weights) = if is_on_the_hub(&name, Path::new("")) {
            let context = || {
                format!(
                    "{name} is no file or folder here, so it was taken for a name on the Hugging Face hub"
                )
            };
            transformers::open(&name, None, &|files| {
                hub::any_of(&name, files).with_context(context)
            })?
        } else if hub::is_model_name(&name) && !is_weights_file(&name) && !path.exists() {
            bail!(
                "there is no {name} here; for the Hugging Face hub's model of that name, write {name}@main"
            );
        } else if !path.is_dir() {
            open_file(path)?
        } else if checkpoint.exists() {
            open_file(&checkpoint)?
        } else if path.join(transformers::CONFIG).exists() {
            transformers::open(&name, None, &|files| Ok(any_in(path, files)))?
        } else {
            bail!(
                "the folder {name} has neither a run's {} nor a model's {}",
                Checkpoint::FILE_NAME,
                transformers::CONFIG
            );
        };
        Ok(Self {
            architecture,
            name,
            weights,
        })
    }

    /// The model as it is.
    pub fn load(self, device: &Device) -> Result<Detector> {
        let detector = Detector::new(device, self.architecture.clone(), 0)?;
        self.load_into(&detector, |_| false)?;
        Ok(detector)
    }

    /// Sets the weights of a detector of the same design, but for its class head.
    pub fn load_body_into(self, detector: &Detector) -> Result<()> {
        self.load_into(detector, |name| {
            detector.architecture.design.is_class_head(name)
        })
    }

    fn load_into(self, detector: &Detector, is_new: impl Fn(&str) -> bool) -> Result<()> {
        let weights = self
            .weights
            .rename(|it| (!is_new(it)).then(|| it.to_owned()))?;
        let mut mismatch = detector.store.load_matching_from(&weights)?;
        mismatch
            .missing
            .retain(|it| !is_new(it) && !backbone::is_optional(it));
        if !mismatch.is_empty() {
            bail!(
                "{} is a variant of its network that this program lacks: {mismatch}",
                self.name
            );
        }
        Ok(())
    }
}

fn open_file(path: &Path) -> Result<(Architecture, Reader)> {
    let (weights, name) = (Reader::open(path)?, path.display().to_string());
    if weights.metadata("tripod_checkpoint").is_some() {
        Ok((Metadata::read(path)?.architecture, weights))
    } else if let Some(prefix) = prefix_of(&weights, torchvision::CLASSIFIER) {
        torchvision::open(&name, weights, &prefix)
    } else if prefix_of(&weights, transformers::CLASSIFIER).is_some() {
        let folder = path.with_file_name("");
        transformers::open(&name, Some(weights), &|files| Ok(any_in(&folder, files)))
    } else {
        bail!(
            "{name} is not a checkpoint of this program, transformers' DETR or torchvision's \
             Faster R-CNN. A plain ResNet goes to `train --backbone`."
        )
    }
}

/// What wrappers such as `DistributedDataParallel` put before a name, if there is a tensor of that name.
fn prefix_of(weights: &Reader, name: &str) -> Option<String> {
    let names = weights.names();
    let mut prefixes = names.iter().filter_map(|it| it.strip_suffix(name));
    prefixes.next().map(str::to_owned)
}

fn any_in(folder: &Path, names: &[&str]) -> Option<PathBuf> {
    names
        .iter()
        .map(|it| folder.join(it))
        .find(|it| it.exists())
}

/// Swaps the start of a name for the first of these that it has.
fn replace_start(name: &str, pairs: &[(&str, &str)]) -> String {
    let replace = |(old, new): &(&str, &str)| Some(format!("{new}{}", name.strip_prefix(old)?));
    pairs.iter().find_map(replace).unwrap_or(name.to_owned())
}

#[cfg(test)]
mod tests;
