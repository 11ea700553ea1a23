//! What a program that is compiled for checking tells its checker.
//!
//! It does so by stores to [`super::Space::Watched`] memory, which every pass already keeps in order,
//! and which `legalise` turns into words.

use std::ops::Range;

use super::{Binary, Builder, Value};

/// What the stores to a watched memory mean.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Watch {
    /// The value in this slot of the [directives](crate::directives), densely packed.
    Printed(u32),
    /// A word for each [`Use`], in order. A store of a [`BadRead`] says that its result is being
    /// used in that way, and one of zero says nothing. These are the reads' places in the source.
    Indeterminate(Vec<Range<usize>>),
    /// One word. A store that is not zero says that the float expression at the store's place is
    /// indeterminate, so a NaN or an infinity that it makes means nothing.
    Excused,
}

/// How a value has an effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Use {
    Store,
    Branch,
    Index,
    Print,
}

impl Use {
    /// All of them, in order.
    pub const ALL: [Self; 4] = [Self::Store, Self::Branch, Self::Index, Self::Print];
}

/// A read from a lane that does not take part. It is packed into a word that is not zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadRead {
    /// Which of the places it was made at. Past the 16,382nd there is no room to say.
    pub place: Option<usize>,
    /// The local index of the invocation that read.
    pub reader: usize,
    /// The lane that it asked for, unless that is out of range.
    pub lane: Option<usize>,
}

/// Where each field starts. The reader is in the lowest bits.
const LANE: u32 = 10;
const IN_RANGE: u32 = 17;
const PLACE: u32 = 18;
const UNKNOWN_PLACE: usize = (u32::MAX >> PLACE) as usize;

impl BadRead {
    /// Adds the code that packs one. `lane` is below the subgroup's size.
    pub(crate) fn pack(
        b: &mut Builder,
        place: usize,
        [reader, lane, in_range]: [Value; 3],
    ) -> Value {
        let place = ((place + 1).min(UNKNOWN_PLACE) as u32) << PLACE;
        let [inside, outside] = [place | (1 << IN_RANGE), place].map(Value::int);
        let high = b.select(in_range, inside, outside);
        let middle = b.binary(Binary::Shl, lane, Value::int(LANE));
        let low = b.binary(Binary::Or, middle, reader);
        b.binary(Binary::Or, high, low)
    }

    /// The read that `word` stands for, if any.
    pub fn unpack(word: u32) -> Option<Self> {
        let bits = |from: u32, to: u32| ((word % (1 << to)) >> from) as usize;
        let place = (word >> PLACE) as usize;
        (place != 0).then(|| Self {
            place: (place != UNKNOWN_PLACE).then(|| place - 1),
            reader: bits(0, LANE),
            lane: (bits(IN_RANGE, PLACE) != 0).then(|| bits(LANE, IN_RANGE)),
        })
    }
}
