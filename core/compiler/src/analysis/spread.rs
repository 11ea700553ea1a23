//! Guesses whether the lanes' values lie close together, as those of `i / 4`, `last - i` and
//! `u32(f32(i) * scale)` do. An access tests the guess, so a wrong one costs only that test.

use super::Divergence;
use super::loops::counters;
use crate::ir::{Binary, Op, Program, StmtKind, Uniformity, Value};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spread {
    Near,
    /// The lanes' numbers times something, which a division may undo.
    Scaled,
    Any,
}

/// By variable.
pub(crate) struct Spreads(Vec<Spread>);

impl Spreads {
    pub(crate) fn new(program: &Program, divergence: &Divergence) -> Self {
        let mut spreads = Self(vec![Spread::Any; program.vars as usize]);
        program.body.walk(&mut |stmt| {
            // These parameters move all the lanes alike.
            if let Some(scope) = stmt.scope() {
                let counted = Vec::from_iter(counters(scope).iter().map(|it| it.at));
                for (at, &(param, first)) in scope.params().iter().enumerate() {
                    if counted.contains(&at) || !divergence.is_varying(param.into()) {
                        spreads.0[param.id as usize] = spreads.of(first);
                    }
                }
            }
            for var in stmt.results() {
                spreads.0[var.id as usize] = match (divergence.of((*var).into()), &stmt.kind) {
                    (Uniformity::Uniform | Uniformity::Linear(1 | u32::MAX), _) => Spread::Near,
                    (_, StmtKind::Let(_, op)) => spreads.after(*op),
                    _ => Spread::Any,
                };
            }
        });
        spreads
    }

    pub(crate) fn is_near(&self, value: Value) -> bool {
        self.of(value) == Spread::Near
    }

    fn of(&self, value: Value) -> Spread {
        value
            .var()
            .map_or(Spread::Near, |it| self.0[it.id as usize])
    }

    fn after(&self, op: Op) -> Spread {
        let widest = op.operands().map(|it| self.of(it)).max();
        match (op, widest.unwrap_or(Spread::Near)) {
            (_, Spread::Any) => Spread::Any,
            (Op::Binary(Binary::Mul | Binary::Shl, ..), _) => Spread::Scaled,
            (Op::Binary(Binary::DivS | Binary::DivU | Binary::ShrS | Binary::ShrU, ..), _) => {
                Spread::Near
            }
            (_, spread) => spread,
        }
    }
}
