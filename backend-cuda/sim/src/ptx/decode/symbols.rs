//! The symbol table. A register or a variable is allocated when it is first used.

use std::collections::HashMap;

use super::{Problem, Result};
use crate::machine::POISON;
use crate::machine::kernel::{Kernel, STATIC_SHARED_LIMIT, Special};
use crate::machine::lanes::Register;
use crate::machine::types::{Space, Type};
use crate::ptx::LoadError;
use crate::ptx::syntax::{Entry, Item, Operand, Scope, Variable};

#[derive(Clone, Copy)]
enum Symbol<'a> {
    Register(Type, Option<Register>),
    Variable(&'a Variable<'a>, Option<u64>),
    /// The index of the label's statement.
    Label(usize),
}

/// A name in a scope of the entry, or in none if it belongs to the module.
type Key<'a> = (Option<Scope>, &'a str);

pub struct SymbolTable<'a> {
    pub scope: Scope,
    parents: &'a [Option<Scope>],
    symbols: HashMap<Key<'a>, Symbol<'a>>,
    /// Declarations such as `%r<8>`.
    register_ranges: HashMap<Key<'a>, (Type, u32)>,
    constants: HashMap<u64, Register>,
    kernel: Kernel,
}

impl<'a> SymbolTable<'a> {
    pub fn new(
        entry: &'a Entry<'a>,
        variables: &[(&'a Variable<'a>, Option<u64>)],
    ) -> std::result::Result<Self, LoadError> {
        let mut symbols = Self {
            scope: 0,
            parents: &entry.parents,
            symbols: HashMap::new(),
            register_ranges: HashMap::new(),
            constants: HashMap::new(),
            kernel: Kernel::default(),
        };
        symbols
            .declare_outer(entry, variables)
            .map_err(|problem| LoadError::at(entry.line, problem))?;
        for (index, statement) in entry.body.iter().enumerate() {
            symbols
                .declare_item(Some(statement.scope), &statement.item, index)
                .map_err(|problem| LoadError::at(statement.line, problem))?;
        }
        Ok(symbols)
    }

    /// A kernel with its registers and memory laid out, and nothing else.
    pub fn into_kernel(self) -> Kernel {
        self.kernel
    }

    fn declare_outer(
        &mut self,
        entry: &'a Entry<'a>,
        variables: &[(&'a Variable<'a>, Option<u64>)],
    ) -> Result {
        for &(variable, address) in variables {
            self.declare((None, variable.name), Symbol::Variable(variable, address))?;
        }
        for parameter in &entry.parameters {
            let symbol = Symbol::Variable(parameter, Some(self.place(parameter)?));
            self.declare((Some(0), parameter.name), symbol)?;
        }
        Ok(())
    }

    fn declare_item(&mut self, scope: Option<Scope>, item: &'a Item<'a>, index: usize) -> Result {
        let (name, symbol) = match *item {
            Item::Registers(name, ty, Some(count)) => {
                return match self.register_ranges.insert((scope, name), (ty, count)) {
                    Some(_) => Err(Problem::Redeclared(name.to_owned())),
                    None => Ok(()),
                };
            }
            Item::Registers(name, ty, None) => (name, Symbol::Register(ty, None)),
            Item::Variable(ref variable) => (variable.name, Symbol::Variable(variable, None)),
            Item::Label(name) => (name, Symbol::Label(index)),
            Item::Instruction(_) => return Ok(()),
        };
        self.declare((scope, name), symbol)
    }

    fn declare(&mut self, key: Key<'a>, symbol: Symbol<'a>) -> Result {
        match self.symbols.insert(key, symbol) {
            Some(_) => Err(Problem::Redeclared(key.1.to_owned())),
            None => Ok(()),
        }
    }

