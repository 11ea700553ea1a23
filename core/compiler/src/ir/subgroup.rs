//! Operations across a subgroup.
//!
//! A subgroup is a run of consecutive `local_invocation_index`es that starts at a multiple of its
//! size, which is a power of two from 4 to 32. Those of its invocations take part that came the same
//! way: they meet again at the end of each scope, as early as the structure allows.

use super::{Binary, Type};

/// What the invocations that take part work out together. After `legalise`, numbers are passed
/// as 32-bit integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SubgroupOp {
    /// One bit for each lane whose operand, a boolean, is true.
    Ballot,
    /// The first operand of the lane that the second names, modulo the size. It is unspecified if
    /// that lane does not take part.
    Shuffle,
    /// The operands of all lanes, combined in any order.
    Reduce(Binary),
    /// The same, of the lanes before this one.
    Scan(Binary),
    /// Makes the lanes' writes visible to each other. It has no operand, and no useful result.
    Barrier,
}

impl Binary {
    /// The type of the words that a subgroup combines with it.
    #[inline(always)]
    pub(crate) fn word_type(self) -> Type {
        if self.is_float() {
            Type::F32
        } else {
            Type::I32
        }
    }
}

impl SubgroupOp {
    /// Sets `out` for the lanes whose bit is set in `active`. Each slice has a word for each lane.
    #[inline(always)]
    pub fn eval(self, active: u32, [a, b]: [&[u32]; 2], out: &mut [u32]) {
        let or_else = |absent: u32| {
            let lanes = a.iter().zip(0..);
            lanes.map(move |(&word, lane): (_, u32)| {
                if (active >> lane) & 1 != 0 {
                    word
                } else {
                    absent
                }
            })
        };
        match self {
            Self::Ballot => out.fill(
                or_else(0)
                    .zip(0..)
                    .fold(0, |all, (bit, lane)| all | (bit << lane)),
            ),
            Self::Shuffle => {
                for (out, &lane) in out.iter_mut().zip(b) {
                    *out = a[lane as usize % a.len()];
                }
            }
            Self::Reduce(op) => {
                let none = op.identity(op.word_type()) as u32;
                out.fill(or_else(none).fold(none, |all, word| op.eval32(all, word)));
            }
            Self::Scan(op) => {
                let mut all = op.identity(op.word_type()) as u32;
                for (out, word) in out.iter_mut().zip(or_else(all)) {
                    (*out, all) = (all, op.eval32(all, word));
                }
            }
            Self::Barrier => {}
        }
    }
}
