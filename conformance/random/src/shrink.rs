//! Makes a failing kernel smaller, one removed or replaced node at a time.

use crate::Sample;
use crate::choices::{Node, Role};
use crate::generator::Generator;

/// How far below a node its replacement may be. Deeper ones are reached in several steps.
const MAX_REPLACEMENT_DEPTH: usize = 3;

impl Sample {
    /// A kernel that `fails`, as this one does, and that no single edit makes smaller.
    pub fn shrink(mut self, mut fails: impl FnMut(&Self) -> bool) -> Self {
        loop {
            let (before, mut at) = (self.size(), 0);
            while at < self.nodes.len() {
                match self.smaller_at(at, &mut fails) {
                    Some(smaller) => self = smaller,
                    None => at += 1,
                }
            }
            if self.size() == before {
                return self;
            }
        }
    }

    fn size(&self) -> (usize, u32) {
        (self.wgsl.len(), self.invocations)
    }

    fn smaller_at(&self, at: usize, fails: &mut impl FnMut(&Self) -> bool) -> Option<Self> {
        let node = self.nodes[at];
        let descendants = self.nodes[at + 1..]
            .iter()
            .take_while(|it| it.depth > node.depth);
        let can_replace = |it: &&Node| {
            it.role == node.role
                && it.role != Role::Other
                && it.depth <= node.depth + MAX_REPLACEMENT_DEPTH
        };
        let replacements = descendants.filter(can_replace).copied().map(Some);
        let mut candidates = std::iter::once(None).chain(replacements).map(|edit| {
            let mut edits = self.edits.clone();
            edits.insert(node.seed, edit);
            Generator::sample(self.seed, self.allowed, edits)
        });
        candidates.find(|candidate| candidate.size() < self.size() && fails(candidate))
    }
}
