//! Turns pictures into the network's input.

use image::RgbImage;
use image::imageops::{self, FilterType};
use serde::{Deserialize, Serialize};
use tripod_tensor::{DType, Device, Interpolation, Result, Tensor};

use crate::boxes::Rect;
use crate::resample;

/// ImageNet's mean and standard deviation, which the backbones were trained with.
pub const IMAGENET: [[f32; 3]; 2] = [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Preprocessor {
    pub resize: Resize,
    #[serde(default)]
    pub convention: Convention,
    /// Each channel's mean and standard deviation, for pixels from 0 to 1.
    #[serde(default = "imagenet")]
    pub statistics: [[f32; 3]; 2],
}

fn imagenet() -> [[f32; 3]; 2] {
    IMAGENET
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Resize {
    /// As large as both allow, in the same proportions.
    Within {
        short_side: usize,
        long_side: usize,
    },
    Exactly {
        width: u16,
        height: u16,
    },
    Never,
}

/// Whose resizing a model was trained with. One pixel more or less moves a score by hundredths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Convention {
    /// Both sides are rounded.
    #[default]
    Tripod,
    /// The short side is rounded, and the long one rounded down.
    Transformers,
    /// Both are rounded down. Floats are interpolated, and shrinking does not filter first.
    Torchvision,
}

/// A picture at the size that the network takes. Its pixels may have another until they are on the device.
pub struct Resized {
    pixels: RgbImage,
    size: [u32; 2],
}

impl Resized {
    /// Width and height.
    pub fn size(&self) -> [f32; 2] {
        self.size.map(|it| it as f32)
    }
}

impl Preprocessor {
    pub fn new(resize: Resize) -> Self {
        Self {
            resize,
            convention: Convention::Tripod,
            statistics: IMAGENET,
        }
    }

    /// The width and height that a picture's become.
    pub fn size_for(&self, size: [u32; 2]) -> [u32; 2] {
        let (short_side, long_side) = match self.resize {
            Resize::Within {
                short_side,
                long_side,
            } => (short_side as f64, long_side as f64),
            Resize::Exactly { width, height } => return [width, height].map(u32::from),
            Resize::Never => return size,
        };
        let [short, long] = [size[0].min(size[1]), size[0].max(size[1])].map(f64::from);
        let factor = (short_side / short).min(long_side / long);
        // Each keeps its author's order of operations, which decides sizes that are nearly whole.
        let resized = |side: f64| match self.convention {
            Convention::Tripod => f64::from(side as f32 * factor as f32).round(),
            Convention::Torchvision => side * factor,
            Convention::Transformers => {
                let exact = short_side.min(long_side * short / long);
                match exact.round_ties_even() {
                    new_short if new_short == short => side,
                    new_short if side == short => new_short,
                    _ => exact * long / short,
                }
            }
        };
        size.map(|side| (resized(side.into()) as u32).max(1))
    }

    pub fn resize(&self, picture: &RgbImage) -> Resized {
        let size = self.size_for(picture.dimensions().into());
        let pixels = match self.convention {
            Convention::Torchvision => picture.clone(),
            Convention::Transformers => resample::resize(picture, size),
            Convention::Tripod => imageops::resize(picture, size[0], size[1], FilterType::Triangle),
        };
        Resized { pixels, size }
    }

    /// (pictures, 3, height, width), standardised, and padded with zeros to a multiple of `stride`.
    pub fn input(&self, device: &Device, pictures: &[&Resized], stride: usize) -> Result<Tensor> {
        let padded = |axis: usize| {
            let longest = pictures.iter().map(|it| it.size[axis]).max().unwrap_or(0);
            (longest as usize).next_multiple_of(stride)
        };
        let statistics = Tensor::new(device, self.statistics)?.reshape([2, 3, 1, 1])?;
        let (mean, deviation) = (statistics.select(0, 0)?, statistics.select(0, 1)?);
        let one = |Resized { pixels, size }: &&Resized| {
            let [width, height] = size.map(|it| it as usize);
            let stored = [pixels.height() as usize, pixels.width() as usize, 3];
            let bytes = Tensor::from_slice(device, pixels.as_raw(), stored)?;
            let mut values = bytes.permute([2, 0, 1])?.cast(DType::F32)?;
            if stored[..2] != [height, width] {
                values = values.resize([height, width], Interpolation::Bilinear)?;
            }
            let standard = values.div(255)?.sub(&mean)?.div(&deviation)?;
            standard.pad([[0, padded(1) - height], [0, padded(0) - width]], 0)
        };
        Tensor::stack(&pictures.iter().map(one).collect::<Result<Vec<_>>>()?, 0)
    }
}

/// A resized picture with its true boxes.
pub struct Example {
    pub picture: Resized,
    pub boxes: Vec<Rect>,
    /// Indexes into the architecture's classes.
    pub classes: Vec<usize>,
}

impl Example {
    pub fn mirror(&mut self) {
        imageops::flip_horizontal_in_place(&mut self.picture.pixels);
        let [width, _] = self.picture.size();
        for [left, _, right, _] in &mut self.boxes {
            (*left, *right) = (width - *right, width - *left);
        }
    }
}

/// Width and height.
pub fn size(picture: &RgbImage) -> [f32; 2] {
    [picture.width() as f32, picture.height() as f32]
}
