//! Turns an entry's statements into steps for the machine, so that no name or modifier is looked
//! at while a kernel runs. Whatever is not understood in full is an error.

mod bits;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod matrix;
mod memory;
mod symbols;

use super::header::{Header, Version};
use super::syntax::{Entry, Instruction, Item, Operand, Variable};
use super::{Hardware, LoadError};
use crate::machine::kernel::{Kernel, Operation, Step};
use crate::machine::lanes::{self, Guard, Register};
use crate::machine::types::{Kind, Space, Type};
use symbols::SymbolTable;

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("the simulator does not know this instruction")]
    UnknownInstruction,
    #[error("the modifier '.{0}' is unknown or not allowed here")]
    UnknownModifier(String),
    #[error("{0} is required")]
    Missing(&'static str),
    #[error("the operands are not of the right number or kind")]
    Operands,
    #[error("'{0}' is not declared as what is needed here")]
    Undeclared(String),
    #[error("'{0}' is declared twice")]
    Redeclared(String),
    #[error("'{0}' has the wrong width")]
    Width(String),
    #[error("requires .target sm_{0} and .version {1}, or later")]
    Header(u32, Version),
    #[error("uses too much {0:?} memory")]
    TooLarge(Space),
}

type Result<T = ()> = std::result::Result<T, Problem>;

/// `variables` are the module's, each with its address if it has one already.
pub fn kernel<'a>(
    entry: &'a Entry<'a>,
    header: Header,
    hardware: &Hardware,
    variables: &[(&'a Variable<'a>, Option<u64>)],
) -> std::result::Result<Kernel, LoadError> {
    let mut symbols = SymbolTable::new(entry, variables)?;
    let mut steps = Vec::new();
    let mut labels = vec![0; entry.body.len()];
    for (index, statement) in entry.body.iter().enumerate() {
        labels[index] = steps.len();
        let Item::Instruction(instruction) = &statement.item else {
            continue;
        };
        symbols.scope = statement.scope;
        let mut decoder = Decoder {
            symbols: &mut symbols,
            steps: &mut steps,
            header,
            hardware,
            line: statement.line,
            guard: None,
            modifiers: instruction.opcode.split('.').collect(),
            operands: &instruction.operands,
        };
        decoder.instruction(instruction).map_err(|problem| {
            LoadError::at(statement.line, format!("{}: {problem}", instruction.opcode))
        })?;
    }
    for step in &mut steps {
        if let Operation::Branch(target) = &mut step.operation {
            *target = labels[*target];
        }
    }
    Ok(Kernel {
        name: entry.name.to_owned(),
        target: header.target,
        required_threads: entry.required_threads,
        max_threads: entry.max_threads,
        steps,
        ..symbols.into_kernel()
    })
}

/// Decodes one instruction. Modifiers are taken as they are understood, and none may be left.
struct Decoder<'d, 'a> {
    symbols: &'d mut SymbolTable<'a>,
    steps: &'d mut Vec<Step>,
    header: Header,
    hardware: &'d Hardware,
    line: u32,
    guard: Option<Guard>,
    modifiers: Vec<&'a str>,
    operands: &'a [Operand<'a>],
}

