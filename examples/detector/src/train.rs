//! `detector train`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use tripod_examples::console::{note, print};
use tripod_examples::files;
use tripod_examples::profiling::Profiling;
use tripod_examples::program::DeviceArg;
use tripod_tensor::Device;
use tripod_tensor::nn::Store;
use tripod_tensor::optim::{Adam, Optimizer, Schedule, Sgd};
use tripod_tensor::train::{Checkpoint, Ending, Loader, Record, Sample, Trainer};

use crate::config::{Config, OptimizerKind, Settings, is_weights_file};
use crate::dataset::Dataset;
use crate::model::{Architecture, BackboneSource, Detector, Metadata};
use crate::preprocess::Resize;
use crate::problems::Problems;
use crate::training_set::TrainingSet;
use crate::{boxes, coco, eval, plot};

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

pub fn run(args: Args, profiling: &mut Profiling) -> Result<()> {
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
        return train(&config, None, profiling).map(drop);
    }
    ensure!(
        args.resume,
        "{} is from an earlier run: pass --resume to go on with it, or choose another --out",
        checkpoint.display()
    );
    let (saved, _) = Metadata::open(&checkpoint)?;
    let earlier = Settings::parse(&saved.config, &checkpoint)?;
    let before = earlier.to_config()?;
    // The folder may have moved, and to a machine with other devices: neither is inherited.
    config = Config {
        out: config.out,
        device: config.device,
        ..settings.with_defaults(earlier).to_config()?
    };
    let sizes = [&before.anchor_sizes, &saved.architecture.anchor_sizes];
    for (key, is_same) in [
        ("anchor_sizes", sizes.contains(&&config.anchor_sizes)),
        ("head_width", config.head_width == before.head_width),
        ("optimizer", config.optimizer == before.optimizer),
        ("seed", config.seed == before.seed),
        // A file has another path on another machine.
        (
            "backbone",
            config.backbone == before.backbone
                || [&config, &before]
                    .iter()
                    .all(|it| is_weights_file(&it.backbone)),
        ),
    ] {
        ensure!(
            is_same,
            "`{key}` cannot change when a run resumes: choose another --out"
        );
    }
    train(&config, Some(saved.architecture), profiling).map(drop)
}

/// Trains from the start, or from the folder's checkpoint if its architecture is given.
pub fn train(
    config: &Config,
    resumed: Option<Architecture>,
    profiling: &mut Profiling,
) -> Result<Detector> {
    let name = config.device.clone();
    let device = Device::new(&DeviceArg { name }.open(profiling)?)?;
    device.set_tf32(config.tf32);
    let (data, val) = open_data(config)?;
    let resize = Resize {
        short_side: config.short_side,
        long_side: config.long_side.unwrap_or(config.short_side * 7 / 4),
    };
    let set = TrainingSet::new(&data, resize)?;
    let is_resumed = resumed.is_some();
    let detector = match resumed {
        Some(earlier) => {
            let (path, proposals) = (data.truth.path.display(), config.proposals);
            ensure!(
                earlier.classes == set.classes,
                "{path} has other classes than the run to resume"
            );
            Detector::new(
                &device,
                Architecture {
                    resize,
                    proposals,
                    ..earlier
                },
                0,
            )?
        }
        None => {
            let backbone = BackboneSource::find(&config.backbone)?;
            let architecture = Architecture {
                backbone: backbone.kind,
                classes: set.classes.clone(),
                anchor_sizes: match &config.anchor_sizes[..] {
                    [] => boxes::anchor_sizes(set.box_sides()),
                    given => given.to_vec(),
                },
                head_width: config.head_width,
                resize,
                proposals: config.proposals,
            };
            let detector = Detector::new(&device, architecture, config.seed.into())?;
            detector.load_backbone(&backbone)?;
            detector
        }
    };
    note(format!(
        "training on {set}, with anchors of {:?}",
        detector.architecture.anchor_sizes
    ));
    let val = val
        .as_ref()
        .map(|it| eval::Evaluator::new(&detector, it))
        .transpose()?;

    if fit(&detector, &set, val.as_ref(), config, is_resumed)? == Ending::Interrupted {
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
    let loader = Loader::new(set.len(), config.batch_size, |samples: &mut [Sample]| {
        let load = |it: &mut Sample| set.example(it.index, config.flip && it.rng.uniform() < 0.5);
        Ok(samples.iter_mut().map(load).collect::<Result<Vec<_>>>()?)
    });

    let saved = Metadata::new(detector.architecture.clone(), config.to_toml()?);
    let mut trainer = Trainer::new(store, optimizer(store, config)?, steps)
        .folder(out)
        .resume(resume)
        .metadata(&saved)?
        .mixed_precision(config.precision)
        .clip_norm(10.0)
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

fn optimizer(store: &Store, config: &Config) -> Result<Optimizer> {
    let (rate, decay, steps) = (
        config.learning_rate,
        config.weight_decay,
        config.iterations as u64,
    );
    let optimizer = match config.optimizer {
        OptimizerKind::Sgd => {
            let rule = Sgd::new(rate.unwrap_or(0.01))
                .momentum(0.9)
                .weight_decay(decay);
            Optimizer::new(store.parameters(), rule)?
        }
        OptimizerKind::Adamw => {
            let rule = Adam::new(rate.unwrap_or(0.001)).decoupled_decay(decay);
            Optimizer::new(store.parameters(), rule)?
        }
    };
    let decay_schedule = Schedule::steps([steps - steps / 5], 0.1);
    Ok(optimizer.schedule(Schedule::warm_up(config.warmup as u64).times(decay_schedule)))
}
