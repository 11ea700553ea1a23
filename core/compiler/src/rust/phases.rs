//! Splits a program at its barriers.
//!
//! A phase is the code from the start, or from just after one barrier, up to whichever barrier
//! comes next. Running each phase for every gang before the next phase is all that a barrier means.
//! A phase ends by breaking to the root with the number of the phase to run next, or with nothing
//! when the invocation is done. A value that a later phase needs is recomputed there if that is
//! cheap, and is otherwise carried in memory with its shape intact.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::BindingKind::Uniform;
use crate::analysis::{Analysis, Lanes, Shape};
use crate::ir::{Address, Block, Exit, Label, Memory, MemoryId, Program, Scope, ScopeKind};
use crate::ir::{Space, Stmt, StmtKind, Value, Var, WORD};
use crate::limits::NATIVE_STATEMENTS;

/// The most that a value may cost to recompute, where a scalar operation costs 1.
const MOST_RECOMPUTED: u32 = 24;
const VECTOR_COST: u32 = 8;

/// The phases, and the carried memories whose value is common to the whole workgroup, or `None` if
/// the phases are too large. Adds their memories and labels to `program`.
pub(super) fn split(
    program: &mut Program,
    lanes: Lanes,
) -> Option<(Vec<Block>, BTreeSet<MemoryId>)> {
    let body = program.body.clone();
    let mut barriers = Vec::new();
    body.walk(&mut |stmt| {
        barriers.extend(matches!(stmt.kind, StmtKind::Barrier { .. }).then_some(stmt))
    });

    let mut cutter = Cutter {
        barriers: &barriers,
        labels: program.labels,
        targets: HashSet::new(),
    };
    let (mut phases, mut size) = (Vec::new(), 0);
    for resume_after in std::iter::once(None).chain(barriers.iter().copied().map(Some)) {
        let phase = cutter.block(&body, resume_after);
        size += phase.size();
        if size > NATIVE_STATEMENTS {
            return None;
        }
        phases.push(phase);
    }
    program.labels = cutter.labels;

    let whole = Analysis::new(program, &body, Lanes::workgroup(program.workgroup_size));
    let mut carrier = Carrier::new(program, &body, lanes);
    let preludes: Vec<Vec<Stmt>> = phases.iter().map(|phase| carrier.prelude(phase)).collect();
    for (phase, prelude) in phases.iter_mut().zip(preludes) {
        phase.walk_blocks_mut(&mut |block| carrier.save_definitions(block));
        phase.stmts.splice(0..0, prelude);
    }
    let carried = carrier.carried.into_iter();
    let common = carried.filter(|&(var, _)| whole.shape(var.into()) == Shape::Uniform);
    Some((phases, common.map(|(_, memory)| memory).collect()))
}

struct Cutter<'a> {
    barriers: &'a [&'a Stmt],
    labels: u32,
    /// The labels that the copy has broken to, of the scopes that are still being copied.
    targets: HashSet<Label>,
}

fn contains(stmt: &Stmt, barrier: &Stmt) -> bool {
    let mut inside = stmt
        .scope()
        .into_iter()
        .flat_map(Scope::blocks)
        .flat_map(|it| &it.stmts);
    std::ptr::eq(stmt, barrier) || inside.any(|inner| contains(inner, barrier))
}

