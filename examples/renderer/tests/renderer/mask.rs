//! Silhouettes from pictures.

use image::{DynamicImage, GrayImage, ImageBuffer, Luma, LumaA};
use tripod_examples::picture;
use tripod_renderer::mask;

#[test]
fn two_tones_a_stray_clear_pixel_and_sixteen_bits_give_the_same_mask() {
    let is_inside = |x, y| (2..6).contains(&x) && (2..6).contains(&y);
    let drawn = |[above, below, outside]: [u16; 3], corner_alpha| {
        DynamicImage::from(ImageBuffer::from_fn(8, 8, |x, y| match is_inside(x, y) {
            true => LumaA([if y < 4 { above } else { below }, u16::MAX]),
            false => LumaA([outside, if x + y == 0 { corner_alpha } else { u16::MAX }]),
        }))
    };
    let expected = GrayImage::from_fn(8, 8, |x, y| Luma([255 * u8::from(is_inside(x, y))]));
    let file = tempfile::NamedTempFile::with_suffix(".png").unwrap();
    for picture in [
        drawn([40_000, 2_000, u16::MAX], u16::MAX),
        drawn([u16::MAX, u16::MAX, 0], 0),
        drawn([1, 1, 0], u16::MAX),
    ] {
        picture.save(file.path()).unwrap();
        let read = picture::read(file.path()).unwrap();
        assert_eq!(mask(&read, file.path()).unwrap(), expected);
    }
}
