//! Loads, stores and atomics.

use super::{Decoder, Problem, Result};
use crate::machine::kernel::{Access, Operation, Update};
use crate::machine::types::{Kind, Space, Type};
use crate::ptx::rounding::Format;
use crate::ptx::syntax::Operand;

impl<'a> Decoder<'_, 'a> {
    pub(super) fn load(&mut self) -> Result {
        let [values, address] = self.exactly()?;
        let access = self.access(address)?;
        if access.space == Space::Global && self.take("nc") {
            self.require(32, 3, 1)?;
        }
        self.take_any(&["volatile", "ca", "cg", "cs", "lu", "cv"]);
        let mut destinations = Vec::new();
        for operand in self.elements(values, access.ty)? {
            let register_type = self.symbols.register_type(operand, access.ty);
            destinations.push((
                self.symbols.destination(operand, register_type)?,
                register_type.mask(),
            ));
        }
        self.emit(Operation::Load(access, destinations));
        Ok(())
    }

    pub(super) fn store(&mut self) -> Result {
        let [address, values] = self.exactly()?;
        let access = self.access(address)?;
        if matches!(access.space, Space::Const | Space::Param) {
            return Err(Problem::UnknownInstruction);
        }
        self.take_any(&["volatile", "wb", "cg", "cs", "wt"]);
        let mut sources = Vec::new();
        for operand in self.elements(values, access.ty)? {
            let register_type = self.symbols.register_type(operand, access.ty);
            sources.push(self.symbols.source(operand, register_type)?);
        }
        self.emit(Operation::Store(access, sources));
        Ok(())
    }

    pub(super) fn atomic(&mut self, returns: bool) -> Result {
        let (result, address, values) = match self.operands {
            [result, address, values @ ..] if returns => (result, address, values),
            [address, values @ ..] => (&Operand::Name("_"), address, values),
            [] => return Err(Problem::Operands),
        };
        let access = self.access(address)?;
        let ty = access.ty;
        if ty.bits < 32 || !matches!(access.space, Space::Generic | Space::Global | Space::Shared) {
            return Err(Problem::UnknownInstruction);
        }
        let name = self.take_with(Some).unwrap_or_default();
        match (name, ty.bits) {
            ("add", _) if ty == Type::F64 => self.require(60, 5, 0)?,
            ("min" | "max" | "and" | "or" | "xor", 64) => self.require(32, 3, 1)?,
            ("cas" | "exch", _) if !returns => return Err(Problem::UnknownInstruction),
            _ => {}
        }
        let update = update(name, ty, access.space).ok_or(Problem::UnknownInstruction)?;
        let sources = match (values, name == "cas") {
            ([a], false) => [self.symbols.source(a, ty)?; 2],
            ([a, b], true) => [self.symbols.source(a, ty)?, self.symbols.source(b, ty)?],
            _ => return Err(Problem::Operands),
        };
        let result = self.symbols.destination(result, ty)?;
        self.emit(Operation::Atomic(access, result, sources, update));
        Ok(())
    }

    pub(super) fn convert_address(&mut self) -> Result {
        let space = self.take_with(Space::named);
        let window = space.ok_or(Problem::Missing("a state space"))?.window();
        if space == Some(Space::Param) {
            self.require(70, 7, 7)?;
        }
        if self.take_type()? != Type::U64 {
            return Err(Problem::Missing(".u64"));
        }
        let offset = if self.take("to") {
            window.wrapping_neg()
        } else {
            window
        };
        self.displace(Type::U64, offset)
    }

    pub(super) fn access(&mut self, address: &Operand<'a>) -> Result<Access> {
        let space = self.take_with(Space::named).unwrap_or(Space::Generic);
        let ty = self.take_type()?;
        // Steps run one at a time, so every ordering holds already.
        if self
            .take_any(&["weak", "relaxed", "acquire", "release", "acq_rel"])
            .is_some()
        {
            self.require(70, 6, 0)?;
        }
        if self.take_any(&["cta", "gpu", "sys"]).is_some() {
            self.require(60, 5, 0)?;
        }
        let (&Operand::Address(name, offset), 8..) = (address, ty.bits) else {
            return Err(Problem::Operands);
        };
        let base = match self.symbols.variable(name)? {
            Some((home, address)) if home == space => self.symbols.constant(address),
            Some((home, address)) if space == Space::Generic => {
                self.symbols.constant(home.window() + address)
            }
            Some(_) => return Err(Problem::Undeclared(name.to_owned())),
            None if space.window() == 0 => self.symbols.exact(name, Type::U64)?,
            None => self.symbols.register(name)?.0,
        };
        Ok(Access {
            space,
            ty,
            base,
            offset,
        })
    }

    fn elements(&mut self, operand: &'a Operand<'a>, ty: Type) -> Result<&'a [Operand<'a>]> {
        let count = match self.take_any(&["v2", "v4"]) {
            Some("v2") => 2,
            Some(_) => 4,
            None => 1,
        };
        let elements = match operand {
            Operand::Vector(elements) => elements,
            scalar => std::slice::from_ref(scalar),
        };
        if elements.len() != count || count * ty.bytes() > 16 {
            return Err(Problem::Operands);
        }
        Ok(elements)
    }
}

fn update(name: &str, ty: Type, space: Space) -> Option<Update> {
    use Kind::{Bits, Float, Signed, Unsigned};
    let bias = ty.bias();
    Some(match (name, ty.kind) {
        ("add", Float) => {
            let format = Format {
                flush: ty == Type::F32 && space != Space::Shared,
                ..Format::plain(ty)
            };
            Box::new(move |old, [a, _]| format.encode(format.decode(old) + format.decode(a)))
        }
        // A signed 64-bit sum has to be written as an unsigned one.
        ("add", Signed) if ty.bits == 64 => return None,
        ("inc" | "dec", _) if ty.bits == 64 => return None,
        ("add", Signed | Unsigned) => Box::new(|old, [a, _]| old.wrapping_add(a)),
        ("min", Signed | Unsigned) => {
            Box::new(move |old, [a, _]| (old ^ bias).min(a ^ bias) ^ bias)
        }
        ("max", Signed | Unsigned) => {
            Box::new(move |old, [a, _]| (old ^ bias).max(a ^ bias) ^ bias)
        }
        ("inc", Unsigned) => Box::new(|old, [top, _]| if old >= top { 0 } else { old + 1 }),
        ("dec", Unsigned) => Box::new(|old, [top, _]| old.wrapping_sub(1).min(top)),
        ("and", Bits) => Box::new(|old, [a, _]| old & a),
        ("or", Bits) => Box::new(|old, [a, _]| old | a),
        ("xor", Bits) => Box::new(|old, [a, _]| old ^ a),
        ("exch", Bits) => Box::new(|_, [new, _]| new),
        ("cas", Bits) => Box::new(|old, [expected, new]| if old == expected { new } else { old }),
        _ => return None,
    })
}
