//! Floating-point arithmetic.

use super::{Decoder, Problem, Result};
use crate::machine::types::Type;
use crate::ptx::approximate;
use crate::ptx::rounding::{Format, Rounding};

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
            "min" | "max" => self.min_or_max(format, name == "min"),
            _ if self.take("approx") => self.approximate(name, format),
            "div" if ty == Type::F32 && self.take("full") => {
                self.real(format, |_, [a, b]| approximate::div_full(a, b))
            }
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

    fn approximate(&mut self, name: &str, format: Format) -> Result {
        let function: fn(f64) -> f64 = match (name, format.ty) {
            ("rcp", Type::F64) => f64::recip,
            ("rsqrt", Type::F64) => |a| a.sqrt().recip(),
            (_, Type::F64) => return Err(Problem::UnknownInstruction),
            ("div", _) => return self.real(format, |_, [a, b]| approximate::div_approx(a, b)),
            ("rcp", _) => approximate::rcp,
            ("rsqrt", _) => approximate::rsqrt,
            ("sqrt", _) => approximate::sqrt,
            ("ex2", _) => approximate::ex2,
            ("lg2", _) => approximate::lg2,
            ("sin", _) => |a| approximate::periodic(f64::sin, a),
            ("cos", _) => |a| approximate::periodic(f64::cos, a),
            ("tanh", _) => self.require(75, 7, 0).map(|()| approximate::tanh)?,
            _ => return Err(Problem::UnknownInstruction),
        };
        self.real(format, move |_, [a]| function(a))
    }

    fn min_or_max(&mut self, format: Format, is_min: bool) -> Result {
        let keep_nan = self.take("NaN");
        if keep_nan {
            self.require(80, 7, 0)?;
        }
        self.real(format, move |_, [a, b]| match (a.is_nan(), b.is_nan()) {
            // Negative zero is the smaller zero.
            (false, false) if a.total_cmp(&b).is_lt() == is_min => a,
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
