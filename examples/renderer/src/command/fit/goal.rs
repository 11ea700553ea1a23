//! What a fit is to match.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tripod_examples::console;
use tripod_tensor::Device;

use crate::command::{model, views};
use crate::{Appearance, Camera, Lighting, Mesh, PaintedScene, Placement, Views, obj};

/// From here a field of view of 30 degrees holds most meshes whose longest side is 1.
const DISTANCE: f64 = 2.732;

/// It is in the device's coordinates.
pub struct Goal {
    pub placement: Placement,
    pub training: Views,
    pub target: Option<Target>,
    /// Those that its colours came from.
    pub files: Vec<PathBuf>,
}

pub struct Target {
    pub mesh: Mesh,
    /// If its colours are to be matched.
    pub painted: Option<PaintedScene>,
    /// Views of it that the fit never sees.
    unseen: Views,
}

impl Goal {
    pub fn of_mesh(device: &Device, path: &Path, side: u32, has_colours: bool) -> Result<Self> {
        let (mesh, appearance, files) = match has_colours {
            true => model::read(path).map(|it| (it.mesh, Some(it.appearance), it.files))?,
            false => (obj::read(path)?, None, Vec::new()),
        };
        ensure!(
            !appearance.as_ref().is_some_and(|it| it.is_plain(&mesh)),
            "{} has no texture, material colour or vertex colour to match; leave out --colour",
            path.display()
        );
        let (placement, mesh) = (mesh.placement(), mesh.normalised());
        let painted = appearance.map(|it| PaintedScene::new(device, &mesh, &it, model::PLAIN));
        let (painted, size) = (painted.transpose()?, [side as usize; 2]);
        let distance = distance_to_see(&[&mesh]).max(DISTANCE);
        let views = |elevations: &[f64], first: f64, count: u32| {
            let azimuths = (0..count).map(|i| first + 360.0 * f64::from(i) / f64::from(count));
            let ring = |&up: &f64| {
                azimuths
                    .clone()
                    .map(move |it| Camera::new(distance, up, it))
            };
            let cameras = Vec::from_iter(elevations.iter().flat_map(ring));
            let views = Views::of(device, &cameras, size, &mesh)?;
            let Some(scene) = &painted else {
                return Ok(views);
            };
            let pictures = cameras
                .iter()
                .map(|it| scene.draw(it, size, Lighting::Unlit));
            views.with_colours(pictures.collect::<Result<_, _>>()?)
        };
        let training = views(&[-30.0, 0.0, 30.0], 0.0, 8)?;
        let unseen = views(&[-15.0, 15.0], 22.5, 4)?;
        let is_visible = training.score(&mesh)? > 0.0;
        ensure!(is_visible, "{} covers no pixel in any view", path.display());
        Ok(Self {
            placement,
            training,
            target: Some(Target {
                mesh,
                painted,
                unseen,
            }),
            files,
        })
    }

    pub fn of_pictures(
        device: &Device,
        path: &Path,
        longest: u32,
        has_colours: bool,
    ) -> Result<Self> {
        let views::Pictures {
            mut cameras,
            size,
            coverage,
            colours,
            files,
        } = views::read(path, longest, has_colours)?;
        // The unit is chosen so that an object of size 1 fills these pictures as it does at `DISTANCE`.
        let half_height = |camera: &Camera| camera.distance / camera.zoom();
        let mean = cameras.iter().map(half_height).sum::<f64>() / cameras.len() as f64;
        let unit = mean / half_height(&Camera::new(DISTANCE, 0.0, 0.0));
        cameras
            .iter_mut()
            .for_each(|camera| camera.distance /= unit);
        let mut training = Views::new(device, &cameras, size, &coverage)?;
        if has_colours {
            training = training.with_colours(colours)?;
        }
        Ok(Self {
            placement: Placement {
                centre: [0.0; 3],
                size: unit,
            },
            training,
            target: None,
            files,
        })
    }

    pub fn print_scores(&self, mesh: &Mesh, appearance: Option<&Appearance>) -> Result<()> {
        let mut sets = vec![("training", &self.training)];
        sets.extend(self.target.as_ref().map(|it| ("unseen", &it.unseen)));
        for (name, views) in &sets {
            console::print(format_args!("{name} IoU {:.4}", views.score(mesh)?))?;
        }
        let Some(appearance) = appearance else {
            return Ok(());
        };
        for (name, views) in &sets {
            let (fitted, flat) = (views.psnr(mesh, appearance)?, views.flat_psnr()?);
            console::print(format_args!(
                "{name} PSNR {fitted:.2} dB, where the best flat colour has {flat:.2} dB"
            ))?;
        }
        Ok(())
    }
}

pub fn distance_to_see(meshes: &[&Mesh]) -> f64 {
    let radius = meshes
        .iter()
        .map(|it| it.radius([0.0; 3]))
        .fold(0.0, f64::max);
    Camera::new(0.0, 0.0, 0.0).distance_to_fit(radius, 1.0)
}
