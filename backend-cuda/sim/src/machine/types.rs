//! PTX's scalar types and state spaces.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Bits,
    Unsigned,
    Signed,
    Float,
    Predicate,
}

/// A scalar type. A value of any type is held in a `u64`, with zeros above its width.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
}

impl Type {
    pub const PREDICATE: Self = Self::new(Kind::Predicate, 1);
    pub const U32: Self = Self::new(Kind::Unsigned, 32);
    pub const S32: Self = Self::new(Kind::Signed, 32);
    pub const U64: Self = Self::new(Kind::Unsigned, 64);
    pub const F16: Self = Self::new(Kind::Float, 16);
    pub const F32: Self = Self::new(Kind::Float, 32);
    pub const F64: Self = Self::new(Kind::Float, 64);

    pub const fn new(kind: Kind, bits: u32) -> Self {
        Self { kind, bits }
    }

    pub fn named(name: &str) -> Option<Self> {
        if name == "pred" {
            return Some(Self::PREDICATE);
        }
        let (kind, bits) = name.split_at_checked(1)?;
        let kind = match kind {
            "b" => Kind::Bits,
            "u" => Kind::Unsigned,
            "s" => Kind::Signed,
            "f" if bits != "8" => Kind::Float,
            _ => return None,
        };
        let bits = bits.parse().ok()?;
        matches!(bits, 8 | 16 | 32 | 64).then_some(Self::new(kind, bits))
    }

    pub fn bytes(self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    pub fn top_bit(self) -> u64 {
        1 << (self.bits - 1)
    }

    /// The sign bit of a signed integer, and zero otherwise. Values with it flipped order as
    /// unsigned integers do.
    pub fn bias(self) -> u64 {
        u64::from(self.kind == Kind::Signed) << (self.bits - 1)
    }

    /// Extends an integer to 64 bits, with its sign if it has one.
    pub fn extend(self, value: u64) -> u64 {
        (value ^ self.bias()).wrapping_sub(self.bias())
    }

    /// The number that an integer stands for.
    pub fn number(self, value: u64) -> i128 {
        i128::from(value ^ self.bias()) - i128::from(self.bias())
    }

    /// The nearest integer that this type holds.
    pub fn saturate(self, number: i128) -> u64 {
        let min = -i128::from(self.bias());
        number.clamp(min, min + i128::from(self.mask())) as u64
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    Generic,
    Global,
    Shared,
    Local,
    Const,
    Param,
}

impl Space {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "global" => Self::Global,
            "shared" => Self::Shared,
            "local" => Self::Local,
            "const" => Self::Const,
            "param" => Self::Param,
            _ => return None,
        })
    }

    /// Where the space begins among generic addresses.
    pub fn window(self) -> u64 {
        match self {
            Self::Generic | Self::Global => 0,
            Self::Shared => 1 << 32,
            Self::Local => 2 << 32,
            Self::Const => 3 << 32,
            Self::Param => 4 << 32,
        }
    }

    /// The space that a generic address points into.
    pub fn containing(address: u64) -> Self {
        match address >> 32 {
            1 => Self::Shared,
            2 => Self::Local,
            3 => Self::Const,
            4 => Self::Param,
            _ => Self::Global,
        }
    }
}
