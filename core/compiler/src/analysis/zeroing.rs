//! Finds the workgroup memory whose first zeros can be seen. The rest need not be zeroed.
//!
//! A read cannot see them if a barrier comes before it on every path, and every word of the
//! variable is written on every path to that barrier. WGSL's uniformity rule makes all invocations
//! reach a barrier together, so each has then run every statement that dominates it. What such a
//! statement writes is found by running it for each invocation, as far as that depends only on
//! the invocation's own id. Whatever is not known counts as not written.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::ir::{Address, AtomicOp, Block, Exit, Input, Label, MemoryId, Op, Program, Scope};
use crate::ir::{ScopeKind, Space, Stmt, StmtKind, Value, Var, WORD};

/// The statements to run for all invocations together, before giving up on learning more.
const FUEL: usize = 1 << 20;

/// A memory and an offset in it.
type Word = (MemoryId, u32);

pub(crate) fn seen_before_written(program: &Program) -> BTreeSet<MemoryId> {
    let mut search = Search {
        program,
        with_barrier: HashSet::new(),
        with_store: HashSet::new(),
        fuel: FUEL,
        columns: HashMap::new(),
        written: HashMap::new(),
        log: Vec::new(),
        seen: BTreeSet::new(),
    };
    program.body.walk_blocks(&mut |block| {
        for scope in block.stmts.iter().filter_map(Stmt::scope) {
            search.classify(scope);
        }
    });
    if program
        .used_memories()
        .into_iter()
        .any(|id| search.is_shared(id))
    {
        search.block(&program.body, BTreeSet::new());
    }
    search.seen
}

struct Search<'a> {
    program: &'a Program,
    /// The scopes that hold a barrier, and a store to workgroup memory, at any depth.
    with_barrier: HashSet<Label>,
    with_store: HashSet<Label>,
    fuel: usize,
    /// The value in each invocation, of the variables that depend only on its id.
    columns: HashMap<Var, Vec<u64>>,
    /// The offsets written by the statements that dominate the current one, and their order.
    written: HashMap<MemoryId, HashSet<u32>>,
    log: Vec<Word>,
    seen: BTreeSet<MemoryId>,
}

impl Search<'_> {
    fn is_shared(&self, memory: MemoryId) -> bool {
        self.program.memory(memory).space == Space::Workgroup
    }

    /// The place and the number of words, if `stmt` replaces workgroup memory without reading it.
    fn store<'s>(&self, stmt: &'s Stmt) -> Option<(&'s Address, usize)> {
        match &stmt.kind {
            StmtKind::Store(to, values) | StmtKind::Atomic(_, AtomicOp::Store, to, values) => self
                .is_shared(to.memory)
                .then_some((to, values.len() * values[0].ty().width() as usize / 32)),
            _ => None,
        }
    }

    fn stores(&self, stmt: &Stmt) -> bool {
        let nested = |scope: &Scope| self.with_store.contains(&scope.label);
        self.store(stmt).is_some() || stmt.scope().is_some_and(nested)
    }

    fn waits(&self, stmt: &Stmt) -> bool {
        let nested = |scope: &Scope| self.with_barrier.contains(&scope.label);
        stmt.is_barrier() || stmt.scope().is_some_and(nested)
    }

    /// The scopes inside must have been classified already.
    fn classify(&mut self, scope: &Scope) {
        let stmts = || scope.blocks().flat_map(|block| &block.stmts);
        if stmts().any(|stmt| self.stores(stmt)) {
            self.with_store.insert(scope.label);
        }
        if stmts().any(|stmt| self.waits(stmt)) {
            self.with_barrier.insert(scope.label);
        }
    }

    /// `ready` has the memories that were written in full before a barrier that dominates `block`.
    fn block(&mut self, block: &Block, mut ready: BTreeSet<MemoryId>) {
        let mark = self.log.len();
        for stmt in &block.stmts {
            match &stmt.kind {
                StmtKind::Let(var, op) => self.define(*var, *op),
                StmtKind::Barrier { .. } => {
                    let size = |id| (self.program.memory(id).size / WORD) as usize;
                    let full = self
                        .written
                        .iter()
                        .filter(|(id, it)| it.len() == size(**id));
                    ready.extend(full.map(|(id, _)| id));
                }
                StmtKind::Scope(scope) if self.waits(stmt) => {
                    scope.blocks().for_each(|it| self.block(it, ready.clone()));
                }
                _ => {
                    self.note_read(stmt, &ready);
                    for block in stmt.blocks() {
                        block.walk(&mut |inner| self.note_read(inner, &ready));
                    }
                    if self.stores(stmt) {
                        self.note_writes(stmt);
                    }
                }
            }
        }
        for (memory, offset) in self.log.drain(mark..) {
            self.written.entry(memory).or_default().remove(&offset);
        }
    }

    fn note_read(&mut self, stmt: &Stmt, ready: &BTreeSet<MemoryId>) {
        let read = stmt.memory().filter(|_| self.store(stmt).is_none());
        self.seen
            .extend(read.filter(|id| self.is_shared(*id) && !ready.contains(id)));
    }

    fn define(&mut self, var: Var, op: Op) {
        let lanes = 0..self.program.invocations();
        let column = lanes.map(|lane| Invocation::new(self, lane).evaluate(op));
        if let Some(column) = column.collect::<Option<Vec<u64>>>() {
            self.fuel = self.fuel.saturating_sub(column.len());
            self.columns.insert(var, column);
        }
    }

    fn note_writes(&mut self, stmt: &Stmt) {
        for lane in 0..self.program.invocations() {
            let (mut invocation, mut words) = (Invocation::new(self, lane), Vec::new());
            invocation.stmt(stmt, &mut words);
            self.fuel = invocation.fuel;
            for (memory, offset) in words {
                if self.written.entry(memory).or_default().insert(offset) {
                    self.log.push((memory, offset));
                }
            }
        }
    }
}

