//! The settings of a training run. Each is a flag, and a key of the TOML file.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use clap::builder::RangedU64ValueParser;
use clap::error::ContextKind;
use clap::parser::ValueSource;
use clap::{ArgAction, ArgMatches, Command, CommandFactory as _, Parser};
use serde::Serialize;
use toml::{Spanned, Value};
use tripod_examples::files;
use tripod_tensor::Precision;

use crate::pretrained;

/// What is optional here may depend on the model. `start.rs` fills it in.
#[derive(Parser, Serialize, Clone, Debug)]
#[command(about = None, long_about = None, no_binary_name = true)]
pub struct Config {
    /// The device, such as `cpu`, `wgpu`, `cuda`, or `cuda,wgpu,cpu` for the first that opens
    #[arg(long, default_value = "cpu")]
    pub device: String,
    /// COCO annotations to learn from
    #[arg(long, value_name = "FILE")]
    pub train: Option<PathBuf>,
    /// Their images [default: found beside the file]
    #[arg(long, value_name = "DIR")]
    pub train_images: Option<PathBuf>,
    /// COCO annotations to evaluate on
    #[arg(long, value_name = "FILE")]
    pub val: Option<PathBuf>,
    /// Their images [default: found beside the file]
    #[arg(long, value_name = "DIR")]
    pub val_images: Option<PathBuf>,
    /// Warn of bad images and boxes and leave them out, instead of stopping
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = false)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub skip_bad: bool,
    /// The folder for the checkpoint, the metrics and the plot
    #[arg(long, value_name = "DIR", default_value = "detector-run")]
    pub out: PathBuf,

    /// A model to fine-tune with a new class head, as `detect` takes it. It brings its own network and
    /// size of image
    #[arg(long, value_name = "MODEL")]
    pub from: Option<String>,
    /// A ResNet: its name on the Hugging Face hub, a .safetensors or .pth file, or `untrained`
    /// [default: timm/resnet18.a1_in1k]
    #[arg(long, value_name = "NAME")]
    pub backbone: Option<String>,
    /// Give Faster R-CNN a feature pyramid, which finds smaller objects and takes longer
    #[arg(long, value_name = "BOOL", action = ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub pyramid: Option<bool>,
    /// Images are resized so that their shorter side has this many pixels [default: 256]
    #[arg(long, value_name = "N", value_parser = within(32, 4096))]
    pub short_side: Option<usize>,
    /// Unless that would make their longer side longer than this [default: 1.75 short sides]
    #[arg(long, value_name = "N", value_parser = within(32, 8192))]
    pub long_side: Option<usize>,
    /// Sides of the anchors, in resized pixels. A pyramid takes five [default: chosen from the training boxes]
    #[arg(long, value_name = "N,N,..", value_delimiter = ',', value_parser = within(4, 4096))]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub anchor_sizes: Vec<usize>,
    /// The width of the box head's two hidden layers [default: 256]
    #[arg(long, value_name = "N", value_parser = within(1, 4096))]
    pub head_width: Option<usize>,
    /// Regions that the head looks at in each image when detecting [default: 100]
    #[arg(long, value_name = "N", value_parser = within(1, 4096))]
    pub proposals: Option<usize>,

    /// Steps of the optimiser
    #[arg(long, value_name = "N", default_value_t = 300, value_parser = within(1, 1 << 30))]
    pub iterations: usize,
    /// Images in each step
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = within(1, 1024))]
    pub batch_size: usize,
    /// Regions of each image that Faster R-CNN's head learns from in a step
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = within(4, 4096))]
    pub rois_per_image: usize,
    /// SGD has a momentum of 0.9. AdamW learns faster from an untrained backbone, and DETR takes it
    /// unless told otherwise [default: sgd]
    #[arg(long, value_name = "NAME")]
    pub optimizer: Option<OptimizerKind>,
    /// It falls to a tenth for the last fifth of the iterations [default: 0.01, 0.001 for AdamW, 0.0001 for DETR]
    #[arg(long, value_name = "X", value_parser = not_negative)]
    pub learning_rate: Option<f64>,
    /// Iterations over which the learning rate first rises
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = within(0, 1 << 30))]
    pub warmup: usize,
    /// How strongly the weights are drawn to zero
    #[arg(long, value_name = "X", default_value_t = 1e-4, value_parser = not_negative)]
    pub weight_decay: f64,
    /// The type of products and convolutions in training: f32, or f16 or bf16 for mixed precision
    #[arg(long, value_name = "TYPE", default_value_t)]
    pub precision: Precision,
    /// Let a GPU that has TF32 round the operands of f32 products to 11 bits
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = false)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub tf32: bool,
    /// Whether to mirror half of the training images
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = true)]
    pub flip: bool,
    /// Decides the first weights, the order of the images and the sampling
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u32,

    /// Iterations between evaluations
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = within(1, 1 << 30))]
    pub eval_every: usize,
    /// Validation images in each of those. The final scores are of all of them
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = within(1, 1 << 30))]
    pub eval_images: usize,
    /// Iterations between checkpoints
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = within(1, 1 << 30))]
    pub checkpoint_every: usize,
}

