//! The extra steps through which `cpu:check` watches a plan.

use std::collections::HashSet;

use fearless_simd::Simd;
use tripod_compiler::ir::{self, AtomicOp, Op, Span, Stmt, StmtKind, Type, Unary, Value, Var};

use super::machine::Machine;
use super::plan::Planner;
use super::{ACTIVE, Access, Home, Register, Step};
use crate::check::{Checker, Settings, Site};

pub(super) enum Probe {
    Access(Site, Access),
    Barrier {
        workgroup: bool,
        storage: bool,
    },
    SubgroupBarrier,
    /// Each has the number of loops round the loop.
    EnterLoop(usize, Span),
    Round(usize),
    /// A float operation, and whether its result is that of a whole expression.
    Float {
        span: Span,
        result: Register,
        operands: Vec<Register>,
        is_last: bool,
    },
}

/// What the planner needs to place probes.
pub(super) struct Probing {
    /// With `Settings::finite`, the values that are used outside the expression that made them.
    results: Option<HashSet<Var>>,
}

impl Probing {
    pub(super) fn new(program: &ir::Program, settings: Settings) -> Self {
        let mut spans = vec![None; program.vars as usize];
        program.body.walk(&mut |stmt| {
            stmt.results()
                .iter()
                .for_each(|var| spans[var.id as usize] = Some(stmt.span));
        });
        let mut results = HashSet::new();
        program.body.walk_blocks(&mut |block| {
            results.extend(block.exit.operands().iter().filter_map(|value| value.var()));
            for stmt in &block.stmts {
                let is_part = |var: &Var| {
                    matches!(stmt.kind, StmtKind::Let(..))
                        && spans[var.id as usize] == Some(stmt.span)
                };
                let operands = stmt.operands().into_iter().filter_map(Value::var);
                results.extend(operands.filter(|var| !is_part(var)));
            }
        });
        Self {
            results: settings.finite.then_some(results),
        }
    }
}

impl Planner<'_> {
    fn probe(&mut self, probe: Probe) {
        self.steps.push(Step::Probe(Box::new(probe)));
    }

    pub(super) fn probe_before(&mut self, stmt: &Stmt) {
        let (writes, atomic, words) = match &stmt.kind {
            _ if self.probing.is_none() => return,
            StmtKind::Load(vars, _) => (false, false, vars.len()),
            StmtKind::Store(_, values) => (true, false, values.len()),
            StmtKind::Atomic(_, op, ..) => (*op != AtomicOp::Load, true, 1),
            &StmtKind::Barrier { workgroup, storage } => {
                return self.probe(Probe::Barrier { workgroup, storage });
            }
            StmtKind::Subgroup(_, ir::SubgroupOp::Barrier, _) => {
                return self.probe(Probe::SubgroupBarrier);
            }
            StmtKind::Scope(scope) if scope.is_loop() => {
                return self.probe(Probe::EnterLoop(self.loop_depth(), stmt.span));
            }
            _ => return,
        };
        for (address, word) in stmt.address().into_iter().cycle().zip(0..words) {
            let access = self.access(address, word);
            self.probe(Probe::Access(
                Site {
                    memory: access.memory,
                    writes,
                    atomic,
                    span: stmt.span,
                },
                access,
            ));
        }
    }

    pub(super) fn probe_after(&mut self, stmt: &Stmt) {
        let Some(Probing {
            results: Some(results),
        }) = &self.probing
        else {
            return;
        };
        // A bitcast is how a kernel asks for an infinity on purpose.
        if let StmtKind::Let(var @ Var { ty: Type::F32, .. }, op) = stmt.kind
            && !matches!(op, Op::Unary(Unary::FromBits, _))
        {
            let is_last = results.contains(&var);
            let floats = op.operands().filter(|value| value.ty() == Type::F32);
            let operands = floats.map(|value| self.register(value)).collect();
            let result = self.register(var.into());
            self.probe(Probe::Float {
                span: stmt.span,
                result,
                operands,
                is_last,
            });
        }
    }

    /// At the end of a loop's body.
    pub(super) fn probe_round(&mut self) {
        if self.probing.is_some() {
            self.probe(Probe::Round(self.loop_depth() - 1));
        }
    }
}

impl<S: Simd> Machine<'_, S> {
    fn active(&self) -> impl Iterator<Item = usize> {
        self.vectors
            .get(ACTIVE)
            .iter()
            .enumerate()
            .filter(|(_, on)| **on != 0)
            .map(|(lane, _)| lane)
    }

    pub(super) fn probe(&self, probe: &Probe, checker: &mut Checker<'_>) {
        match *probe {
            Probe::Access(site, ref access) => {
                self.active()
                    .for_each(|lane| self.probe_access(site, access, lane, checker));
            }
            Probe::Barrier { workgroup, storage } => checker.barrier(workgroup, storage),
            Probe::SubgroupBarrier => checker.subgroup_barrier(self.active()),
            Probe::EnterLoop(depth, span) => checker.enter_loop(depth, span),
            Probe::Round(depth) => checker.round(depth, || self.active().next().unwrap_or(0)),
            Probe::Float {
                span,
                result,
                ref operands,
                is_last,
            } => {
                let float =
                    |register, lane: usize| f32::from_bits(self.vectors.get(register)[lane]);
                for lane in self
                    .active()
                    .filter(|&lane| !float(result, lane).is_finite())
                {
                    let value = float(result, lane);
                    let explains = |operand: f32| {
                        operand.is_nan() || (operand.is_infinite() && !value.is_nan())
                    };
                    let is_new = !operands
                        .iter()
                        .any(|&operand| explains(float(operand, lane)));
                    checker.non_finite(span, lane, value, is_new, is_last);
                }
                if is_last {
                    checker.end_expression();
                }
            }
        }
    }

    fn probe_access(&self, site: Site, access: &Access, lane: usize, checker: &mut Checker<'_>) {
        if checker.finding.is_some() {
            return;
        }
        let mut word = access.word as usize;
        for &(home, stride, bound) in &access.indexes {
            let index = match home {
                Home::Slot(slot) => self.slots[slot],
                Home::Register(register) => self.vectors.get(register)[lane],
            };
            let bound = bound.unwrap_or(self.memories[access.memory].1);
            if index >= bound {
                return checker.out_of_range(site, lane, index, bound);
            }
            word += index as usize * stride as usize;
        }
        let bytes = if access.half { 2 } else { 4 };
        checker.access(site, lane, word * bytes..(word + 1) * bytes);
    }
}
