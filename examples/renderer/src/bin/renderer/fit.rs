//! `renderer fit`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use image::{Rgb, RgbImage, imageops};
use tripod_examples::{console, files};
use tripod_examples_drawing::draw;
use tripod_examples_drawing::plot::{self, Panel, Series};
use tripod_renderer::{Camera, Fit, Mesh, Placement, Scene, Settings, Views, obj, shapes};
use tripod_tensor::Device;

use crate::{animation, values, views};

/// From here a field of view of 30 degrees holds most meshes whose longest side is 1.
const DISTANCE: f64 = 2.732;

#[derive(clap::Args)]
pub struct Args {
    /// An OBJ file, whose views are rendered and matched
    #[arg(long, value_name = "MESH", required_unless_present = "views")]
    target: Option<PathBuf>,
    /// Or silhouette pictures, in a CSV file with the columns file, distance, elevation, azimuth and fov
    #[arg(long, value_name = "CSV", conflicts_with = "target")]
    views: Option<PathBuf>,
    /// The OBJ file to deform [default: a sphere]
    #[arg(long, value_name = "MESH")]
    start: Option<PathBuf>,
    /// The folder for fitted.obj, fit.gif and iou.svg
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Options {
    /// Each looks at four of the views
    #[arg(long, default_value_t = 400, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    steps: u32,
    /// The silhouettes' longer side, in pixels; larger pictures are shrunk to it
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
            options,
        }
    }
}

/// What to match, in the device's coordinates.
struct Goal {
    placement: Placement,
    training: Views,
    /// The target, and views of it that the fit never sees.
    mesh: Option<(Mesh, Views)>,
}

impl Goal {
    fn of_mesh(device: &Device, path: &Path, side: u32) -> Result<Self> {
        let mesh = obj::read(path)?;
        let (placement, mesh) = (mesh.placement(), mesh.normalised());
        let distance = distance_to_see(&[&mesh]).max(DISTANCE);
        let views = |elevations: &[f64], first: f64, count: u32| {
            let azimuths = (0..count).map(|i| first + 360.0 * f64::from(i) / f64::from(count));
            let ring = |&up: &f64| {
                azimuths
                    .clone()
                    .map(move |it| Camera::new(distance, up, it))
            };
            let cameras = Vec::from_iter(elevations.iter().flat_map(ring));
            Views::of(device, &cameras, [side as usize; 2], &mesh)
        };
        let training = views(&[-30.0, 0.0, 30.0], 0.0, 8)?;
        let unseen = views(&[-15.0, 15.0], 22.5, 4)?;
        let is_visible = training.score(&mesh)? > 0.0;
        ensure!(is_visible, "{} covers no pixel in any view", path.display());
        let mesh = Some((mesh, unseen));
        Ok(Self {
            placement,
            training,
            mesh,
        })
    }

    fn of_pictures(device: &Device, path: &Path, longest: u32) -> Result<Self> {
        let views::Pictures {
            mut cameras,
            size,
            coverage,
        } = views::read(path, longest)?;
        // The unit is chosen so that an object of size 1 fills these pictures as it does at `DISTANCE`.
        let half_height = |camera: &Camera| camera.distance / camera.zoom();
        let mean = cameras.iter().map(half_height).sum::<f64>() / cameras.len() as f64;
        let unit = mean / half_height(&Camera::new(DISTANCE, 0.0, 0.0));
        cameras
            .iter_mut()
            .for_each(|camera| camera.distance /= unit);
        Ok(Self {
            placement: Placement {
                centre: [0.0; 3],
                size: unit,
            },
            training: Views::new(device, &cameras, size, &coverage)?,
            mesh: None,
        })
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
        (Some(path), _) => Goal::of_mesh(device, path, options.size)?,
        (_, Some(path)) => Goal::of_pictures(device, path, options.size)?,
        _ => unreachable!("clap requires one of them"),
    };
    let start = match (&args.start, &goal.mesh) {
        (None, _) => shapes::sphere(if options.size > 64 { 4 } else { 3 }),
        (Some(path), Some(_)) => obj::read(path)?.normalised(),
        (Some(path), None) => obj::read(path)?.moved(|point| goal.placement.to_device(point)),
    };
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
    let (mut history, mut stages) = (Vec::new(), Vec::new());
    // Most of the change comes early, and so do most of the frames.
    let last_frame = options.frames.saturating_sub(1);
    let share = |frame: usize| (frame as f64 / f64::from(last_frame)).powi(3);
    let bar = console::progress("fitting", steps);
    for step in bar.wrap_iter(0..steps) {
        if stages.len() < last_frame as usize && step as f64 >= share(stages.len()) * steps as f64 {
            stages.push((step, fit.mesh()?));
        }
        let iou = fit.step()?;
        bar.set_message(format!("IoU {iou:.3}"));
        history.push([step as f64, iou.into()]);
    }

