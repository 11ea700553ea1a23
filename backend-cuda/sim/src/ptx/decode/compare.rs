//! Comparison and selection.

use super::{Decoder, Problem, Result};
use crate::machine::lanes::{Guard, Register};
use crate::machine::types::{Kind, Type};
use crate::ptx::rounding::Format;
use crate::ptx::syntax::Operand;

// A comparison is the set of outcomes for which it is true.
const LESS: u64 = 1;
const EQUAL: u64 = 2;
const GREATER: u64 = 4;
const UNORDERED: u64 = 8;

impl<'a> Decoder<'_, 'a> {
    pub(super) fn comparison(&mut self, name: &str) -> Result {
        let ty = self.take_type()?;
        match name {
            _ if ty.bits < 16 => Err(Problem::UnknownInstruction),
            "selp" => self.map(ty, [ty, ty, Type::PREDICATE], |[a, b, choice]| {
                b ^ ((a ^ b) & choice.wrapping_neg())
            }),
            "slct" => self.select_by_sign(ty),
            "testp" => self.classify(ty),
            "set" => self.set(ty),
            _ => self.set_predicate(ty),
        }
    }

    fn set(&mut self, output: Type) -> Result {
        let truth = match output {
            Type::F32 => 1f32.to_bits().into(),
            Type::U32 | Type::S32 => output.mask(),
            _ => return Err(Problem::UnknownInstruction),
        };
        let ty = self.take_type()?;
        let [destination, a, b] = self.exactly()?;
        let destination = self.symbols.destination(destination, output)?;
        self.compare(destination, ty, a, b)?;
        self.compute(destination, [destination], move |[holds]| holds * truth);
        Ok(())
    }

    fn set_predicate(&mut self, ty: Type) -> Result {
        let logic = self.take_any(&["and", "or", "xor"]);
        let (destination, a, b, other) = match (self.operands, logic) {
            ([destination, a, b], None) => (destination, a, b, None),
            ([destination, a, b, c], Some(_)) => (destination, a, b, Some(self.predicate(c)?)),
            _ => return Err(Problem::Operands),
        };
        let (first, second) = self.pair(destination, Type::PREDICATE)?;
        if other.is_none() && second.is_none() {
            return self.compare(first, ty, a, b);
        }
        let holds = self.symbols.temporary(0);
        self.compare(holds, ty, a, b)?;
        // The first result may overwrite a predicate that the second still needs.
        self.guard = self.guard.map(|guard| self.snapshot(guard));
        let (other, flip) = match other.map(|other| self.snapshot(other)) {
            Some(other) => (other.register, u64::from(other.negated)),
            None => (self.symbols.constant(0), 0),
        };
        let combine: fn(u64, u64) -> u64 = match logic {
            Some("and") => |a, b| a & b,
            Some("or") => |a, b| a | b,
            _ => |a, b| a ^ b,
        };
        for (invert, destination) in (0..).zip(std::iter::once(first).chain(second)) {
            self.compute(destination, [holds, other], move |[holds, other]| {
                combine(holds ^ invert, other ^ flip)
            });
        }
        Ok(())
    }

    fn snapshot(&mut self, predicate: Guard) -> Guard {
        let register = self.symbols.temporary(0);
        let guard = self.guard.take();
        self.compute(register, [predicate.register], |[value]| value);
        self.guard = guard;
        Guard {
            register,
            ..predicate
        }
    }

    fn compare(&mut self, result: Register, ty: Type, a: &Operand<'a>, b: &Operand<'a>) -> Result {
        let wanted = self.take_with(|modifier| outcomes(modifier, ty.kind));
        let wanted = wanted.ok_or(Problem::Missing("a comparison that suits the type"))?;
        let sources = [self.symbols.source(a, ty)?, self.symbols.source(b, ty)?];
        if ty.kind != Kind::Float {
            let bias = ty.bias();
            self.compute(result, sources, move |[a, b]| {
                holds(wanted, a ^ bias, b ^ bias)
            });
            return Ok(());
        }
        if ty == Type::F16 {
            self.require(53, 4, 2)?;
        }
        let format = self.take_flush(ty);
        self.compute(result, sources, move |[a, b]| {
            holds(wanted, format.decode(a), format.decode(b))
        });
        Ok(())
    }

    fn take_flush(&mut self, ty: Type) -> Format {
        Format {
            flush: ty != Type::F64 && self.take("ftz"),
            ..Format::plain(ty)
        }
    }

    fn select_by_sign(&mut self, ty: Type) -> Result {
        match self.take_type()? {
            Type::S32 => self.map(
                ty,
                [ty, ty, Type::S32],
                |[a, b, c]| {
                    if c as i32 >= 0 { a } else { b }
                },
            ),
            Type::F32 => {
                let format = self.take_flush(Type::F32);
                self.map(ty, [ty, ty, Type::F32], move |[a, b, c]| {
                    if format.decode(c) >= 0.0 { a } else { b }
                })
            }
            _ => Err(Problem::UnknownInstruction),
        }
    }

    fn classify(&mut self, ty: Type) -> Result {
        let min_normal = match ty {
            Type::F32 => f32::MIN_POSITIVE.into(),
            Type::F64 => f64::MIN_POSITIVE,
            _ => return Err(Problem::UnknownInstruction),
        };
        let test = self.take_with(|modifier| -> Option<fn(f64, bool) -> bool> {
            Some(match modifier {
                "finite" => |value, _| value.is_finite(),
                "infinite" => |value, _| value.is_infinite(),
                "number" => |value, _| !value.is_nan(),
                "notanumber" => |value, _| value.is_nan(),
                // PTX counts zero as normal.
                "normal" => |value, subnormal| value.is_finite() && !subnormal,
                "subnormal" => |_, subnormal| subnormal,
                _ => return None,
            })
        });
        let test = test.ok_or(Problem::Missing("a class of numbers"))?;
        self.map(Type::PREDICATE, [ty], move |[bits]| {
            let value = Format::plain(ty).decode(bits);
            test(value, value != 0.0 && value.abs() < min_normal).into()
        })
    }
}

fn outcomes(name: &str, kind: Kind) -> Option<u64> {
    Some(match (name, kind) {
        ("eq", _) => EQUAL,
        ("ne", _) => LESS | GREATER,
        (_, Kind::Bits) => return None,
        ("lt", _) | ("lo", Kind::Unsigned) => LESS,
        ("le", _) | ("ls", Kind::Unsigned) => LESS | EQUAL,
        ("gt", _) | ("hi", Kind::Unsigned) => GREATER,
        ("ge", _) | ("hs", Kind::Unsigned) => GREATER | EQUAL,
        ("num", Kind::Float) => LESS | EQUAL | GREATER,
        ("nan", Kind::Float) => UNORDERED,
        (_, Kind::Float) => outcomes(name.strip_suffix('u')?, Kind::Signed)? | UNORDERED,
        _ => return None,
    })
}

fn holds<T: PartialOrd>(wanted: u64, a: T, b: T) -> u64 {
    let outcome = u64::from(a < b) * LESS + u64::from(a == b) * EQUAL + u64::from(a > b) * GREATER;
    u64::from(wanted & if outcome == 0 { UNORDERED } else { outcome } != 0)
}