impl Cutter<'_> {
    /// Copies `block` up to its first barrier, from its start or from after `resume_after`.
    fn block(&mut self, block: &Block, mut resume_after: Option<&Stmt>) -> Block {
        let mut stmts = Vec::new();
        for stmt in &block.stmts {
            if resume_after.is_some_and(|barrier| !contains(stmt, barrier)) {
                continue;
            }
            match (&stmt.kind, resume_after.take()) {
                (StmtKind::Barrier { .. }, Some(_)) => {}
                (StmtKind::Barrier { .. }, None) => {
                    let earlier = self
                        .barriers
                        .iter()
                        .take_while(|it| !std::ptr::eq(**it, stmt));
                    let next = Value::int(earlier.count() as u32 + 1);
                    return Block {
                        stmts,
                        exit: Exit::Break(Label::ROOT, vec![next]),
                    };
                }
                (StmtKind::Scope(scope), resume_after) => {
                    let kind = match resume_after {
                        Some(barrier) => ScopeKind::Block(self.resume(scope, barrier, stmt.span)),
                        None => self.enter(&scope.kind),
                    };
                    let copy = Scope {
                        label: scope.label,
                        results: scope.results.clone(),
                        kind,
                    };
                    stmts.push(Stmt {
                        kind: StmtKind::Scope(copy),
                        span: stmt.span,
                    });
                    if !self.targets.remove(&scope.label) {
                        return Block {
                            stmts,
                            exit: Exit::Unreachable,
                        };
                    }
                }
                _ => stmts.push(stmt.clone()),
            }
        }
        if let Exit::Break(label, _) = block.exit {
            self.targets.insert(label);
        }
        Block {
            stmts,
            exit: block.exit.clone(),
        }
    }

    fn enter(&mut self, kind: &ScopeKind) -> ScopeKind {
        match kind {
            ScopeKind::Block(body) => ScopeKind::Block(self.block(body, None)),
            ScopeKind::Loop(params, body) => {
                ScopeKind::Loop(params.clone(), self.block(body, None))
            }
            ScopeKind::If(condition, then, otherwise) => ScopeKind::If(
                *condition,
                self.block(then, None),
                self.block(otherwise, None),
            ),
        }
    }

    /// The rest of a scope. For a loop that is the rest of this round, and then the loop anew.
    fn resume(&mut self, scope: &Scope, barrier: &Stmt, span: naga::Span) -> Block {
        let holds = |block: &&Block| block.stmts.iter().any(|stmt| contains(stmt, barrier));
        let Some(body) = scope.blocks().find(holds) else {
            return Block {
                stmts: Vec::new(),
                exit: Exit::Unreachable,
            };
        };
        let mut rest = self.block(body, Some(barrier));
        if let Exit::Continue(next) = &rest.exit {
            let params = scope
                .params()
                .iter()
                .map(|param| param.0)
                .zip(next.iter().copied());
            let kind = ScopeKind::Loop(params.collect(), self.block(body, None));
            let again = Scope {
                label: Label(self.labels),
                results: Vec::new(),
                kind,
            };
            self.labels += 1;
            rest.stmts.push(Stmt {
                kind: StmtKind::Scope(again),
                span,
            });
            rest.exit = Exit::Unreachable;
        }
        rest
    }
}

/// Brings values from the phase that defines them to the phases that use them.
struct Carrier<'a> {
    program: &'a mut Program,
    analysis: Analysis,
    /// The values that depend only on ids and uniforms, with what they cost.
    recomputable: HashMap<Var, (&'a Stmt, u32)>,
    carried: HashMap<Var, MemoryId>,
}

impl<'a> Carrier<'a> {
    fn new(program: &'a mut Program, body: &'a Block, lanes: Lanes) -> Self {
        let analysis = Analysis::new(program, body, lanes);
        let mut recomputable: HashMap<Var, (&Stmt, u32)> = HashMap::new();
        body.walk(&mut |stmt| {
            let own = match &stmt.kind {
                StmtKind::Let(var, _) if analysis.shape((*var).into()) == Shape::Varying => {
                    VECTOR_COST
                }
                StmtKind::Let(..) => 1,
                StmtKind::Load(
                    _,
                    Address {
                        memory, indexes, ..
                    },
                ) if indexes.is_empty()
                    && matches!(program.memory(*memory).space, Space::Binding(_, Uniform)) =>
                {
                    0
                }
                _ => return,
            };
            let operands = stmt.operands().into_iter().filter_map(Value::var);
            let inputs: Option<u32> = operands.map(|var| Some(recomputable.get(&var)?.1)).sum();
            if let Some(cost) = inputs
                .map(|it| it + own)
                .filter(|&cost| cost <= MOST_RECOMPUTED)
            {
                recomputable.extend(stmt.results().iter().map(|&var| (var, (stmt, cost))));
            }
        });
        Self {
            program,
            analysis,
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
            let (name, space) = (
                format!("v{}", var.id),
                Space::Carried(self.analysis.shape(var.into())),
            );
            self.program.memories.push(Memory {
                name,
                space,
                size: WORD,
                runtime_array: None,
            });
            MemoryId(self.program.memories.len() as u32 - 1)
        });
        let kind = StmtKind::Load(vec![var], Address::start_of(memory));
        prelude.push(Stmt {
            kind,
            span: naga::Span::UNDEFINED,
        });
    }

    /// Stores each carried value right where it is defined. No mask is needed: if a barrier is
    /// reached, every lane ran the definitions that lead to it.
    fn save_definitions(&self, block: &mut Block) {
        let save = |var: Var| {
            let kind = StmtKind::Store(
                Address::start_of(*self.carried.get(&var)?),
                vec![var.into()],
            );
            Some(Stmt {
                kind,
                span: naga::Span::UNDEFINED,
            })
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
