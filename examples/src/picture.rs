//! Pictures as cameras and editors save them, to and from 8-bit RGB.

use std::collections::BTreeSet;
use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, Result, bail, ensure};
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation::{self, Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgb, RgbImage, RgbaImage};

use crate::jpeg::{self, Damage};
use crate::{console, files};

/// A picture with more is refused before it is decoded.
pub const MAX_PIXELS: u64 = 120_000_000;

/// The endings that [`save`] takes, for [`files::check_output`].
pub const EXTENSIONS: &[&str] = &["png", "jpg", "jpeg"];

/// The usual endings of what [`read`] takes, for picking the pictures out of a folder.
pub const INPUT_EXTENSIONS: &[&str] = &[
    "jpg", "jpeg", "jfif", "png", "webp", "bmp", "tif", "tiff", "gif",
];

/// What [`read`] takes, for a message.
pub const FORMATS: &str = "JPEG, PNG, WebP, BMP, TIFF or GIF";

/// Reads any of [`FORMATS`], whatever its name ends in, turned upright as its EXIF data says. Of
/// several frames or pages, it gives the first.
pub fn read(path: &Path) -> Result<DynamicImage> {
    let (mut image, orientation) = read_as_stored(path)?;
    image.apply_orientation(orientation);
    Ok(image)
}

/// The same before it is turned, with the turn that it asks for.
pub fn read_as_stored(path: &Path) -> Result<(DynamicImage, Orientation)> {
    let read = || -> Result<_> {
        let mut decoder = decoder(path)?;
        check_for_damage(path)?;
        let orientation = decoder.orientation()?;
        Ok((DynamicImage::from_decoder(decoder)?, orientation))
    };
    read().with_context(|| unreadable(path))
}

/// [`read`], in 8-bit RGB. What is transparent is laid on white.
pub fn read_rgb(path: &Path) -> Result<RgbImage> {
    let image = read(path)?;
    if !image.has_alpha() {
        return Ok(image.into_rgb8());
    }
    Ok(on_white(&image.into_rgba8()))
}

/// The picture laid on white.
pub fn on_white(picture: &RgbaImage) -> RgbImage {
    RgbImage::from_fn(picture.width(), picture.height(), |x, y| {
        let [colour @ .., alpha] = picture[(x, y)].0.map(u32::from);
        Rgb(colour.map(|it| (255 - ((255 - it) * alpha + 127) / 255) as u8))
    })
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

/// The ICC profile of the pixels that [`read`] gives, if the file has one.
pub fn colour_profile(path: &Path) -> Result<Option<Vec<u8>>> {
    let profile = decoder(path).and_then(|mut it| Ok(it.icc_profile()?));
    let profile = profile.with_context(|| unreadable(path))?;
    // The decoders turn CMYK into RGB.
    Ok(profile.filter(|it| it.get(16..20) != Some(b"CMYK")))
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

/// Each file is checked once, since training reads it again in every epoch.
fn check_for_damage(path: &Path) -> Result<()> {
    static CHECKED: Mutex<BTreeSet<(PathBuf, u64)>> = Mutex::new(BTreeSet::new());
    let checked = || CHECKED.lock().unwrap_or_else(PoisonError::into_inner);
    let file = (path.to_owned(), fs::metadata(path)?.len());
    if checked().contains(&file) {
        return Ok(());
    }
    match jpeg::damage(&fs::read(path)?) {
        Some(Damage::CutShort) => bail!("it is cut short"),
        Some(Damage::Zeros(count)) => console::note(format_args!(
            "warning: {} is damaged: {count} of its {} bytes are zeros in a row, so a part of the \
             picture is lost; copy it again",
            path.display(),
            file.1
        )),
        None => {}
    }
    checked().insert(file);
    Ok(())
}

fn unreadable(path: &Path) -> String {
    format!("cannot read {} as a {FORMATS}", path.display())
}
