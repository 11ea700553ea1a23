//! One number from a file or the command line, on its way to a binding.

use std::str::FromStr;

use anyhow::{Context as _, Error, Result, bail};
use half::f16;
use tripod_core::Scalar;

/// Holds any of NumPy's integers and floats exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// An integer or a bool.
    Integer(i128),
    /// A float of any width.
    Float(f64),
}

impl Number {
    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// Its bits as `scalar`. A float may be rounded; nothing else may change.
    pub fn to_bits(self, scalar: Scalar) -> Result<u32> {
        match (self, scalar) {
            (Self::Float(value), Scalar::F32) => {
                let rounded = value as f32;
                if rounded.is_infinite() && value.is_finite() {
                    bail!("{value:e} does not fit f32");
                }
                Ok(rounded.to_bits())
            }
            (Self::Float(value), Scalar::F16) => {
                let rounded = f16::from_f64(value);
                if rounded.is_infinite() && value.is_finite() {
                    bail!("{value:e} does not fit f16");
                }
                Ok(rounded.to_bits().into())
            }
            (Self::Float(value), _) => bail!("{value:?} is a float, but {scalar} is needed"),
            (Self::Integer(value), _) => {
                let bits = match scalar {
                    Scalar::U32 => u32::try_from(value).ok(),
                    Scalar::I32 => i32::try_from(value).ok().map(i32::cast_unsigned),
                    Scalar::F16 => {
                        let half = f16::from_f64(value as f64);
                        (half.to_f64() == value as f64).then(|| half.to_bits().into())
                    }
                    _ => (value as f32 as i128 == value).then(|| (value as f32).to_bits()),
                };
                bits.with_context(|| format!("the integer {value} does not fit {scalar}"))
            }
        }
    }
}

/// Takes WGSL's literals, `true` and `false` included, and `inf` and `nan`.
impl FromStr for Number {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase();
        let digits = lower.strip_suffix(['u', 'i']).unwrap_or(&lower);
        let integer = match (&*lower, digits.split_once("0x")) {
            ("true", _) => Some(1),
            ("false", _) => Some(0),
            (_, Some((sign @ ("" | "-"), hex))) => {
                i128::from_str_radix(&format!("{sign}{hex}"), 16).ok()
            }
            _ => digits.parse().ok(),
        };
        let float =
            || (lower.parse().ok()).or_else(|| lower.strip_suffix(['f', 'h'])?.parse().ok());
        integer
            .map(Self::Integer)
            .or_else(|| float().map(Self::Float))
            .with_context(|| format!("`{text}` is not a number"))
    }
}