#[derive(clap::ValueEnum, Serialize, Clone, Copy, Debug, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum OptimizerKind {
    Sgd,
    Adamw,
}

fn within(min: u64, max: u64) -> RangedU64ValueParser<usize> {
    (min..=max).into()
}

fn not_negative(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|it| (0.0..1e30).contains(it));
    number.ok_or("it must be a number that is not negative")
}

impl Config {
    /// These settings as TOML, with absolute paths so that the file can be moved.
    pub fn to_toml(&self) -> Result<String> {
        let mut config = self.clone();
        let Self {
            train,
            train_images,
            val,
            val_images,
            out,
            from,
            backbone,
            ..
        } = &mut config;
        for path in [train, train_images, val, val_images]
            .into_iter()
            .flatten()
            .chain([out])
        {
            *path = std::path::absolute(&path)?;
        }
        for (key, name) in [("from", from), ("backbone", backbone)] {
            if let Some(name) = name
                .as_mut()
                .filter(|it| names_a_file(key, it, Path::new("")))
            {
                *name = std::path::absolute(&name)?.display().to_string();
            }
        }
        Ok(toml::to_string(&config)?)
    }
}

pub fn is_weights_file(name: &str) -> bool {
    ["safetensors", "pth", "pt", "bin"].contains(&&*files::extension(Path::new(name)))
}

/// Whether this value of a key that also takes names is a path, if paths start at `folder`.
pub fn names_a_file(key: &str, value: &str, folder: &Path) -> bool {
    match key {
        "backbone" => is_weights_file(value),
        "from" => !pretrained::is_on_the_hub(value, folder),
        _ => false,
    }
}

/// Some of the settings, as their flags would spell them. So one parser checks a value, whether it
/// comes from a flag, a file or a checkpoint.
#[derive(Clone, Debug, Default)]
pub struct Settings(BTreeMap<String, OsString>);

impl Settings {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&files::read_text(path, 1 << 20)?, path)
    }

    /// Paths in `text` start at the folder of `file`.
    pub fn parse(text: &str, file: &Path) -> Result<Self> {
        let table: BTreeMap<Spanned<String>, Value> = toml::from_str(text)
            .with_context(|| format!("cannot read {} as TOML", file.display()))?;
        let mut entries = Vec::from_iter(table);
        entries.sort_by_key(|(key, _)| key.span().start);

        let (mut settings, mut faults) = (Self::default(), Vec::new());
        for (key, value) in entries {
            let line = 1 + text[..key.span().start].matches('\n').count();
            match setting(key.get_ref(), &value, &file.with_file_name("")) {
                Ok(value) => drop(settings.0.insert(key.into_inner(), value)),
                Err(fault) => faults.push(format!("{}, line {line}: {fault}", file.display())),
            }
        }
        ensure!(faults.is_empty(), faults.join("\nerror: "));
        Ok(settings)
    }

    /// Adds each setting of `base` that is not set here.
    pub fn with_defaults(mut self, base: Self) -> Self {
        for (key, value) in base.0 {
            self.0.entry(key).or_insert(value);
        }
        self
    }

    /// The whole config, with defaults for what is not set.
    pub fn to_config(&self) -> Result<Config, clap::Error> {
        Config::try_parse_from(self.0.iter().map(|(key, value)| {
            let flag = format!("--{}=", key.replace('_', "-"));
            OsString::from_iter([flag.as_ref(), value.as_os_str()])
        }))
    }
}

