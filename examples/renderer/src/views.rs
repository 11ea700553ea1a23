//! The pictures that a fit matches, and how well a mesh matches them.

use image::{Rgb, RgbaImage};
use tripod_tensor::{DType, Device, Error, Result, Tensor};

use crate::{Appearance, Camera, Cameras, Lighting, Mesh, PaintedScene, Scene, Size};

/// Silhouettes, and perhaps colours, with the cameras that saw them.
pub struct Views {
    pub(crate) cameras: Cameras,
    /// `[views, height, width]`, from 0 to 1.
    pub(crate) silhouettes: Tensor,
    pub(crate) size: Size,
    host_cameras: Vec<Camera>,
    colours: Option<Vec<RgbaImage>>,
}

impl Views {
    /// From `coverage`, which has one picture after another, row by row.
    pub fn new(device: &Device, cameras: &[Camera], size: Size, coverage: &[f32]) -> Result<Self> {
        let shape = [cameras.len(), size[1], size[0]];
        Self::of_silhouettes(cameras, size, Tensor::from_slice(device, coverage, shape)?)
    }

    /// What the cameras see of a mesh.
    pub fn of(device: &Device, cameras: &[Camera], size: Size, mesh: &Mesh) -> Result<Self> {
        let seen = Scene::new(device, mesh)?.silhouettes(&Cameras::new(device, cameras)?, size)?;
        Self::of_silhouettes(cameras, size, seen.cast(DType::F32)?)
    }

    fn of_silhouettes(cameras: &[Camera], size: Size, silhouettes: Tensor) -> Result<Self> {
        Ok(Self {
            cameras: Cameras::new(silhouettes.device(), cameras)?,
            host_cameras: cameras.to_vec(),
            colours: None,
            silhouettes,
            size,
        })
    }

    /// With a picture for each view, which is transparent round the object.
    pub fn with_colours(self, pictures: Vec<RgbaImage>) -> Result<Self> {
        let (views, [width, height]) = (self.host_cameras.len(), self.size);
        let fits = |it: &RgbaImage| [it.width() as usize, it.height() as usize] == self.size;
        if pictures.len() != views || !pictures.iter().all(fits) {
            return Err(Error::other(format!(
                "these views need {views} pictures of {width} by {height}"
            )));
        }
        let colours = Some(pictures);
        Ok(Self { colours, ..self })
    }

    /// Intersection over union with a mesh's hard silhouettes, averaged over the views.
    pub fn score(&self, mesh: &Mesh) -> Result<f32> {
        let scene = Scene::new(self.silhouettes.device(), mesh)?;
        let seen = scene.silhouettes(&self.cameras, self.size)?;
        let wanted = self.silhouettes.ge(0.5)?;
        iou(&seen.cast(DType::F32)?, &wanted.cast(DType::F32)?)?.item()
    }

    /// The peak signal-to-noise ratio of a mesh's unlit pictures, in dB. It is over all the views'
    /// pixels, laid on white, so a wrong outline counts too.
    pub fn psnr(&self, mesh: &Mesh, appearance: &Appearance) -> Result<f64> {
        let scene = PaintedScene::new(self.silhouettes.device(), mesh, appearance, Rgb([255; 3]))?;
        let mut error = 0.0;
        for (camera, wanted) in self.host_cameras.iter().zip(self.colours()?) {
            let seen = scene.draw(camera, self.size, Lighting::Unlit)?;
            for ((a, _), (b, _)) in inks(&seen).zip(inks(wanted)) {
                error += (0..3).map(|i| (a[i] - b[i]).powi(2)).sum::<f64>();
            }
        }
        Ok(self.decibels(error))
    }

    /// [`Self::psnr`] for the true silhouettes, filled with the one colour that suits them best.
    pub fn flat_psnr(&self) -> Result<f64> {
        let (colour, mut error) = (self.flat_colour()?, 0.0);
        for (ink, alpha) in self.colours()?.iter().flat_map(inks) {
            error += (0..3)
                .map(|i| (ink[i] - alpha * (1.0 - colour[i])).powi(2))
                .sum::<f64>();
        }
        Ok(self.decibels(error))
    }

    /// The one with the least squared error, from 0 to 1.
    pub(crate) fn flat_colour(&self) -> Result<[f64; 3]> {
        let (mut sums, mut weight) = ([0.0; 3], f64::MIN_POSITIVE);
        for (ink, alpha) in self.colours()?.iter().flat_map(inks) {
            sums = [0, 1, 2].map(|i| sums[i] + alpha * ink[i]);
            weight += alpha * alpha;
        }
        Ok(sums.map(|it| 1.0 - it / weight))
    }

    pub(crate) fn colours(&self) -> Result<&[RgbaImage]> {
        let missing = || Error::other("these views have no colours; add them with `with_colours`");
        self.colours.as_deref().ok_or_else(missing)
    }

    /// An exact match has 100 dB.
    fn decibels(&self, squared_error: f64) -> f64 {
        let mean = squared_error / (3 * self.silhouettes.numel()) as f64;
        -10.0 * mean.max(1e-10).log10()
    }
}

/// How far below white each pixel is when it is laid on white, and its alpha.
fn inks(picture: &RgbaImage) -> impl Iterator<Item = ([f64; 3], f64)> {
    picture.pixels().map(|pixel| {
        let [colour @ .., alpha] = pixel.0.map(|it| f64::from(it) / 255.0);
        (colour.map(|it| alpha * (1.0 - it)), alpha)
    })
}

pub fn iou(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let both = a.mul(b)?.sum([1, 2])?;
    let either = a.add(b)?.sum([1, 2])?.sub(&both)?;
    both.div(&either.add(1e-6)?)?.mean(..)
}
