//! Lays out a thread's scratch space.

use std::collections::{BTreeMap, BTreeSet};

use super::MOST_LANES;
use crate::ir::{AtomicOp, MemoryId, Program, Space, StmtKind, WORD};
use crate::limits::TALLY_WORDS;
use crate::zeroing::seen_before_written;

/// Where workgroup, private and carried memory lie, in words.
pub(super) struct Scratch {
    pub(super) starts: BTreeMap<MemoryId, u64>,
    /// The bindings that a thread may keep a tally for, each with its one operation.
    pub(super) tallies: BTreeMap<MemoryId, AtomicOp>,
    /// The workgroup memory whose zeros can be seen comes first, so that one call zeroes it.
    pub(super) zeroed_words: u64,
    pub(super) words: u64,
    /// Without barriers each gang finishes before the next starts, and they share private memory.
    pub(super) per_gang: bool,
}

impl Scratch {
    /// The `common` memories are kept in Rust variables.
    pub(super) fn plan(program: &Program, per_gang: bool, common: &BTreeSet<MemoryId>) -> Self {
        let copies = if per_gang { program.invocations() } else { 1 }.next_multiple_of(MOST_LANES);
        let mut scratch = Self {
            starts: BTreeMap::new(),
            tallies: tallies(program),
            zeroed_words: 0,
            words: 0,
            per_gang,
        };
        let mut memories: Vec<MemoryId> = program.used_memories().into_iter().collect();
        let all = (0..program.memories.len() as u32).map(MemoryId);
        memories.extend(all.filter(|&id| matches!(program.memory(id).space, Space::Carried(_))));
        memories.retain(|id| !common.contains(id));
        let zeroed = seen_before_written(program);
        memories.sort_by_key(|id| !zeroed.contains(id));
        for id in memories {
            let words = u64::from(program.memory(id).size / WORD);
            scratch.starts.insert(id, scratch.words);
            scratch.words += match program.memory(id).space {
                Space::Workgroup => words.next_multiple_of(MOST_LANES.into()),
                Space::Private | Space::Carried(_) => words * u64::from(copies),
                _ if scratch.tallies.contains_key(&id) => TALLY_WORDS as u64,
                Space::Binding(..) | Space::Constant(_) => 0,
            };
            if zeroed.contains(&id) {
                scratch.zeroed_words = scratch.words;
            }
        }
        scratch
    }
}

/// The bindings that only one kind of atomic operation touches, whose order does not matter and
/// whose results are not used. Nothing in the launch can tell when those reach the buffer.
fn tallies(program: &Program) -> BTreeMap<MemoryId, AtomicOp> {
    let uses = program.body.use_counts(program.vars);
    let mut only = BTreeMap::new();
    program.body.walk(&mut |stmt| {
        let op = match stmt.kind {
            StmtKind::Atomic(old, op, ..) if uses[old.id as usize] == 0 => {
                op.identity().map(|_| op)
            }
            _ => None,
        };
        if let Some(address) = stmt.address() {
            let so_far = only.entry(address.memory).or_insert(op);
            *so_far = so_far.filter(|_| *so_far == op);
        }
    });
    only.retain(|&id, _| matches!(program.memory(id).space, Space::Binding(..)));
    let only = only.into_iter();
    only.filter_map(|(id, op)| Some((id, op?))).collect()
}
