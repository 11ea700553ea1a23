//! Variables in memory, and checked accesses to them.
//!
//! Every memory starts at a multiple of 16 bytes, so an address's offset and strides tell how wide
//! an access can be.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write as _;

use super::{Slot, Target, Writer, ascii, emit, operand};
use crate::ir::{Address, AtomicOp, Block, Index, Input, MemoryId, Program, Space, StmtKind};
use crate::ir::{Type, Value, Var, WORD};
use crate::zeroing;

/// The bytes in the widest access.
const VECTOR: u32 = 16;

/// Zeroing that takes more stores than this is a loop.
const MOST_UNROLLED: u32 = 8;

/// Where an access goes, and whether it happens.
struct Place {
    space: &'static str,
    /// A register or a variable's name.
    base: String,
    /// To be added to the offset of each word.
    displacement: i64,
    /// Empty, or a predicate such as `@%p1 `.
    guard: String,
}

impl Place {
    fn at(&self, offset: u32) -> String {
        match i64::from(offset) + self.displacement {
            0 => format!("[{}]", self.base),
            offset => format!("[{}+{offset}]", self.base),
        }
    }
}

/// The loads of a block, grouped so that `v[i].xyz` and `v[i].w` take one check and one access.
pub(super) struct Fetches {
    /// By the position of a load in the block.
    group_of: HashMap<usize, usize>,
    /// For each group, the offsets that are needed, and their registers once they are loaded.
    groups: Vec<(BTreeSet<u32>, BTreeMap<u32, String>)>,
}

impl Fetches {
    pub(super) fn plan(program: &Program, block: &Block, uses: &[u32]) -> Self {
        let (mut group_of, mut groups) = (HashMap::new(), Vec::new());
        let mut open: HashMap<(MemoryId, &[Index], u32, usize), usize> = HashMap::new();
        // Loads from memory that can change are joined only if no effect comes between them.
        let mut effects = 0;
        for (at, stmt) in block.stmts.iter().enumerate() {
            let StmtKind::Load(vars, address) = &stmt.kind else {
                effects += usize::from(!matches!(stmt.kind, StmtKind::Let(..)));
                continue;
            };
            if address.half {
                continue;
            }
            let fixed = program.memory(address.memory).space.is_read_only();
            let era = if fixed { 0 } else { effects };
            let key = (
                address.memory,
                &address.indexes[..],
                address.offset / VECTOR,
                era,
            );
            let group = *open.entry(key).or_insert_with(|| {
                groups.push((BTreeSet::new(), BTreeMap::new()));
                groups.len() - 1
            });
            let used = words(address, vars).filter(|(_, var)| uses[var.id as usize] > 0);
            groups[group].0.extend(used.map(|(offset, _)| offset));
            group_of.insert(at, group);
        }
        Self { group_of, groups }
    }
}

