//! A COCO file with its images, every one of which has been checked.

use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context as _, Result, bail, ensure};
use image::RgbImage;
use tripod_examples::console::{note, progress};
use tripod_examples::picture;

use crate::coco::{Image, Truth};
use crate::problems::Problems;

pub struct Dataset {
    pub truth: Truth,
    /// One for each of `truth.images`.
    pub sources: Vec<Source>,
}

/// Where an image's pixels come from.
pub struct Source {
    path: PathBuf,
    pub size: [u32; 2],
    /// The boxes were drawn with a tool that ignores EXIF's rotation.
    as_stored: bool,
}

impl Source {
    pub fn read(&self) -> Result<RgbImage> {
        match self.as_stored {
            true => read_as_stored(&self.path),
            false => picture::read_rgb(&self.path),
        }
    }

    /// Decodes all of the image, since a file with a good header may still be damaged.
    fn check(folder: &Path, image: &Image) -> Result<Self> {
        let path = locate(folder, &image.file_name)
            .with_context(|| format!("{} is missing", folder.join(&image.file_name).display()))?;
        let upright: [u32; 2] = picture::read_rgb(&path)?.dimensions().into();
        let size = image.size.unwrap_or(upright);
        let as_stored = size != upright;
        if as_stored && <[u32; 2]>::from(read_as_stored(&path)?.dimensions()) != size {
            let ([width, height], [said_width, said_height]) = (upright, size);
            bail!(
                "{} is {width} by {height}, but its boxes are for {said_width} by {said_height}",
                path.display()
            );
        }
        Ok(Self {
            path,
            size,
            as_stored,
        })
    }
}

fn read_as_stored(path: &Path) -> Result<RgbImage> {
    Ok(picture::read_as_stored(path)?.0.into_rgb8())
}

impl Dataset {
    /// Bad images and boxes are left out, and added to `problems`.
    pub fn open(path: &Path, folder: Option<&Path>, problems: &mut Problems) -> Result<Self> {
        let (mut truth, name) = (Truth::read(path, problems)?, path.display());
        ensure!(!truth.images.is_empty(), "{name} lists no images");
        let folder = image_folder(&truth, folder)?;
        let checked = check_all(&folder, &truth.images);

        let (mut sources, mut overhanging) = (Vec::new(), Vec::new());
        for (mut image, source) in std::mem::take(&mut truth.images).into_iter().zip(checked) {
            let size = source.as_ref().map_or(image.size, |it| Some(it.size));
            image.annotations.retain(|it| {
                let describe = || format!("{} in {}, {:?},", it.name, image.file_name, it.bbox);
                match fit(it.bbox, size) {
                    Fit::Inside => {}
                    Fit::Overhanging => overhanging.push(describe()),
                    Fit::Impossible(why) => {
                        problems.add(format!("{name}: the box of {} {why}", describe()));
                        return false;
                    }
                }
                true
            });
            match source {
                Ok(source) => {
                    truth.images.push(image);
                    sources.push(source);
                }
                Err(error) => problems.add(format!("{name}: image {}: {error:#}", image.id)),
            }
        }

        if let Some(first) = overhanging.first() {
            note(format!(
                "warning: {name}: {first} reaches past the image's edge ({} in all). Training \
                 clips such a box, which is [x, y, width, height].",
                overhanging.len()
            ));
        }
        if let Some(first) = sources.iter().find(|it| it.as_stored) {
            note(format!(
                "warning: {name} gives the size of {} from before its EXIF rotation, so it and any \
                 others like it are read unrotated",
                first.path.display()
            ));
        }
        Ok(Self { truth, sources })
    }
}

enum Fit {
    Inside,
    Overhanging,
    Impossible(String),
}

fn fit([left, top, width, height]: [f64; 4], size: Option<[u32; 2]>) -> Fit {
    if width.min(height) < 0.01 {
        return Fit::Impossible("has no area: a box is [x, y, width, height], in pixels".into());
    }
    let Some([across, down]) = size.map(|it| it.map(f64::from)) else {
        return Fit::Inside;
    };
    let (right, bottom) = (left + width, top + height);
    if right.min(bottom).min(across - left).min(down - top) < 0.01 {
        Fit::Impossible(format!(
            "lies outside the image, which is {across} by {down}"
        ))
    } else if right.max(bottom) <= 1.0 && width.max(height) < 1.0 {
        Fit::Impossible("is less than a pixel: COCO's boxes are in pixels, not fractions".into())
    } else if left.min(top).min(across - right).min(down - bottom) < -1.0 {
        Fit::Overhanging
    } else {
        Fit::Inside
    }
}

fn check_all(folder: &Path, images: &[Image]) -> Vec<Result<Source>> {
    let bar = progress("checking images", images.len());
    let check = |image| {
        bar.inc(1);
        Source::check(folder, image)
    };
    let threads = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let shares = images.chunks(images.len().div_ceil(threads));
        let workers =
            shares.map(|share| scope.spawn(move || Vec::from_iter(share.iter().map(check))));
        let joined = Vec::from_iter(workers)
            .into_iter()
            .map(|worker| worker.join());
        joined
            .flat_map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

/// The folder that the user gave, or else the best of those where COCO and annotation tools put
/// the images.
fn image_folder(truth: &Truth, given: Option<&Path>) -> Result<PathBuf> {
    let beside = truth.path.with_file_name("");
    let stem = truth.path.file_stem().unwrap_or_default().to_string_lossy();
    let split = stem.strip_prefix("instances_").unwrap_or(&stem);
    let (above, images_above) = (beside.join(".."), beside.join("../images"));
    let usual = [
        beside.clone(),
        beside.join("images"),
        beside.join(split),
        images_above.join(split),
        images_above,
        above.join(split),
        above,
    ];
    let given = given.map(|it| [it.to_owned()]);
    let folders = given.as_ref().map_or(&usual[..], |it| it);
    let found_in = |folder: &&PathBuf| {
        truth
            .images
            .iter()
            .filter_map(|it| locate(folder, &it.file_name))
            .take(100)
            .count()
    };
    let best = folders
        .iter()
        .rev()
        .max_by_key(found_in)
        .filter(|it| found_in(it) > 0);
    best.cloned().with_context(|| {
        format!(
            "none of the {} images of {} is there, such as {}: give their folder with \
             --train-images, --val-images or, for `eval`, --images",
            truth.images.len(),
            truth.path.display(),
            folders[0].join(&truth.images[0].file_name).display()
        )
    })
}

/// The name may have been written on Windows.
fn locate(folder: &Path, file_name: &str) -> Option<PathBuf> {
    let paths = [
        folder.join(file_name),
        folder.join(file_name.replace('\\', "/")),
    ];
    paths.into_iter().find(|it| it.is_file())
}
