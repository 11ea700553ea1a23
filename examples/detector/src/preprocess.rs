//! Turns pictures into the network's input.

use image::RgbImage;
use image::imageops::{self, FilterType};
use serde::{Deserialize, Serialize};
use tripod_tensor::{Device, Error, Result, Tensor};

use crate::boxes::Rect;

/// ImageNet's mean and standard deviation, which the backbones were trained with.
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const STD: [f32; 3] = [0.229, 0.224, 0.225];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resize {
    pub short_side: usize,
    pub long_side: usize,
}

impl Resize {
    pub fn factor(self, [width, height]: [u32; 2]) -> f32 {
        let (short, long) = (width.min(height) as f32, width.max(height) as f32);
        (self.short_side as f32 / short).min(self.long_side as f32 / long)
    }

    pub fn apply(self, picture: &RgbImage) -> RgbImage {
        let size: [u32; 2] = picture.dimensions().into();
        let [width, height] =
            size.map(|side| ((side as f32 * self.factor(size)).round() as u32).max(1));
        imageops::resize(picture, width, height, FilterType::Triangle)
    }
}

/// A resized picture with its true boxes.
pub struct Example {
    pub picture: RgbImage,
    pub boxes: Vec<Rect>,
    /// From 1, since 0 is the background.
    pub labels: Vec<u32>,
}

impl Example {
    pub fn size(&self) -> [f32; 2] {
        size(&self.picture)
    }

    pub fn mirror(&mut self) {
        imageops::flip_horizontal_in_place(&mut self.picture);
        let [width, _] = self.size();
        for [left, _, right, _] in &mut self.boxes {
            (*left, *right) = (width - *right, width - *left);
        }
    }
}

/// Width and height.
pub fn size(picture: &RgbImage) -> [f32; 2] {
    [picture.width() as f32, picture.height() as f32]
}

/// (pictures, 3, height, width), standardised, and padded with zeros to a multiple of `stride`.
pub fn input(device: &Device, pictures: &[&RgbImage], stride: usize) -> Result<Tensor> {
    let padded = |side: fn(&RgbImage) -> u32| {
        let longest = pictures.iter().map(|it| side(it)).max().unwrap_or(0);
        (longest as usize).next_multiple_of(stride)
    };
    let (height, width) = (padded(RgbImage::height), padded(RgbImage::width));
    let (mut values, count) = (Vec::new(), pictures.len() * 3 * height * width);
    values.try_reserve_exact(count).map_err(|_| {
        Error::other("there is no memory for a batch; lower `batch_size` or `short_side`")
    })?;
    values.resize(count, 0.0);
    for (index, plane) in values.chunks_mut(height * width).enumerate() {
        let (picture, channel) = (pictures[index / 3], index % 3);
        for (row, pixels) in plane.chunks_mut(width).zip(picture.rows()) {
            for (value, pixel) in row.iter_mut().zip(pixels) {
                *value = (f32::from(pixel[channel]) / 255.0 - MEAN[channel]) / STD[channel];
            }
        }
    }
    Tensor::from_slice(device, &values, [pictures.len(), 3, height, width])
}
