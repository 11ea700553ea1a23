//! Cuts out a face, upright and at the size that the descriptor was trained on.

use std::array;

use image::{Rgb, RgbImage, imageops};

use crate::geometry::{Point, Rect, Similarity};
use crate::landmarks::Landmarks;

/// The width and height of a chip.
pub(crate) const SIDE: u32 = 150;

/// Where the landmarks belong in a face of side 1. A chip adds a quarter of that on every side.
const TEMPLATE: [Point; 5] = [
    Point::new(0.8595674595992, 0.2134981538014),
    Point::new(0.6460604764104, 0.2289674387677),
    Point::new(0.1205750620789, 0.2137274526848),
    Point::new(0.3340850613712, 0.2290642403242),
    Point::new(0.4901123135679, 0.6277975316475),
];

/// The 150 by 150 picture that puts `landmarks` nearest to their standard places.
pub fn chip(photo: &RgbImage, landmarks: &Landmarks) -> RgbImage {
    let side = f64::from(SIDE);
    let template = TEMPLATE.map(|point| (point + Point::new(0.25, 0.25)) * (side / 1.5));
    let Similarity { rotation, shift } = Similarity::fit(template, landmarks.map(Point::from));
    let mut centre = rotation * Point::new(side / 2.0, side / 2.0) + shift;
    let mut reach = (side * rotation.length() - 1.0) / 2.0;
    let direction = rotation * (1.0 / rotation.length());

    // A large face is filtered and halved first, to avoid aliasing. Each halving loses a border.
    let (mut halvings, mut border) = (0, 2.0);
    while reach / f64::exp2(halvings.into()) > side - 1.0 {
        halvings += 1;
        border = 2.0 * border + 2.0;
    }
    let extent = reach * (direction.x.abs() + direction.y.abs()) + border;
    let extent = Point::new(extent, extent);
    let whole = Rect::at([0, 0], [photo.width().into(), photo.height().into()]);
    let crop = Rect::between([centre - extent, centre + extent]).intersection(whole);
    let ([left, top], [width, height]) = (
        crop.origin().map(|it| it as u32),
        crop.size().map(|it| it as u32),
    );
    let mut source = imageops::crop_imm(photo, left, top, width, height).to_image();
    centre = centre - crop.origin().into();
    for _ in 0..halvings {
        (source, centre, reach) = (halve(&source), centre.halved(), reach / 2.0);
    }

    let offset = |index: u32| (2.0 * f64::from(index) / (side - 1.0) - 1.0) * reach;
    RgbImage::from_fn(SIDE, SIDE, |x, y| {
        let at = centre + direction * Point::new(offset(x), offset(y));
        sample(&source, at).unwrap_or(Rgb([0; 3]))
    })
}

/// Bilinear, and truncated as in dlib: rounding would move an encoding by up to 0.009.
fn sample(picture: &RgbImage, at: Point) -> Option<Rgb<u8>> {
    let inside = |along: f64, size: u32| (0.0..f64::from(size) - 1.0).contains(&along);
    if !(inside(at.x, picture.width()) && inside(at.y, picture.height())) {
        return None;
    }
    let (x, y) = (at.x as u32, at.y as u32);
    let (across, down) = (at.x - f64::from(x), at.y - f64::from(y));
    let mix = |a: f64, b: f64, share: f64| (1.0 - share) * a + share * b;
    let around = [y, y + 1].map(|y| [picture[(x, y)], picture[(x + 1, y)]]);
    Some(Rgb(array::from_fn(|channel| {
        let [upper, lower] = around.map(|[a, b]| mix(a[channel].into(), b[channel].into(), across));
        mix(upper, lower, down) as u8
    })))
}

/// Filters with a 5 by 5 binomial, and keeps every other pixel that it covers whole.
fn halve(picture: &RgbImage) -> RgbImage {
    const TAPS: [u32; 5] = [1, 4, 6, 4, 1];
    let [width, height] = [picture.width(), picture.height()].map(|it| it.saturating_sub(3) / 2);
    RgbImage::from_fn(width, height, |x, y| {
        let mut sums = [0; 3];
        for (row, row_tap) in (2 * y..).zip(TAPS) {
            for (column, tap) in (2 * x..).zip(TAPS) {
                for (sum, value) in sums.iter_mut().zip(picture[(column, row)].0) {
                    *sum += row_tap * tap * u32::from(value);
                }
            }
        }
        Rgb(sums.map(|sum| (sum / 256) as u8))
    })
}
