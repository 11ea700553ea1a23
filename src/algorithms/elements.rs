//! The types of elements, and how they are ordered and combined. `elements.wgsl` has the same for
//! the kernels.

use crate::Element;

const SIGN: u32 = 1 << 31;
const INFINITY: u32 = f32::INFINITY.to_bits();

/// A type that the algorithms work on: `f32`, `i32` or `u32`. More may be added.
pub trait Number: Element + sealed::Typed {}

/// How a reduction or a scan combines two elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// Integers wrap. The sum of nothing is 0.
    Sum,
    /// NaN wins. The minimum of nothing is infinity, or the largest integer.
    Min,
    /// NaN wins. The maximum of nothing is minus infinity, or the smallest integer.
    Max,
}

/// Which keys come first. NaN counts as the largest, and the two zeros are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The smallest.
    Ascending,
    /// The largest.
    Descending,
}

mod sealed {
    /// How a word is read. The numbers are those of `KIND` in the WGSL.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub enum Kind {
        Float,
        Signed,
        Unsigned,
    }

    pub trait Typed {
        #[doc(hidden)]
        const KIND: Kind;
    }
}

pub(super) use sealed::Kind;

macro_rules! numbers {
    ($($number:ty => $kind:ident),+) => {$(
        impl Number for $number {}

        impl sealed::Typed for $number {
            const KIND: Kind = Kind::$kind;
        }
    )+};
}

numbers!(f32 => Float, i32 => Signed, u32 => Unsigned);

impl Kind {
    #[inline]
    fn is_nan(self, bits: u32) -> bool {
        self == Self::Float && bits & !SIGN > INFINITY
    }

    /// An unsigned number that sorts like the element.
    #[inline]
    pub(super) fn ordered(self, bits: u32) -> u32 {
        match self {
            Self::Float if self.is_nan(bits) => u32::MAX,
            Self::Float if bits >= SIGN => bits.wrapping_neg(),
            Self::Float | Self::Signed => bits ^ SIGN,
            Self::Unsigned => bits,
        }
    }
}

impl Operation {
    /// The result for no elements.
    pub(super) fn identity(self, kind: Kind) -> u32 {
        match (self, kind) {
            (Self::Sum, _) | (Self::Max, Kind::Unsigned) => 0,
            (Self::Min, Kind::Float) => INFINITY,
            (Self::Min, Kind::Signed) => !SIGN,
            (Self::Min, Kind::Unsigned) => u32::MAX,
            (Self::Max, Kind::Float) => SIGN | INFINITY,
            (Self::Max, Kind::Signed) => SIGN,
        }
    }

    /// The minimum or the maximum of two elements. A tie gives `a`.
    #[inline]
    pub(super) fn extreme(self, kind: Kind, a: u32, b: u32) -> u32 {
        let is_better = match self {
            Self::Min => kind.ordered(b) < kind.ordered(a),
            _ => kind.ordered(b) > kind.ordered(a),
        };
        match (is_better || kind.is_nan(b)) && !kind.is_nan(a) {
            true => b,
            false => a,
        }
    }
}
