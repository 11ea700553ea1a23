//! Separates an object from the background of its picture.

use std::path::Path;

use anyhow::{Result, ensure};
use image::{DynamicImage, GrayImage, Luma, Rgba};

/// The object is what is opaque if the picture's border is not, or else what is unlike the border.
/// `path` names the picture in the error.
pub fn mask(image: &DynamicImage, path: &Path) -> Result<GrayImage> {
    let image = image.to_rgba16();
    let (width, height) = image.dimensions();
    let mut border = Vec::from_iter((0..width).flat_map(|x| [(x, 0), (x, height - 1)]));
    border.extend((0..height).flat_map(|y| [(0, y), (width - 1, y)]));
    border.sort_by_key(|&at| (image[at][3], image[at].0));
    let background = image[border[border.len() / 2]];
    let contrast = |pixel: &Rgba<u16>| match background[3] < u16::MAX / 2 {
        true => pixel[3].saturating_sub(background[3]),
        false => (0..3)
            .map(|i| pixel[i].abs_diff(background[i]))
            .fold(0, u16::max),
    };

    // The threshold is half the contrast of the object's faint parts. Those are taken at the 20th
    // percentile, above a floor, so that noise and anti-aliased edges do not count.
    let strongest = image.pixels().map(contrast).fold(0, u16::max);
    ensure!(
        strongest > 0,
        "{} is blank, so it shows no silhouette",
        path.display()
    );
    let mut clear = Vec::from_iter(
        image
            .pixels()
            .map(contrast)
            .filter(|&it| it > strongest / 8),
    );
    let fifth = clear.len() / 5;
    let faint = *clear.select_nth_unstable(fifth).1;
    Ok(GrayImage::from_fn(width, height, |x, y| {
        Luma([if contrast(&image[(x, y)]) > faint / 2 {
            255
        } else {
            0
        }])
    }))
}
