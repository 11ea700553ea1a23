//! Pictures as cameras and editors save them, to and from 8-bit RGB.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgb, RgbImage};

use crate::files;

/// A picture with more is refused before it is decoded.
pub const MAX_PIXELS: u64 = 120_000_000;

/// The endings that [`save`] takes, for [`files::check_output`].
pub const EXTENSIONS: &[&str] = &["png", "jpg", "jpeg"];

/// Reads a JPEG, PNG or GIF, whatever its name ends in, turned upright as its EXIF data says.
pub fn read(path: &Path) -> Result<DynamicImage> {
    let read = || -> Result<_> {
        let mut decoder = decoder(path)?;
        ensure!(!is_truncated_jpeg(&fs::read(path)?), "it is cut short");
        let orientation = decoder.orientation()?;
        let mut image = DynamicImage::from_decoder(decoder)?;
        image.apply_orientation(orientation);
        Ok(image)
    };
    read().with_context(|| unreadable(path))
}

/// [`read`], in 8-bit RGB. What is transparent is laid on white.
pub fn read_rgb(path: &Path) -> Result<RgbImage> {
    let image = read(path)?;
    if !image.has_alpha() {
        return Ok(image.into_rgb8());
    }
    let image = image.into_rgba8();
    Ok(RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [colour @ .., alpha] = image[(x, y)].0.map(u32::from);
        Rgb(colour.map(|it| (255 - ((255 - it) * alpha + 127) / 255) as u8))
    }))
}

/// The width and height that [`read`] would give, without decoding any pixel.
pub fn size(path: &Path) -> Result<(u32, u32)> {
    let size = || -> Result<_> {
        let mut decoder = decoder(path)?;
        let (width, height) = decoder.dimensions();
        Ok(match decoder.orientation()? {
            Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH => (height, width),
            _ => (width, height),
        })
    };
    size().with_context(|| unreadable(path))
}

/// Writes a PNG or a JPEG, as the name says: the whole file or none of it.
pub fn save(path: &Path, image: &RgbImage) -> Result<()> {
    files::check_output(path, EXTENSIONS)?;
    let mut bytes = Cursor::new(Vec::new());
    match &*files::extension(path) {
        "png" => image.write_to(&mut bytes, ImageFormat::Png),
        _ => image.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, 92)),
    }
    .with_context(|| format!("cannot write {}", path.display()))?;
    files::write(path, bytes.get_ref())
}

fn decoder(path: &Path) -> Result<impl ImageDecoder> {
    ensure!(fs::metadata(path)?.len() > 0, "it is empty");
    let reader = ImageReader::open(path)?.with_guessed_format()?;
    let decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    ensure!(
        (1..=MAX_PIXELS).contains(&(u64::from(width) * u64::from(height))),
        "it is {width} by {height}, and the limit is {} million pixels",
        MAX_PIXELS / 1_000_000
    );
    Ok(decoder)
}

/// Whether a JPEG lacks its end marker. The decoder would silently fill the missing part with grey.
fn is_truncated_jpeg(bytes: &[u8]) -> bool {
    let Some(mut rest) = bytes.strip_prefix(&[0xff, 0xd8]) else {
        return false;
    };
    // The segments before the first scan are skipped, since a thumbnail has an end mark too.
    while let [0xff, 0xc0..=0xcf | 0xdb..=0xfe, high, low, ..] = *rest {
        let length = usize::from(u16::from_be_bytes([high, low]));
        rest = rest.get(2 + length..).unwrap_or_default();
    }
    !rest.windows(2).any(|pair| pair == [0xff, 0xd9])
}

fn unreadable(path: &Path) -> String {
    format!("cannot read {} as a JPEG or PNG", path.display())
}
