//! The source of every decision: a tree of nodes, each with its own stream of numbers.

use std::collections::BTreeMap;

/// Maps a node's seed to the descendant that takes its place, or `None` to leave it out.
pub(crate) type Edits = BTreeMap<u64, Option<Node>>;

/// A part of a kernel that shrinking can remove or replace.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub(crate) seed: u64,
    pub(crate) role: Role,
    /// How much may be generated inside it.
    pub(crate) size: u32,
    pub(crate) depth: usize,
}

/// A node can stand in for another with the same role.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Statement,
    Block,
    Expression,
    Other,
}

pub(crate) struct Choices {
    state: u64,
    enclosing: Vec<u64>,
    pub(crate) edits: Edits,
    /// Every node so far, each before its descendants.
    pub(crate) nodes: Vec<Node>,
}

/// SplitMix64's finaliser.
fn mix(z: u64) -> u64 {
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

impl Choices {
    pub(crate) fn new(seed: u64, edits: Edits) -> Self {
        Self {
            state: mix(seed),
            enclosing: Vec::new(),
            edits,
            nodes: Vec::new(),
        }
    }

    /// Starts a node and gives its size, unless it is left out. Either way its parent draws once.
    pub(crate) fn enter(&mut self, role: Role, size: u32) -> Option<u32> {
        let depth = self.enclosing.len();
        let mut node = Node {
            seed: self.next(),
            role,
            size,
            depth,
        };
        while let Some(&edit) = self.edits.get(&node.seed) {
            node = Node { depth, ..edit? };
        }
        self.nodes.push(node);
        self.enclosing
            .push(std::mem::replace(&mut self.state, node.seed));
        Some(node.size)
    }

    pub(crate) fn leave(&mut self) {
        self.state = self.enclosing.pop().expect("a node was entered");
    }

    /// Draws from here on by `key` alone, whatever was drawn before.
    pub(crate) fn branch_off(&mut self, key: u64) {
        self.state = key;
    }

    pub(crate) fn next(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        mix(self.state)
    }

    pub(crate) fn below(&mut self, bound: u32) -> u32 {
        (self.next() % u64::from(bound)) as u32
    }

    pub(crate) fn percent(&mut self, chance: u32) -> bool {
        self.below(100) < chance
    }

    pub(crate) fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len() as u32) as usize]
    }

    /// Picks by weight and key, so that taking away another option does not change the choice.
    pub(crate) fn pick_stably<T>(
        &mut self,
        options: impl Iterator<Item = (u32, u64, T)>,
    ) -> Option<T> {
        let salt = self.next();
        let best_ticket = |&(weight, key, _): &(u32, u64, T)| {
            (0..u64::from(weight))
                .map(|ticket| mix(mix(salt ^ key) ^ ticket))
                .max()
        };
        options
            .filter(|option| option.0 > 0)
            .max_by_key(best_ticket)
            .map(|option| option.2)
    }

    /// A number of `bits` bits that is often small, or at an edge of some operation.
    pub(crate) fn number(&mut self, bits: u32) -> u64 {
        let number = match self.below(10) {
            0..4 => self.below(9).into(),
            4 => self.below(70).into(),
            5 => u64::from(self.below(4)).wrapping_neg(),
            6 => (1 << (bits - 1)) + u64::from(self.below(4)) - 2,
            7 => (1 << self.below(bits)) - u64::from(self.below(2)),
            _ => self.next(),
        };
        number & (u64::MAX >> (64 - bits))
    }

    /// `len` words of memory that holds such numbers.
    pub(crate) fn memory(&mut self, len: u32, bits: u32) -> Vec<u32> {
        let mut bytes = Vec::new();
        while bytes.len() < len as usize * 4 {
            bytes.extend(&self.number(bits).to_le_bytes()[..bits as usize / 8]);
        }
        let words = bytes.as_chunks().0.iter().copied();
        words.map(u32::from_le_bytes).collect()
    }
}
