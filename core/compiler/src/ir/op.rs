//! The operations, and what each computes.
//!
//! `eval` is the definition. It works on bits, with a boolean as 0 or 1, and is total: where the IR
//! promises something about an operand, a back end may do anything safe if the promise is broken.

use super::{Type, half};

/// Declares an operation enum, with its name in dumps and a list of all its variants.
macro_rules! operations {
    ($(#[$doc:meta])* $enum:ident { $($(#[$note:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $enum {
            $(#[doc = concat!("`", $name, "`.")] $(#[$note])* $variant,)*
        }

        impl $enum {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Calls `f(self)` with a constant, so that an inlined `f` is compiled once for each
            /// operation and its loops hold no `match`.
            #[inline(always)]
            pub fn specialise(self, mut f: impl FnMut(Self)) {
                match self {
                    $(Self::$variant => f(Self::$variant),)*
                }
            }

            /// Its name in dumps, and in the support for generated Rust.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

operations! {
    /// An operation on one value. The approximate ones are at least as accurate as WGSL asks, and
    /// follow IEEE 754 for zeros, infinities and NaN.
    Unary {
        /// Of a boolean only: an integer is inverted with `xor`.
        Not = "not",
        CountOnes = "count_ones",
        LeadingZeros = "leading_zeros",
        ReverseBits = "reverse_bits",
        FNeg = "fneg",
        FAbs = "fabs",
        Floor = "floor",
        Ceil = "ceil",
        Trunc = "trunc",
        /// Ties go to even.
        Round = "round",
        Sqrt = "sqrt",
        /// Approximate.
        InverseSqrt = "inverse_sqrt",
        /// Approximate.
        Exp = "exp",
        /// Approximate.
        Exp2 = "exp2",
        /// Approximate.
        Log = "log",
        /// Approximate.
        Log2 = "log2",
        /// Approximate.
        Sin = "sin",
        /// Approximate.
        Cos = "cos",
        SignedToFloat = "signed_to_float",
        UnsignedToFloat = "unsigned_to_float",
        /// Rounds towards zero. The operand is in range.
        FloatToSigned = "float_to_signed",
        /// Rounds towards zero. The operand is in range.
        FloatToUnsigned = "float_to_unsigned",
        ToBits = "to_bits",
        FromBits = "from_bits",
        /// The bits of the nearest `f16`, with ties to even.
        ToHalf = "to_half",
        /// The `f16` in the lower 16 bits.
        FromHalf = "from_half",
    }
}

operations! {
    /// An operation on two values of one type. Integer arithmetic wraps.
    Binary {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        /// The divisor is not zero, and the quotient fits.
        DivS = "div_s",
        /// The divisor is not zero.
        DivU = "div_u",
        /// As for `div_s`. The result has the sign of the dividend.
        RemS = "rem_s",
        /// The divisor is not zero.
        RemU = "rem_u",
        MinS = "min_s",
        MinU = "min_u",
        MaxS = "max_s",
        MaxU = "max_u",
        /// Of integers or booleans.
        And = "and",
        /// Of integers or booleans.
        Or = "or",
        /// Of integers or booleans.
        Xor = "xor",
        /// The count is below 32.
        Shl = "shl",
        /// The count is below 32.
        ShrS = "shr_s",
        /// The count is below 32.
        ShrU = "shr_u",
        FAdd = "fadd",
        FSub = "fsub",
        FMul = "fmul",
        FDiv = "fdiv",
        /// If one operand is NaN, the other.
        FMin = "fmin",
        /// If one operand is NaN, the other.
        FMax = "fmax",
        Eq = "eq",
        Ne = "ne",
        LtS = "lt_s",
        LtU = "lt_u",
        LeS = "le_s",
        LeU = "le_u",
        FEq = "feq",
        /// True if an operand is NaN.
        FNe = "fne",
        FLt = "flt",
        FLe = "fle",
    }
}

operations! {
    /// An atomic operation on an integer in memory. It has one operand unless noted.
    AtomicOp {
        /// No operand.
        Load = "load",
        /// Its result is never used.
        Store = "store",
        Exchange = "exchange",
        /// Of the floats that have these bits. A GPU may flush subnormals.
        FAdd = "fadd",
        /// The operands are the new value and the expected one. It never fails spuriously.
        CompareExchange = "compare_exchange",
        Add = "add",
        And = "and",
        Or = "or",
        Xor = "xor",
        MinS = "min_s",
        MinU = "min_u",
        MaxS = "max_s",
        MaxU = "max_u",
    }
}

impl Unary {
    /// The type of the result, given the operand's.
    pub fn result(self, operand: Type) -> Type {
        match self {
            Self::SignedToFloat | Self::UnsignedToFloat | Self::FromBits | Self::FromHalf => {
                Type::F32
            }
            Self::FloatToSigned | Self::FloatToUnsigned | Self::ToBits | Self::ToHalf => Type::I32,
            _ => operand,
        }
    }

    /// The result's bits.
    #[inline(always)]
    pub fn eval(self, a: u32) -> u32 {
        let x = f32::from_bits(a);
        match self {
            Self::Not => a ^ 1,
            Self::CountOnes => a.count_ones(),
            Self::LeadingZeros => a.leading_zeros(),
            Self::ReverseBits => a.reverse_bits(),
            Self::FNeg => (-x).to_bits(),
            Self::FAbs => x.abs().to_bits(),
            Self::Floor => x.floor().to_bits(),
            Self::Ceil => x.ceil().to_bits(),
            Self::Trunc => x.trunc().to_bits(),
            Self::Round => x.round_ties_even().to_bits(),
            Self::Sqrt => x.sqrt().to_bits(),
            Self::InverseSqrt => (1.0 / x.sqrt()).to_bits(),
            Self::Exp => x.exp().to_bits(),
            Self::Exp2 => x.exp2().to_bits(),
            Self::Log => x.ln().to_bits(),
            Self::Log2 => x.log2().to_bits(),
            Self::Sin => x.sin().to_bits(),
            Self::Cos => x.cos().to_bits(),
            Self::SignedToFloat => (a as i32 as f32).to_bits(),
            Self::UnsignedToFloat => (a as f32).to_bits(),
            Self::FloatToSigned => x as i32 as u32,
            Self::FloatToUnsigned => x as u32,
            Self::ToBits | Self::FromBits => a,
            Self::ToHalf => half::narrow(a),
            Self::FromHalf => half::widen(a),
        }
    }
}

impl Binary {
    /// Whether it compares, and so gives a boolean.
    pub fn compares(self) -> bool {
        use Binary::*;
        matches!(
            self,
            Eq | Ne | LtS | LtU | LeS | LeU | FEq | FNe | FLt | FLe
        )
    }

    /// Whether its operands can be swapped.
    pub fn commutes(self) -> bool {
        use Binary::*;
        matches!(
            self,
            Add | Mul | MinS | MinU | MaxS | MaxU | And | Or | Xor | Eq | Ne
        ) || matches!(self, FAdd | FMul | FMin | FMax | FEq | FNe)
    }

    /// The result's bits.
    #[inline(always)]
    pub fn eval(self, a: u32, b: u32) -> u32 {
        let (i, j) = (a as i32, b as i32);
        let (x, y) = (f32::from_bits(a), f32::from_bits(b));
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::DivS => i.checked_div(j).unwrap_or(i) as u32,
            Self::DivU => a.checked_div(b).unwrap_or(a),
            Self::RemS => i.checked_rem(j).unwrap_or(0) as u32,
            Self::RemU => a.checked_rem(b).unwrap_or(0),
            Self::MinS => i.min(j) as u32,
            Self::MinU => a.min(b),
            Self::MaxS => i.max(j) as u32,
            Self::MaxU => a.max(b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a.wrapping_shl(b),
            Self::ShrS => i.wrapping_shr(b) as u32,
            Self::ShrU => a.wrapping_shr(b),
            Self::FAdd => (x + y).to_bits(),
            Self::FSub => (x - y).to_bits(),
            Self::FMul => (x * y).to_bits(),
            Self::FDiv => (x / y).to_bits(),
            Self::FMin => x.min(y).to_bits(),
            Self::FMax => x.max(y).to_bits(),
            Self::Eq => (a == b).into(),
            Self::Ne => (a != b).into(),
            Self::LtS => (i < j).into(),
            Self::LtU => (a < b).into(),
            Self::LeS => (i <= j).into(),
            Self::LeU => (a <= b).into(),
            Self::FEq => (x == y).into(),
            Self::FNe => (x != y).into(),
            Self::FLt => (x < y).into(),
            Self::FLe => (x <= y).into(),
        }
    }
}

impl AtomicOp {
    /// The operand that changes nothing, if updates give the same word in any order and grouping.
    pub fn identity(self) -> Option<u32> {
        match self {
            Self::Add | Self::Or | Self::Xor | Self::MaxU => Some(0),
            Self::And | Self::MinU => Some(u32::MAX),
            Self::MinS => Some(i32::MAX as u32),
            Self::MaxS => Some(i32::MIN as u32),
            _ => None,
        }
    }

    /// What a word that held `old` holds afterwards.
    #[inline(always)]
    pub fn eval(self, old: u32, value: u32, expected: u32) -> u32 {
        match self {
            Self::Load => old,
            Self::Store | Self::Exchange => value,
            Self::CompareExchange if old == expected => value,
            Self::CompareExchange => old,
            Self::Add => Binary::Add.eval(old, value),
            Self::FAdd => Binary::FAdd.eval(old, value),
            Self::And => Binary::And.eval(old, value),
            Self::Or => Binary::Or.eval(old, value),
            Self::Xor => Binary::Xor.eval(old, value),
            Self::MinS => Binary::MinS.eval(old, value),
            Self::MinU => Binary::MinU.eval(old, value),
            Self::MaxS => Binary::MaxS.eval(old, value),
            Self::MaxU => Binary::MaxU.eval(old, value),
        }
    }
}
