//! Barrier splitting: turns what one invocation does into what one thread does for its workgroups.
//!
//! A phase is the code from the start, or from just after one barrier, up to whichever barrier
//! comes next. Running each phase for every invocation before the next phase is all that a barrier
//! means. So a workgroup runs its phases in order, each picking the next, with a loop round those
//! that can go back. A value that a
//! later phase needs is recomputed there if that is cheap, and is otherwise carried in memory with
//! its uniformity intact.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Gang;
use crate::analysis::{Divergence, Lanes};
use crate::ir::{Address, Binary, Block, Build, Each, Exit, Label, Memory, MemoryId, Program};
use crate::ir::{Rewriter, Rules, Scope, ScopeKind, Space, Span, Stmt, StmtKind, Type, Uniformity};
use crate::ir::{Value, Var};
use crate::passes::zeroing;

/// The most that a value may cost to recompute, where a scalar operation costs 1.
const MAX_RECOMPUTED: u32 = 24;
const VECTOR_COST: u32 = 8;

/// In place of the next phase's number, when the workgroup is done.
const DONE: u32 = u32::MAX;

/// Changes nothing, and gives `None`, if the phases have over `max_statements` together.
pub(super) fn run(program: &mut Program, gang: Gang, max_statements: usize) -> Option<()> {
    let mut source = program.clone();
    let prologue = Vec::from_iter(source.body.stmts.drain(..zeroing::prologue(program)));
    let mut phases = Cutter::phases(&mut source, max_statements)?;
    let has_barriers = phases.len() > 1;

    let mut carrier = Carrier::new(program, gang);
    let preludes = Vec::from_iter(phases.iter().map(|phase| carrier.prelude(phase)));
    for phase in &mut phases {
        phase.walk_blocks_mut(&mut |block| carrier.save_definitions(block));
    }
    source.memories = carrier.memories;
    for memory in &mut source.memories {
        memory.per_gang = has_barriers && memory.space.is_per_invocation();
    }

    // A phase may hold two copies of a loop's body. Copying it gives each its own variables.
    let mut r = Rewriter::with(&source, |b| Phases {
        next: Address::start_of(b.memory("next phase", Space::CarriedByWorkgroup, 4)),
        has_choice: false,
    });
    r.build_each(Each::Workgroup, |r, _| {
        r.stmts(&prologue);
        match has_barriers {
            true => r.state_machine(&preludes, &phases),
            false => r.phase(&[], &phases[0]),
        }
    });
    *program = r.finish();
    Some(())
}

struct Phases {
    next: Address,
    /// Whether the phase that is being written has several that can follow it.
    has_choice: bool,
}

impl Rules for Phases {
    fn leave(r: &mut Rewriter<'_, Self>, label: Label, values: &[Value]) {
        if let (Label::ROOT, [next], true) = (label, values, r.rules.has_choice) {
            r.b.store_one(&r.rules.next, *next);
        }
        r.copy_break(label, values);
    }
}

