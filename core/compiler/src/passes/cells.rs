//! Finds the private memories that can become values: those never indexed at run time.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::ir::{Block, Label, MemoryId, Program, Space, StmtKind, Type, WORD};

/// One scalar of such a memory, by offset.
pub(super) type Cell = (MemoryId, u32);

pub(super) struct Cells {
    promoted: BTreeSet<MemoryId>,
    /// The cells that are ever stored to. The others are always zero.
    types: BTreeMap<Cell, Type>,
    /// The cells that each scope writes and that were declared outside it.
    written: HashMap<Label, Vec<(Cell, Type)>>,
}

impl Cells {
    pub(super) fn find(program: &Program) -> Self {
        let mut promoted = program.used_memories();
        promoted.retain(|&id| program.memory(id).space == Space::Private);
        let mut types = BTreeMap::new();
        program.body.walk(&mut |stmt| {
            if let Some(address) = stmt.address().filter(|address| !address.indexes.is_empty()) {
                promoted.remove(&address.memory);
            } else if let StmtKind::Store(address, values) = &stmt.kind {
                let cells = (address.offset..)
                    .step_by(WORD as usize)
                    .map(|at| (address.memory, at));
                types.extend(cells.zip(values.iter().map(|value| value.ty())));
            }
        });
        types.retain(|(memory, _), _| promoted.contains(memory));
        let mut cells = Self {
            promoted,
            types,
            written: HashMap::new(),
        };
        cells.scan(&program.body, &mut HashMap::new());
        cells
    }

    pub(super) fn is_empty(&self) -> bool {
        self.promoted.is_empty()
    }

    pub(super) fn holds(&self, memory: MemoryId) -> bool {
        self.promoted.contains(&memory)
    }

    pub(super) fn of(&self, memory: MemoryId) -> impl Iterator<Item = (Cell, Type)> {
        self.types
            .range((memory, 0)..=(memory, u32::MAX))
            .map(|(&cell, &ty)| (cell, ty))
    }

    pub(super) fn written_in(&self, label: Label) -> &[(Cell, Type)] {
        self.written.get(&label).map_or(&[], Vec::as_slice)
    }

    /// The cells that `block` writes. A memory is initialised where it is declared, so `declared`,
    /// which numbers memories by their first write, tells which are local to a scope.
    fn scan(&mut self, block: &Block, declared: &mut HashMap<MemoryId, usize>) -> BTreeSet<Cell> {
        let mut written = BTreeSet::new();
        for stmt in &block.stmts {
            let before = declared.len();
            match &stmt.kind {
                StmtKind::Zero(memory) if self.holds(*memory) => {
                    declared.entry(*memory).or_insert(before);
                    written.extend(self.of(*memory).map(|(cell, _)| cell));
                }
                StmtKind::Store(address, values) if self.holds(address.memory) => {
                    declared.entry(address.memory).or_insert(before);
                    let offsets = (0..values.len() as u32).map(|at| address.offset + at * WORD);
                    written.extend(offsets.map(|offset| (address.memory, offset)));
                }
                StmtKind::Scope(scope) => {
                    let mut inner = BTreeSet::new();
                    scope
                        .blocks()
                        .for_each(|block| inner.extend(self.scan(block, declared)));
                    inner.retain(|(memory, _)| declared[memory] < before);
                    let typed = inner.iter().map(|cell| (*cell, self.types[cell])).collect();
                    self.written.insert(scope.label, typed);
                    written.extend(inner);
                }
                _ => {}
            }
        }
        written
    }
}