    fn find(&self, name: &'a str) -> Option<(Key<'a>, Symbol<'a>)> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let in_register_range = |scope| {
            let &(ty, count) = self.register_ranges.get(&(scope, stem))?;
            let index: u32 = name[stem.len()..].parse().ok()?;
            (index < count).then_some(Symbol::Register(ty, None))
        };
        let outward = |scope: &Option<Scope>| scope.map(|scope| self.parents[scope]);
        std::iter::successors(Some(Some(self.scope)), outward).find_map(|scope| {
            let declared = self.symbols.get(&(scope, name)).copied();
            Some((
                (scope, name),
                declared.or_else(|| in_register_range(scope))?,
            ))
        })
    }

    fn place(&mut self, variable: &Variable) -> Result<u64> {
        let kernel = &mut self.kernel;
        let (layout, limit) = match variable.space {
            Space::Param => (&mut kernel.parameters, 4096),
            Space::Shared => (&mut kernel.shared, STATIC_SHARED_LIMIT),
            Space::Local => (&mut kernel.local, 512 << 10),
            Space::Const => (&mut kernel.constants, 64 << 10),
            _ => return Err(Problem::Undeclared(variable.name.to_owned())),
        };
        let (address, start) = layout
            .place(variable.size, variable.align, limit)
            .ok_or(Problem::TooLarge(variable.space))?;
        if variable.space == Space::Const {
            kernel.constant_bytes.resize(start, 0);
            kernel.constant_bytes.extend(&variable.initial);
            kernel.constant_bytes.resize(kernel.constants.size(), 0);
        }
        Ok(address.into())
    }

    /// The space and address of the variable called `name`, if it is one.
    pub fn variable(&mut self, name: &'a str) -> Result<Option<(Space, u64)>> {
        let Some((key, Symbol::Variable(variable, address))) = self.find(name) else {
            return Ok(None);
        };
        let address = address.map_or_else(|| self.place(variable), Ok)?;
        let placed = Symbol::Variable(variable, Some(address));
        self.symbols.insert(key, placed);
        Ok(Some((variable.space, address)))
    }

    pub fn label(&self, name: &'a str) -> Result<usize> {
        match self.find(name) {
            Some((_, Symbol::Label(index))) => Ok(index),
            _ => Err(Problem::Undeclared(name.to_owned())),
        }
    }

    /// A new register with no name, which starts as `initial`.
    pub fn temporary(&mut self, initial: u64) -> Register {
        self.kernel.initial_registers.push(initial);
        self.kernel.initial_registers.len() - 1
    }

    /// Literals are registers that nothing writes, so operations have one kind of operand.
    pub fn constant(&mut self, value: u64) -> Register {
        if let Some(&register) = self.constants.get(&value) {
            return register;
        }
        let register = self.temporary(value);
        self.constants.insert(value, register);
        register
    }

    /// A declared register and its type.
    pub fn register(&mut self, name: &'a str) -> Result<(Register, Type)> {
        let Some((key, Symbol::Register(ty, register))) = self.find(name) else {
            return Err(Problem::Undeclared(name.to_owned()));
        };
        let register = register.unwrap_or_else(|| self.temporary(POISON & ty.mask()));
        let placed = Symbol::Register(ty, Some(register));
        self.symbols.insert(key, placed);
        Ok((register, ty))
    }

    pub fn exact(&mut self, name: &'a str, ty: Type) -> Result<Register> {
        match self.register(name)? {
            (register, declared) if declared.bits == ty.bits => Ok(register),
            _ => Err(Problem::Width(name.to_owned())),
        }
    }

    pub fn destination(&mut self, operand: &Operand<'a>, ty: Type) -> Result<Register> {
        match *operand {
            Operand::Name("_") => Ok(self.temporary(0)),
            Operand::Name(name) => self.exact(name, ty),
            _ => Err(Problem::Operands),
        }
    }

    pub fn source(&mut self, operand: &Operand<'a>, ty: Type) -> Result<Register> {
        match *operand {
            Operand::Literal(literal) => {
                Ok(self.constant(literal.value(ty).ok_or(Problem::Operands)?))
            }
            Operand::Name(name) => match Special::named(name) {
                Some(special) if ty.bits == 32 => {
                    let register = self.temporary(0);
                    self.kernel.specials.push((register, special));
                    Ok(register)
                }
                _ => self.exact(name, ty),
            },
            _ => Err(Problem::Operands),
        }
    }

    /// The type to ask for in `ld`, `st` and `cvt`, whose registers may be wider than the data.
    pub fn register_type(&self, operand: &Operand<'a>, ty: Type) -> Type {
        if let Operand::Name(name) = operand
            && let Some((_, Symbol::Register(declared, _))) = self.find(name)
            && declared.bits > ty.bits
        {
            return declared;
        }
        ty
    }
}
