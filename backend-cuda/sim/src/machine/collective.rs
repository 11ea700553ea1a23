//! Operations in which the lanes of a warp exchange values.

use super::POISON;
use super::lanes::{Guard, Mask, Register, Row, lanes};

#[derive(Clone, Copy)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy)]
pub enum Vote {
    All,
    Any,
    Unanimous,
    Ballot,
}

pub enum Collective {
    /// `bar.warp.sync`, which only waits.
    Sync,
    Shuffle {
        mode: Shuffle,
        result: Register,
        in_range: Option<Register>,
        /// The value, the lane or distance, and the packed segment mask and clamp.
        sources: [Register; 3],
    },
    Vote {
        mode: Vote,
        result: Register,
        predicate: Guard,
    },
}

impl Collective {
    /// `members` holds, for each lane, the mask of those that it takes part with.
    pub fn run(&self, rows: &mut [Row], active: Mask, members: Register) {
        let members = rows[members].map(|mask| mask as Mask & active);
        match *self {
            Self::Sync => {}
            Self::Shuffle {
                mode,
                result,
                in_range,
                sources,
            } => {
                let [values, targets, bounds] = sources.map(|source| rows[source]);
                for lane in lanes(active) {
                    let found = mode.source(lane as i32, targets[lane] as i32, bounds[lane] as i32);
                    let source = found.unwrap_or(lane);
                    let defined = (members[lane] >> source) & 1 != 0;
                    rows[result][lane] = if defined {
                        values[source]
                    } else {
                        POISON >> 32
                    };
                    if let Some(in_range) = in_range {
                        rows[in_range][lane] = found.is_some().into();
                    }
                }
            }
            Self::Vote {
                mode,
                result,
                predicate,
            } => {
                let ballot = predicate.mask(rows);
                for lane in lanes(active) {
                    let (voters, yes_votes) = (members[lane], members[lane] & ballot);
                    rows[result][lane] = match mode {
                        Vote::All => (yes_votes == voters).into(),
                        Vote::Any => (yes_votes != 0).into(),
                        Vote::Unanimous => (yes_votes == 0 || yes_votes == voters).into(),
                        Vote::Ballot => yes_votes.into(),
                    };
                }
            }
        }
    }
}

impl Shuffle {
    /// The lane that `lane` reads, if it is in range.
    fn source(self, lane: i32, target: i32, bounds: i32) -> Option<usize> {
        let (target, segment) = (target & 31, (bounds >> 8) & 31);
        let limit = (lane & segment) | (bounds & 31 & !segment);
        let source = match self {
            Self::Up => return (lane - target >= limit).then_some((lane - target) as usize),
            Self::Down => lane + target,
            Self::Butterfly => lane ^ target,
            Self::Index => (lane & segment) | (target & !segment),
        };
        (source <= limit).then_some(source as usize)
    }
}
