//! Keeps NVIDIA's compiler from optimisations that it gets wrong.
//!
//! ptxas 13.0, and the JITs of drivers 575 to 590, have two such faults on sm_90 and later:
//!
//! - They fuse nested integer `min` or `max` into one `VIMNMX3`, and lose a negation of an operand,
//!   even one that they derived themselves. `max(abs(-9), 2)` gives 2. The outer one may also be a
//!   comparison and a `select`, or an `if`.
//! - They derive wrong bits for the square of an integer whose low bits they know.
//!
//! The cure is to hide where an operand came from, by `xor` with a zero that is known only at run
//! time. It is applied for every target, since the driver compiles old PTX for new GPUs.

use std::collections::HashMap;

use crate::ir::{Binary, Convert, Input, Op, Program, Rewriter, Rules, Stmt, StmtKind, SubgroupOp};
use crate::ir::{Value, Var};

pub(super) fn run(program: &mut Program) {
    let mut origins = HashMap::new();
    program.body.walk(&mut |stmt| match &stmt.kind {
        StmtKind::Let(var, op) if var.ty.is_integer() => drop(origins.insert(*var, Some(*op))),
        StmtKind::Load(vars, at) if program.memory(at.memory).space.is_read_only() => {
            origins.extend(vars.iter().map(|&var| (var, None)));
        }
        _ => {}
    });
    *program = Rewriter::new(program, Workarounds { origins }).run();
}

struct Workarounds {
    /// The operation behind each integer. A load from read-only memory has `None`, and whatever
    /// else comes from memory or through control flow is absent.
    origins: HashMap<Var, Option<Op>>,
}

impl Workarounds {
    /// Whether the compiler could find that `value` is a result of `op`, once it has unrolled loops,
    /// decided conditions, forwarded stores and dropped conversions.
    fn may_come_from(&self, op: Binary, value: Value) -> bool {
        value.var().is_some_and(|var| match self.origins.get(&var) {
            Some(Some(Op::Binary(inner, ..))) => *inner == op,
            Some(Some(Op::Convert(_, _, from))) if from.ty().is_integer() => true,
            Some(Some(Op::Select(..))) | None => true,
            Some(_) => false,
        })
    }

    /// The operator and the right operand behind `value`, if it comes straight from one.
    fn origin(&self, value: Value) -> Option<(Binary, Value)> {
        match self.origins.get(&value.var()?)? {
            Some(Op::Binary(op, _, right)) => Some((*op, *right)),
            _ => None,
        }
    }

    fn must_hide(&self, op: Binary, a: Value, b: Value) -> [bool; 2] {
        use Binary::{LeS, LeU, LtS, LtU, MaxS, MaxU, MinS, MinU, Mul, Sub};
        // An inner one can reach a comparison through a loop, so its negation is hidden as well.
        let negates = |it| matches!(self.origin(it), Some((Sub, right)) if right.var().is_some());
        let is_extreme = |it| matches!(self.origin(it), Some((MinS | MinU | MaxS | MaxU, _)));
        match op {
            MinS | MinU | MaxS | MaxU => [a, b].map(|it| self.may_come_from(op, it) || negates(it)),
            LtS | LtU | LeS | LeU => [a, b].map(is_extreme),
            Mul => [a == b, false],
            _ => [false; 2],
        }
    }
}

impl Rules for Workarounds {
    fn stmt(r: &mut Rewriter<'_, Self>, stmt: &Stmt) {
        let result = match stmt.kind {
            StmtKind::Let(_, Op::Binary(op, a, b)) => {
                let [hide_a, hide_b] = r.rules.must_hide(op, a, b);
                let (a, b) = (r.operand(a, hide_a), r.operand(b, hide_b));
                r.b.binary(op, a, b)
            }
            // The operand will be combined with another lane's.
            StmtKind::Subgroup(_, reduce @ SubgroupOp::Reduce(op), ref values, mask) => {
                let value = r.operand(
                    values[0],
                    r.rules.must_hide(op, values[0], Value::int(0))[0],
                );
                r.b.subgroup(reduce, &[value], mask.map(|it| r.value(it)))
            }
            _ => return r.copy(stmt),
        };
        r.define(stmt.results(), &[result]);
    }
}

impl Rewriter<'_, Workarounds> {
    fn operand(&mut self, old: Value, hide: bool) -> Value {
        let value = self.value(old);
        if !hide || value.var().is_none() {
            return value;
        }
        let zero = self.b.input(Input::OpaqueZero);
        let zero = self.b.convert(Convert::ExtendS, value.ty(), zero);
        self.b.binary(Binary::Xor, value, zero)
    }
}

#[cfg(test)]
mod tests {
    use crate::passes::testing::{assert_pass, optimised};

    #[test]
    fn nested_extremes_and_squares_are_hidden() {
        let body = "data[0] = u32(max(abs(i32(n)), 2)) + lane * lane;";
        assert_pass!(optimised(body), super::run);
    }
}
