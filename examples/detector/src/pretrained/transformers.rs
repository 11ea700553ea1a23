//! DETR as transformers saves it: two JSON files, and the weights.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tripod_examples::files;
use tripod_tensor::weights::Reader;

use super::{prefix_of, replace_start};
use crate::coco::{Category, Id};
use crate::model::{Architecture, Design, backbone, detr};
use crate::preprocess::{Convention, IMAGENET, Preprocessor, Resize};

pub const CONFIG: &str = "config.json";
pub const CLASSIFIER: &str = "class_labels_classifier.weight";
const PREPROCESSOR: &str = "preprocessor_config.json";
/// In transformers' order of preference.
const WEIGHTS: [&str; 4] = [
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
];

/// The path of one of these files, if the model has any.
type Find<'a> = &'a dyn Fn(&[&str]) -> Result<Option<PathBuf>>;

/// Without `weights`, they are looked for under the usual names.
pub fn open(name: &str, weights: Option<Reader>, find: Find) -> Result<(Architecture, Reader)> {
    let config = find(&[CONFIG])?.with_context(|| format!("{name} comes without its {CONFIG}"))?;
    let Config { id2label, design } = read_json(
        &config,
        &json!({
            "/model_type": "detr",
            "/activation_function": "relu",
            "/position_embedding_type": "sine",
            "/dilation": false,
            "/backbone_config/output_stride": 32,
            "/backbone_config/hidden_act": "relu",
            "/backbone_config/downsample_in_first_stage": false,
            "/backbone_config/downsample_in_bottleneck": false,
        }),
    )?;
    // Trainers often save a model without its preprocessor, whose defaults then hold.
    let preprocessor = match find(&[PREPROCESSOR])? {
        Some(path) => read_json(
            &path,
            &json!({"/resample": 2, "/do_rescale": true, "/rescale_factor": 1.0 / 255.0, "/pad_size": null}),
        )?,
        None => PreprocessorConfig::default(),
    };
    let weights = weights.map_or_else(|| open_weights(name, find), Ok)?;
    let prefix = prefix_of(&weights, CLASSIFIER);
    let prefix =
        prefix.with_context(|| format!("{name} is a DETR without the heads that detect"))?;
    let weights = weights.rename(|it| it.strip_prefix(&prefix).map(own_name))?;

    let labels = id2label.unwrap_or_default();
    // Labels may be numbered from 1 or with gaps, though the network's outputs are not.
    let outputs = weights.shape(CLASSIFIER).and_then(<[_]>::first);
    let count = outputs
        .and_then(|it| u16::try_from(it.checked_sub(1)?).ok())
        .filter(|&it| it > 0);
    let count = count.with_context(|| format!("{name} does not have 1 to 65,535 classes"))?;
    let class = |label: u16| {
        let id = Id::Number(label.into());
        match labels.get(&label.into()).cloned() {
            Some(name) => Category { id, name },
            None => Category::unnamed(id),
        }
    };
    let architecture = Architecture {
        backbone: backbone::Kind::of(&weights, "backbone.", name)?,
        classes: (0..count).map(class).collect(),
        preprocessor: preprocessor
            .resolve()
            .with_context(|| format!("cannot use the {PREPROCESSOR} of {name}"))?,
        design: Design::Detr { detr: design },
    };
    Ok((architecture, weights))
}

/// `supported` has the only value that this program has for some settings, by their JSON pointers.
fn read_json<T: DeserializeOwned>(path: &Path, supported: &Value) -> Result<T> {
    let (text, name) = (files::read_text(path, 16 << 20)?, path.display());
    let context = || format!("cannot read {name}");
    let all: Value = serde_json::from_str(&text).with_context(context)?;
    for (pointer, wanted) in supported.as_object().into_iter().flatten() {
        if let Some(found) = all
            .pointer(pointer)
            .filter(|&it| it != wanted && !it.is_null())
        {
            bail!(
                "{name} has `{}` = {found}, and this program has only {wanted}",
                &pointer[1..]
            );
        }
    }
    serde_json::from_str(&text).with_context(context)
}

