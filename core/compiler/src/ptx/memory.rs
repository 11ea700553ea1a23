//! Variables in memory, and checked accesses to them.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use super::tiles::braces;
use super::{Slot, Target, Writer, ascii, emit, operand};
use crate::ir::{Address, AtomicOp, InRange, Input, MemoryId, Program, Space, TileAccess};
use crate::ir::{Type, Value, Var};
use crate::passes::ptx::VECTOR_BYTES;

/// The most shared memory that a kernel may declare. From sm_70 on, a launch can give it more.
const MAX_STATIC_SHARED: u32 = 48 << 10;

/// The workgroup memories of a kernel that has too much to declare, in one array that its launch sizes.
#[derive(Default)]
pub(super) struct DynamicShared {
    offsets: BTreeMap<MemoryId, u32>,
    pub(super) bytes: u32,
}

impl DynamicShared {
    pub(super) fn new(program: &Program) -> Self {
        let mut all = Self::default();
        for id in program.used_memories() {
            let memory = program.memory(id);
            if memory.space == Space::Workgroup {
                all.offsets.insert(id, all.bytes);
                all.bytes = (all.bytes).saturating_add(memory.size.next_multiple_of(VECTOR_BYTES));
            }
        }
        match all.bytes > MAX_STATIC_SHARED {
            true => all,
            false => Self::default(),
        }
    }
}

/// Where an access goes, and whether it happens.
struct Place {
    space: &'static str,
    /// The operand, in its brackets.
    address: String,
    /// Empty, or a predicate such as `@%p1 `.
    guard: String,
}

