//! The 32 lanes of a warp, and their registers.

pub const WARP: usize = 32;

/// One register of every lane.
pub type Row = [u64; WARP];

/// One bit for each lane.
pub type Mask = u32;

/// An index into a warp's rows.
pub type Register = usize;

/// Computes registers from registers, in the given lanes.
pub type Compute = Box<dyn Fn(&mut [Row], Mask) + Send + Sync>;

/// A predicate register, or its negation.
#[derive(Clone, Copy)]
pub struct Guard {
    pub register: Register,
    pub negated: bool,
}

impl Guard {
    /// The lanes in which it holds.
    pub fn mask(self, rows: &[Row]) -> Mask {
        let bits = rows[self.register].iter().enumerate();
        let mask = bits.fold(0, |mask, (lane, &bit)| mask | ((bit as Mask) << lane));
        if self.negated { !mask } else { mask }
    }
}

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