impl Rewriter<'_, Phases> {
    fn is_shared(&self, memory: MemoryId) -> bool {
        *self.b.space(memory) == Space::CarriedByWorkgroup
    }

    fn state_machine(&mut self, preludes: &[Vec<Stmt>], phases: &[Block]) {
        for memory in (0..self.b.memories.len() as u32).map(MemoryId) {
            if self.is_shared(memory) {
                self.b.push(StmtKind::Zero(Address::start_of(memory)));
            }
        }
        let successors = Vec::from_iter(phases.iter().map(successors));
        let run = |r: &mut Self, number: usize| {
            let current = r.b.load_one(&r.rules.next, Type::I32);
            let is_current = r.b.binary(Binary::Eq, current, Value::int(number as u32));
            r.build_if(is_current, &[], |r, _, is_current| {
                if is_current {
                    // Invocations that return, or that do not run, leave this as it is.
                    let default = successors[number].last().copied().unwrap_or(DONE);
                    r.b.store_one(&r.rules.next, Value::int(default));
                    r.rules.has_choice = successors[number].len() > 1;
                    r.phase(&preludes[number], &phases[number]);
                }
                Vec::new()
            });
        };
        // By phase, the last one that can go back to it.
        let mut repeats_from = vec![None; phases.len()];
        for (number, next) in successors.iter().enumerate() {
            next.range(..=number as u32)
                .for_each(|&it| repeats_from[it as usize] = Some(number));
        }
        let mut number = 0;
        while number < phases.len() {
            let Some(mut last) = repeats_from[number] else {
                run(self, number);
                number += 1;
                continue;
            };
            self.build_loop(&[], &[], |r, repeat, _| {
                while number <= last {
                    last = last.max(repeats_from[number].unwrap_or(0));
                    run(r, number);
                    number += 1;
                }
                let next = r.b.load_one(&r.rules.next, Type::I32);
                let goes_back = r.b.binary(Binary::LtU, next, Value::int(number as u32));
                r.break_unless(goes_back, repeat, &[]);
                Vec::new()
            });
        }
    }

    /// What the workgroup carries is read before any invocation can replace it.
    fn phase(&mut self, prelude: &[Stmt], phase: &Block) {
        let (shared, own): (Vec<Stmt>, Vec<Stmt>) = (prelude.iter().cloned())
            .partition(|it| it.memory().is_some_and(|id| self.is_shared(id)));
        self.stmts(&shared);
        self.build_each(
            Each::Invocation(Value::int(self.old.invocations())),
            |r, invocation| {
                r.bind(Label::ROOT, invocation);
                r.stmts(&own);
                r.inline(phase);
            },
        );
    }
}

/// The numbers of the phases that can follow one.
fn successors(phase: &Block) -> BTreeSet<u32> {
    let mut all = BTreeSet::new();
    phase.walk_blocks(&mut |block| {
        if let Exit::Break(Label::ROOT, next) = &block.exit {
            all.insert(next.first().and_then(|it| it.as_u32()).unwrap_or(DONE));
        }
    });
    all
}

/// Cuts out the phases. They are not yet valid IR: each uses variables of the others, and ends by
/// breaking to the root with the number of the next phase, or with nothing when it is done.
///
/// Barriers are numbered from 1 in source order, and so is the phase that follows each.
struct Cutter {
    /// By label, the barriers in the scope at any depth.
    barriers: Vec<u32>,
    labels: u32,
    /// The labels that the copy has broken to, of the scopes that are still being copied.
    targets: HashSet<Label>,
}

impl Cutter {
    /// Adds the labels that they need to `program`.
    fn phases(program: &mut Program, max_statements: usize) -> Option<Vec<Block>> {
        let mut cutter = Self {
            barriers: vec![0; program.labels as usize],
            labels: program.labels,
            targets: HashSet::new(),
        };
        program.body.walk_blocks(&mut |block| {
            for scope in block.stmts.iter().filter_map(Stmt::scope) {
                cutter.barriers[scope.label.0 as usize] =
                    scope.blocks().map(|it| cutter.count(&it.stmts)).sum();
            }
        });
        let (mut phases, mut size) = (Vec::new(), 0);
        for number in 0..=cutter.count(&program.body.stmts) {
            let phase = cutter.block(&program.body, 0, (number > 0).then_some(number));
            size += phase.size();
            if size > max_statements {
                return None;
            }
            phases.push(phase);
        }
        program.labels = cutter.labels;
        Some(phases)
    }

    fn count(&self, stmts: &[Stmt]) -> u32 {
        let each = stmts.iter().map(|stmt| match stmt.scope() {
            Some(scope) => self.barriers[scope.label.0 as usize],
            None => stmt.is_barrier().into(),
        });
        each.sum()
    }

