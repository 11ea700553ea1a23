//! `renderer fit`.

mod film;
mod goal;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tripod_examples::{console, files};
use tripod_examples_drawing::plot::{self, Panel, Series};
use tripod_tensor::Device;

use super::{model, values};
use crate::{Appearance, Fit, Mesh, Settings, obj, shapes, unwrap_uvs};
use film::Stage;
use goal::Goal;

/// A texture's side over the views', unless `--texture-size` is given.
const TEXELS_PER_PIXEL: u32 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// An OBJ file, whose views are rendered and matched
    #[arg(long, value_name = "MESH", required_unless_present = "views")]
    target: Option<PathBuf>,
    /// Or pictures, in a CSV file with the columns file, distance, elevation, azimuth and fov
    #[arg(long, value_name = "CSV", conflicts_with = "target")]
    views: Option<PathBuf>,
    /// The OBJ file to deform [default: a sphere]
    #[arg(long, value_name = "MESH")]
    start: Option<PathBuf>,
    /// The folder for fitted.obj, fit.gif and iou.svg
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Match the colours too, and write fitted.mtl and the texture fitted.png
    #[arg(long, alias = "color")]
    colour: bool,
    /// The texture's side, in texels [default: three times --size]
    #[arg(long, value_name = "SIZE", requires = "colour")]
    #[arg(value_parser = clap::value_parser!(u32).range(8..=4096))]
    texture_size: Option<u32>,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Options {
    /// Each looks at four of the views
    #[arg(long, default_value_t = 400, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    steps: u32,
    /// The views' longer side, in pixels; larger pictures are shrunk to it
    #[arg(long, default_value_t = 128, value_parser = clap::value_parser!(u32).range(8..=1024))]
    size: u32,
    /// About how far a vertex moves in an early step, as a share of the object's size
    #[arg(long, default_value_t = 0.02, value_parser = values::positive)]
    learning_rate: f64,
    /// More gives a smoother surface, and less a closer match
    #[arg(long, default_value_t = 1.0, value_parser = values::weight)]
    smoothness: f64,
    /// Frames in the animation; 0 leaves it out
    #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u32).range(0..=1000))]
    frames: u32,
    /// Chooses each step's views
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl Args {
    /// From a sphere to `target`.
    pub fn new(target: &Path, out: &Path, options: Options) -> Self {
        Self {
            target: Some(target.to_owned()),
            views: None,
            start: None,
            out: out.to_owned(),
            colour: false,
            texture_size: None,
            options,
        }
    }
}

pub fn run(device: &Device, args: &Args) -> Result<()> {
    let (options, path) = (&args.options, args.out.join("fitted.obj"));
    ensure!(
        !args
            .target
            .as_ref()
            .is_some_and(|target| files::is_same(target, &path)),
        "the result would replace the target {}; choose another --out",
        path.display()
    );
    let goal = match (&args.target, &args.views) {
        (Some(path), _) => Goal::of_mesh(device, path, options.size, args.colour)?,
        (_, Some(path)) => Goal::of_pictures(device, path, options.size, args.colour)?,
        _ => unreachable!("clap requires one of them"),
    };
    let (start, appearance, mut parts) = start(args, &goal)?;
    // A fit may go on from its own result.
    parts.retain(|_| {
        !args
            .start
            .as_ref()
            .is_some_and(|it| files::is_same(it, &path))
    });
    if args.colour {
        for output in ["mtl", "png"].map(|it| path.with_extension(it)) {
            model::ensure_spared(&goal.files, "target", &output)?;
            model::ensure_spared(&parts, "starting mesh", &output)?;
        }
    }
    ensure!(
        goal.training.score(&start)? > 0.0,
        "the starting mesh overlaps no silhouette, so nothing would pull on it; \
         check that it lies at the origin, in the cameras' units"
    );
    files::create_folder(&args.out)?;

    let steps = options.steps as usize;
    let settings = Settings {
        steps,
        learning_rate: options.learning_rate,
        smoothness: options.smoothness as f32,
        seed: options.seed,
    };
    let mut fit = Fit::new(&start, &goal.training, settings)?;
    let mut uvs = Vec::new();
    if args.colour {
        let side = args.texture_size.unwrap_or(TEXELS_PER_PIXEL * options.size) as usize;
        let own = appearance.atlas(&start);
        if own.is_none() && appearance.uvs.iter().any(Option::is_some) {
            console::note(
                "the starting mesh gets new UVs, since its own do not lay every face in one texture",
            );
        }
        uvs = own.unwrap_or_else(|| unwrap_uvs(&start, side));
        fit = fit.with_texture(&uvs, side)?;
    }
    let (mut history, mut stages) = (Vec::new(), Vec::new());
    // Most of the change comes early, and so do most of the frames.
    let last_frame = options.frames.saturating_sub(1);
    let share = |frame: usize| (frame as f64 / f64::from(last_frame)).powi(3);
    let bar = console::progress("fitting", steps);
    for step in bar.wrap_iter(0..steps) {
        if stages.len() < last_frame as usize && step as f64 >= share(stages.len()) * steps as f64 {
            stages.push(Stage::of(&fit, step)?);
        }
        let iou = fit.step()?;
        bar.set_message(format!("IoU {iou:.3}"));
        history.push([step as f64, iou.into()]);
    }

    let (fitted, texture) = (fit.mesh()?, fit.texture()?);
    let placed = fitted.moved(|point| goal.placement.to_user(point));
    match &texture {
        Some(texture) => obj::write_textured(&path, &placed, &uvs, texture)?,
        None => obj::write(&path, &placed)?,
    }
    let panel = Panel {
        title: "Soft IoU".into(),
        x_label: "step".into(),
        y_includes: vec![1.0],
        series: vec![Series::new("each step's views", history)],
    };
    plot::lines(&[panel]).save(&args.out.join("iou.svg"))?;
    let appearance = texture.map(|it| Appearance::textured(&uvs, it));
    goal.print_scores(&fitted, appearance.as_ref())?;
    if options.frames > 0 {
        stages.push(Stage::of(&fit, steps)?);
        film::save(
            device,
            &args.out.join("fit.gif"),
            &stages,
            &uvs,
            goal.target.as_ref(),
        )?;
    }
    console::note(format_args!("wrote {} and its pictures", path.display()));
    Ok(())
}

/// The mesh to deform, in the device's coordinates, and the files of its colours.
fn start(args: &Args, goal: &Goal) -> Result<(Mesh, Appearance, Vec<PathBuf>)> {
    let Some(path) = &args.start else {
        let splits = if args.options.size > 64 { 4 } else { 3 };
        return Ok((shapes::sphere(splits), Appearance::default(), Vec::new()));
    };
    // Only its UVs are used, so what else it lacks is not worth a warning.
    let (mesh, appearance, parts) = match args.colour {
        true => obj::read_model(path).map(|it| (it.mesh, it.appearance, it.files))?,
        false => (obj::read(path)?, Appearance::default(), Vec::new()),
    };
    let placement = match goal.target {
        Some(_) => mesh.placement(),
        None => goal.placement,
    };
    Ok((
        mesh.moved(|point| placement.to_device(point)),
        appearance,
        parts,
    ))
}
