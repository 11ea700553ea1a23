//! The types that kernels use.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scalar {
    U32,
    I32,
    Bool,
    /// Like the other floats, only ever a whole number within ±1000, so that every operation is exact.
    F32,
    F16,
    F64,
    U16,
    I16,
    U64,
    I64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Type {
    /// A scalar, if the width is 1.
    Vector(Scalar, u32),
    Array(&'static Type, u32),
    Record,
}

pub(crate) const U32: Type = Type::Vector(Scalar::U32, 1);
pub(crate) const I32: Type = Type::Vector(Scalar::I32, 1);
pub(crate) const BOOL: Type = Type::Vector(Scalar::Bool, 1);
pub(crate) const I16: Type = Type::Vector(Scalar::I16, 1);
pub(crate) const U16: Type = Type::Vector(Scalar::U16, 1);
pub(crate) const I64: Type = Type::Vector(Scalar::I64, 1);
pub(crate) const U64: Type = Type::Vector(Scalar::U64, 1);
pub(crate) const UVEC2: Type = Type::Vector(Scalar::U32, 2);
pub(crate) const UVEC3: Type = Type::Vector(Scalar::U32, 3);
pub(crate) const UVEC4: Type = Type::Vector(Scalar::U32, 4);
pub(crate) const IVEC3: Type = Type::Vector(Scalar::I32, 3);

/// The members of `Record`, which has padding inside and at its end.
pub(crate) const MEMBERS: [(&str, Type); 4] = [
    ("a", U32),
    ("b", IVEC3),
    ("c", I32),
    ("d", Type::Array(&U32, 2)),
];
pub(crate) const RECORD_WORDS: u32 = 12;

pub(crate) const SCALARS: &[Type] = &[
    U32,
    U32,
    U32,
    U32,
    I32,
    I32,
    BOOL,
    Type::Vector(Scalar::F32, 1),
];
pub(crate) const COMPOSITES: &[Type] = &[
    UVEC2,
    UVEC4,
    IVEC3,
    Type::Vector(Scalar::Bool, 2),
    Type::Array(&U32, 4),
    Type::Array(&U32, 5),
    Type::Array(&I32, 3),
    Type::Array(&BOOL, 2),
    Type::Array(&UVEC2, 2),
    Type::Array(&Type::Array(&U32, 2), 2),
    Type::Record,
];

impl Type {
    /// What indexing it gives, and how many of those it has.
    pub(crate) fn elements(self) -> Option<(Self, u32)> {
        match self {
            Self::Vector(_, 1) | Self::Record => None,
            Self::Vector(scalar, width) => Some((Self::Vector(scalar, 1), width)),
            Self::Array(element, len) => Some((*element, len)),
        }
    }

    /// The suffix and the type of each direct part.
    pub(crate) fn parts(self) -> Vec<(String, Self)> {
        match (self, self.elements()) {
            (Self::Record, _) => MEMBERS.map(|(name, ty)| (format!(".{name}"), ty)).to_vec(),
            (_, Some((element, len))) => (0..len).map(|at| (format!("[{at}]"), element)).collect(),
            (_, None) => Vec::new(),
        }
    }

    /// Whether it is `wanted`, or has a part at any depth that is.
    pub(crate) fn holds(self, wanted: Self) -> bool {
        self == wanted
            || self.elements().is_some_and(|it| it.0.holds(wanted))
            || (self == Self::Record && MEMBERS.iter().any(|it| it.1.holds(wanted)))
    }

    /// The type of its first number.
    pub(crate) fn first_scalar(self) -> Self {
        self.parts()
            .first()
            .map_or(self, |part| part.1.first_scalar())
    }

    /// A `u32` that depends on every scalar of `value`.
    pub(crate) fn digest(self, value: &str) -> String {
        let parts = self
            .parts()
            .into_iter()
            .map(|(suffix, ty)| ty.digest(&format!("{value}{suffix}")));
        parts
            .reduce(|sum, part| format!("({sum} * 5u + {part})"))
            .unwrap_or_else(|| match self {
                U32 => value.to_owned(),
                I64 | U64 => format!("(u32({value}) + u32({value} >> 32u) * 3u)"),
                Self::Vector(scalar, _) if scalar.is_float() => format!("u32(i32({value}))"),
                _ => format!("u32({value})"),
            })
    }
}

impl Scalar {
    pub(crate) fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::U16 | Self::I16 => 16,
            Self::U32 | Self::I32 | Self::F32 | Self::Bool => 32,
            Self::F64 | Self::U64 | Self::I64 => 64,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    pub(crate) fn is_signed_integer(self) -> bool {
        matches!(self, Self::I16 | Self::I32 | Self::I64)
    }

    pub(crate) fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    /// The scalar as a type that an array can refer to.
    pub(crate) fn as_element(self) -> &'static Type {
        match self {
            Self::U32 => &U32,
            Self::I32 => &I32,
            Self::Bool => &BOOL,
            Self::F32 => &Type::Vector(Self::F32, 1),
            Self::F16 => &Type::Vector(Self::F16, 1),
            Self::F64 => &Type::Vector(Self::F64, 1),
            Self::U16 => &U16,
            Self::I16 => &I16,
            Self::U64 => &U64,
            Self::I64 => &I64,
        }
    }

    /// A literal made from as many low bits of `bits` as the type has.
    pub(crate) fn literal(self, bits: u64) -> String {
        match self {
            Self::U32 => format!("{}u", bits as u32),
            Self::I32 if bits as i32 == i32::MIN => "i32(-2147483648)".to_owned(),
            Self::I32 => format!("{}i", bits as i32),
            Self::Bool => (bits & 1 == 1).to_string(),
            Self::F32 => format!("{}f", bits as i8),
            Self::F16 => format!("{}h", bits as i8),
            Self::F64 => format!("{}.0lf", bits as i8),
            Self::U16 => format!("u16({})", bits as u16),
            Self::I16 => format!("i16({})", bits as i16),
            Self::U64 => format!("{bits}lu"),
            Self::I64 if bits as i64 == i64::MIN => "i64(-9223372036854775807 - 1)".to_owned(),
            Self::I64 => format!("{}li", bits as i64),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Vector(scalar, 1) => f.write_str(&format!("{scalar:?}").to_lowercase()),
            Self::Vector(scalar, width) => write!(f, "vec{width}<{}>", Self::Vector(scalar, 1)),
            Self::Array(element, len) => write!(f, "array<{element}, {len}>"),
            Self::Record => f.write_str("Record"),
        }
    }
}
