//! What each operation computes. This is their definition.
//!
//! It works on bits, with a boolean as 0 or 1, and is total: where the IR promises something about
//! an operand, a target may do anything safe if the promise is broken.

use super::{AtomicOp, Binary, Convert, Op, Type, Unary, Value, half};

/// Defines the operations for one width. They are always inlined, so that a loop over one vectorises.
macro_rules! evaluate {
    ($name:ident, $unsigned:ty, $signed:ty, $float:ty) => {
        impl Unary {
            /// The result's bits, for an operand of this width.
            #[inline(always)]
            pub fn $name(self, a: $unsigned) -> $unsigned {
                let x = <$float>::from_bits(a);
                match self {
                    Self::Not => a ^ 1,
                    Self::CountOnes => a.count_ones().into(),
                    Self::LeadingZeros => a.leading_zeros().into(),
                    Self::ReverseBits => a.reverse_bits(),
                    Self::FNeg => (-x).to_bits(),
                    Self::FAbs => x.abs().to_bits(),
                    Self::Floor => x.floor().to_bits(),
                    Self::Ceil => x.ceil().to_bits(),
                    Self::Trunc => x.trunc().to_bits(),
                    Self::Round => x.round_ties_even().to_bits(),
                    Self::Sqrt => x.sqrt().to_bits(),
                    Self::InverseSqrt | Self::InverseSqrtEstimate => (1.0 / x.sqrt()).to_bits(),
                    Self::Exp => x.exp().to_bits(),
                    Self::Exp2 | Self::Exp2Estimate => x.exp2().to_bits(),
                    Self::Log => x.ln().to_bits(),
                    Self::Log2 | Self::Log2Estimate => x.log2().to_bits(),
                    Self::Sin | Self::SinEstimate => x.sin().to_bits(),
                    Self::Cos | Self::CosEstimate => x.cos().to_bits(),
                    Self::AnyLane | Self::FirstLane => a,
                }
            }
        }

        impl Binary {
            /// The result's bits, for operands of this width.
            #[inline(always)]
            pub fn $name(self, a: $unsigned, b: $unsigned) -> $unsigned {
                let (i, j) = (a as $signed, b as $signed);
                let (x, y) = (<$float>::from_bits(a), <$float>::from_bits(b));
                match self {
                    Self::Add => a.wrapping_add(b),
                    Self::Sub => a.wrapping_sub(b),
                    Self::Mul => a.wrapping_mul(b),
                    Self::DivS => i.checked_div(j).unwrap_or(i) as _,
                    Self::DivU => a.checked_div(b).unwrap_or(a),
                    Self::RemS => i.checked_rem(j).unwrap_or(0) as _,
                    Self::RemU => a.checked_rem(b).unwrap_or(0),
                    Self::MinS => i.min(j) as _,
                    Self::MinU => a.min(b),
                    Self::MaxS => i.max(j) as _,
                    Self::MaxU => a.max(b),
                    Self::And => a & b,
                    Self::Or => a | b,
                    Self::Xor => a ^ b,
                    Self::Shl => a.wrapping_shl(b as _),
                    Self::ShrS => i.wrapping_shr(b as _) as _,
                    Self::ShrU => a.wrapping_shr(b as _),
                    Self::FAdd => (x + y).to_bits(),
                    Self::FSub => (x - y).to_bits(),
                    Self::FMul => (x * y).to_bits(),
                    Self::FMulHalf => (x * y * 0.5).to_bits(),
                    Self::FScale => {
                        let half = (y * 0.5).floor();
                        (x * half.exp2() * (y - half).exp2()).to_bits()
                    }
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
            /// What an integer of this width that held `old` holds afterwards.
            #[inline(always)]
            pub fn $name(self, old: $unsigned, value: $unsigned, expected: $unsigned) -> $unsigned {
                match (self, self.binary()) {
                    (_, Some(op)) => op.$name(old, value),
                    (Self::Load, _) => old,
                    (Self::CompareExchange, _) if old != expected => old,
                    _ => value,
                }
            }
        }
    };
}

evaluate!(eval32, u32, i32, f32);
evaluate!(eval64, u64, i64, f64);

impl Unary {
    /// The result's bits, for an operand of type `ty`.
    pub fn eval(self, ty: Type, a: u64) -> u64 {
        let spare = u64::from(64 - ty.width());
        match (ty, self) {
            (Type::F16, _) => half::narrow(self.eval32(half::widen(a as u32))).into(),
            (Type::F32, _) => self.eval32(a as u32).into(),
            (_, Self::LeadingZeros) => self.eval64(a) - spare,
            (_, Self::ReverseBits) => self.eval64(a) >> spare,
            _ => self.eval64(a),
        }
    }
}

impl Binary {
    /// The result's bits, for operands of type `ty`.
    pub fn eval(self, ty: Type, a: u64, b: u64) -> u64 {
        let (x, y) = (a as u32, b as u32);
        match ty {
            Type::F16 => match self.eval32(half::widen(x), half::widen(y)) {
                truth if self.compares() => truth.into(),
                number => half::narrow(number).into(),
            },
            Type::I16 if self.is_signed() => {
                self.eval64(ty.signed(a) as u64, ty.signed(b) as u64) & ty.all_ones()
            }
            Type::I32 | Type::F32 => self.eval32(x, y).into(),
            _ => self.eval64(a, b) & ty.all_ones(),
        }
    }

    /// The operand of type `ty` that changes nothing, for an operation that has one.
    #[inline(always)]
    pub fn identity(self, ty: Type) -> u64 {
        match self {
            Self::Mul => 1,
            Self::And | Self::MinU => ty.all_ones(),
            Self::MinS => ty.all_ones() >> 1,
            Self::MaxS => 1 << (ty.width() - 1),
            Self::FMul => ty.encode(1.0),
            Self::FMin => ty.encode(f64::INFINITY),
            Self::FMax => ty.encode(f64::NEG_INFINITY),
            _ => 0,
        }
    }
}

impl Convert {
    /// The result's bits.
    #[inline(always)]
    pub fn eval(self, from: Type, to: Type, a: u64) -> u64 {
        // Going through `f64` would round some 64-bit integers twice.
        macro_rules! to_float {
            ($integer:expr) => {
                match to {
                    Type::F32 => ($integer as f32).to_bits().into(),
                    _ => ($integer as f64).to_bits(),
                }
            };
        }
        match (self, from, to) {
            (Self::Truncate | Self::ExtendU | Self::Bitcast, ..) => a & to.all_ones(),
            (Self::ExtendS, ..) => from.signed(a) as u64 & to.all_ones(),
            (Self::FloatToFloat, Type::F16, _) => half::widen(a as u32).into(),
            (Self::FloatToFloat, _, Type::F16) => half::narrow(a as u32).into(),
            (Self::FloatToFloat, ..) => to.encode(from.decode(a)),
            (Self::SignedToFloat, ..) => to_float!(from.signed(a)),
            (Self::UnsignedToFloat, ..) => to_float!(a),
            (Self::FloatToSigned, _, Type::I32) => (from.decode(a) as i32 as u32).into(),
            (Self::FloatToSigned, ..) => from.decode(a) as i64 as u64,
            (Self::FloatToUnsigned, _, Type::I32) => (from.decode(a) as u32).into(),
            (Self::FloatToUnsigned, ..) => from.decode(a) as u64,
        }
    }
}

impl Op {
    /// The result's bits, if `known` has those of every operand.
    #[inline]
    pub fn eval(self, known: impl Fn(Value) -> Option<u64>) -> Option<u64> {
        Some(match self {
            Self::Input(_) => return None,
            Self::Unary(op, a) => op.eval(a.ty(), known(a)?),
            Self::Binary(op, a, b) => op.eval(a.ty(), known(a)?, known(b)?),
            Self::Convert(op, to, a) => op.eval(a.ty(), to, known(a)?),
            Self::Fma(a, b, c) => {
                let [x, y, z] = [known(a)?, known(b)?, known(c)?].map(|it| a.ty().decode(it));
                a.ty().encode(match a.ty() {
                    Type::F64 => x.mul_add(y, z),
                    _ => (x as f32).mul_add(y as f32, z as f32).into(),
                })
            }
            Self::Select(condition, yes, no) => {
                known(if known(condition)? != 0 { yes } else { no })?
            }
        })
    }
}
