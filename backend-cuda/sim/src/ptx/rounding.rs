//! Floating-point formats and rounding modes. Every operation is computed in `f64`, accurately
//! enough that rounding the result to a narrower format is the same as rounding the exact one.

use half::f16;

use crate::machine::types::Type;

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    NearestEven,
    TowardZero,
    Down,
    Up,
}

impl Rounding {
    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::TowardZero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }

    /// Rounds to a format with that many stored bits of mantissa and that greatest exponent.
    fn to_format(self, value: f64, mantissa: i32, max_exponent: i32) -> f64 {
        if !value.is_finite() {
            return value;
        }
        let exponent = (value.abs().to_bits() >> 52) as i32 - 1023;
        let unit = power_of_two(exponent.max(1 - max_exponent) - mantissa);
        let rounded = self.to_integer(value / unit) * unit;
        let greatest = power_of_two(max_exponent + 1) - power_of_two(max_exponent - mantissa);
        match (self, value > 0.0) {
            _ if rounded.abs() <= greatest => rounded,
            (Self::TowardZero, _) | (Self::Down, true) | (Self::Up, false) => {
                greatest.copysign(value)
            }
            _ => f64::INFINITY.copysign(value),
        }
    }
}

#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// A float type with the modifiers of one instruction.
#[derive(Clone, Copy, PartialEq)]
pub struct Format {
    pub ty: Type,
    pub rounding: Rounding,
    /// `.ftz`: subnormals become zero.
    pub flush: bool,
    /// `.sat`: results are clamped to [0, 1], and NaN becomes zero.
    pub saturate: bool,
}

impl Format {
    pub const SINGLE: Self = Self::plain(Type::F32);

    pub const fn plain(ty: Type) -> Self {
        Self {
            ty,
            rounding: Rounding::NearestEven,
            flush: false,
            saturate: false,
        }
    }

    #[inline(always)]
    pub fn decode(self, bits: u64) -> f64 {
        let bits = self.flushed(bits);
        match self.ty.bits {
            16 => f16::from_bits(bits as u16).to_f64(),
            32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    #[inline(always)]
    pub fn encode(self, value: f64) -> u64 {
        let value = match self.saturate {
            true if value > 0.0 => value.min(1.0),
            true => 0.0,
            false => value,
        };
        self.flushed(match (self.ty.bits, self.rounding) {
            (64, _) => value.to_bits(),
            // The hardware has one NaN for results: every bit but the sign.
            _ if value.is_nan() => self.ty.mask() >> 1,
            (32, Rounding::NearestEven) => (value as f32).to_bits().into(),
            (32, mode) => (mode.to_format(value, 23, 127) as f32).to_bits().into(),
            (_, mode) => f16::from_f64(mode.to_format(value, 10, 15))
                .to_bits()
                .into(),
        })
    }

    #[inline(always)]
    pub fn flushed(self, bits: u64) -> u64 {
        let exponent = match self.ty.bits {
            16 => 0x7c00,
            32 => 0x7f80_0000,
            _ => 0x7ff << 52,
        };
        if self.flush && bits & exponent == 0 {
            bits & self.ty.top_bit()
        } else {
            bits
        }
    }

    /// `a + b`, ready for [`Self::encode`].
    #[inline(always)]
    pub fn sum(self, a: f64, b: f64) -> f64 {
        match self.rounding {
            _ if self.ty.bits == 64 => a + b,
            // When rounding down, terms that cancel give negative zero.
            Rounding::Down => -sum_rounded_to_odd(-a, -b),
            _ => sum_rounded_to_odd(a, b),
        }
    }
}

/// An inexact sum gets an odd last bit, so that a second rounding cannot take it for a tie.
#[inline(always)]
fn sum_rounded_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let from_b = sum - a;
    let error = (a - (sum - from_b)) + (b - from_b);
    let inexact = u64::from(error.abs() > 0.0);
    let overshot = (sum.to_bits() ^ error.to_bits()) >> 63;
    f64::from_bits((sum.to_bits() - (overshot & inexact)) | inexact)
}
