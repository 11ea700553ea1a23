//! `detector train`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use tripod_examples::console::{note, print};
use tripod_examples::files;
use tripod_examples::program::{Context, DeviceArg};
use tripod_tensor::Device;
use tripod_tensor::optim::{Adam, Optimizer, Rule, Schedule, Sgd};
use tripod_tensor::train::{Checkpoint, Ending, Loader, Record, Sample, Trainer};

use crate::config::{Config, OptimizerKind, Settings, names_a_file};
use crate::dataset::Dataset;
use crate::model::{Architecture, Design, Detector, Metadata, backbone};
use crate::problems::Problems;
use crate::training_set::TrainingSet;
use crate::{coco, eval, plot, start};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").args(["config", "train", "resume"]).required(true).multiple(true))]
pub struct Args {
    /// A TOML file whose keys are the flags below, with _ for -. Flags override it
    config: Option<PathBuf>,
    /// Go on from the checkpoint in the output folder, whose settings, but for the device, become the defaults
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    flags: Settings,
}

pub fn run(args: Args, context: &mut Context) -> Result<()> {
    let from_file = args.config.as_deref().map(Settings::read).transpose()?;
    let settings = args.flags.with_defaults(from_file.unwrap_or_default());
    let mut config = settings.to_config()?;
    let checkpoint = config.out.join(Checkpoint::FILE_NAME);
    if !checkpoint.exists() {
        ensure!(
            !args.resume || config.train.is_some(),
            "there is no {} to resume: name the run's folder with --out",
            checkpoint.display()
        );
        return train(config, None, context).map(drop);
    }
    ensure!(
        args.resume,
        "{} is from an earlier run: pass --resume to go on with it, or choose another --out",
        checkpoint.display()
    );
    let saved = Metadata::read(&checkpoint)?;
    let earlier = Settings::parse(&saved.config, &checkpoint)?;
    let before = earlier.to_config()?;
    // The folder may have moved, and to a machine with other devices: neither is inherited.
    config = Config {
        out: config.out,
        device: config.device,
        ..settings.with_defaults(earlier).to_config()?
    };
    let are_the_anchors = |sizes| matches!(&saved.architecture.design, Design::FasterRcnn(it) if it.anchor_sizes == sizes);
    // A file has another path on another machine.
    let is_same_source = |key, names: [&Option<String>; 2]| {
        let is_file = |it: &Option<String>| {
            it.as_ref()
                .is_some_and(|it| names_a_file(key, it, Path::new("")))
        };
        (key, names[0] == names[1] || names.into_iter().all(is_file))
    };
    for (key, is_same) in [
        is_same_source("from", [&config.from, &before.from]),
        is_same_source("backbone", [&config.backbone, &before.backbone]),
        (
            "pyramid",
            config.pyramid.unwrap_or(false) == before.pyramid.unwrap_or(false),
        ),
        (
            "anchor_sizes",
            config.anchor_sizes == before.anchor_sizes || are_the_anchors(&config.anchor_sizes[..]),
        ),
        ("head_width", config.head_width == before.head_width),
        ("optimizer", config.optimizer == before.optimizer),
        ("seed", config.seed == before.seed),
    ] {
        ensure!(
            is_same,
            "`{key}` cannot change when a run resumes: choose another --out"
        );
    }
    train(config, Some(saved.architecture), context).map(drop)
}

/// Trains from the start, or from the folder's checkpoint if its architecture is given.
pub fn train(
    mut config: Config,
    resumed: Option<Architecture>,
    context: &mut Context,
) -> Result<Detector> {
    let name = config.device.clone();
    let device = Device::new(&DeviceArg { name }.open(context)?)?;
    device.set_tf32(config.tf32);
    let (data, val) = open_data(&config)?;
    let (set, is_resumed) = (TrainingSet::new(&data)?, resumed.is_some());
    let detector = match resumed {
        Some(earlier) => {
            let path = data.truth.path.display();
            ensure!(
                earlier.classes == set.classes,
                "{path} has other classes than the run to resume"
            );
            Detector::new(&device, start::adjust(earlier, &config)?, 0)?
        }
        None => start::new_detector(&device, &mut config, &set)?,
    };
    match &detector.architecture.design {
        Design::FasterRcnn(it) => {
            note(format!(
                "training on {set}, with anchors of {:?}",
                it.anchor_sizes
            ));
        }
        Design::Detr { detr } => {
            note(format!("training on {set}"));
            let (objects, queries) = (set.max_objects(), detr.num_queries);
            if objects > queries.into() {
                note(format!(
                    "warning: an image has {objects} objects, and this DETR finds at most {queries}"
                ));
            }
        }
    }
    let val = val
        .as_ref()
        .map(|it| eval::Evaluator::new(&detector, it))
        .transpose()?;

    if fit(&detector, &set, val.as_ref(), &config, is_resumed)? == Ending::Interrupted {
        let (out, device) = (config.out.display(), &config.device);
        bail!("stopped early: `detector train --resume --out {out} --device {device}` goes on");
    }
    if let Some(val) = &val {
        let (detections, scores) = val.evaluate(usize::MAX)?;
        coco::write_results(&config.out.join("val_detections.json"), &detections)?;
        print(scores)?;
    }
    note(format!(
        "the checkpoint, metrics and plot are in {}",
        config.out.display()
    ));
    Ok(detector)
}

