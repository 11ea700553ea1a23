//! GIFs that loop.

use std::path::Path;

use anyhow::Result;
use image::buffer::ConvertBuffer as _;
use image::codecs::gif::{GifEncoder, Repeat};
use image::{Delay, Frame, RgbImage};
use tripod_examples::files;

/// Each frame is a picture and its duration in milliseconds. Only one is held unencoded at a time.
pub fn save(path: &Path, frames: impl Iterator<Item = Result<(RgbImage, u32)>>) -> Result<()> {
    // The palette is learnt from every tenth pixel.
    const SPEED: i32 = 10;
    let mut bytes = Vec::new();
    let mut encoder = GifEncoder::new_with_speed(&mut bytes, SPEED);
    encoder.set_repeat(Repeat::Infinite)?;
    for frame in frames {
        let (picture, milliseconds) = frame?;
        let delay = Delay::from_numer_denom_ms(milliseconds, 1);
        encoder.encode_frame(Frame::from_parts(picture.convert(), 0, 0, delay))?;
    }
    drop(encoder);
    files::write(path, bytes)
}
