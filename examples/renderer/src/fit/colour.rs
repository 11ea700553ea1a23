//! The part of a fit that learns a texture.

use std::iter::successors;

use image::{RgbImage, RgbaImage};
use tripod_tensor::optim::{Adam, Optimizer, Schedule};
use tripod_tensor::{Error, Interpolation, Parameter, Result, Tensor};

use crate::{Cameras, Fragments, Uvs, Views, sample_texture};

const LEARNING_RATE: f64 = 0.02;
/// Each level forgets this share of itself, times the learning rate, at each step. It clears the
/// speckles that were learnt while the shape was still wrong.
const DECAY: f64 = 1.0;

pub struct ColourFit<'a> {
    views: &'a Views,
    faces: Tensor,
    uvs: Tensor,
    /// `[3, 1, 1]`: the best flat colour.
    base: Tensor,
    /// The texture is the sum of these and `base`. Each is `[3, side, side]` with twice the side of
    /// the one before, so a texel that no pixel reads takes the colour of those round it.
    levels: Vec<Parameter>,
    optimizer: Optimizer,
}

impl<'a> ColourFit<'a> {
    pub fn new(
        views: &'a Views,
        faces: &Tensor,
        uvs: &[Uvs],
        side: usize,
        steps: usize,
    ) -> Result<Self> {
        let (device, count) = (faces.device(), faces.size(0)?);
        if uvs.len() != count || side == 0 {
            return Err(Error::other(format!(
                "a texture needs a side above 0 and UVs for {count} faces, but has {side} and {}",
                uvs.len()
            )));
        }
        let base = views.flat_colour()?.map(|it| it as f32);
        let mut levels = Vec::new();
        for side in successors(Some(side), |&it| (it > 16).then_some(it.div_ceil(2))) {
            levels.insert(0, Parameter::new(&Tensor::zeros(device, [3, side, side])?));
        }
        let adam = Adam::new(LEARNING_RATE).decoupled_decay(DECAY);
        let schedule = Schedule::cosine(steps as u64, 0.05);
        Ok(Self {
            views,
            faces: faces.clone(),
            uvs: Tensor::from_slice(device, uvs.as_flattened().as_flattened(), [count, 3, 2])?,
            base: Tensor::from_slice(device, &base, [3, 1, 1])?,
            optimizer: Optimizer::new(levels.clone(), adam)?.schedule(schedule),
            levels,
        })
    }

    /// Moves the texture towards the `chosen` views, which `cameras` saw. It returns the gradient of
    /// their mean squared error for the vertices.
    pub fn step(&mut self, vertices: &Tensor, cameras: &Cameras, chosen: &[u32]) -> Result<Tensor> {
        let (pictures, [width, height]) = (self.views.colours()?, self.views.size);
        let wanted = Vec::from_iter(
            chosen
                .iter()
                .flat_map(|&it| weighted(&pictures[it as usize])),
        );
        let shape = [chosen.len(), height, width, 4];
        let wanted = Tensor::from_slice(vertices.device(), wanted.as_flattened(), shape)?;

        let vertices = vertices.detach().requires_grad()?;
        let fragments = Fragments::new(&vertices, &self.faces, cameras, self.views.size)?;
        let seen = sample_texture(&self.texture()?, &fragments.interpolate(&self.uvs)?)?;
        // The silhouettes see to the outline, so this needs no edge gradient.
        let weights = wanted.narrow(3, 3, 1)?.mul(fragments.coverage()?)?;
        let errors = seen.sub(wanted.narrow(3, 0, 3)?)?.square()?.mul(&weights)?;
        let loss = errors.sum(..)?.div(weights.sum(..)?.mul_add(3.0, 1.0)?)?;
        let gradients = loss.backward()?;
        self.optimizer.step(&gradients)?;
        Ok(gradients.of(&vertices)?.detach())
    }

    pub fn picture(&self) -> Result<RgbImage> {
        let texture = self.texture()?;
        let (side, values) = (texture.size(0)? as u32, texture.to_vec::<f32>()?);
        let mut picture = RgbImage::new(side, side);
        for (byte, value) in picture.iter_mut().zip(values) {
            *byte = (255.0 * value).round() as u8;
        }
        Ok(picture)
    }

    /// `[side, side, 3]`.
    fn texture(&self) -> Result<Tensor> {
        let mut sum = self.base.clone();
        for level in self.levels.iter().map(Parameter::tensor) {
            sum = sum
                .resize(level.size(1)?, Interpolation::Bilinear)?
                .add(&level)?;
        }
        sum.permute([1, 2, 0])
    }
}

/// Each pixel's colour, and its weight in the loss. The outline has none, since a photograph's is
/// mixed with the background.
fn weighted(picture: &RgbaImage) -> impl Iterator<Item = [f32; 4]> {
    picture.enumerate_pixels().map(|(x, y, pixel)| {
        let is_solid = |(x, y)| picture.get_pixel_checked(x, y).is_none_or(|it| it[3] > 127);
        let (left, above) = (x.wrapping_sub(1), y.wrapping_sub(1));
        let around = [(x, y), (left, y), (x + 1, y), (x, above), (x, y + 1)];
        let [red, green, blue, _] = pixel.0.map(|it| f32::from(it) / 255.0);
        [red, green, blue, around.into_iter().all(is_solid).into()]
    })
}