impl Writer<'_> {
    /// Returns the declarations outside the kernel and inside it, and loads the buffers' addresses.
    pub(super) fn declare_memories(&mut self, entry: &str) -> (String, String) {
        let (mut tables, mut variables) = (String::new(), String::new());
        if self.shared.bytes > 0 {
            tables += ".extern .shared .align 16 .b8 workgroup[];\n\n";
        }
        for id in self.program.used_memories() {
            let memory = self.program.memory(id);
            let (number, name) = (id.0, ascii(&memory.name));
            let size = memory.size.next_multiple_of(VECTOR_BYTES);
            let space = self.space(id);
            let _ = match (&memory.space, self.parameters.slot(self.program, id)) {
                (_, Some(Slot::Value { .. })) => Ok(()),
                (Space::Workgroup, _) if self.shared.bytes > 0 => Ok(()),
                (_, Some(Slot::Buffer { at, .. } | Slot::Overflow { at, .. })) => writeln!(
                    self.code,
                    "\tld.param.b64 %a{number}, [arguments+{at}]; // {name}"
                ),
                (Space::Constant(words), _) => {
                    emit!(self, "mov.u64 %a{number}, {entry}_m{number}");
                    let words: Vec<String> = words.iter().map(u32::to_string).collect();
                    let (count, words) = (words.len(), words.join(", "));
                    writeln!(
                        tables,
                        ".global .align 16 .b32 {entry}_m{number}[{count}] = {{{words}}};\n"
                    )
                }
                _ => writeln!(
                    variables,
                    "\t.{space} .align 16 .b8 m{number}[{size}]; // {name}"
                ),
            };
        }
        (tables, variables)
    }

    fn space(&self, memory: MemoryId) -> &'static str {
        match self.program.memory(memory).space {
            Space::Workgroup => "shared",
            Space::Private => "local",
            _ => match self.parameters.slot(self.program, memory) {
                Some(Slot::Value { .. }) => "param",
                _ => "global",
            },
        }
    }

    fn locate(&mut self, address: &Address) -> Place {
        let (space, number) = (self.space(address.memory), address.memory.0);
        let (mut base, start) = match self.parameters.slot(self.program, address.memory) {
            Some(Slot::Value { at }) => ("arguments".to_owned(), at),
            _ if space == "global" => (format!("%a{number}"), 0),
            _ => match self.shared.offsets.get(&address.memory) {
                Some(&offset) => ("workgroup".to_owned(), offset),
                None => (format!("m{number}"), 0),
            },
        };
        if space != "global" && !address.indexes.is_empty() {
            let (register, bits) = match space {
                "shared" => (self.temporary(Type::I32), 32),
                _ => (self.pointer(), 64),
            };
            emit!(self, "mov.u{bits} {register}, {base}");
            base = register;
        }
        for index in &address.indexes {
            let (value, stride) = (self.register(index.value), index.stride);
            let sum;
            if space == "shared" {
                sum = self.temporary(Type::I32);
                emit!(self, "mad.lo.u32 {sum}, {value}, {stride}, {base}");
            } else {
                // ptxas makes one instruction of this pair, but two of a `mad.wide`.
                sum = self.pointer();
                emit!(self, "mul.wide.u32 {sum}, {value}, {stride}");
                emit!(self, "add.s64 {sum}, {base}, {sum}");
            }
            base = sum;
        }
        // An instruction's own offset is signed, and has 32 bits.
        let mut offset = start + address.offset;
        if offset > 1 << 30 && space == "global" {
            let sum = self.pointer();
            emit!(self, "add.u64 {sum}, {base}, {offset}");
            (base, offset) = (sum, 0);
        }
        Place {
            space,
            guard: self.guard(address),
            address: match offset {
                0 => format!("[{base}]"),
                _ => format!("[{base}+{offset}]"),
            },
        }
    }

    fn guard(&mut self, address: &Address) -> String {
        let mut all: Option<String> = None;
        for index in &address.indexes {
            if index.in_range != InRange::Unknown {
                continue;
            }
            let bound = index
                .bound
                .map(|bound| bound.to_string())
                .unwrap_or_else(|| {
                    let length = self.temporary(Type::I32);
                    self.input(&length, Input::ArrayLength(address.memory));
                    length
                });
            let (inside, value) = (self.temporary(Type::Bool), self.register(index.value));
            match all.replace(inside.clone()) {
                Some(rest) => emit!(self, "setp.lt.and.u32 {inside}, {value}, {bound}, {rest}"),
                None => emit!(self, "setp.lt.u32 {inside}, {value}, {bound}"),
            }
        }
        all.map(|all| format!("@{all} ")).unwrap_or_default()
    }

    /// Gives a load that does not happen its zero.
    fn clear(&mut self, var: Var, guard: &str) {
        if !guard.is_empty() {
            self.copy(&operand(var), "0", var.ty.as_integer());
        }
    }

    pub(super) fn load(&mut self, vars: &[Var], from: &Address) {
        let Place {
            space,
            address,
            guard,
        } = self.locate(from);
        let is_read_only = self.program.memory(from.memory).space.is_read_only();
        let mut cache = "";
        if space == "global" && is_read_only && self.target >= Target::SM_35 {
            cache = ".nc";
            self.require(Target::SM_35);
        }
        vars.iter().for_each(|&var| self.clear(var, &guard));
        let (ty, to) = vector(vars[0].ty, vars.iter().map(|&var| operand(var)).collect());
        emit!(self, "{guard}ld.{space}{cache}.{ty} {to}, {address}");
    }

    pub(super) fn load_blocks(&mut self, vars: &[Var], access: TileAccess, line: &Address) {
        let Place { address, guard, .. } = self.locate(line);
        vars.iter().for_each(|&var| self.clear(var, &guard));
        let to = braces(&Vec::from_iter(vars.iter().map(|&var| operand(var))));
        let (count, order) = (vars.len(), if access.is_transposed { ".trans" } else { "" });
        emit!(
            self,
            "{guard}ldmatrix.sync.aligned.m8n8.x{count}{order}.shared.b16 {to}, {address}"
        );
    }

    pub(super) fn store(&mut self, to: &Address, values: &[Value]) {
        let Place {
            space,
            address,
            guard,
        } = self.locate(to);
        let (ty, from) = vector(
            values[0].ty(),
            values.iter().map(|&it| self.register(it)).collect(),
        );
        emit!(self, "{guard}st.{space}.{ty} {address}, {from}");
    }

    pub(super) fn atomic(&mut self, old: Var, op: AtomicOp, at: &Address, values: &[Value]) {
        let Place {
            space,
            address,
            guard,
        } = self.locate(at);
        // PTX takes the expected value before the new one.
        let values = Vec::from_iter(values.iter().rev().map(|&it| self.register(it))).join(", ");
        let (is_used, width) = (self.uses[old.id as usize] > 0, old.ty.width());
        if is_used {
            self.clear(old, &guard);
        }
        let old = operand(old);
        let name = match op {
            AtomicOp::Load => {
                return emit!(self, "{guard}ld.volatile.{space}.b{width} {old}, {address}");
            }
            AtomicOp::Store => {
                return emit!(
                    self,
                    "{guard}st.volatile.{space}.b{width} {address}, {values}"
                );
            }
            AtomicOp::Exchange => "exch.b",
            AtomicOp::CompareExchange => "cas.b",
            AtomicOp::Add => "add.u",
            AtomicOp::FAdd => "add.f",
            AtomicOp::And => "and.b",
            AtomicOp::Or => "or.b",
            AtomicOp::Xor => "xor.b",
            AtomicOp::MinS => "min.s",
            AtomicOp::MinU => "min.u",
            AtomicOp::MaxS => "max.s",
            AtomicOp::MaxU => "max.u",
        };
        let only_combines = op.binary().is_some();
        if width == 64 && only_combines && op != AtomicOp::Add {
            self.require(Target::SM_35);
        }
        match only_combines && !is_used {
            true => emit!(self, "{guard}red.{space}.{name}{width} {address}, {values}"),
            false => emit!(
                self,
                "{guard}atom.{space}.{name}{width} {old}, {address}, {values}"
            ),
        }
    }
}

/// An access's type and operand for these registers.
fn vector(ty: Type, registers: Vec<String>) -> (String, String) {
    match &registers[..] {
        [only] => (format!("b{}", ty.width()), only.clone()),
        all => (format!("v{}.b32", all.len()), braces(all)),
    }
}
