//! Finds the *quiet* branches, which decide only an invocation's own values, and what each decides.

use std::collections::{HashMap, HashSet};

use crate::ir::{Address, Block, Exit, Label, MemoryId, Program, Scope, ScopeKind, Space};
use crate::ir::{Stmt, StmtKind, Value, WORD};

/// Counts the statements and exits in source order. A branch decides nothing that comes before it.
pub(crate) type Position = usize;

/// The `if`s whose paths meet again before any effect.
#[derive(Default)]
pub(crate) struct Quiet {
    /// For each, the scope at whose end they do, and the first position that can run after its test.
    pub(crate) branches: HashMap<Label, (Label, Position)>,
    /// By such a scope, unless it is the whole program.
    pub(crate) meetings: HashMap<Label, Meeting>,
}

/// What can show, after a scope, which way the quiet branches that meet there went.
#[derive(Clone, Default)]
pub(crate) struct Meeting {
    /// For each result, a position after which it is the same on every path.
    pub(crate) results: Vec<Position>,
    /// The private stores whose places are known before the scope, and so on every path.
    pub(crate) stores: Vec<Store>,
    /// The private memories that it also stores to at places that it works out itself.
    pub(crate) scattered: HashSet<MemoryId>,
}

#[derive(Clone)]
pub(crate) struct Store {
    pub(crate) position: Position,
    pub(crate) address: Address,
    pub(crate) words: u32,
}

/// `program` must be legalised.
pub(crate) fn without_effects(program: &Program) -> Quiet {
    let mut walk = Walk {
        program,
        position: 0,
        last_effect: 0,
        defined: vec![0; program.vars as usize],
        declared: HashMap::new(),
        stores: Vec::new(),
        enclosing: vec![Target::new(Label::ROOT)],
        found: Quiet::default(),
    };
    let open = walk.block(&program.body);
    let quiet = open.into_iter().filter(|it| walk.last_effect < it.from);
    (walk.found.branches).extend(quiet.map(|it| (it.label, (Label::ROOT, it.from))));
    walk.found
}

/// An `if` whose paths have not met yet.
struct Open {
    label: Label,
    from: Position,
}

/// A scope, and the breaks to it so far.
struct Target {
    label: Label,
    last_break: Position,
    /// What the last break passed, each with the position after which all have passed that.
    results: Vec<(Value, Position)>,
}

impl Target {
    fn new(label: Label) -> Self {
        Self {
            label,
            last_break: 0,
            results: Vec::new(),
        }
    }
}

struct Walk<'a> {
    program: &'a Program,
    position: Position,
    last_effect: Position,
    /// By variable.
    defined: Vec<Position>,
    /// A private memory's first store declares it.
    declared: HashMap<MemoryId, Position>,
    stores: Vec<Store>,
    enclosing: Vec<Target>,
    found: Quiet,
}

impl Walk<'_> {
    fn defined(&self, value: Value) -> Position {
        value.var().map_or(0, |it| self.defined[it.id as usize])
    }

    fn block(&mut self, block: &Block) -> Vec<Open> {
        let mut open = Vec::new();
        for stmt in &block.stmts {
            self.position += 1;
            match &stmt.kind {
                StmtKind::Let(..) | StmtKind::Load(..) => {}
                StmtKind::Store(address, _) | StmtKind::Zero(address) => self.store(stmt, address),
                StmtKind::Scope(scope) => open.extend(self.scope(scope)),
                _ => self.last_effect = self.position,
            }
            for var in stmt.results() {
                self.defined[var.id as usize] = self.position;
            }
        }
        self.position += 1;
        if let Exit::Break(label, values) = &block.exit {
            self.leave(*label, values);
        }
        open
    }

    fn store(&mut self, stmt: &Stmt, address: &Address) {
        let (memory, position) = (self.program.memory(address.memory), self.position);
        match memory.space {
            Space::Private => {
                self.declared.entry(address.memory).or_insert(position);
                let words = match stmt.kind {
                    StmtKind::Zero(_) => memory.size / WORD,
                    _ => stmt.accessed_count() as u32,
                };
                self.stores.push(Store {
                    position,
                    address: address.clone(),
                    words,
                });
            }
            // A directive only looks on.
            Space::Watched(_) => {}
            _ => self.last_effect = position,
        }
    }

    fn leave(&mut self, label: Label, values: &[Value]) {
        let Some(at) = self.enclosing.iter().rposition(|it| it.label == label) else {
            return;
        };
        let target = &self.enclosing[at];
        let settled = |(result, &value)| match target.results.get(result) {
            Some(&(earlier, since)) if earlier == value => (value, since),
            _ => (value, target.last_break.max(self.defined(value))),
        };
        self.enclosing[at] = Target {
            label,
            last_break: self.position,
            results: values.iter().enumerate().map(settled).collect(),
        };
    }

    fn scope(&mut self, scope: &Scope) -> Vec<Open> {
        let (label, from) = (scope.label, self.position);
        for (param, _) in scope.params() {
            self.defined[param.id as usize] = from;
        }
        self.enclosing.push(Target::new(label));
        let mut open = Vec::from_iter(scope.blocks().flat_map(|it| self.block(it)));
        let results = self.enclosing.pop().map_or(Vec::new(), |it| it.results);
        match scope.kind {
            ScopeKind::If(..) => open.push(Open { label, from }),
            ScopeKind::Loop(..) => open.iter_mut().for_each(|it| it.from = from),
            _ => {}
        }
        let escapes = self.enclosing.iter().map(|it| it.last_break);
        let last_escape = escapes.max().unwrap_or(0);
        open.retain(|it| self.last_effect < it.from);
        let met = Vec::from_iter(open.extract_if(.., |it| last_escape < it.from));
        if let Some(first) = met.iter().map(|it| it.from).min() {
            let meeting = self.meeting(from, first, &results);
            self.found.meetings.insert(label, meeting);
        }
        (self.found.branches).extend(met.iter().map(|it| (it.label, (label, it.from))));
        open
    }

    /// For the scope that has just ended, which is at `start` and has no quiet branch before `first`.
    fn meeting(&self, start: Position, first: Position, results: &[(Value, Position)]) -> Meeting {
        let mut meeting = Meeting {
            results: results.iter().map(|it| it.1).collect(),
            ..Meeting::default()
        };
        let inside = &self.stores[self.stores.partition_point(|it| it.position < first)..];
        let outlives = |it: &&Store| self.declared[&it.address.memory] < start;
        for store in inside.iter().filter(outlives) {
            let mut indexes = store.address.indexes.iter();
            match indexes.all(|it| self.defined(it.value) < start) {
                true => meeting.stores.push(store.clone()),
                false => _ = meeting.scattered.insert(store.address.memory),
            }
        }
        meeting
    }
}
