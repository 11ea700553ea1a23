//! `mma.sync`, `ldmatrix`, and the conversions that make their operands.

use half::bf16;

use super::{Decoder, Problem, Result};
use crate::machine::kernel::{Matrix, MatrixLoad, Operation};
use crate::machine::lanes::Register;
use crate::machine::types::{Kind, Type};
use crate::ptx::rounding::Format;
use crate::ptx::syntax::Operand;
use crate::ptx::tensor_core::{Element, Mma, TF32_MASK};

const B32: Type = Type::new(Kind::Bits, 32);

impl<'a> Decoder<'_, 'a> {
    pub(super) fn multiply_matrices(&mut self) -> Result {
        use Element::{Bf16, F16, F32, Tf32};
        self.take_aligned()?;
        let depth = match self.take_any(&["m16n8k8", "m16n8k16"]) {
            Some("m16n8k8") => 8,
            Some(_) => 16,
            None => return Err(Problem::UnknownInstruction),
        };
        if [(); 2].map(|()| self.take_any(&["row", "col"])) != [Some("row"), Some("col")] {
            return Err(Problem::Missing(".row.col"));
        }
        let (input, accumulator) = match [(); 4].map(|()| self.take_with(Element::named)) {
            [Some(d), Some(a), Some(b), Some(c)] if a == b && c == d => (a, c),
            _ => return Err(Problem::UnknownInstruction),
        };
        match (input, accumulator, depth) {
            (F16, F16 | F32, 8) => self.require(75, 6, 5),
            (F16, F16 | F32, 16) | (Bf16, F32, _) | (Tf32, F32, 8) => self.require(80, 7, 0),
            _ => Err(Problem::UnknownInstruction),
        }?;
        let [d, a, b, c] = self.exactly()?;
        if vector(d)?.iter().any(|d| matches!(d, Operand::Literal(_))) {
            return Err(Problem::Operands);
        }
        let mma = Mma {
            sm: self.hardware.sm,
            faulty: self.hardware.faulty_mma.contains(&input),
            input,
            accumulator,
            d: self.fragment(d, accumulator, 4)?,
            a: self.fragment(a, input, depth / 2)?,
            b: self.fragment(b, input, depth / 4)?,
            c: self.fragment(c, accumulator, 4)?,
        };
        let multiply = Matrix::Multiply(Box::new(move |rows| mma.run(rows)));
        self.emit(Operation::Matrix(multiply));
        Ok(())
    }

    pub(super) fn load_matrices(&mut self) -> Result {
        self.take_aligned()?;
        self.require(75, 6, 5)?;
        let [destinations, address] = self.exactly()?;
        let count = self.take_with(|modifier| match modifier {
            "x1" => Some(1),
            "x2" => Some(2),
            "x4" => Some(4),
            _ => None,
        });
        let count = count.ok_or(Problem::Missing(".x1, .x2 or .x4"))?;
        let transpose = self.take("trans");
        if !self.take("m8n8") || !matches!(self.modifiers[..], ["b16"] | ["shared", "b16"]) {
            return Err(Problem::UnknownInstruction);
        }
        let destinations = vector(destinations)?.iter();
        let destinations = destinations.map(|operand| self.symbols.destination(operand, B32));
        let destinations = destinations.collect::<Result<Vec<_>>>()?;
        if destinations.len() != count {
            return Err(Problem::Operands);
        }
        // Up to sm_75, even the lanes that name no row must hold a valid address.
        let addresses = if self.header.target <= 75 {
            32
        } else {
            8 * count
        };
        let load = MatrixLoad {
            access: self.access(address)?,
            addressing_lanes: u32::MAX >> (32 - addresses),
            transpose,
            destinations,
        };
        self.emit(Operation::Matrix(Matrix::Load(load)));
        Ok(())
    }

    /// `cvt` from `f32` to `tf32`, `f16x2` or `bf16x2`.
    pub(super) fn convert_for_matrices(&mut self, to: &str) -> Result {
        self.require(80, 7, 0)?;
        if self.take_type()? != Type::F32 {
            return Err(Problem::UnknownInstruction);
        }
        if !self.take(if to == "tf32" { "rna" } else { "rn" }) {
            return Err(Problem::Missing("a rounding modifier"));
        }
        self.untyped(self.operands.first().ok_or(Problem::Operands)?)?;
        let narrow: fn(f32) -> u64 = match to {
            "tf32" => return self.map(B32, [Type::F32], |[a]| round_to_tf32(a as u32).into()),
            "f16x2" => |value| Format::plain(Type::F16).encode(value.into()),
            _ => |value| match value.is_nan() {
                true => 0x7fff,
                false => bf16::from_f32(value).to_bits().into(),
            },
        };
        self.map(B32, [Type::F32; 2], move |pair| {
            let [high, low] = pair.map(|bits| narrow(f32::from_bits(bits as u32)));
            (high << 16) | low
        })
    }

    fn take_aligned(&mut self) -> Result {
        let aligned = self.take("sync") && self.take("aligned");
        aligned
            .then_some(())
            .ok_or(Problem::Missing(".sync.aligned"))
    }

    /// The registers that hold a lane's `elements` of a matrix.
    fn fragment(
        &mut self,
        operand: &'a Operand<'a>,
        element: Element,
        elements: usize,
    ) -> Result<Vec<Register>> {
        let operands = vector(operand)?;
        if operands.len() * element.per_register() != elements {
            return Err(Problem::Operands);
        }
        let register = |operand| match (element, operand) {
            (Element::F32, &Operand::Literal(_)) => self.symbols.source(operand, Type::F32),
            (Element::F32, &Operand::Name(name)) => match self.symbols.register(name)? {
                (register, B32 | Type::F32) => Ok(register),
                _ => Err(Problem::Undeclared(name.to_owned())),
            },
            _ => self.untyped(operand),
        };
        operands.iter().map(register).collect()
    }

    /// ptxas takes only a `.b32` register for a pair of halves or for a TF32.
    fn untyped(&mut self, operand: &Operand<'a>) -> Result<Register> {
        let &Operand::Name(name) = operand else {
            return Err(Problem::Operands);
        };
        match self.symbols.register(name)? {
            (register, B32) => Ok(register),
            _ => Err(Problem::Undeclared(name.to_owned())),
        }
    }
}

/// Even a single register needs its braces.
fn vector<'o, 'a>(operand: &'o Operand<'a>) -> Result<&'o [Operand<'a>]> {
    match operand {
        Operand::Vector(elements) => Ok(elements),
        _ => Err(Problem::Operands),
    }
}

/// Ties go away from zero. A NaN only loses its low bits, so one that has no others becomes infinite.
fn round_to_tf32(bits: u32) -> u32 {
    let half_unit = u32::from(f32::from_bits(bits).is_finite()) << 12;
    (bits + half_unit) & TF32_MASK
}