    /// Copies `block` up to its first barrier, from its start or from after the barrier `resume`.
    /// `passed` barriers come before the block.
    fn block(&mut self, block: &Block, mut passed: u32, mut resume: Option<u32>) -> Block {
        let mut stmts = Vec::new();
        for stmt in &block.stmts {
            let before = passed;
            passed += self.count(std::slice::from_ref(stmt));
            if resume.is_some_and(|barrier| barrier > passed) {
                continue;
            }
            match (&stmt.kind, resume.take()) {
                (StmtKind::Barrier { .. }, Some(_)) => {}
                (StmtKind::Barrier { .. }, None) => {
                    let exit = Exit::Break(Label::ROOT, vec![Value::int(passed)]);
                    return Block { stmts, exit };
                }
                (StmtKind::Scope(scope), resume) => {
                    let kind = match resume {
                        Some(barrier) => ScopeKind::Block(self.resume(scope, before, barrier)),
                        None => self.enter(&scope.kind, before),
                    };
                    let (label, results) = (scope.label, scope.results.clone());
                    let kind = StmtKind::Scope(Scope {
                        label,
                        results,
                        kind,
                    });
                    stmts.push(Stmt {
                        kind,
                        span: stmt.span,
                    });
                    if !self.targets.remove(&label) {
                        let exit = Exit::Unreachable;
                        return Block { stmts, exit };
                    }
                }
                _ => stmts.push(stmt.clone()),
            }
        }
        if let Exit::Break(label, _) = block.exit {
            self.targets.insert(label);
        }
        let exit = block.exit.clone();
        Block { stmts, exit }
    }

    fn enter(&mut self, kind: &ScopeKind, passed: u32) -> ScopeKind {
        match kind {
            ScopeKind::Block(body) => ScopeKind::Block(self.block(body, passed, None)),
            ScopeKind::Loop(params, body) => {
                ScopeKind::Loop(params.clone(), self.block(body, passed, None))
            }
            ScopeKind::Each(each, body) => ScopeKind::Each(*each, self.block(body, passed, None)),
            ScopeKind::If(condition, then, otherwise) => ScopeKind::If(
                *condition,
                self.block(then, passed, None),
                self.block(otherwise, passed + self.count(&then.stmts), None),
            ),
        }
    }

    /// The rest of a scope. For a loop that is the rest of this iteration, and then the loop anew.
    fn resume(&mut self, scope: &Scope, passed: u32, barrier: u32) -> Block {
        let (body, passed) = match &scope.kind {
            ScopeKind::If(_, then, otherwise) => match passed + self.count(&then.stmts) {
                after_then if barrier > after_then => (otherwise, after_then),
                _ => (then, passed),
            },
            ScopeKind::Block(body) | ScopeKind::Loop(_, body) | ScopeKind::Each(_, body) => {
                (body, passed)
            }
        };
        let mut rest = self.block(body, passed, Some(barrier));
        if let Exit::Continue(next) = &rest.exit {
            let params = scope
                .params()
                .iter()
                .map(|it| it.0)
                .zip(next.iter().copied());
            let again = Scope {
                kind: ScopeKind::Loop(params.collect(), self.block(body, passed, None)),
                label: Label(self.labels),
                results: Vec::new(),
            };
            self.labels += 1;
            rest.stmts.push(unlocated(StmtKind::Scope(again)));
            rest.exit = Exit::Unreachable;
        }
        rest
    }
}

fn unlocated(kind: StmtKind) -> Stmt {
    let span = Span::UNDEFINED;
    Stmt { kind, span }
}

/// Brings values from the phase that defines them to the phases that use them.
struct Carrier<'a> {
    memories: Vec<Memory>,
    in_gang: Divergence,
    in_workgroup: Divergence,
    /// The values that depend only on ids and uniforms, with what they cost.
    recomputable: HashMap<Var, (&'a Stmt, u32)>,
    carried: HashMap<Var, MemoryId>,
}

impl<'a> Carrier<'a> {
    fn new(program: &'a Program, gang: Gang) -> Self {
        let in_gang = gang.divergence(program);
        let mut recomputable: HashMap<Var, (&Stmt, u32)> = HashMap::new();
        program.body.walk(&mut |stmt| {
            let own = match &stmt.kind {
                StmtKind::Let(var, _) if in_gang.is_varying((*var).into()) => VECTOR_COST,
                StmtKind::Let(..) => 1,
                _ if program.is_uniform_load(stmt) => 0,
                _ => return,
            };
            let operands = stmt.operands().into_iter().filter_map(Value::var);
            let inputs: Option<u32> = operands.map(|var| Some(recomputable.get(&var)?.1)).sum();
            if let Some(cost) = inputs.map(|it| it + own).filter(|&it| it <= MAX_RECOMPUTED) {
                recomputable.extend(stmt.results().iter().map(|&var| (var, (stmt, cost))));
            }
        });
        Self {
            memories: program.memories.clone(),
            in_gang,
            in_workgroup: Divergence::new(program, Lanes::workgroup(program.workgroup_size)),
            recomputable,
            carried: HashMap::new(),
        }
    }