impl<'a> Decoder<'_, 'a> {
    fn instruction(&mut self, instruction: &Instruction<'a>) -> Result {
        if let Some(guard) = &instruction.guard {
            self.guard = Some(self.predicate(guard)?);
        }
        let name = self.modifiers.remove(0);
        match name {
            "ld" | "ldu" => self.load(),
            "st" => self.store(),
            "atom" | "red" => self.atomic(name == "atom"),
            "cvta" => self.convert_address(),
            "mov" => self.copy(),
            "cvt" => match self.take_any(&["tf32", "f16x2", "bf16x2"]) {
                Some(to) => self.convert_for_matrices(to),
                None => self.convert(),
            },
            "mma" => self.multiply_matrices(),
            "ldmatrix" => self.load_matrices(),
            "setp" | "set" | "selp" | "slct" | "testp" => self.comparison(name),
            "bra" | "ret" | "exit" | "trap" | "bar" | "barrier" | "membar" | "fence" => {
                self.control(name)
            }
            "shfl" | "vote" | "activemask" => self.collective(name),
            _ => match self.take_type().or(Err(Problem::UnknownInstruction))? {
                ty if ty.bits == 8 => Err(Problem::UnknownInstruction),
                ty if ty.kind == Kind::Float => self.float(name, ty),
                ty => self.bitwise(name, ty),
            },
        }?;
        match self.modifiers.first() {
            Some(&left) => Err(Problem::UnknownModifier(left.to_owned())),
            None => Ok(()),
        }
    }

    fn take_with<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let at = self.modifiers.iter().position(|m| meaning(m).is_some())?;
        meaning(self.modifiers.remove(at))
    }

    fn take_any(&mut self, choices: &[&str]) -> Option<&'a str> {
        self.take_with(|modifier| choices.contains(&modifier).then_some(modifier))
    }

    fn take(&mut self, modifier: &str) -> bool {
        self.take_any(&[modifier]).is_some()
    }

    fn take_type(&mut self) -> Result<Type> {
        self.take_with(Type::named)
            .ok_or(Problem::Missing("a type"))
    }

    fn require(&self, target: u32, major: u32, minor: u32) -> Result {
        let version = Version(major, minor);
        if self.header.target < target || self.header.version < version {
            return Err(Problem::Header(target, version));
        }
        Ok(())
    }

    fn exactly<const N: usize>(&self) -> Result<&'a [Operand<'a>; N]> {
        self.operands.try_into().or(Err(Problem::Operands))
    }

    fn predicate(&mut self, operand: &Operand<'a>) -> Result<Guard> {
        let (register, negated) = match operand {
            Operand::Not(name) => (self.symbols.exact(name, Type::PREDICATE)?, true),
            _ => (self.symbols.source(operand, Type::PREDICATE)?, false),
        };
        Ok(Guard { register, negated })
    }

    /// A destination of the form `d` or `d|p`.
    fn pair(&mut self, operand: &Operand<'a>, ty: Type) -> Result<(Register, Option<Register>)> {
        let Operand::Pair(first, second) = operand else {
            return Ok((self.symbols.destination(operand, ty)?, None));
        };
        let first = self.symbols.destination(&Operand::Name(first), ty)?;
        let second = Operand::Name(second);
        let second = self.symbols.destination(&second, Type::PREDICATE)?;
        Ok((first, Some(second)))
    }

    fn emit(&mut self, operation: Operation) {
        self.steps.push(Step {
            guard: self.guard,
            line: self.line,
            operation,
        });
    }

    fn compute<const N: usize>(
        &mut self,
        destination: Register,
        sources: [Register; N],
        function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) {
        let compute = lanes::lanewise(destination, sources, function);
        self.emit(Operation::Compute(compute));
    }

    /// The usual instruction: a destination of type `output`, then sources of types `inputs`.
    fn map<const N: usize>(
        &mut self,
        output: Type,
        inputs: [Type; N],
        function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Result {
        let mut sources = [0; N];
        let destination = self.signature(output, &inputs, &mut sources)?;
        let mask = output.mask();
        self.compute(destination, sources, move |values| function(values) & mask);
        Ok(())
    }

    fn signature(
        &mut self,
        output: Type,
        inputs: &[Type],
        sources: &mut [Register],
    ) -> Result<Register> {
        if self.operands.len() != inputs.len() + 1 {
            return Err(Problem::Operands);
        }
        for ((source, operand), &ty) in sources.iter_mut().zip(&self.operands[1..]).zip(inputs) {
            *source = self.symbols.source(operand, ty)?;
        }
        self.symbols.destination(&self.operands[0], output)
    }
}
