//! Bilinear resizing of bytes that rounds as PyTorch's does, which transformers uses.
//!
//! DETR is sensitive to that: with pixels that are one level off, a box can move by six pixels.

use image::RgbImage;

/// The rows' length changes first, and each pass rounds to bytes.
pub fn resize(picture: &RgbImage, [width, height]: [u32; 2]) -> RgbImage {
    let mut wide = RgbImage::new(width, picture.height());
    let across = Filter::new(picture.width(), width);
    let rows = picture.chunks_exact(3 * picture.width() as usize);
    for (from, to) in rows.zip(wide.chunks_exact_mut(3 * width as usize)) {
        across.apply(from, to, 3);
    }
    let mut result = RgbImage::new(width, height);
    Filter::new(picture.height(), height).apply(&wide, &mut result, 3 * width as usize);
    result
}

/// A triangle that widens when it shrinks, with weights in fixed point.
struct Filter {
    /// For each output, its first input and the weights from there on.
    taps: Vec<(usize, Vec<u32>)>,
    fraction_bits: u32,
}

impl Filter {
    fn new(inputs: u32, outputs: u32) -> Self {
        let scale = f64::from(inputs) / f64::from(outputs);
        let radius = scale.max(1.0);
        let exact = Vec::from_iter((0..outputs).map(|output| {
            let centre = (f64::from(output) + 0.5) * scale;
            let first = (centre - radius + 0.5) as usize;
            let end = ((centre + radius + 0.5) as usize).min(inputs as usize);
            let weight = |it: usize| (1.0 - (it as f64 + 0.5 - centre).abs() / radius).max(0.0);
            let total: f64 = (first..end).map(weight).sum();
            (
                first,
                Vec::from_iter((first..end).map(|it| weight(it) / total)),
            )
        }));
        // As many as leave the largest weight room in an `i16`.
        let largest = exact
            .iter()
            .flat_map(|it| &it.1)
            .fold(0.0, |a: f64, &b| a.max(b));
        let fixed = |weight: f64, bits: u32| (weight * f64::from(1 << bits)).round() as u32;
        let fraction_bits = (1..22)
            .find(|&it| fixed(largest, it + 1) >= 1 << 15)
            .unwrap_or(22);
        let taps = exact.into_iter().map(|(first, weights)| {
            (
                first,
                weights
                    .into_iter()
                    .map(|it| fixed(it, fraction_bits))
                    .collect(),
            )
        });
        Self {
            taps: taps.collect(),
            fraction_bits,
        }
    }

    /// Each input and output is a run of `run` bytes.
    fn apply(&self, from: &[u8], to: &mut [u8], run: usize) {
        let mut sums = vec![0; run];
        for ((first, weights), output) in self.taps.iter().zip(to.chunks_exact_mut(run)) {
            sums.fill(1 << (self.fraction_bits - 1));
            for (weight, input) in weights.iter().zip(from[first * run..].chunks_exact(run)) {
                for (sum, &byte) in sums.iter_mut().zip(input) {
                    *sum += weight * u32::from(byte);
                }
            }
            for (byte, sum) in output.iter_mut().zip(&sums) {
                *byte = (sum >> self.fraction_bits).min(255) as u8;
            }
        }
    }
}