/// Where control goes after a statement or a block.
#[derive(PartialEq)]
enum Flow {
    Next,
    Break(Label, Vec<Option<u64>>),
    Continue(Vec<Option<u64>>),
    Unknown,
}

/// Runs code for one invocation, and lists the words that it is sure to write.
struct Invocation<'a> {
    search: &'a Search<'a>,
    lane: u32,
    fuel: usize,
    values: HashMap<Var, Option<u64>>,
}

impl<'a> Invocation<'a> {
    fn new(search: &'a Search<'a>, lane: u32) -> Self {
        Self {
            search,
            lane,
            fuel: search.fuel,
            values: HashMap::new(),
        }
    }

    fn value(&self, value: Value) -> Option<u64> {
        let Value::Var(var) = value else {
            return value.bits();
        };
        let outer = || Some(self.search.columns.get(&var)?[self.lane as usize]);
        self.values.get(&var).copied().unwrap_or_else(outer)
    }

    fn evaluate(&self, op: Op) -> Option<u64> {
        let [x, y, _] = self.search.program.workgroup_size;
        match op {
            // A GPU's floats need not be the host's.
            _ if self.fuel == 0 || op.ty().is_float() => None,
            Op::Input(Input::LocalIndex) => Some(self.lane.into()),
            Op::Input(Input::LocalId(axis)) => {
                Some([self.lane % x, self.lane / x % y, self.lane / (x * y)][axis].into())
            }
            _ => op.eval(|value| self.value(value)),
        }
    }

    fn offset(&self, address: &Address) -> Option<u32> {
        address
            .indexes
            .iter()
            .try_fold(address.offset, |sum, index| {
                let at = self
                    .value(index.value)
                    .map(|at| at as u32)
                    .filter(|&at| Some(at) < index.bound)?;
                Some(sum + at * index.stride)
            })
    }

    fn stmt(&mut self, stmt: &Stmt, words: &mut Vec<Word>) -> Flow {
        match &stmt.kind {
            StmtKind::Let(var, op) => drop(self.values.insert(*var, self.evaluate(*op))),
            StmtKind::Scope(scope) => match self.scope(scope, words) {
                Flow::Break(label, values) if label == scope.label => {
                    self.values
                        .extend(scope.results.iter().copied().zip(values));
                }
                elsewhere => return elsewhere,
            },
            _ => {
                if let Some((address, count)) = self.search.store(stmt)
                    && let Some(start) = self.offset(address)
                {
                    words.extend((0..count as u32).map(|at| (address.memory, start + at * WORD)));
                }
            }
        }
        Flow::Next
    }

