//! Operations across a subgroup.
//!
//! A subgroup is a run of consecutive `local_invocation_index`es that starts at a multiple of its
//! size, which is a power of two from 4 to 128. Those of its invocations take part that came the same
//! way: they meet again at the end of each scope, as early as the structure allows.
//!
//! Only `cpu:check` has more than 32 lanes. For any other target, the `subgroups` pass removes the
//! optional operands below.

use super::{Binary, Builder, Type, Value};

/// The words of a ballot of the largest subgroup.
pub const BALLOT_WORDS: u32 = 4;

/// What the invocations that take part work out together. After `legalise`, numbers are passed
/// as 32-bit integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SubgroupOp {
    /// One bit for each lane whose operand, a boolean, is true. An optional second operand says which
    /// word of those bits to give, in place of the first.
    Ballot,
    /// The first operand of the lane that the second names, modulo the size. It is unspecified if
    /// that lane does not take part. An optional third operand says whether the lane that the
    /// source asked for is in range, and marks a read that `cpu:check` is to check.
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

impl Builder {
    /// Whether a word has the bit with the number `at`, which is below 32.
    pub(crate) fn has_bit(&mut self, word: Value, at: Value) -> Value {
        let shifted = self.binary(Binary::ShrU, word, at);
        let bit = self.binary(Binary::And, shifted, Value::int(1));
        self.binary(Binary::Ne, bit, Value::int(0))
    }

    /// Whether `lane` takes part here, in a subgroup of any size that it is below.
    pub(crate) fn takes_part(&mut self, lane: Value) -> Value {
        let [word, bit] =
            [Binary::DivU, Binary::RemU].map(|op| self.binary(op, lane, Value::int(u32::BITS)));
        let active = self.subgroup(SubgroupOp::Ballot, &[Value::bool(true), word], None);
        self.has_bit(active, bit)
    }
}

impl SubgroupOp {
    /// Sets `out` for the lanes whose bit is set in `active`. Each slice has a word for each lane.
    #[inline(always)]
    pub fn eval(self, active: u32, operands: [&[u32]; 2], out: &mut [u32]) {
        self.eval_where(move |lane| (active >> lane) & 1 != 0, operands, out);
    }

    /// The same for any number of lanes, except that a ballot has at most 32.
    #[inline(always)]
    pub fn eval_where(
        self,
        is_active: impl Fn(u32) -> bool + Copy,
        [a, b]: [&[u32]; 2],
        out: &mut [u32],
    ) {
        let or_else = |absent: u32| {
            let lanes = a.iter().zip(0..);
            lanes.map(move |(&word, lane)| if is_active(lane) { word } else { absent })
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
