//! Inputs, and comparisons with references.

use std::ops::Range;

use approx::relative_eq;
use tripod::Kernel;

use crate::Error;

pub(crate) const MEBI: usize = 1 << 20;

pub(crate) type Timing = Result<crate::Times, Error>;

/// The high halves of a seeded linear congruential sequence.
pub(crate) fn random_words(count: usize, mut state: u64) -> impl Iterator<Item = u32> {
    (0..count).map(move |_| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (state >> 32) as u32
    })
}

/// Uniform from 0.5 to 1.5.
pub(crate) fn random_floats(count: usize, seed: u64) -> Vec<f32> {
    uniform(count, seed, 0.5..1.5)
}

pub(crate) fn uniform(count: usize, seed: u64, range: Range<f32>) -> Vec<f32> {
    let step = (range.end - range.start) / (1 << 24) as f32;
    random_words(count, seed)
        .map(|word| range.start + step * (word >> 8) as f32)
        .collect()
}

/// An output of NaNs, so that an element which is not written fails its check.
pub(crate) fn poison(count: usize) -> Vec<f32> {
    vec![f32::NAN; count]
}

pub(crate) fn check_close(
    kernel: &Kernel,
    got: &[f32],
    expected: &[f32],
    floor: f32,
) -> Result<(), Error> {
    check(
        kernel,
        got,
        expected,
        |a, b| relative_eq!(a, b, epsilon = floor, max_relative = 1e-4),
        0,
    )
}

pub(crate) fn check<T>(
    kernel: &Kernel,
    got: &[T],
    expected: &[T],
    agree: impl Fn(&T, &T) -> bool,
    max_wrong: usize,
) -> Result<(), Error> {
    let right = got
        .iter()
        .zip(expected)
        .filter(|(a, b)| agree(a, b))
        .count();
    match expected.len() - right {
        wrong if wrong <= max_wrong => Ok(()),
        wrong => Err(Error::Wrong {
            kernel: kernel.name().to_owned(),
            wrong,
            total: expected.len(),
        }),
    }
}
