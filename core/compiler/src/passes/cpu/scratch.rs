//! Lays out a thread's scratch space.

use std::collections::BTreeMap;

use crate::ir::{MemoryId, Program, Space, WORD};
use crate::limits::{MAX_LANES, PRIVATISED_WORDS};

/// Where workgroup, private and carried memory and the copies of privatised bindings lie.
#[derive(Debug, Default)]
pub struct Scratch {
    /// The word at which each starts. It is a multiple of the widest vector.
    pub starts: BTreeMap<MemoryId, u64>,
    /// The size of it all.
    pub words: u64,
}

impl Scratch {
    pub(super) fn plan(program: &Program) -> Self {
        let mut scratch = Self::default();
        for id in program.used_memories() {
            let memory = program.memory(id);
            let words = u64::from(memory.size / WORD);
            let invocations = if memory.per_gang {
                program.invocations()
            } else {
                1
            };
            let words = match memory.space {
                Space::Workgroup => words.next_multiple_of(MAX_LANES.into()),
                Space::Binding(..) if memory.privatised.is_some() => PRIVATISED_WORDS as u64,
                Space::Binding(..) | Space::Constant(_) => continue,
                _ => words * u64::from(invocations.next_multiple_of(MAX_LANES)),
            };
            scratch.starts.insert(id, scratch.words);
            scratch.words += words;
        }
        scratch
    }
}
