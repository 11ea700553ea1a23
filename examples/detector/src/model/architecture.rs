//! What a checkpoint says about its network. Fields that the first release lacked have defaults.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use serde::{Deserialize, Serialize};
use tripod_tensor::train::Checkpoint;

use super::{backbone, detr, rcnn};
use crate::coco::Category;
use crate::preprocess::Preprocessor;

/// Everything needed to build the network. A checkpoint stores it, and so needs no other file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Architecture {
    pub backbone: backbone::Kind,
    pub classes: Vec<Category>,
    #[serde(flatten)]
    pub preprocessor: Preprocessor,
    #[serde(flatten)]
    pub design: Design,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Design {
    FasterRcnn(rcnn::Design),
    Detr { detr: detr::Design },
}

impl Design {
    pub fn is_detr(&self) -> bool {
        matches!(self, Self::Detr { .. })
    }

    /// The backbone's stages that it reads, counted from 0.
    pub fn stages(&self) -> Range<usize> {
        match self {
            Self::FasterRcnn(it) if it.pyramid_width.is_none() => 2..3,
            Self::FasterRcnn(_) => 0..4,
            Self::Detr { .. } => 3..4,
        }
    }

    /// The input's sides are padded to a multiple of this.
    pub fn padding(&self) -> usize {
        match self {
            Self::FasterRcnn(_) => backbone::stride(self.stages().end - 1),
            Self::Detr { .. } => 1,
        }
    }

    /// Whether a weight belongs to a layer whose outputs are classes.
    pub fn is_class_head(&self, name: &str) -> bool {
        match self {
            Self::FasterRcnn(_) => rcnn::CLASS_HEAD.iter().any(|it| name.starts_with(it)),
            Self::Detr { .. } => name.starts_with(detr::CLASS_HEAD),
        }
    }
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

    pub fn read(path: &Path) -> Result<Self> {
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
        Ok(checkpoint.metadata()?)
    }
}