/// Checks both sets first, so that one error lists the problems of both.
fn open_data(config: &Config) -> Result<(Dataset, Option<Dataset>)> {
    let mut problems = Problems::default();
    let mut open = |path: &Path, images: &Option<PathBuf>| {
        Dataset::open(path, images.as_deref(), &mut problems)
    };
    let train = config
        .train
        .as_ref()
        .context("there is nothing to learn from: pass --train, or set `train`")?;
    let train = open(train, &config.train_images)?;
    let val = config
        .val
        .as_ref()
        .map(|it| open(it, &config.val_images))
        .transpose()?;
    problems.report(config.skip_bad)?;
    Ok((train, val))
}

fn fit(
    detector: &Detector,
    set: &TrainingSet,
    val: Option<&eval::Evaluator>,
    config: &Config,
    resume: bool,
) -> Result<Ending> {
    let (store, steps, out) = (&detector.store, config.iterations as u64, &config.out);
    let Architecture {
        preprocessor,
        design,
        ..
    } = &detector.architecture;
    let loader = Loader::new(set.len(), config.batch_size, |samples: &mut [Sample]| {
        let load = |it: &mut Sample| {
            set.example(
                it.index,
                preprocessor,
                config.flip && it.rng.uniform() < 0.5,
            )
        };
        Ok(samples.iter_mut().map(load).collect::<Result<Vec<_>>>()?)
    });

    let saved = Metadata::new(detector.architecture.clone(), config.to_toml()?);
    let mut trainer = Trainer::new(store, optimizer(detector, config)?, steps)
        .folder(out)
        .resume(resume)
        .metadata(&saved)?
        .mixed_precision(config.precision)
        .clip_norm(if design.is_detr() { 0.1 } else { 10.0 })
        .checkpoint_every(config.checkpoint_every as u64)
        .after_step(|record: &Record| {
            if record.step.is_multiple_of(config.checkpoint_every as u64) || record.step == steps {
                files::write(&out.join("resolved-config.toml"), &saved.config)?;
                plot::save(out)?;
            }
            Ok(())
        });
    if let Some(val) = val {
        trainer = trainer.evaluate_every(config.eval_every as u64, || {
            let (_, scores) = val.evaluate(config.eval_images)?;
            Ok([("AP", scores.stats[0]), ("AP50", scores.stats[1])])
        });
    }
    let losses = |batch: Vec<_>| Ok(detector.losses(&batch, config.rois_per_image)?);
    Ok(trainer
        .run(&loader.seed(config.seed.into()), losses)?
        .ending)
}

fn optimizer(detector: &Detector, config: &Config) -> Result<Optimizer> {
    let (decay, steps) = (config.weight_decay, config.iterations as u64);
    let is_detr = detector.architecture.design.is_detr();
    let optimizer = match config.optimizer {
        Some(OptimizerKind::Adamw) => {
            let rate = config
                .learning_rate
                .unwrap_or(if is_detr { 1e-4 } else { 1e-3 });
            in_groups(detector, rate, |rate| {
                Adam::new(rate).decoupled_decay(decay)
            })?
        }
        _ => {
            let rule = |rate| Sgd::new(rate).momentum(0.9).weight_decay(decay);
            in_groups(detector, config.learning_rate.unwrap_or(0.01), rule)?
        }
    };
    let decay_schedule = Schedule::steps([steps - steps / 5], 0.1);
    Ok(optimizer.schedule(Schedule::warm_up(config.warmup as u64).times(decay_schedule)))
}

/// DETR's backbone learns at a tenth of the rate, as in the paper.
fn in_groups<R: Rule + 'static>(
    detector: &Detector,
    rate: f64,
    rule: impl Fn(f64) -> R,
) -> Result<Optimizer> {
    if !detector.architecture.design.is_detr() {
        return Ok(Optimizer::new(detector.store.parameters(), rule(rate))?);
    }
    let all = detector.store.named_parameters().into_iter();
    let (backbone, rest): (Vec<_>, _) = all.partition(|it| it.0.starts_with(backbone::SCOPE));
    let optimizer = Optimizer::new(rest.into_iter().map(|it| it.1), rule(rate))?;
    Ok(optimizer.group(backbone.into_iter().map(|it| it.1), rule(rate / 10.0))?)
}
