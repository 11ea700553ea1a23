//! Doubles a photo, so that the detector finds faces half as large.

use std::array;

use image::RgbImage;

/// The width and height that [`upsample`] gives.
pub(crate) fn upsampled_size([width, height]: [u64; 2]) -> [u64; 2] {
    [2 * width + 2, 2 * height + 1]
}

/// Bilinear, with the corners aligned.
///
/// It rounds step for step as dlib does, and on the host, because each value is then truncated to
/// a byte: the last bit of a float decides a grey level, and now and then which box scores best.
pub(crate) fn upsample(photo: &RgbImage) -> RgbImage {
    let [width, height] = [photo.width(), photo.height()].map(|side| side as usize);
    let [new_width, new_height] = upsampled_size([width as u64, height as u64]);
    let mut larger = RgbImage::new(new_width as u32, new_height as u32);
    let (pixels, _) = photo.as_chunks::<3>();
    let (new_pixels, _) = larger.as_chunks_mut::<3>();

    let columns = columns(width, new_width as usize);
    let step = (height - 1) as f64 / (new_height - 1) as f64;
    let mut y = -step;
    for new_row in new_pixels.chunks_exact_mut(new_width as usize) {
        y += step;
        let row = |y: usize| &pixels[y.min(height - 1) * width..][..width];
        let (upper, lower) = (row(y as usize), row(y as usize + 1));
        let (up, down) = ((1.0 - y.fract()) as f32, y.fract() as f32);
        for (new_pixel, &(left, right, across)) in new_row.iter_mut().zip(&columns) {
            let around = [upper[left], upper[right], lower[left], lower[right]];
            let back = 1.0 - across;
            let shares = [up * back, up * across, down * back, down * across];
            *new_pixel = array::from_fn(|channel| {
                let term = |at: usize| shares[at] * f32::from(around[at][channel]);
                (term(0) + term(1) + term(2) + term(3)) as u8
            });
        }
    }
    larger
}

/// For each new column, the two old ones that it lies between, and the second one's share. dlib
/// steps four positions at a time in `f32`.
fn columns(width: usize, new_width: usize) -> Vec<(usize, usize, f32)> {
    let step = (width - 1) as f64 / (new_width - 1) as f64;
    let mut positions: [f32; 4] = array::from_fn(|lane| ((lane as f64 - 4.0) * step) as f32);
    (0..new_width)
        .map(|column| {
            let x = &mut positions[column % 4];
            *x += (4.0 * step) as f32;
            let left = (*x as usize).min(width - 1);
            (left, (left + 1).min(width - 1), x.fract())
        })
        .collect()
}
