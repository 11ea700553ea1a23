//! Floating-point arithmetic.

use std::f64::consts::TAU;

use super::{Decoder, Problem, Result};
use crate::ptx::rounding::{Format, Rounding};
use crate::ptx::types::Type;

impl Decoder<'_, '_> {
    pub(super) fn float(&mut self, name: &str, ty: Type) -> Result {
        let mut format = Format::plain(ty);
        format.flush = name != "copysign" && (ty != Type::F64 || name == "rcp") && self.take("ftz");
        if ty == Type::F16 {
            match name {
                "add" | "sub" | "mul" | "fma" => self.require(53, 4, 2),
                "neg" => self.require(53, 6, 0),
                "abs" => self.require(53, 6, 5),
                "ex2" | "tanh" => self.require(75, 7, 0),
                "min" | "max" => self.require(80, 7, 0),
                _ => Err(Problem::UnknownInstruction),
            }?;
        }
        let sign = ty.top_bit();
        match name {
            "neg" => self.map(ty, [ty], move |[a]| format.flushed(a) ^ sign),
            "abs" => self.map(ty, [ty], move |[a]| format.flushed(a) & !sign),
            // The sign comes from the first operand, unlike in C.
            "copysign" => self.map(ty, [ty; 2], move |[a, b]| (a & sign) | (b & !sign)),
            "min" | "max" => self.extremum(format, name == "min"),
            _ if self.take("approx") => self.approximate(name, format),
            "div" if ty == Type::F32 && self.take("full") => self.real(format, |_, [a, b]| a / b),
            _ => self.rounded(name, format),
        }
    }

    pub(super) fn take_rounding(&mut self, suffix: &str) -> Option<Rounding> {
        self.take_with(|modifier| match modifier.strip_suffix(suffix)? {
            "rn" => Some(Rounding::NearestEven),
            "rz" => Some(Rounding::TowardZero),
            "rm" => Some(Rounding::Down),
            "rp" => Some(Rounding::Up),
            _ => None,
        })
    }

    fn rounded(&mut self, name: &str, mut format: Format) -> Result {
        let rounding = match format.ty {
            Type::F32 => self.take_rounding(""),
            _ => self.take("rn").then_some(Rounding::NearestEven),
        };
        format.rounding = rounding.unwrap_or(Rounding::NearestEven);
        let saturates = format.ty != Type::F64 && !matches!(name, "div" | "rcp" | "sqrt");
        format.saturate = saturates && self.take("sat");
        match name {
            "add" => self.real(format, |format, [a, b]| format.sum(a, b)),
            "sub" => self.real(format, |format, [a, b]| format.sum(a, -b)),
            "mul" => self.real(format, |_, [a, b]| a * b),
            "fma" | "mad" | "div" | "rcp" | "sqrt" if rounding.is_none() => {
                Err(Problem::Missing("a rounding modifier"))
            }
            "fma" | "mad" => self.real(format, |format, [a, b, c]| match format.ty {
                Type::F64 => a.mul_add(b, c),
                _ => format.sum(a * b, c),
            }),
            "div" => self.real(format, |_, [a, b]| a / b),
            "rcp" => self.real(format, |_, [a]| a.recip()),
            "sqrt" => self.real(format, |_, [a]| a.sqrt()),
            _ => Err(Problem::UnknownInstruction),
        }
    }

    /// These are more accurate than hardware, but fail where PTX says that it does.
    fn approximate(&mut self, name: &str, format: Format) -> Result {
        // Hardware first scales the angle in single precision, so large angles lose accuracy.
        let reduce = |angle: f64| f64::from((angle / TAU) as f32).fract() * TAU;
        match name {
            "rcp" => self.real(format, |_, [a]| a.recip()),
            "rsqrt" => self.real(format, |_, [a]| a.sqrt().recip()),
            _ if format.ty == Type::F64 => Err(Problem::UnknownInstruction),
            "div" => self.real(format, |_, [a, b]| {
                let reciprocal_underflows = b.abs() > f64::from(f32::MIN_POSITIVE).recip();
                a * if reciprocal_underflows {
                    0.0 / b
                } else {
                    1.0 / b
                }
            }),
            "sqrt" => self.real(format, |_, [a]| a.sqrt()),
            "ex2" => self.real(format, |_, [a]| a.exp2()),
            "lg2" => self.real(format, |_, [a]| a.log2()),
            "sin" => self.real(format, move |_, [a]| reduce(a).sin()),
            "cos" => self.real(format, move |_, [a]| reduce(a).cos()),
            "tanh" => {
                self.require(75, 7, 0)?;
                self.real(format, |_, [a]| a.tanh())
            }
            _ => Err(Problem::UnknownInstruction),
        }
    }

    fn extremum(&mut self, format: Format, least: bool) -> Result {
        let keep_nan = self.take("NaN");
        if keep_nan {
            self.require(80, 7, 0)?;
        }
        self.real(format, move |_, [a, b]| match (a.is_nan(), b.is_nan()) {
            // Negative zero is the smaller zero.
            (false, false) if a.total_cmp(&b).is_lt() == least => a,
            (false, false) => b,
            _ if keep_nan => f64::NAN,
            (true, _) => b,
            _ => a,
        })
    }

    fn real<const N: usize>(
        &mut self,
        format: Format,
        function: impl Fn(Format, [f64; N]) -> f64 + Send + Sync + 'static,
    ) -> Result {
        let ty = format.ty;
        if format == Format::SINGLE {
            // With the format a constant, the common case becomes a few vector instructions.
            return self.map(ty, [ty; N], move |values| {
                let values = values.map(|value| Format::SINGLE.decode(value));
                Format::SINGLE.encode(function(Format::SINGLE, values))
            });
        }
        self.map(ty, [ty; N], move |values| {
            format.encode(function(format, values.map(|value| format.decode(value))))
        })
    }
}