fn setting(key: &str, value: &Value, folder: &Path) -> Result<OsString> {
    let command = Config::command();
    let Some(argument) = command.get_arguments().find(|it| it.get_id() == key) else {
        match value {
            Value::Table(_) => {
                bail!("there are no sections such as [{key}]: keys stand at the top")
            }
            _ => bail!("unknown key `{key}`. {}", suggestion(key)),
        }
    };
    let plain = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let text = match value {
        Value::Array(items) if key == "anchor_sizes" => {
            Vec::from_iter(items.iter().map(plain)).join(",")
        }
        Value::Array(_) | Value::Table(_) => bail!("`{key}` takes one value, not {value}"),
        _ => plain(value),
    };
    let is_path = argument.get_value_parser().type_id() == std::any::TypeId::of::<PathBuf>();
    let text = match is_path || names_a_file(key, &text, folder) {
        true => folder.join(text).into_os_string(),
        false => text.into(),
    };
    if let Err(error) = Settings([(key.to_owned(), text.clone())].into()).to_config() {
        let choices = error.get(ContextKind::ValidValue).map(ToString::to_string);
        let why = match (error.source(), choices.filter(|it| !it.is_empty())) {
            (Some(reason), _) => reason.to_string(),
            (None, Some(choices)) => format!("it is one of {choices}"),
            (None, None) => "it needs a value".into(),
        };
        bail!("`{key}` cannot be {value}: {why}");
    }
    Ok(text)
}

fn suggestion(unknown: &str) -> String {
    // What detectron2 and others call them.
    const OTHER_NAMES: [(&str, &str); 15] = [
        ("lr", "learning_rate"),
        ("base_lr", "learning_rate"),
        ("max_iter", "iterations"),
        ("steps", "iterations"),
        ("epochs", "iterations"),
        ("ims_per_batch", "batch_size"),
        ("batch_size_per_image", "rois_per_image"),
        ("eval_period", "eval_every"),
        ("output_dir", "out"),
        ("weights", "from"),
        ("model", "from"),
        ("fpn", "pyramid"),
        ("test", "val"),
        ("amp", "precision"),
        ("fp16", "precision"),
    ];
    let command = Config::command();
    let keys = command.get_arguments().map(|it| it.get_id().as_str());
    let names = keys.map(|key| (key, key)).chain(OTHER_NAMES);
    let unknown = unknown.to_lowercase();
    let similarities = names.map(|(name, key)| (strsim::jaro_winkler(&unknown, name), key));
    match similarities.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((0.8.., key)) => format!("Did you mean `{key}`?"),
        _ => "The keys are the flags of `detector train --help`, with _ for -.".into(),
    }
}

/// On the command line, these are the flags of [`Config`] that the user gave.
impl clap::FromArgMatches for Settings {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut settings = Self::default();
        settings.update_from_arg_matches(matches)?;
        Ok(settings)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for key in Config::command()
            .get_arguments()
            .map(|it| it.get_id().as_str())
        {
            if matches.value_source(key) == Some(ValueSource::CommandLine) {
                let values = Vec::from_iter(matches.get_raw(key).into_iter().flatten());
                self.0.insert(key.to_owned(), values.join(OsStr::new(",")));
            }
        }
        Ok(())
    }
}

impl clap::Args for Settings {
    fn augment_args(command: Command) -> Command {
        command.args(Config::command().get_arguments())
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
