//! `mov` and `cvt`.

use super::{Decoder, Problem, Result};
use crate::machine::types::{Kind, Type};
use crate::ptx::rounding::{Format, Rounding};
use crate::ptx::syntax::Operand;

impl<'a> Decoder<'_, 'a> {
    pub(super) fn copy(&mut self) -> Result {
        let ty = self.take_type()?;
        match self.exactly()? {
            [Operand::Vector(parts), whole] => self.unpack(ty, parts, whole),
            [whole, Operand::Vector(parts)] => self.pack(ty, parts, whole),
            _ => self.displace(ty, 0),
        }
    }

    /// Copies a value or the address of a variable, and adds `offset`.
    pub(super) fn displace(&mut self, ty: Type, offset: u64) -> Result {
        let [destination, source] = self.exactly()?;
        let variable = match *source {
            Operand::Name(name) => self.symbols.variable(name)?.zip(Some(0)),
            Operand::Displaced(name, by) => self.symbols.variable(name)?.zip(Some(by)),
            _ => None,
        };
        let source = match variable {
            Some(((_, address), by)) => self.symbols.constant(address.wrapping_add(by)),
            None => self.symbols.source(source, ty)?,
        };
        let destination = self.symbols.destination(destination, ty)?;
        let mask = ty.mask();
        self.compute(destination, [source], move |[a]| {
            a.wrapping_add(offset) & mask
        });
        Ok(())
    }

    fn pack(&mut self, ty: Type, parts: &[Operand<'a>], whole: &Operand<'a>) -> Result {
        let part = part_type(ty, parts.len())?;
        let mut sources = [self.symbols.constant(0); 4];
        for (source, operand) in sources.iter_mut().zip(parts) {
            *source = self.symbols.source(operand, part)?;
        }
        let destination = self.symbols.destination(whole, ty)?;
        self.compute(destination, sources, move |parts| {
            let from_the_top = parts.into_iter().rev();
            from_the_top.fold(0, |whole, next| (whole << part.bits) | next)
        });
        Ok(())
    }

    fn unpack(&mut self, ty: Type, parts: &[Operand<'a>], whole: &Operand<'a>) -> Result {
        let part = part_type(ty, parts.len())?;
        let source = self.symbols.source(whole, ty)?;
        for (index, operand) in (0..).zip(parts) {
            let destination = self.symbols.destination(operand, part)?;
            self.compute(destination, [source], move |[whole]| {
                (whole >> (index * part.bits)) & part.mask()
            });
        }
        Ok(())
    }

    pub(super) fn convert(&mut self) -> Result {
        let (to, from) = (self.take_type()?, self.take_type()?);
        let flush = (to == Type::F32 || from == Type::F32) && self.take("ftz");
        let saturate = self.take("sat");
        let format = |ty| Format {
            flush: flush && ty == Type::F32,
            saturate,
            ..Format::plain(ty)
        };
        let (mut output, input) = (format(to), format(from));
        let unrounded = Problem::Missing("a rounding modifier");
        match (to.kind, from.kind) {
            (Kind::Bits | Kind::Predicate, _) | (_, Kind::Bits | Kind::Predicate) => {
                Err(Problem::UnknownInstruction)
            }
            (Kind::Float, Kind::Float) => {
                if to.bits < from.bits {
                    output.rounding = self.take_rounding("").ok_or(unrounded)?;
                }
                let integral = (to == from).then(|| self.take_rounding("i")).flatten();
                self.conversion(to, from, move |bits| {
                    let value = input.decode(bits);
                    output.encode(integral.map_or(value, |mode| mode.to_integer(value)))
                })
            }
            (Kind::Float, _) => {
                output.rounding = self.take_rounding("").ok_or(unrounded)?;
                if to.bits == 64 && from.bits == 64 && output.rounding != Rounding::NearestEven {
                    return Err(Problem::UnknownInstruction);
                }
                self.conversion(to, from, move |bits| {
                    let number = from.number(bits);
                    let high = (number >> 32) as i64 as f64 * 4_294_967_296.0;
                    output.encode(output.sum(high, f64::from(number as u32)))
                })
            }
            (_, Kind::Float) => {
                let rounding = self.take_rounding("i").ok_or(unrounded)?;
                let nan = if to.bits == 64 || from.bits == 64 {
                    to.top_bit()
                } else {
                    0
                };
                self.conversion(to, from, move |bits| match input.decode(bits) {
                    value if value.is_nan() => nan,
                    value => to.saturate(rounding.to_integer(value) as i128),
                })
            }
            _ if saturate => self.conversion(to, from, move |bits| to.saturate(from.number(bits))),
            _ => self.conversion(to, from, move |bits| from.extend(bits)),
        }
    }

    /// A source register that is wider than its type is cut, and a wider destination is extended.
    fn conversion(
        &mut self,
        to: Type,
        from: Type,
        function: impl Fn(u64) -> u64 + Send + Sync + 'static,
    ) -> Result {
        let [destination, source] = self.exactly()?;
        let output = self.symbols.register_type(destination, to);
        let input = self.symbols.register_type(source, from);
        self.map(output, [input], move |[bits]| {
            to.extend(function(bits & from.mask()) & to.mask())
        })
    }
}

fn part_type(whole: Type, parts: usize) -> Result<Type> {
    match (whole.kind, whole.bits, parts) {
        (Kind::Bits, 16.., 2) | (Kind::Bits, 32.., 4) => {
            Ok(Type::new(Kind::Bits, whole.bits / parts as u32))
        }
        _ => Err(Problem::Operands),
    }
}