    fn scope(&mut self, scope: &Scope, words: &mut Vec<Word>) -> Flow {
        match &scope.kind {
            ScopeKind::Block(body) => self.block(body, words),
            ScopeKind::Each(..) => Flow::Unknown,
            ScopeKind::If(condition, then, otherwise) => match self.value(*condition) {
                Some(0) => self.block(otherwise, words),
                Some(_) => self.block(then, words),
                None => {
                    let (mut yes, mut no) = (Vec::new(), Vec::new());
                    let flows = (self.block(then, &mut yes), self.block(otherwise, &mut no));
                    let no: HashSet<Word> = no.into_iter().collect();
                    words.extend(yes.into_iter().filter(|word| no.contains(word)));
                    match flows {
                        (Flow::Break(a, values), Flow::Break(b, _)) if a == b => {
                            Flow::Break(a, vec![None; values.len()])
                        }
                        _ => Flow::Unknown,
                    }
                }
            },
            ScopeKind::Loop(params, body) => {
                let mut flow = Flow::Continue(params.iter().map(|it| self.value(it.1)).collect());
                while let Flow::Continue(values) = flow {
                    self.values.extend(params.iter().map(|it| it.0).zip(values));
                    flow = self.block(body, words);
                }
                flow
            }
        }
    }

    fn block(&mut self, block: &Block, words: &mut Vec<Word>) -> Flow {
        self.fuel = self.fuel.saturating_sub(block.stmts.len() + 1);
        if self.fuel == 0 {
            return Flow::Unknown;
        }
        for stmt in &block.stmts {
            let flow = self.stmt(stmt, words);
            if flow != Flow::Next {
                return flow;
            }
        }
        let values = block
            .exit
            .operands()
            .iter()
            .map(|&it| self.value(it))
            .collect();
        match block.exit {
            Exit::Break(label, _) => Flow::Break(label, values),
            Exit::Continue(_) => Flow::Continue(values),
            Exit::Unreachable => Flow::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::passes::testing::optimised;

    #[test]
    fn zeroing_is_skipped_only_if_it_cannot_be_seen() {
        let zeroes = |body: &str| {
            let body = body
                .replace("WAIT", "workgroupBarrier();")
                .replace("READ", "data[lane] = tile[n];");
            !super::seen_before_written(&optimised(&body)).is_empty()
        };
        for (unseen, seen) in [
            ("tile[lane] = 1; WAIT READ", "tile[lane] = 1; READ WAIT"),
            ("tile[lane] = 1; WAIT READ", "WAIT tile[lane] = 1; READ"),
            ("tile[lane] = 1; WAIT READ", "tile[lane] += 1; WAIT READ"),
            (
                "tile[63 - lane] = 1; WAIT READ",
                "tile[64 - lane] = 1; WAIT READ",
            ),
            (
                "tile[lane ^ 1] = 1; WAIT READ",
                "tile[lane ^ n] = 1; WAIT READ",
            ),
            (
                "if lane < 32 { tile[lane] = 1; tile[lane + 32] = 1; } WAIT READ",
                "if lane < 31 { tile[lane] = 1; tile[lane + 32] = 1; } WAIT READ",
            ),
            (
                "if lane < n { tile[lane] = data[lane]; } else { tile[lane] = 0; } WAIT READ",
                "if lane < n { tile[lane] = data[lane]; } WAIT READ",
            ),
            (
                "for (var i = 0u; i < n; i++) { tile[lane] = i; WAIT READ WAIT }",
                "for (var i = 0u; i < n; i++) { tile[lane] = i; WAIT } WAIT READ",
            ),
            (
                "tile[lane] = 1; if n > 0 { WAIT READ }",
                "tile[lane] = 1; if n > 0 { WAIT } READ",
            ),
            (
                "for (var i = lane; i < 4000; i += 64) { large[i] = 1; } WAIT data[0] = large[n];",
                "for (var i = lane; i < 4000; i += 64) { if i == n { break; } large[i] = 1; }
             WAIT data[0] = large[n];",
            ),
        ] {
            assert!(!zeroes(unseen), "{unseen}");
            assert!(zeroes(seen), "{seen}");
        }
        assert!(zeroes(
            "loop { tile[0] = 1; if lane > 99 { break; } } WAIT READ"
        ));
    }
}
