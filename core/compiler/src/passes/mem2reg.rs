//! Turns the parts of private memory that no run-time index can reach into SSA values.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use crate::ir::{Address, Block, Label, MemoryId, Program, Rewriter, Rules, Space};
use crate::ir::{Stmt, StmtKind, Type, Value};

/// One scalar of such a memory, by offset.
type Slot = (MemoryId, u32);

/// Returns whether there was any.
pub(super) fn run(program: &mut Program) -> bool {
    let promotion = Promotion::new(program);
    let is_needed = !promotion.memories.is_empty();
    if is_needed {
        *program = Rewriter::new(program, promotion).run();
    }
    is_needed
}

struct Promotion {
    /// Those that have some part to promote.
    memories: BTreeSet<MemoryId>,
    /// The bytes of each that stay in memory, such as a struct's array that is indexed at run time.
    kept: HashMap<MemoryId, Range<u64>>,
    /// The slots that are ever stored to. The others are always zero.
    types: BTreeMap<Slot, Type>,
    /// The slots that each scope writes and that were declared outside it.
    written: HashMap<Label, Vec<Slot>>,
    /// What each slot holds at this point of the copy. One that is absent holds zero.
    contents: HashMap<Slot, Value>,
}

/// The consecutive slots of type `ty` from `address` on.
fn slots(address: &Address, ty: Type) -> impl Iterator<Item = Slot> + use<> {
    let (memory, size) = (address.memory, Space::Private.size_of(ty));
    (address.offset..)
        .step_by(size as usize)
        .map(move |offset| (memory, offset))
}

impl Promotion {
    fn new(program: &Program) -> Self {
        let mut memories = program.used_memories();
        memories.retain(|&id| program.memory(id).space == Space::Private);
        let mut kept: HashMap<MemoryId, Range<u64>> = HashMap::new();
        program.body.walk(&mut |stmt| {
            if let Some(at) = stmt
                .address()
                .filter(|it| !it.is_constant() && memories.contains(&it.memory))
            {
                let size = stmt
                    .accessed_type()
                    .filter(|_| at.vector.is_none())
                    .map(|it| Space::Private.size_of(it));
                let reach = size.map_or(0..u64::MAX, |it| {
                    at.offset.into()..at.end(it * stmt.accessed_count() as u32)
                });
                let all = kept.entry(at.memory).or_insert(reach.clone());
                *all = all.start.min(reach.start)..all.end.max(reach.end);
            }
        });
        let mut is_used = BTreeSet::new();
        let mut types = BTreeMap::new();
        let mut accessed = HashMap::new();
        program.body.walk(&mut |stmt| {
            let Some(address) = stmt.address().filter(|it| memories.contains(&it.memory)) else {
                return;
            };
            let Some(ty) = stmt.accessed_type() else {
                return;
            };
            let end = address.end(Space::Private.size_of(ty) * stmt.accessed_count() as u32);
            if let Some(kept) = kept
                .get(&address.memory)
                .filter(|it| it.start < end && it.end > address.offset.into())
            {
                if kept.start > address.offset.into() || kept.end < end {
                    memories.remove(&address.memory);
                }
            } else {
                is_used.insert(address.memory);
                for slot in slots(address, ty).take(stmt.accessed_count()) {
                    // A target's passes may move a float as an integer, and a value has one type.
                    if *accessed.entry(slot).or_insert(ty) != ty {
                        memories.remove(&address.memory);
                    } else if let StmtKind::Store(..) = stmt.kind {
                        types.insert(slot, ty);
                    }
                }
            }
        });
        memories.retain(|it| is_used.contains(it) || !kept.contains_key(it));
        types.retain(|(memory, _), _| memories.contains(memory));
        let mut promotion = Self {
            memories,
            kept,
            types,
            written: HashMap::new(),
            contents: HashMap::new(),
        };
        promotion.scan(&program.body, &mut HashMap::new());
        promotion
    }

    fn promotes(&self, address: &Address) -> bool {
        let is_kept = self
            .kept
            .get(&address.memory)
            .is_some_and(|it| it.contains(&address.offset.into()));
        self.memories.contains(&address.memory) && !is_kept
    }

