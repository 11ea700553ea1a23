//! PTX as it is written, before names and opcodes mean anything.

use super::header::Header;
use crate::machine::types::{Space, Type};

pub struct Module<'a> {
    pub header: Header,
    pub variables: Vec<Variable<'a>>,
    pub entries: Vec<Entry<'a>>,
}

pub struct Variable<'a> {
    pub name: &'a str,
    pub space: Space,
    /// In bytes. Dynamic shared memory has none until the launch.
    pub size: Option<usize>,
    pub align: usize,
    /// The leading bytes; the rest of a constant or global variable is zero.
    pub initial: Vec<u8>,
}

/// An index into [`Entry::parents`]. The entry's own braces are scope 0.
pub type Scope = usize;

#[derive(Default)]
pub struct Entry<'a> {
    pub name: &'a str,
    pub line: u32,
    pub parameters: Vec<Variable<'a>>,
    pub required_threads: Option<[u32; 3]>,
    pub max_threads: Option<[u32; 3]>,
    pub parents: Vec<Option<Scope>>,
    pub body: Vec<Statement<'a>>,
}

pub struct Statement<'a> {
    pub line: u32,
    pub scope: Scope,
    pub item: Item<'a>,
}

pub enum Item<'a> {
    /// One register, or with a count the registers `name0`, `name1` and so on.
    Registers(&'a str, Type, Option<u32>),
    Variable(Variable<'a>),
    Label(&'a str),
    Instruction(Instruction<'a>),
}

pub struct Instruction<'a> {
    pub guard: Option<Operand<'a>>,
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
}

pub enum Operand<'a> {
    Name(&'a str),
    Literal(Literal),
    /// `!p`
    Not(&'a str),
    /// `d|p`
    Pair(&'a str, &'a str),
    /// `{a, b}`
    Vector(Vec<Operand<'a>>),
    /// `name+4`
    Displaced(&'a str, u64),
    /// `[name+4]`
    Address(&'a str, u64),
}

#[derive(Clone, Copy)]
pub enum Literal {
    Integer(u64),
    Single(u32),
    Double(f64),
}

impl Literal {
    /// The literal as a value of `ty`, if PTX allows it there.
    pub fn value(self, ty: Type) -> Option<u64> {
        use crate::machine::types::Kind::{Bits, Float, Predicate};
        match (self, ty.kind, ty.bits) {
            (Self::Integer(_), Float, _) => None,
            (Self::Integer(value), Predicate, _) => Some(u64::from(value != 0)),
            (Self::Integer(value), ..) => Some(value & ty.mask()),
            (Self::Single(bits), Float | Bits, 32) => Some(bits.into()),
            (Self::Double(value), Float, 32) => Some((value as f32).to_bits().into()),
            (Self::Double(value), Float | Bits, 64) => Some(value.to_bits()),
            _ => None,
        }
    }
}
