//! Places the probes, which report to a watcher.

use std::collections::HashSet;

use tripod_compiler::ir::{Address, Space, Span, WORD};
use tripod_compiler::ir::{AtomicOp, Convert, Op, Program, Stmt, StmtKind, SubgroupOp, Value, Var};

use super::Planner;
use crate::interpreter::{Events, Probe, Site, Step};

/// If floats are watched, the values that are used outside the expression that made them.
pub(super) fn whole_results(program: &Program, events: Events) -> HashSet<Var> {
    let mut results = HashSet::new();
    if events != Events::EffectsAndFloats {
        return results;
    }
    let mut spans = vec![None; program.vars as usize];
    program.body.walk(&mut |stmt| {
        for var in stmt.results() {
            spans[var.id as usize] = Some(stmt.span);
        }
    });
    program.body.walk_blocks(&mut |block| {
        results.extend(block.exit.operands().iter().filter_map(|value| value.var()));
        for stmt in &block.stmts {
            let is_part = |var: &Var| {
                matches!(stmt.kind, StmtKind::Let(..)) && spans[var.id as usize] == Some(stmt.span)
            };
            let operands = stmt.operands().into_iter().filter_map(Value::var);
            results.extend(operands.filter(|var| !is_part(var)));
        }
    });
    results
}

impl Planner<'_> {
    fn probe(&mut self, probe: Probe) {
        self.steps.push(Step::Probe(Box::new(probe)));
    }

    pub(super) fn probe_before(&mut self, stmt: &Stmt) {
        let (writes, atomic) = match &stmt.kind {
            _ if self.events == Events::None => return,
            StmtKind::Load(..) => (false, false),
            StmtKind::Store(address, _) if self.is_watched(address) => return,
            StmtKind::Store(..) => (true, false),
            StmtKind::Atomic(_, op, ..) => (*op != AtomicOp::Load, true),
            &StmtKind::Barrier { workgroup, storage } => {
                return self.probe(Probe::Barrier { workgroup, storage });
            }
            StmtKind::Subgroup(_, SubgroupOp::Barrier, ..) => {
                return self.probe(Probe::SubgroupBarrier);
            }
            StmtKind::Scope(scope) if scope.is_loop() => {
                return self.probe(Probe::EnterLoop(self.loop_depth(), stmt.span));
            }
            _ => return,
        };
        let place = stmt.address().zip(stmt.accessed_type());
        for ((address, ty), word) in place.into_iter().cycle().zip(0..stmt.accessed_count()) {
            let access = self.access(address, ty, word);
            let (memory, span) = (access.memory, stmt.span);
            self.probe(Probe::Access(
                Site {
                    memory,
                    writes,
                    atomic,
                    span,
                },
                access,
            ));
        }
    }

    pub(super) fn is_watched(&self, address: &Address) -> bool {
        matches!(self.program.memory(address.memory).space, Space::Watched(_))
    }

    /// These take the place of the store.
    pub(super) fn probe_watched(&mut self, span: Span, address: &Address, values: &[Value]) {
        let site = Site {
            memory: address.memory.0 as usize,
            writes: true,
            atomic: false,
            span,
        };
        for (&value, word) in values.iter().zip((address.offset / WORD) as usize..) {
            let register = self.register(value);
            self.probe(Probe::Watched(site, word, register));
        }
    }

    pub(super) fn probe_after(&mut self, stmt: &Stmt) {
        // A bitcast is how a kernel asks for an infinity on purpose.
        if let StmtKind::Let(var, op) = stmt.kind
            && self.events == Events::EffectsAndFloats
            && var.ty.is_float()
            && !matches!(op, Op::Convert(Convert::Bitcast, ..))
        {
            let floats = op.operands().filter(|value| value.ty().is_float());
            let probe = Probe::Float {
                span: stmt.span,
                operands: floats.map(|value| (value.ty(), self.pair(value))).collect(),
                result: (var.ty, self.pair(var.into())),
                is_last: self.whole_results.contains(&var),
            };
            self.probe(probe);
        }
    }

    /// At the end of a loop's body.
    pub(super) fn probe_repeat(&mut self) {
        if self.events != Events::None {
            self.probe(Probe::RepeatLoop(self.loop_depth() - 1));
        }
    }
}
