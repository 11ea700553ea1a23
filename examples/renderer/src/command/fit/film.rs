//! The animation of a fit.

use std::path::Path;

use anyhow::Result;
use image::{Rgb, RgbImage, imageops};
use tripod_examples::console;
use tripod_examples_drawing::draw;
use tripod_tensor::Device;

use super::goal::{Target, distance_to_see};
use crate::command::{animation, model};
use crate::{Appearance, Camera, Fit, Lighting, Mesh, PaintedScene, Scene, Uvs, on_white};

const SIDE: u32 = 256;
const SIZE: [usize; 2] = [SIDE as usize; 2];
const BLUE: Rgb<u8> = Rgb([96, 160, 235]);

/// A fit after some steps.
pub struct Stage {
    step: usize,
    mesh: Mesh,
    texture: Option<RgbImage>,
}

impl Stage {
    pub fn of(fit: &Fit, step: usize) -> Result<Self> {
        // All the stages are held until the end, so each keeps only the texels that a frame can show.
        let shrunk = |texture: RgbImage| {
            let side = texture.width().min(2 * SIDE);
            imageops::thumbnail(&texture, side, side)
        };
        let (mesh, texture) = (fit.mesh()?, fit.texture()?.map(shrunk));
        Ok(Self {
            step,
            mesh,
            texture,
        })
    }

    fn draw(&self, device: &Device, camera: &Camera, uvs: &[Uvs]) -> Result<RgbImage> {
        let Some(texture) = &self.texture else {
            return Ok(Scene::new(device, &self.mesh)?.shaded(camera, SIZE, BLUE)?);
        };
        let appearance = Appearance::textured(uvs, texture.clone());
        let scene = PaintedScene::new(device, &self.mesh, &appearance, BLUE)?;
        Ok(on_white(&scene.draw(camera, SIZE, Lighting::Lit)?))
    }
}

/// Each stage, beside the target if there is one, while the camera goes once round.
pub fn save(
    device: &Device,
    path: &Path,
    stages: &[Stage],
    uvs: &[Uvs],
    target: Option<&Target>,
) -> Result<()> {
    let meshes = stages.iter().map(|it| &it.mesh);
    let distance = distance_to_see(&Vec::from_iter(meshes.chain(target.map(|it| &it.mesh))));
    let painted = target.and_then(|it| it.painted.as_ref());
    let plain = target.filter(|_| painted.is_none());
    let plain = plain.map(|it| Scene::new(device, &it.mesh)).transpose()?;
    let bar = console::progress("animating", stages.len());
    let frames = bar
        .wrap_iter(stages.iter().zip(1u32..))
        .map(|(stage, number)| {
            let turn = f64::from(number) / stages.len() as f64;
            let camera = Camera::new(distance, 20.0, 40.0 + 360.0 * turn);
            let mut frame = RgbImage::new(SIDE * (1 + u32::from(target.is_some())), SIDE);
            let mut panel = |left: u32, mut picture: RgbImage, label: &str| {
                draw::text(&mut picture, [8.0, 8.0], label, 14.0, draw::INK);
                imageops::replace(&mut frame, &picture, left.into(), 0);
            };
            panel(
                0,
                stage.draw(device, &camera, uvs)?,
                &format!("step {}", stage.step),
            );
            if let Some(scene) = painted {
                panel(
                    SIDE,
                    on_white(&scene.draw(&camera, SIZE, Lighting::Lit)?),
                    "target",
                );
            }
            if let Some(scene) = &plain {
                panel(SIDE, scene.shaded(&camera, SIZE, model::PLAIN)?, "target");
            }
            Ok((frame, if turn < 1.0 { 100 } else { 2000 }))
        });
    animation::save(path, frames)
}
