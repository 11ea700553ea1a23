//! One number from a file or the command line, on its way to a binding.

use std::ops::Range;
use std::str::FromStr;

use anyhow::{Context as _, Error, Result, bail, ensure};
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

    /// Stores it as a `scalar` in `slot`, which has that type's size. A float may be rounded to a
    /// narrower float; nothing else may change.
    pub fn store(self, scalar: Scalar, slot: &mut [u8]) -> Result<()> {
        let bits = self.to_bits(scalar)?;
        match scalar.bytes() {
            2 => slot.copy_from_slice(&(bits as u16).to_ne_bytes()),
            4 => slot.copy_from_slice(&(bits as u32).to_ne_bytes()),
            _ => slot.copy_from_slice(&bits.to_ne_bytes()),
        }
        Ok(())
    }

    /// Its bits as `scalar`, in the low end of the result.
    fn to_bits(self, scalar: Scalar) -> Result<u64> {
        match (self, round(self.to_f64(), scalar)) {
            (Self::Float(value), Some((rounded, bits))) => {
                let overflows = rounded.is_infinite() && value.is_finite();
                ensure!(!overflows, "{value:e} does not fit {scalar}");
                Ok(bits)
            }
            (Self::Float(value), None) => bail!("{value:?} is a float, but {scalar} is needed"),
            (Self::Integer(value), float) => {
                let bits = match float {
                    Some((rounded, bits)) => {
                        (rounded.is_finite() && rounded as i128 == value).then_some(bits)
                    }
                    None => range(scalar).contains(&value).then_some(value as u64),
                };
                bits.with_context(|| format!("the integer {value} does not fit {scalar}"))
            }
        }
    }
}

/// The nearest value of a float type, and its bits. None for an integer type.
fn round(value: f64, scalar: Scalar) -> Option<(f64, u64)> {
    match scalar {
        Scalar::F16 => {
            // `from_f64` rounds twice, so it is given a value that it can hold.
            let power_of_two = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
            let ulp = power_of_two.clamp(f16::MIN_POSITIVE.into(), 32768.0) / 1024.0;
            let half = f16::from_f64((value / ulp).round_ties_even() * ulp);
            Some((half.into(), half.to_bits().into()))
        }
        Scalar::F32 => Some(((value as f32).into(), (value as f32).to_bits().into())),
        Scalar::F64 => Some((value, value.to_bits())),
        _ => None,
    }
}

/// The values of an integer type.
fn range(scalar: Scalar) -> Range<i128> {
    let count = 1 << (8 * scalar.bytes());
    match scalar {
        Scalar::I16 | Scalar::I32 | Scalar::I64 => -count / 2..count / 2,
        _ => 0..count,
    }
}

/// Takes WGSL's literals, naga's 64-bit ones (`1li`, `1lu`, `1lf`), `true`, `false`, `inf` and `nan`.
impl FromStr for Number {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase();
        let without = |suffixes: &[&str]| suffixes.iter().find_map(|it| lower.strip_suffix(it));
        let digits = without(&["lu", "li", "u", "i"]).unwrap_or(&lower);
        let integer = match (&*lower, digits.split_once("0x")) {
            ("true", _) => Some(1),
            ("false", _) => Some(0),
            (_, Some((sign @ ("" | "-"), hex))) => {
                i128::from_str_radix(&format!("{sign}{hex}"), 16).ok()
            }
            _ => digits.parse().ok(),
        };
        let float = || (lower.parse().ok()).or_else(|| without(&["lf", "f", "h"])?.parse().ok());
        integer
            .map(Self::Integer)
            .or_else(|| float().map(Self::Float))
            .with_context(|| format!("`{text}` is not a number"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Array, Dtype};

    fn stored(text: &str, scalar: Scalar) -> Result<Vec<u8>> {
        let mut slot = vec![0; scalar.bytes() as usize];
        text.parse::<Number>()?.store(scalar, &mut slot)?;
        Ok(slot)
    }

    #[test]
    fn a_float_becomes_the_nearest_f16() {
        let nearest = |value| round(value, Scalar::F16).unwrap().1 as u16;
        for below in 0..f16::MAX.to_bits() {
            let [low, high] = [below, below + 1].map(|it| f64::from(f16::from_bits(it)));
            let tie = low.midpoint(high);
            let found = [tie.next_down(), tie, tie.next_up()].map(nearest);
            assert_eq!(found, [below, below.next_multiple_of(2), below + 1]);
        }
        let found = [-0.0, 65519.9, 65520.0, f64::MAX, f64::NEG_INFINITY].map(nearest);
        assert_eq!(found, [0x8000, 0x7bff, 0x7c00, 0x7c00, 0xfc00]);
        assert!(f16::from_bits(nearest(f64::NAN)).is_nan());
    }

    #[test]
    fn every_width_goes_through_a_file_exactly() {
        for (text, scalar, name, bytes) in [
            ("-32768", Scalar::I16, "int16", &i16::MIN.to_ne_bytes()[..]),
            ("65535", Scalar::U16, "uint16", &u16::MAX.to_ne_bytes()),
            (
                "-9223372036854775807li",
                Scalar::I64,
                "int64",
                &(-i64::MAX).to_ne_bytes(),
            ),
            (
                "0xfffffffffffffffelu",
                Scalar::U64,
                "uint64",
                &(u64::MAX - 1).to_ne_bytes(),
            ),
            ("0.1lf", Scalar::F64, "float64", &0.1f64.to_ne_bytes()),
        ] {
            assert_eq!(stored(text, scalar).unwrap(), bytes, "{text}");
            let mut file = Vec::new();
            crate::write(&mut file, &Dtype::of(scalar), &[1], bytes).unwrap();
            let array = Array::parse(&file).unwrap();
            assert_eq!(array.dtype.to_string(), name);
            assert_eq!(Vec::from_iter(array.iter()), [text.parse().unwrap()]);
        }
    }

    #[test]
    fn an_integer_that_would_change_is_refused() {
        for (text, scalar) in [
            ("32768", Scalar::I16),
            ("-32769", Scalar::I16),
            ("65536", Scalar::U16),
            ("9223372036854775808", Scalar::I64),
            ("-1", Scalar::U64),
            ("18446744073709551616", Scalar::U64),
            ("9007199254740993", Scalar::F64),
            ("2049", Scalar::F16),
        ] {
            let error = stored(text, scalar).unwrap_err().to_string();
            assert_eq!(error, format!("the integer {text} does not fit {scalar}"));
        }
    }
}
