//! The 32 lanes of a warp.

use super::kernel::{Compute, Register};

pub const WARP: usize = 32;

/// One register of every lane.
pub type Row = [u64; WARP];

/// One bit for each lane.
pub type Mask = u32;

pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize % WARP);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Applies `function` in each active lane. A full warp takes a loop that can be vectorised.
pub fn lanewise<const N: usize>(
    destination: Register,
    sources: [Register; N],
    function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
) -> Compute {
    Box::new(move |rows, active| {
        if active == Mask::MAX {
            let inputs = sources.map(|source| &rows[source]);
            let mut output = [0; WARP];
            for (lane, value) in output.iter_mut().enumerate() {
                *value = function(inputs.map(|row| row[lane]));
            }
            rows[destination] = output;
        } else {
            for lane in lanes(active) {
                rows[destination][lane] = function(sources.map(|source| rows[source][lane]));
            }
        }
    })
}