    /// Statements that define whatever `phase` uses before defining it.
    fn prelude(&mut self, phase: &Block) -> Vec<Stmt> {
        let mut free = Vec::new();
        free_variables(phase, &mut HashSet::new(), &mut free);
        let (mut prelude, mut defined) = (Vec::new(), HashSet::new());
        free.into_iter()
            .for_each(|var| self.restore(var, &mut defined, &mut prelude));
        prelude
    }

    fn restore(&mut self, var: Var, defined: &mut HashSet<Var>, prelude: &mut Vec<Stmt>) {
        if !defined.insert(var) {
            return;
        }
        if let Some(&(stmt, _)) = self.recomputable.get(&var) {
            for operand in stmt.operands().into_iter().filter_map(Value::var) {
                self.restore(operand, defined, prelude);
            }
            defined.extend(stmt.results());
            return prelude.push(stmt.clone());
        }
        let memory = *self.carried.entry(var).or_insert_with(|| {
            let space = match self.in_workgroup.of(var.into()) {
                Uniformity::Uniform => Space::CarriedByWorkgroup,
                _ => Space::Carried(self.in_gang.of(var.into())),
            };
            let size = space.size_of(var.ty);
            self.memories
                .push(Memory::new(&Value::from(var).to_string(), space, size));
            MemoryId(self.memories.len() as u32 - 1)
        });
        prelude.push(unlocated(StmtKind::Load(
            vec![var],
            Address::start_of(memory),
        )));
    }

    /// Stores each carried value right where it is defined.
    fn save_definitions(&self, block: &mut Block) {
        let save = |var: Var| {
            let slot = Address::start_of(*self.carried.get(&var)?);
            Some(unlocated(StmtKind::Store(slot, vec![var.into()])))
        };
        for mut stmt in std::mem::take(&mut block.stmts) {
            if let StmtKind::Scope(Scope {
                kind: ScopeKind::Loop(params, body),
                ..
            }) = &mut stmt.kind
            {
                body.stmts
                    .splice(0..0, params.iter().filter_map(|param| save(param.0)));
            }
            let saves: Vec<Stmt> = stmt.results().iter().copied().filter_map(save).collect();
            block.stmts.extend(std::iter::once(stmt).chain(saves));
        }
    }
}

fn free_variables(block: &Block, seen: &mut HashSet<Var>, free: &mut Vec<Var>) {
    let note = |values: &[Value], seen: &mut HashSet<Var>, free: &mut Vec<Var>| {
        free.extend(
            values
                .iter()
                .filter_map(|value| value.var())
                .filter(|&var| seen.insert(var)),
        );
    };
    for stmt in &block.stmts {
        note(&stmt.operands(), seen, free);
        if let Some(scope) = stmt.scope() {
            seen.extend(scope.params().iter().map(|param| param.0));
            scope
                .blocks()
                .for_each(|inner| free_variables(inner, seen, free));
        }
        seen.extend(stmt.results());
    }
    note(block.exit.operands(), seen, free);
}

#[cfg(test)]
mod tests {
    use crate::passes::cpu::TEST_GANG;
    use crate::passes::testing::{assert_pass, optimised};

    #[test]
    fn a_loop_with_a_barrier_carries_its_counter_and_a_load() {
        let body = "let mine = data[lane];
            for (var i = 0u; i < n; i++) { tile[lane] = mine + i; workgroupBarrier(); }";
        assert_pass!(optimised(body), |it| super::run(it, TEST_GANG, 1000));
    }
}
