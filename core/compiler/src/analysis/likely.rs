//! Guesses which varying indexes are usually the same in every lane, or consecutive.
//!
//! `i / width`, `i % width` and `min(i, last)` are, except in the few gangs that cross an edge. An
//! access tests the guess before it relies on it, so a wrong one costs only that test.

use super::Divergence;
use crate::ir::{Binary, Op, Program, StmtKind, Type, Value, Var};

/// The step from lane to lane of each value that has one, or is likely to.
pub(crate) struct Steps(Vec<Option<u32>>);

impl Steps {
    pub(crate) fn new(program: &Program, divergence: &Divergence, lanes: u32) -> Self {
        let exact = |id| divergence.of(Var { id, ty: Type::I32 }.into()).step();
        let mut steps = Self((0..program.vars).map(exact).collect());
        program.body.walk(&mut |stmt| {
            if let StmtKind::Let(var, op) = stmt.kind
                && steps.of(var.into()).is_none()
            {
                steps.0[var.id as usize] = step(op, lanes, |it| steps.of(it));
            }
        });
        steps
    }

    pub(crate) fn of(&self, value: Value) -> Option<u32> {
        value.var().map_or(Some(0), |it| self.0[it.id as usize])
    }
}

fn step(op: Op, lanes: u32, known: impl Fn(Value) -> Option<u32>) -> Option<u32> {
    use Binary::*;
    let (op, a, b) = match op {
        Op::Input(_) => return None,
        _ if op.operands().all(|value| known(value) == Some(0)) => return Some(0),
        Op::Select(_, yes, no) => return Some(known(yes)?.max(known(no)?)),
        Op::Binary(op, a, b) if op.commutes() && known(a) == Some(0) && b.var().is_some() => {
            (op, b, a)
        }
        Op::Binary(op, a, b) => (op, a, b),
        _ => return None,
    };
    if a.ty() != Type::I32 {
        return None;
    }
    let lane_bits = b.as_u32().map(|bits| bits % lanes);
    let is_at_least = |least: u32| b.as_u32().is_none_or(|bits| bits >= least);
    match (op, known(a)?, known(b)?) {
        (Add | Sub, a, b) => Some(op.eval32(a, b)),
        (Mul | Shl, a, _) => Some(op.eval32(a, b.as_u32()?)),
        (MinS | MinU | MaxS | MaxU, a, 0) => Some(a),
        (DivS | DivU, 1, 0) if is_at_least(lanes) => Some(0),
        (RemS | RemU, 1, 0) if is_at_least(lanes) => Some(1),
        (ShrS | ShrU, 1, 0) if is_at_least(lanes.ilog2()) => Some(0),
        (And, 1, 0) if lane_bits == Some(0) => Some(0),
        (And, 1, 0) if lane_bits.is_none_or(|bits| bits == lanes - 1) => Some(1),
        (Or | Xor, 1, 0) if lane_bits.is_none_or(|bits| bits == 0) => Some(1),
        _ => None,
    }
}
