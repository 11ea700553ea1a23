//! `detector detect`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use image::RgbImage;
use tripod_examples::console::{note, print, progress};
use tripod_examples::program::{Context, DeviceArg};
use tripod_examples::{files, picture};
use tripod_examples_drawing::draw;
use tripod_tensor::Device;

use crate::coco::{self, Category, Detection, Id, Truth};
use crate::model::Found;
use crate::pretrained::Model;
use crate::problems::Problems;

#[derive(clap::Args)]
pub struct Args {
    /// A run's folder or checkpoint, a DETR on the Hugging Face hub such as facebook/detr-resnet-50 or a
    /// folder with its files, or a .pth of torchvision's fasterrcnn_resnet50_fpn
    model: PathBuf,
    /// JPEG, PNG, WebP, BMP or TIFF files
    #[arg(required = true, value_name = "IMAGE")]
    images: Vec<PathBuf>,
    /// The folder for the pictures and detections.json
    #[arg(long, value_name = "DIR", default_value = "detections")]
    out: PathBuf,
    /// Boxes that score less are not drawn or printed. The JSON has all above 0.05
    #[arg(long, value_name = "X", default_value_t = 0.5, value_parser = fraction)]
    min_score: f32,
    /// Of two boxes of one class with a higher IoU, only the one with the higher score is kept. DETR
    /// keeps both unless this is given [default: 0.5]
    #[arg(long, value_name = "X", value_parser = fraction)]
    nms: Option<f32>,
    /// COCO annotations to take the image and category ids from, so that `eval` can score the JSON
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArg,
}

fn fraction(text: &str) -> Result<f32, &'static str> {
    let number = text.parse().ok().filter(|it| (0.0..=1.0).contains(it));
    number.ok_or("it must be from 0 to 1")
}

pub fn run(args: Args, context: &mut Context) -> Result<()> {
    let device = Device::new(&args.device.open(context)?)?;
    let detector = Model::open(&args.model)?.load(&device)?;
    let classes = &detector.architecture.classes;
    let (image_ids, class_ids): (Vec<_>, Vec<_>) = match &args.ids {
        Some(path) => {
            let truth = Truth::read(path, &mut Problems::default())?;
            let ids = args.images.iter().map(|it| id_in(&truth, it));
            (ids.collect::<Result<_>>()?, truth.ids_of(classes))
        }
        None => (
            (1..=args.images.len() as i128).map(Id::Number).collect(),
            classes.iter().map(|it| Some(it.id.clone())).collect(),
        ),
    };
    let unlisted = classes.iter().zip(&class_ids).filter(|it| it.1.is_none());
    let unlisted = coco::names(unlisted.map(|it| it.0));
    if !unlisted.is_empty() {
        note(format!(
            "warning: --ids has no category for these, so the JSON leaves them out: {unlisted}"
        ));
    }
    files::create_folder(&args.out)?;

    let (mut detections, mut names, mut unread) = (Vec::new(), HashSet::new(), 0);
    let bar = progress("detecting", args.images.len());
    for (path, image_id) in bar.wrap_iter(args.images.iter().zip(&image_ids)) {
        let mut picture = match picture::read_rgb(path) {
            Ok(picture) => picture,
            Err(error) => {
                bar.suspend(|| note(format!("error: {error:#}")));
                unread += 1;
                continue;
            }
        };
        let mut found = detector.detect(&picture, args.nms)?;
        for object in &found {
            detections.extend(class_ids[object.class].as_ref().map(|class_id| Detection {
                file_name: Some(path.display().to_string()),
                ..Detection::new(image_id, class_id, object.rect, object.score)
            }));
        }
        found.retain(|it| it.score >= args.min_score);
        label(&mut picture, &found, classes);
        picture::save(&args.out.join(picture_name(path, &mut names)), &picture)?;
        bar.suspend(|| print(format!("{}: {}", path.display(), summary(&found, classes))))?;
    }
    drop(bar);
    coco::write_results(&args.out.join("detections.json"), &detections)?;
    note(format!(
        "the pictures and detections.json are in {}",
        args.out.display()
    ));
    ensure!(
        unread == 0,
        "{unread} of the {} images could not be read",
        args.images.len()
    );
    Ok(())
}

/// Draws the highest scores last, so that their labels lie on top.
pub fn label(picture: &mut RgbImage, found: &[Found], classes: &[Category]) {
    for Found { rect, class, score } in found.iter().rev() {
        let text = format!("{} {score:.2}", classes[*class].name);
        draw::labelled_box(picture, *rect, &text, draw::palette(*class));
    }
}

fn summary(found: &[Found], classes: &[Category]) -> String {
    let counted = classes.iter().enumerate().filter_map(|(class, category)| {
        let count = found.iter().filter(|it| it.class == class).count();
        (count > 0).then(|| format!("{count} {}", category.name))
    });
    match found {
        [] => "nothing".into(),
        _ => Vec::from_iter(counted).join(", "),
    }
}

/// A name for the drawing that is neither the input's nor in `taken`.
fn picture_name(input: &Path, taken: &mut HashSet<String>) -> String {
    let stem = input.file_stem().unwrap_or_default().to_string_lossy();
    let extension = if files::extension(input) == "png" {
        "png"
    } else {
        "jpg"
    };
    let (mut name, mut copy) = (format!("{stem}-boxes.{extension}"), 1);
    while !taken.insert(name.to_lowercase()) {
        copy += 1;
        name = format!("{stem}-boxes-{copy}.{extension}");
    }
    name
}

/// The id of the image whose `file_name` is the longest suffix of `path`.
fn id_in(truth: &Truth, path: &Path) -> Result<Id> {
    let whole = std::path::absolute(path)?;
    let named = truth.images.iter().filter(|it| {
        !it.file_name.is_empty()
            && whole.ends_with(it.file_name.replace('\\', "/").trim_start_matches("./"))
    });
    match named.max_by_key(|it| it.file_name.len()) {
        Some(image) => Ok(image.id.clone()),
        None => bail!(
            "{} is not among the images of {}",
            path.display(),
            truth.path.display()
        ),
    }
}
