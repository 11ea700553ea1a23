//! `detector eval`, and the evaluations during training.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use tripod_examples::console::{note, print, progress};
use tripod_examples::program::{Context, DeviceArg};
use tripod_tensor::Device;

use crate::coco::{self, Detection, Id, Scores, Truth};
use crate::dataset::Dataset;
use crate::model::Detector;
use crate::pretrained::Model;
use crate::problems::Problems;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
pub struct Args {
    /// COCO annotations with the true boxes
    #[arg(long, value_name = "FILE")]
    truth: PathBuf,
    /// COCO results to score
    #[arg(long, value_name = "FILE", group = "subject")]
    detections: Option<PathBuf>,
    /// Or a model to detect with first, as `detect` takes it
    #[arg(long, visible_alias = "model", value_name = "MODEL", group = "subject")]
    checkpoint: Option<PathBuf>,
    /// The images for a model [default: found beside the annotations]
    #[arg(long, value_name = "DIR", conflicts_with = "detections")]
    images: Option<PathBuf>,
    /// Warn of bad images and boxes and leave them out, instead of stopping
    #[arg(long)]
    skip_bad: bool,
    /// Print {"stats": [...]}, in the order of pycocotools
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    device: DeviceArg,
}

pub fn run(args: Args, context: &mut Context) -> Result<()> {
    let mut problems = Problems::default();
    let scores = match (&args.detections, &args.checkpoint) {
        (Some(results), _) => {
            let truth = Truth::read(&args.truth, &mut problems)?;
            problems.report(args.skip_bad)?;
            score_file(&truth, results)?
        }
        (None, Some(checkpoint)) => {
            let device = Device::new(&args.device.open(context)?)?;
            let detector = Model::open(checkpoint)?.load(&device)?;
            let data = Dataset::open(&args.truth, args.images.as_deref(), &mut problems)?;
            problems.report(args.skip_bad)?;
            Evaluator::new(&detector, &data)?.evaluate(usize::MAX)?.1
        }
        (None, None) => bail!("pass --detections or --checkpoint"),
    };
    match args.json {
        true => print(serde_json::to_string(&scores)?),
        false => print(scores),
    }
}

fn score_file(truth: &Truth, results: &Path) -> Result<Scores> {
    let detections = coco::read_results(results)?;
    let (results, annotations) = (results.display(), truth.path.display());
    let images = HashSet::<_>::from_iter(truth.images.iter().map(|it| &it.id));
    if let Some(unknown) = detections.iter().find(|it| !images.contains(&it.image_id)) {
        bail!(
            "{results} has image_id {}, which is not in {annotations}: they are for different sets \
             (`detect --ids` takes the ids from a set)",
            unknown.image_id
        );
    }
    let categories = HashSet::<_>::from_iter(truth.categories.iter().map(|it| &it.id));
    if let Some(unknown) = detections
        .iter()
        .find(|it| !categories.contains(&it.category_id))
    {
        note(format!(
            "warning: {results} has category_id {}, which is not in {annotations}; such detections \
             are not counted",
            unknown.category_id
        ));
    }
    Ok(coco::score(&truth.images, &truth.categories, &detections))
}

/// A detector, and a data set to score it on.
pub struct Evaluator<'a> {
    detector: &'a Detector,
    data: &'a Dataset,
    /// The data set's id for each of the detector's classes.
    ids: Vec<Option<Id>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(detector: &'a Detector, data: &'a Dataset) -> Result<Self> {
        let (truth, classes) = (&data.truth, &detector.architecture.classes);
        let (ids, path) = (truth.ids_of(classes), truth.path.display());
        ensure!(
            ids.iter().any(Option::is_some),
            "{path} has no category with the name of one of the detector's: {}",
            coco::names(classes)
        );
        let used = truth
            .used_categories()
            .into_iter()
            .map(|it| &truth.categories[it]);
        let unknown = coco::names(used.filter(|it| !ids.contains(&Some(it.id.clone()))));
        if !unknown.is_empty() {
            note(format!(
                "warning: {path} has categories that are not trained, and score 0: {unknown}"
            ));
        }
        Ok(Self {
            detector,
            data,
            ids,
        })
    }

    /// Detects in the first `count` images, and scores the result.
    pub fn evaluate(&self, count: usize) -> Result<(Vec<Detection>, Scores)> {
        let Dataset { truth, sources } = self.data;
        let images = &truth.images[..count.min(sources.len())];
        let (bar, mut detections) = (progress("evaluating", images.len()), Vec::new());
        for (image, source) in bar.wrap_iter(images.iter().zip(sources)) {
            for found in self.detector.detect(&source.read()?, None)? {
                let category = self.ids[found.class].as_ref();
                detections.extend(
                    category.map(|it| Detection::new(&image.id, it, found.rect, found.score)),
                );
            }
        }
        let scores = coco::score(images, &truth.categories, &detections);
        Ok((detections, scores))
    }
}