impl Writer<'_> {
    /// Returns the declarations outside the kernel and inside it, and loads the buffers' addresses.
    pub(super) fn declare_memories(&mut self, entry: &str) -> (String, String) {
        let (mut tables, mut variables) = (String::new(), String::new());
        for id in self.program.used_memories() {
            let memory = self.program.memory(id);
            let (number, name) = (id.0, ascii(&memory.name));
            let size = memory.size.next_multiple_of(VECTOR);
            let space = self.space(id);
            let _ = match (&memory.space, self.parameters.slot(self.program, id)) {
                (_, Some(Slot::Value { .. })) => Ok(()),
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
            Space::Private | Space::Carried(_) => "local",
            _ => match self.parameters.slot(self.program, memory) {
                Some(Slot::Value { .. }) => "param",
                _ => "global",
            },
        }
    }

    fn locate(&mut self, address: &Address) -> Place {
        let (space, number) = (self.space(address.memory), address.memory.0);
        let (mut base, mut displacement) = match self.parameters.slot(self.program, address.memory)
        {
            Some(Slot::Value { at }) => ("arguments".to_owned(), i64::from(at)),
            _ if space == "global" => (format!("%a{number}"), 0),
            _ => (format!("m{number}"), 0),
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
        if address.offset > 1 << 30 && space == "global" {
            let (sum, most) = (self.pointer(), address.offset / VECTOR * VECTOR);
            emit!(self, "add.u64 {sum}, {base}, {most}");
            (base, displacement) = (sum, -i64::from(most));
        }
        Place {
            space,
            base,
            displacement,
            guard: self.guard(address),
        }
    }

    fn guard(&mut self, address: &Address) -> String {
        let mut all: Option<String> = None;
        for index in &address.indexes {
            if self.checks.cannot_fail(index) {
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

    /// `at` is the statement's position in the block that `fetches` was planned for.
    pub(super) fn load(
        &mut self,
        vars: &[Var],
        address: &Address,
        fetches: &mut Fetches,
        at: usize,
    ) {
        let (needed, loaded) = &mut fetches.groups[fetches.group_of[&at]];
        if loaded.is_empty() && !needed.is_empty() {
            *loaded = self.fetch(address, needed);
        }
        for (offset, &var) in words(address, vars) {
            if let Some(register) = loaded.get(&offset) {
                self.copy(&operand(var), register, Type::I32);
            }
        }
    }

    fn fetch(&mut self, address: &Address, needed: &BTreeSet<u32>) -> BTreeMap<u32, String> {
        let place = self.locate(address);
        let memory = self.program.memory(address.memory);
        let cached = place.space == "global"
            && memory.space.is_read_only()
            && self.target >= Target::READ_ONLY_LOADS;
        if cached {
            self.needs = self.needs.max(Target::READ_ONLY_LOADS);
        }
        let (guard, space, cache) = (&place.guard, place.space, if cached { ".nc" } else { "" });
        // Where the memory ends on a whole vector, the word after a `vec3` is in range too.
        let array_start = memory.runtime_array.map_or(0, |(offset, _)| offset);
        let padded = (memory.size | array_start).is_multiple_of(VECTOR);
        let mut loaded = BTreeMap::new();
        for &first in needed {
            if loaded.contains_key(&first) {
                continue;
            }
            // Words between two that are needed are in range too, and one access is cheaper.
            let needs = |word: u32| needed.contains(&(first + word * WORD));
            let worthwhile = |count| needs(count - 1) || (count == 4 && padded && needs(2));
            let count = widest(address, first, worthwhile);
            let registers: Vec<String> = (0..count).map(|_| self.temporary(Type::I32)).collect();
            for register in registers.iter().filter(|_| !guard.is_empty()) {
                self.copy(register, "0", Type::I32);
            }
            let ((vector, list), from) = (vector(&registers), place.at(first));
            emit!(self, "{guard}ld.{space}{cache}{vector}.b32 {list}, {from}");
            loaded.extend((0..count).map(|word| first + word * WORD).zip(registers));
        }
        loaded
    }

    pub(super) fn store(&mut self, address: &Address, values: &[Value]) {
        let place = self.locate(address);
        let registers: Vec<String> = values.iter().map(|&value| self.register(value)).collect();
        let mut done = 0;
        while done < registers.len() {
            let (offset, rest) = (address.offset + done as u32 * WORD, &registers[done..]);
            let count = widest(address, offset, |count| count as usize <= rest.len()) as usize;
            let ((vector, list), to) = (vector(&rest[..count]), place.at(offset));
            emit!(
                self,
                "{}st.{}{vector}.b32 {to}, {list}",
                place.guard,
                place.space
            );
            done += count;
        }
    }

    pub(super) fn load_half(&mut self, var: Var, address: &Address) {
        let (place, to) = (self.locate(address), operand(var));
        if !place.guard.is_empty() {
            self.copy(&to, "0", Type::I32);
        }
        let from = place.at(address.offset);
        emit!(self, "{}ld.{}.u16 {to}, {from}", place.guard, place.space);
    }

    pub(super) fn store_half(&mut self, address: &Address, value: Value) {
        let (place, from) = (self.locate(address), self.register(value));
        let to = place.at(address.offset);
        emit!(self, "{}st.{}.u16 {to}, {from}", place.guard, place.space);
    }

    pub(super) fn atomic(&mut self, old: Var, op: AtomicOp, address: &Address, values: &[Value]) {
        let place = self.locate(address);
        let (guard, space, word) = (&place.guard, place.space, place.at(address.offset));
        // PTX takes the expected value before the new one.
        let values: Vec<String> = values.iter().rev().map(|&it| self.register(it)).collect();
        let values = values.join(", ");
        let (is_used, old) = (self.uses[old.id as usize] > 0, operand(old));
        if is_used && !guard.is_empty() {
            self.copy(&old, "0", Type::I32);
        }
        let name = match op {
            AtomicOp::Load => return emit!(self, "{guard}ld.volatile.{space}.b32 {old}, {word}"),
            AtomicOp::Store => {
                return emit!(self, "{guard}st.volatile.{space}.b32 {word}, {values}");
            }
            AtomicOp::Exchange => "exch.b32",
            AtomicOp::CompareExchange => "cas.b32",
            AtomicOp::Add => "add.u32",
            AtomicOp::FAdd => "add.f32",
            AtomicOp::And => "and.b32",
            AtomicOp::Or => "or.b32",
            AtomicOp::Xor => "xor.b32",
            AtomicOp::MinS => "min.s32",
            AtomicOp::MinU => "min.u32",
            AtomicOp::MaxS => "max.s32",
            AtomicOp::MaxU => "max.u32",
        };
        if is_used || matches!(op, AtomicOp::Exchange | AtomicOp::CompareExchange) {
            emit!(self, "{guard}atom.{space}.{name} {old}, {word}, {values}");
        } else {
            emit!(self, "{guard}red.{space}.{name} {word}, {values}");
        }
    }

    pub(super) fn zero_private(&mut self, memory: MemoryId) {
        self.zero(memory, Value::int(0), 1);
    }

    pub(super) fn zero_workgroup_memory(&mut self) {
        let memories = zeroing::seen_before_written(self.program);
        if memories.is_empty() {
            return;
        }
        let lane = Var {
            id: super::next(&mut self.words),
            ty: Type::I32,
        };
        self.input(&operand(lane), Input::LocalIndex);
        for memory in memories {
            self.zero(memory, lane.into(), self.program.invocations());
        }
        emit!(self, "bar.sync 0");
    }

    /// Zeroes every `step`th vector of a memory, starting with the one numbered `first`.
    fn zero(&mut self, memory: MemoryId, first: Value, step: u32) {
        let vectors = self.program.memory(memory).size.div_ceil(VECTOR);
        let zero = self.register(Value::int(0));
        let zeros = [&*zero; 4].join(", ");
        let counter = Var {
            id: super::next(&mut self.words),
            ty: Type::I32,
        };
        let mut address = Address::start_of(memory);
        address.indexes.push(Index {
            value: counter.into(),
            stride: VECTOR,
            bound: Some(vectors),
        });
        let counter = operand(counter);
        let round = |writer: &mut Self| {
            let place = writer.locate(&address);
            let (guard, space, to) = (&place.guard, place.space, place.at(0));
            emit!(writer, "{guard}st.{space}.v4.b32 {to}, {{{zeros}}}");
            emit!(writer, "add.s32 {counter}, {counter}, {step}");
            place.guard
        };
        self.copy(&counter, &operand(first), Type::I32);
        match vectors.div_ceil(step) {
            rounds @ ..=MOST_UNROLLED => (0..rounds).for_each(|_| drop(round(self))),
            _ => {
                let top = self.label();
                self.place(top);
                let stored = round(self);
                self.branch(&stored, top);
            }
        }
    }
}

/// Pairs each of the consecutive words at `address` with its offset.
fn words<'a, T>(address: &Address, items: &'a [T]) -> impl Iterator<Item = (u32, &'a T)> {
    let start = address.offset;
    let offsets = (0..items.len() as u32).map(move |word| start + word * WORD);
    offsets.zip(items)
}

/// The most words that one aligned access at `offset` can take, of the counts that are `wanted`.
fn widest(address: &Address, offset: u32, wanted: impl Fn(u32) -> bool) -> u32 {
    let strides = address.indexes.iter().map(|index| index.stride);
    let low_bits = strides.fold(offset, |bits, stride| bits | stride);
    let fits = |&count: &u32| low_bits.is_multiple_of(count * WORD) && wanted(count);
    [4, 2].into_iter().find(fits).unwrap_or(1)
}

/// An access's modifier and operand for these registers.
fn vector(registers: &[String]) -> (String, String) {
    match registers {
        [only] => (String::new(), only.clone()),
        _ => (
            format!(".v{}", registers.len()),
            format!("{{{}}}", registers.join(", ")),
        ),
    }
}