    let fitted = fit.mesh()?;

    obj::write(&path, &fitted.moved(|point| goal.placement.to_user(point)))?;
    let panel = Panel {
        title: "Soft IoU".into(),
        x_label: "step".into(),
        y_includes: vec![1.0],
        series: vec![Series::new("each step's views", history)],
    };
    plot::lines(&[panel]).save(&args.out.join("iou.svg"))?;
    console::print(format_args!(
        "training IoU {:.4}",
        goal.training.score(&fitted)?
    ))?;
    if let Some((_, unseen)) = &goal.mesh {
        console::print(format_args!("unseen IoU {:.4}", unseen.score(&fitted)?))?;
    }
    if options.frames > 0 {
        stages.push((steps, fitted));
        let target = goal.mesh.as_ref().map(|(mesh, _)| mesh);
        animate(device, &args.out.join("fit.gif"), &stages, target)?;
    }
    console::note(format_args!("wrote {} and its pictures", path.display()));
    Ok(())
}

/// Each stage, beside the target if there is one, while the camera goes once round.
fn animate(
    device: &Device,
    path: &Path,
    stages: &[(usize, Mesh)],
    target: Option<&Mesh>,
) -> Result<()> {
    const SIDE: u32 = 256;
    let meshes = Vec::from_iter(stages.iter().map(|(_, mesh)| mesh).chain(target));
    let distance = distance_to_see(&meshes);
    let target = target.map(|mesh| Scene::new(device, mesh)).transpose()?;
    let bar = console::progress("animating", stages.len());
    let frames = bar
        .wrap_iter(stages.iter().zip(1u32..))
        .map(|((step, mesh), number)| {
            let turn = f64::from(number) / stages.len() as f64;
            let camera = Camera::new(distance, 20.0, 40.0 + 360.0 * turn);
            let mut frame = RgbImage::new(SIDE * (1 + u32::from(target.is_some())), SIDE);
            let mut panel = |left: u32, scene: &Scene, label: &str, colour| -> Result<()> {
                let mut picture = scene.shaded(&camera, [SIDE as usize; 2], Rgb(colour))?;
                draw::text(&mut picture, [8.0, 8.0], label, 14.0, draw::INK);
                imageops::replace(&mut frame, &picture, left.into(), 0);
                Ok(())
            };
            panel(
                0,
                &Scene::new(device, mesh)?,
                &format!("step {step}"),
                [96, 160, 235],
            )?;
            if let Some(target) = &target {
                panel(SIDE, target, "target", [242, 177, 52])?;
            }
            Ok((frame, if turn < 1.0 { 100 } else { 2000 }))
        });
    animation::save(path, frames)
}

fn distance_to_see(meshes: &[&Mesh]) -> f64 {
    let radius = meshes
        .iter()
        .map(|it| it.radius([0.0; 3]))
        .fold(0.0, f64::max);
    Camera::new(0.0, 0.0, 0.0).distance_to_fit(radius, 1.0)
}
