//! Which assignments to a function's variables reach the point that the walk is at.
//!
//! Copying every variable at every branch would take quadratic time. So changes go in a journal,
//! and each place where paths meet reads only the entries that it has not yet seen.

use std::collections::{BTreeMap, HashSet};

use super::graph::{Graph, Node};

/// A local variable, or the memory behind a parameter that points to function memory.
pub(super) type Variable = usize;

/// A place ahead where paths meet.
#[derive(Clone, Copy)]
pub(super) struct Join(usize);

/// A point in the journal.
#[derive(Clone, Copy)]
pub(super) struct Mark(usize);

struct OpenJoin {
    start: Mark,
    /// How much of the journal the paths so far account for.
    seen: usize,
    reached: bool,
    merged: BTreeMap<Variable, Node>,
}

pub(super) struct Variables {
    current: Vec<Node>,
    /// Each variable that changed, with the value that it had before.
    journal: Vec<(Variable, Node)>,
    joins: Vec<OpenJoin>,
}

impl Variables {
    pub fn new(initial: Vec<Node>) -> Self {
        Self {
            current: initial,
            journal: Vec::new(),
            joins: Vec::new(),
        }
    }

    pub fn get(&self, variable: Variable) -> Node {
        self.current[variable]
    }

    pub fn set(&mut self, variable: Variable, value: Node) {
        let before = std::mem::replace(&mut self.current[variable], value);
        self.journal.push((variable, before));
    }

    pub fn mark(&self) -> Mark {
        Mark(self.journal.len())
    }

    /// Restores the values at `mark`. The journal keeps one entry for each variable changed since,
    /// and open joins read those again, because restoring is a change too.
    pub fn rewind(&mut self, Mark(mark): Mark) {
        let mut restored = HashSet::new();
        for (variable, before) in self.journal.split_off(mark) {
            if restored.insert(variable) {
                self.current[variable] = before;
                self.journal.push((variable, before));
            }
        }
        for join in &mut self.joins {
            join.seen = join.seen.min(mark);
        }
    }

    pub fn open_join(&mut self) -> Join {
        self.joins.push(OpenJoin {
            start: self.mark(),
            seen: self.journal.len(),
            reached: false,
            merged: BTreeMap::new(),
        });
        Join(self.joins.len() - 1)
    }

    /// Records that the current path leads to `join`.
    pub fn arrive(&mut self, join: Join, graph: &mut Graph) {
        let join = &mut self.joins[join.0];
        for &(variable, before) in &self.journal[join.seen..] {
            // On its first change, the earlier paths had brought the value from before.
            let merged = join.merged.entry(variable);
            let merged = *merged.or_insert_with(|| graph.merge(join.reached.then_some(before)));
            graph.depend(merged, self.current[variable]);
        }
        join.seen = self.journal.len();
        join.reached = true;
    }

    /// Moves on to the innermost open join, with the values of all the paths that arrived there.
    pub fn close_join(&mut self) {
        if let Some(join) = self.joins.pop() {
            self.rewind(join.start);
            for (variable, merged) in join.merged {
                self.current[variable] = merged;
            }
        }
    }
}
