//! Lays out a thread's scratch space.

use std::collections::BTreeMap;

use super::Gang;
use crate::ir::{MemoryId, Program, Space, WORD};
use crate::limits::{MAX_GANG, PRIVATISED_WORDS, REGISTER_LANES};

/// Before and after the memories, for the idle lanes of a contiguous access to hang over.
const MARGIN: u64 = MAX_GANG as u64;

/// Where workgroup, private and carried memory and the copies of privatised bindings lie.
#[derive(Debug)]
pub struct Scratch {
    /// The word at which each starts. It is a multiple of the widest register.
    pub starts: BTreeMap<MemoryId, u64>,
    /// The size of it all.
    pub words: u64,
}

impl Scratch {
    pub(super) fn plan(program: &Program, gang: Gang) -> Self {
        let (mut starts, mut end) = (BTreeMap::new(), MARGIN);
        for id in program.used_memories() {
            let memory = program.memory(id);
            let words = u64::from(memory.size / WORD);
            let words = match memory.space {
                Space::Workgroup => words,
                Space::Binding(..) if memory.privatised.is_some() => PRIVATISED_WORDS as u64,
                Space::Binding(..) | Space::Constant(_) => continue,
                _ if memory.per_gang => words * u64::from(gang.lanes_for(program)),
                _ => words * u64::from(gang.size),
            };
            starts.insert(id, end);
            end += words.next_multiple_of(REGISTER_LANES.into());
        }
        let words = end + MARGIN;
        Self { starts, words }
    }
}
