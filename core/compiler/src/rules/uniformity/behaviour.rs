//! The ways in which control can leave a statement.

use std::ops::{BitOr, BitOrAssign};

/// A set of ways out. It is empty for a loop with no exit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Behaviour(u8);

impl Behaviour {
    pub const NONE: Self = Self(0);
    pub const NEXT: Self = Self(1);
    pub const BREAK: Self = Self(2);
    pub const CONTINUE: Self = Self(4);
    pub const RETURN: Self = Self(8);

    pub fn has_any(self, ways: Self) -> bool {
        self.0 & ways.0 != 0
    }

    pub fn without(self, ways: Self) -> Self {
        Self(self.0 & !ways.0)
    }

    /// As seen from outside the loop or switch that `break` leaves.
    pub fn catch_break(self) -> Self {
        if self.has_any(Self::BREAK) {
            self.without(Self::BREAK) | Self::NEXT
        } else {
            self
        }
    }
}

impl BitOr for Behaviour {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Behaviour {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
