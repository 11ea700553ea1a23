//! Types, variables and constants.

use super::half;

/// The type of a value. Integers have no sign: the operations do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "a variant is its kind and its width")]
pub enum Type {
    /// As a constant it is 0 or 1.
    Bool,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

/// A value that is computed at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var {
    /// Its number within the program.
    pub id: u32,
    /// Its type.
    pub ty: Type,
}

/// An operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// Computed at run time.
    Var(Var),
    /// A constant, as its bits. Those above the type's width are zero.
    Const(Type, u64),
}

/// How a value differs between invocations that run together, in the lanes of a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uniformity {
    /// The same in every lane.
    Uniform,
    /// A 32-bit integer that is `base + lane * step`, wrapping. The step is not zero.
    Linear(u32),
    /// Anything.
    Varying,
}

impl Type {
    /// Its width in bits.
    #[inline(always)]
    pub const fn width(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I16 | Self::F16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    /// Whether it is one of the three floats.
    #[inline(always)]
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// Whether it is one of the three integers.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::I16 | Self::I32 | Self::I64)
    }

    /// The integer that is as wide as this float. Other types stay as they are.
    #[must_use]
    pub fn as_integer(self) -> Self {
        match self {
            Self::F16 => Self::I16,
            Self::F32 => Self::I32,
            Self::F64 => Self::I64,
            other => other,
        }
    }

    /// A number with all its bits set.
    #[inline(always)]
    pub const fn all_ones(self) -> u64 {
        u64::MAX >> (64 - self.width())
    }

    /// The constant of this type that has the low bits of `value`.
    pub const fn int(self, value: i64) -> Value {
        Value::Const(self, value as u64 & self.all_ones())
    }

    /// The float constant of this type that is nearest to `value`.
    pub fn float(self, value: f64) -> Value {
        Value::Const(self, self.encode(value))
    }

    /// The bits of the nearest float. An `f16` is rounded twice, by way of an `f32`.
    #[inline(always)]
    pub(super) fn encode(self, value: f64) -> u64 {
        match self {
            Self::F16 => half::narrow((value as f32).to_bits()).into(),
            Self::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    /// The float of this type that has these bits.
    #[inline(always)]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F16 => f32::from_bits(half::widen(bits as u32)).into(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// The signed integer of this type that has these bits.
    #[inline(always)]
    pub fn signed(self, bits: u64) -> i64 {
        let spare = 64 - self.width();
        (bits << spare) as i64 >> spare
    }
}

impl Value {
    /// A 32-bit integer constant.
    pub const fn int(bits: u32) -> Self {
        Self::Const(Type::I32, bits as u64)
    }

    /// An `f32` constant.
    pub const fn float(value: f32) -> Self {
        Self::Const(Type::F32, value.to_bits() as u64)
    }

    /// A boolean constant.
    pub const fn bool(value: bool) -> Self {
        Self::Const(Type::Bool, value as u64)
    }

    /// Its type.
    pub fn ty(self) -> Type {
        match self {
            Self::Var(Var { ty, .. }) | Self::Const(ty, _) => ty,
        }
    }

    /// Its bits, if it is a constant.
    pub fn bits(self) -> Option<u64> {
        match self {
            Self::Const(_, bits) => Some(bits),
            Self::Var(_) => None,
        }
    }

    /// The same, if it is a 32-bit integer.
    pub fn as_u32(self) -> Option<u32> {
        match self {
            Self::Const(Type::I32, bits) => Some(bits as u32),
            _ => None,
        }
    }

    /// The variable, if it is not a constant.
    pub fn var(self) -> Option<Var> {
        match self {
            Self::Var(var) => Some(var),
            Self::Const(..) => None,
        }
    }
}

impl From<Var> for Value {
    fn from(var: Var) -> Self {
        Self::Var(var)
    }
}

impl Uniformity {
    /// The step from lane to lane, unless it is varying.
    pub fn step(self) -> Option<u32> {
        match self {
            Self::Uniform => Some(0),
            Self::Linear(step) => Some(step),
            Self::Varying => None,
        }
    }
}