fn open_weights(name: &str, find: Find) -> Result<Reader> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    let path = find(&WEIGHTS)?;
    let path = path.with_context(|| format!("{name} has none of {}", WEIGHTS.join(", ")))?;
    if files::extension(&path) == "json" {
        let index: Index = read_json(&path, &Value::Null)?;
        // This downloads them. The reader names any that is missing.
        for shard in BTreeSet::from_iter(index.weight_map.into_values()) {
            find(&[&shard])?;
        }
    }
    Ok(Reader::open(path)?)
}

#[derive(Deserialize)]
struct Config {
    id2label: Option<BTreeMap<u32, String>>,
    #[serde(flatten)]
    design: detr::Design,
}

#[derive(Default, Deserialize)]
struct PreprocessorConfig {
    do_resize: Option<bool>,
    size: Option<Value>,
    /// The longest side, in old files.
    max_size: Option<NonZeroU16>,
    do_normalize: Option<bool>,
    image_mean: Option<[f32; 3]>,
    image_std: Option<[f32; 3]>,
}

/// The most that `--long-side` takes.
const MAX_SIDE: u16 = 8192;

impl PreprocessorConfig {
    fn resolve(self) -> Result<Preprocessor> {
        let size = self.size.unwrap_or(json!(800));
        let side = |value: &Value| {
            let side = value.as_u64().and_then(|it| u16::try_from(it).ok());
            side.filter(|it| (1..=MAX_SIDE).contains(it))
        };
        let within = |short: u16, long: u16| Resize::Within {
            short_side: short.into(),
            long_side: long.min(MAX_SIDE).into(),
        };
        let keys = ["shortest_edge", "longest_edge", "width", "height"];
        let resize = match (side(&size), keys.map(|it| side(&size[it]))) {
            _ if self.do_resize == Some(false) => Resize::Never,
            (Some(short), _) => within(short, self.max_size.map_or(1333, NonZeroU16::get)),
            (_, [Some(short), Some(long), ..]) => within(short, long),
            (_, [.., Some(width), Some(height)]) => Resize::Exactly { width, height },
            _ => bail!(
                "its `size` is {size}, and not a `shortest_edge` with a `longest_edge` or a `width` \
                 with a `height`, from 1 to {MAX_SIDE}"
            ),
        };
        let statistics = match self.do_normalize {
            Some(false) => [[0.0; 3], [1.0; 3]],
            _ => [
                self.image_mean.unwrap_or(IMAGENET[0]),
                self.image_std.unwrap_or(IMAGENET[1]),
            ],
        };
        ensure!(
            statistics[1].iter().all(|&it| it > 0.0),
            "its `image_std` is not above 0"
        );
        Ok(Preprocessor {
            resize,
            convention: Convention::Transformers,
            statistics,
        })
    }
}

/// The names differ between versions of transformers, and between its own ResNet and timm's.
fn own_name(name: &str) -> String {
    let name = replace_start(
        name,
        &[
            ("model.backbone.conv_encoder.model.", "backbone."),
            ("model.backbone.model.", "backbone."),
            ("model.", ""),
        ],
    );
    let name = name
        .replace(".mlp.fc", ".fc")
        .replace(".o_proj.", ".out_proj.");
    let from_1 = |index: &str| index.parse().map_or(0, |it: u16| u32::from(it) + 1);
    let unit = |kind: &str, names: [&'static str; 2]| names[usize::from(kind != "convolution")];
    match name.split('.').collect::<Vec<_>>()[..] {
        ["backbone", "embedder", "embedder", kind, part] => {
            format!("backbone.{}1.{part}", unit(kind, ["conv", "bn"]))
        }
        [
            "backbone",
            "encoder",
            "stages",
            stage,
            "layers",
            block,
            ref rest @ ..,
            kind,
            part,
        ] => {
            let unit = match rest {
                ["layer", index] => format!("{}{}", unit(kind, ["conv", "bn"]), from_1(index)),
                _ => format!("downsample.{}", unit(kind, ["0", "1"])),
            };
            format!("backbone.layer{}.{block}.{unit}.{part}", from_1(stage))
        }
        _ => name,
    }
}
