//! A rough model of the cycles that one invocation takes, for choosing among gangs.

use super::{Gang, Registers};
use crate::analysis::loops::trip_count;
use crate::analysis::{Divergence, likely::Steps};
use crate::ir::{
    Address, Binary, Block, Op, Program, Scope, ScopeKind, Stmt, StmtKind, Unary, Uniformity, WORD,
};

const SCALAR: f64 = 0.3;
const VECTOR: f64 = 0.5;
/// For each lane. A row costs about as much as a word.
const GATHER: f64 = 1.25;
/// A gang in one register waits for its own results. In two, each hides the other's latency.
const LATENCY: f64 = 1.5;
/// For each register of a value that is live when all the registers are taken.
const SPILL: f64 = 0.5;
const GUESSED_ITERATIONS: f64 = 16.0;
/// How much longer a divergent loop takes each time that the gang doubles.
const WAITING: f64 = 1.12;

pub(super) struct Estimate {
    pub(super) cycles: f64,
    /// Whether the lanes can leave some loop apart.
    pub(super) has_divergent_loop: bool,
}

struct Model<'a> {
    program: &'a Program,
    divergence: Divergence,
    steps: Steps,
    lanes: f64,
    parts: f64,
    registers: f64,
    has_divergent_loop: bool,
}

pub(super) fn estimate(program: &Program, gang: Gang, registers: Registers) -> Estimate {
    let divergence = gang.divergence(program);
    let mut model = Model {
        program,
        steps: Steps::new(program, &divergence, gang.size),
        divergence,
        lanes: gang.size.into(),
        parts: gang.size.div_ceil(registers.lanes).into(),
        registers: registers.count.into(),
        has_divergent_loop: false,
    };
    let gangs = program.invocations().div_ceil(gang.size);
    Estimate {
        cycles: model.block(&program.body) * f64::from(gangs) / f64::from(program.invocations()),
        has_divergent_loop: model.has_divergent_loop,
    }
}

/// In simple operations.
fn size(op: Op) -> f64 {
    match op {
        Op::Unary(op, _) if op.is_transcendental() => 20.0,
        Op::Unary(Unary::Sqrt | Unary::InverseSqrt, _) | Op::Binary(Binary::FDiv, ..) => 5.0,
        _ if !op.is_cheap() => 8.0,
        _ if op.has_width(64) => 2.0,
        _ => 1.0,
    }
}

impl Model<'_> {
    fn block(&mut self, block: &Block) -> f64 {
        block.stmts.iter().map(|stmt| self.stmt(stmt)).sum()
    }

    fn vector(&self) -> f64 {
        VECTOR * self.parts.max(LATENCY)
    }

    fn stmt(&mut self, stmt: &Stmt) -> f64 {
        match (&stmt.kind, stmt.address()) {
            (StmtKind::Let(var, op), _) if self.divergence.is_varying((*var).into()) => {
                size(*op) * self.vector()
            }
            // Uniform floats are computed in a vector.
            (StmtKind::Let(var, op), _) if var.ty.is_float() => size(*op) * VECTOR,
            (StmtKind::Let(_, op), _) => size(*op) * SCALAR,
            (StmtKind::Scope(scope), _) => self.scope(scope),
            (StmtKind::Atomic(..), _) => 2.0 * self.lanes,
            (_, Some(address)) => self.access(address, stmt.accessed_count() as f64),
            _ => self.parts,
        }
    }

    fn access(&self, address: &Address, words: f64) -> f64 {
        let is_own = self
            .program
            .memory(address.memory)
            .space
            .is_per_invocation();
        let mut steps = address
            .indexes
            .iter()
            .map(|it| self.steps.of(it.value)?.checked_mul(it.stride / WORD));
        match steps.try_fold(0, |sum: u32, step| sum.checked_add(step?)) {
            Some(0) if !is_own => words * VECTOR + SCALAR,
            Some(0) => words * self.vector(),
            Some(spacing @ ..=4) if !is_own => f64::from(spacing) * self.vector() + 2.0 * SCALAR,
            _ => {
                let waiting = (LATENCY / self.parts).max(1.0);
                GATHER * self.lanes * waiting * if is_own { words } else { 1.0 }
            }
        }
    }

    fn scope(&mut self, scope: &Scope) -> f64 {
        let mut cycles = SCALAR + scope.blocks().map(|it| self.block(it)).sum::<f64>();
        let is_divergent = self.divergence.is_divergent(scope.label);
        if is_divergent {
            cycles += (2 + scope.results.len()) as f64 * self.vector();
        }
        let ScopeKind::Loop(params, _) = &scope.kind else {
            return cycles;
        };
        // As many values again are taken to be live beside the parameters.
        let varying = params
            .iter()
            .filter(|it| self.divergence.of(it.0.into()) == Uniformity::Varying);
        cycles +=
            SPILL * 2.0 * (2.0 * varying.count() as f64 * self.parts - self.registers).max(0.0);
        self.has_divergent_loop |= is_divergent;
        let waiting = if is_divergent {
            WAITING.powf(self.lanes.log2())
        } else {
            1.0
        };
        let iterations =
            trip_count(scope, 0).map_or(GUESSED_ITERATIONS, |it| it.iterations.max(1).into());
        (cycles * waiting * iterations).min(f32::MAX.into())
    }
}
