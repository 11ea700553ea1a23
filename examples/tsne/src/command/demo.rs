//! Pictures of seven-segment digits, with random slant, jitter and noise.

use anyhow::Result;
use tripod_tensor::Rng;

use crate::{Labels, Points};

const SIDE: usize = 12;
/// The corners of a display, in pixels.
const CORNERS: [[f32; 2]; 6] = [
    [3.0, 1.5],
    [8.0, 1.5],
    [3.0, 5.5],
    [8.0, 5.5],
    [3.0, 9.5],
    [8.0, 9.5],
];
/// The corners that the segments a to g join.
const SEGMENTS: [[usize; 2]; 7] = [[0, 1], [1, 3], [3, 5], [4, 5], [2, 4], [0, 2], [2, 3]];
/// The segments that each digit lights, with a as the lowest bit.
const DIGITS: [u8; 10] = [0x3f, 0x06, 0x5b, 0x4f, 0x66, 0x6d, 0x7d, 0x07, 0x7f, 0x6f];

pub fn digits(count: usize, seed: u64) -> Result<(Points, Labels)> {
    let mut random = Rng::new(seed);
    let mut within = |max: f32| (2.0 * random.uniform() - 1.0) * max;
    let (mut values, mut labels) = (Vec::new(), Vec::new());
    for (digit, lit) in DIGITS.into_iter().enumerate().cycle().take(count) {
        let slant = within(0.25);
        let corners = CORNERS.map(|[x, y]| [x + slant * (5.5 - y) + within(0.7), y + within(0.7)]);
        for pixel in 0..SIDE * SIDE {
            let pixel = [(pixel % SIDE) as f32, (pixel / SIDE) as f32];
            let segments = (0..SEGMENTS.len()).filter(|bit| (lit >> bit) & 1 == 1);
            let ink = segments.map(|bit| ink(pixel, SEGMENTS[bit].map(|end| corners[end])));
            values.push(ink.fold(0.0, f32::max) + within(0.1));
        }
        labels.push(digit.to_string());
    }
    Ok((
        Points::from_rows(&values, SIDE * SIDE)?,
        Labels::new(&labels),
    ))
}

/// How dark a stroke from `a` to `b` makes a pixel.
fn ink(pixel: [f32; 2], [a, b]: [[f32; 2]; 2]) -> f32 {
    let ([x, y], [dx, dy]) = (
        [pixel[0] - a[0], pixel[1] - a[1]],
        [b[0] - a[0], b[1] - a[1]],
    );
    let along = ((x * dx + y * dy) / (dx * dx + dy * dy)).clamp(0.0, 1.0);
    (-0.5 * ((x - along * dx).powi(2) + (y - along * dy).powi(2))).exp()
}