    /// The slots that `stmt` writes, if it is a store to a promoted memory or zeroes one.
    fn writes(&self, stmt: &Stmt) -> Option<(MemoryId, Vec<Slot>)> {
        let is_zero = matches!(stmt.kind, StmtKind::Zero(_));
        let address = stmt
            .address()
            .filter(|it| self.promotes(it) || (is_zero && self.memories.contains(&it.memory)))?;
        let memory = address.memory;
        let slots = match &stmt.kind {
            StmtKind::Store(_, values) => {
                slots(address, values[0].ty()).take(values.len()).collect()
            }
            StmtKind::Zero(_) => {
                let all = self.types.range((memory, 0)..=(memory, u32::MAX));
                all.map(|(&slot, _)| slot).collect()
            }
            _ => return None,
        };
        Some((memory, slots))
    }

    /// The slots that `block` writes. A memory is initialised where it is declared, so `declared`,
    /// which numbers memories by their first write, tells which are local to a scope.
    fn scan(&mut self, block: &Block, declared: &mut HashMap<MemoryId, usize>) -> BTreeSet<Slot> {
        let mut written = BTreeSet::new();
        for stmt in &block.stmts {
            let before = declared.len();
            if let Some((memory, slots)) = self.writes(stmt) {
                declared.entry(memory).or_insert(before);
                written.extend(slots);
            } else if let Some(scope) = stmt.scope() {
                let mut inner = BTreeSet::new();
                for block in scope.blocks() {
                    inner.extend(self.scan(block, declared));
                }
                inner.retain(|(memory, _)| declared[memory] < before);
                self.written
                    .insert(scope.label, inner.iter().copied().collect());
                written.extend(inner);
            }
        }
        written
    }

    fn read(&self, slot: Slot, ty: Type) -> Value {
        self.contents.get(&slot).copied().unwrap_or(ty.int(0))
    }
}

impl Rules for Promotion {
    fn stmt(r: &mut Rewriter<'_, Self>, stmt: &Stmt) {
        match (&stmt.kind, r.rules.writes(stmt)) {
            (StmtKind::Store(_, values), Some((_, slots))) => {
                let values = r.values(values);
                r.rules.contents.extend(slots.into_iter().zip(values));
            }
            (_, Some((memory, slots))) => {
                slots.iter().for_each(|it| _ = r.rules.contents.remove(it));
                if r.rules.kept.contains_key(&memory) {
                    r.copy(stmt);
                }
            }
            (StmtKind::Load(vars, address), _) if r.rules.promotes(address) => {
                let each = vars.iter().zip(slots(address, vars[0].ty));
                let values = Vec::from_iter(each.map(|(var, slot)| r.rules.read(slot, var.ty)));
                r.define(vars, &values);
            }
            _ => r.copy(stmt),
        }
    }

    fn carried(&self, scope: Label) -> Vec<Value> {
        let slots = self.written.get(&scope).into_iter().flatten();
        slots
            .map(|slot| self.read(*slot, self.types[slot]))
            .collect()
    }

    fn arrive(&mut self, scope: Label, values: &[Value]) {
        let slots = self.written.get(&scope).into_iter().flatten();
        self.contents
            .extend(slots.copied().zip(values.iter().copied()));
    }
}

#[cfg(test)]
mod tests {
    use crate::ir::{Builder, Type, Value};
    use crate::passes::testing::{after, assert_pass};

    #[test]
    fn variables_become_parameters_and_results() {
        let body = "var x = lane; loop { x += n; if x > 99u { break; } } data[0] = x;";
        assert_pass!(after("lower", body), super::run);
    }

    #[test]
    fn the_fields_beside_an_array_that_is_indexed_at_run_time_become_values() {
        let body = "var all: array<array<u32, 4>, 3>;
            all[0][1] = n; all[2][0] = lane; all[1][data[0]] = 7u; all[1][3] += 1u;
            data[lane] = all[0][1] + all[1][2] + all[2][0];";
        assert_pass!(after("lower", body), super::run);
    }

    #[test]
    fn a_slot_that_is_moved_as_two_types_stays_in_memory() {
        let mut b = Builder::new(Vec::new());
        let slot = b.local("x", Type::F32);
        b.store_one(&slot, Value::float(1.0));
        b.load_one(&slot, Type::I32);
        assert!(!super::run(&mut b.finish("main".to_owned(), [1; 3])));
    }
}
