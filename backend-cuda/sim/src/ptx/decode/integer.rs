//! Integer arithmetic.

use super::{Decoder, Problem, Result};
use crate::machine::types::{Kind, Type};

impl Decoder<'_, '_> {
    pub(super) fn integer(&mut self, name: &str, ty: Type) -> Result {
        let bias = ty.bias();
        let signed = ty.kind == Kind::Signed;
        match name {
            _ if !signed && ty.kind != Kind::Unsigned => Err(Problem::UnknownInstruction),
            "add" | "sub" if ty == Type::S32 && self.take("sat") => {
                let sign = if name == "add" { 1 } else { -1 };
                self.map(ty, [ty; 2], move |[a, b]| {
                    ty.saturate(ty.number(a) + sign * ty.number(b))
                })
            }
            "add" => self.map(ty, [ty; 2], |[a, b]| a.wrapping_add(b)),
            "sub" => self.map(ty, [ty; 2], |[a, b]| a.wrapping_sub(b)),
            "mul" | "mad" => self.multiply(ty, name == "mad"),
            "div" => self.map(ty, [ty; 2], move |[a, b]| divide(ty, a, b).0),
            "rem" => self.map(ty, [ty; 2], move |[a, b]| divide(ty, a, b).1),
            "min" => self.map(ty, [ty; 2], move |[a, b]| (a ^ bias).min(b ^ bias) ^ bias),
            "max" => self.map(ty, [ty; 2], move |[a, b]| (a ^ bias).max(b ^ bias) ^ bias),
            "neg" if signed => self.map(ty, [ty], |[a]| a.wrapping_neg()),
            "abs" if signed => self.map(ty, [ty], move |[a]| ty.number(a).unsigned_abs() as u64),
            "sad" => self.map(ty, [ty; 3], move |[a, b, c]| {
                (a ^ bias).abs_diff(b ^ bias).wrapping_add(c)
            }),
            "dp4a" if ty.bits == 32 => self.dot_product(ty),
            _ => Err(Problem::UnknownInstruction),
        }
    }

    fn multiply(&mut self, ty: Type, add: bool) -> Result {
        match self.take_any(&["lo", "hi", "wide"]) {
            Some("lo") => self.product(ty, ty, add, u64::wrapping_mul),
            Some("hi") => self.product(ty, ty, add, move |a, b| {
                (ty.number(a).wrapping_mul(ty.number(b)) >> ty.bits) as u64
            }),
            Some("wide") if ty.bits < 64 => {
                let wide = Type::new(ty.kind, ty.bits * 2);
                self.product(wide, ty, add, move |a, b| {
                    ty.extend(a).wrapping_mul(ty.extend(b))
                })
            }
            _ => Err(Problem::Missing(".lo, .hi, or below 64 bits .wide,")),
        }
    }

    fn product(
        &mut self,
        output: Type,
        ty: Type,
        add: bool,
        times: impl Fn(u64, u64) -> u64 + Send + Sync + 'static,
    ) -> Result {
        if add {
            self.map(output, [ty, ty, output], move |[a, b, c]| {
                times(a, b).wrapping_add(c)
            })
        } else {
            self.map(output, [ty; 2], move |[a, b]| times(a, b))
        }
    }

    fn dot_product(&mut self, left: Type) -> Result {
        self.require(61, 5, 0)?;
        let right = self.take_type()?;
        let byte = |ty: Type, word: u64, at: u32| Type::new(ty.kind, 8).extend((word >> at) & 0xff);
        self.map(left, [left, right, left], move |[a, b, c]| {
            let products =
                [0, 8, 16, 24].map(|at| byte(left, a, at).wrapping_mul(byte(right, b, at)));
            products.into_iter().fold(c, u64::wrapping_add)
        })
    }
}

/// Quotient and remainder. Where PTX specifies neither, both are all ones, which is not WGSL's
/// answer, so that a missing guard shows.
fn divide(ty: Type, a: u64, b: u64) -> (u64, u64) {
    if b == 0 || (ty.kind == Kind::Signed && a == ty.top_bit() && b == ty.mask()) {
        (u64::MAX, u64::MAX)
    } else if ty.kind == Kind::Signed {
        let (a, b) = (ty.extend(a) as i64, ty.extend(b) as i64);
        ((a / b) as u64, (a % b) as u64)
    } else {
        (a / b, a % b)
    }
}
