//! Photos to and from arrays of floats.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{ColorType, DynamicImage, ImageEncoder, Rgba32FImage};
use tripod::ndarray::Array3;

use crate::{files, picture};

/// A picture, turned upright as its EXIF data says.
pub struct Photo {
    /// Height by width by RGBA, from 0 to 1. Colours are multiplied by their alpha, so that a filter
    /// does not bring out those that were invisible.
    pub pixels: Array3<f32>,
    colour_type: ColorType,
    colour_profile: Option<Vec<u8>>,
}

impl Photo {
    /// Reads any of [`picture::FORMATS`], whatever its name ends in.
    pub fn open(path: &Path) -> Result<Self> {
        let (image, colour_profile) = (picture::read(path)?, picture::colour_profile(path)?);
        let colour_type = image.color();
        let mut image = image.into_rgba32f();
        for pixel in image.pixels_mut() {
            let [red, green, blue, alpha] = pixel.0;
            pixel.0 = [red * alpha, green * alpha, blue * alpha, alpha];
        }
        let shape = (image.height() as usize, image.width() as usize, 4);
        Ok(Self {
            pixels: Array3::from_shape_vec(shape, image.into_raw())?,
            colour_type,
            colour_profile,
        })
    }

    /// With the channels and depth that it was read with, if the format has them.
    fn encode(self, mut encoder: impl ImageEncoder, keeps_alpha: bool) -> Result<()> {
        let (height, width, _) = self.pixels.dim();
        let numbers = self.pixels.into_iter().collect();
        let mut image = Rgba32FImage::from_raw(width as u32, height as u32, numbers)
            .context("the picture has too few channels")?;
        for pixel in image.pixels_mut() {
            let alpha = pixel[3];
            for colour in &mut pixel.0[..3] {
                let on_white = *colour + (1.0 - alpha);
                *colour = if keeps_alpha && alpha > 0.0 {
                    *colour / alpha
                } else {
                    on_white
                };
            }
        }
        let image = DynamicImage::from(image);
        let image: DynamicImage = match self.colour_type {
            ColorType::L8 => image.into_luma8().into(),
            ColorType::La8 => image.into_luma_alpha8().into(),
            ColorType::Rgb8 => image.into_rgb8().into(),
            ColorType::Rgba8 => image.into_rgba8().into(),
            ColorType::L16 => image.into_luma16().into(),
            ColorType::La16 => image.into_luma_alpha16().into(),
            ColorType::Rgb16 => image.into_rgb16().into(),
            _ => image.into_rgba16().into(),
        };
        if let Some(profile) = self.colour_profile {
            encoder.set_icc_profile(profile)?;
        }
        Ok(image.write_with_encoder(encoder)?)
    }
}

/// Where a photo will be saved. Making one checks the name, before any time is spent.
pub struct Output(PathBuf);

impl Output {
    /// The name ends in `.png`, `.jpg` or `.jpeg`.
    pub fn new(path: &Path) -> Result<Self> {
        files::check_output(path, picture::EXTENSIONS)?;
        Ok(Self(path.to_owned()))
    }

    /// Writes the whole file or none of it.
    pub fn save(&self, photo: Photo) -> Result<()> {
        let mut bytes = Vec::new();
        match &*files::extension(&self.0) {
            "png" => photo.encode(PngEncoder::new(&mut bytes), true),
            _ => photo.encode(JpegEncoder::new_with_quality(&mut bytes, 92), false),
        }
        .with_context(|| format!("cannot write {}", self.0.display()))?;
        files::write(&self.0, bytes)
    }
}
