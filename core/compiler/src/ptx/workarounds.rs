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

use super::{Writer, emit, operand};
use crate::ir::{Binary, Op, Program, StmtKind, Type, Value, Var};

pub(super) struct Workarounds {
    /// The operation behind each integer. A load from read-only memory has `None`, and whatever
    /// else comes from memory or through control flow is absent.
    origins: HashMap<Var, Option<Op>>,
}

impl Workarounds {
    pub(super) fn new(program: &Program) -> Self {
        let mut origins = HashMap::new();
        program.body.walk(&mut |stmt| match &stmt.kind {
            StmtKind::Let(var, op) if var.ty == Type::I32 => drop(origins.insert(*var, Some(*op))),
            StmtKind::Load(vars, at) if program.memory(at.memory).space.is_read_only() => {
                origins.extend(vars.iter().map(|&var| (var, None)));
            }
            _ => {}
        });
        Self { origins }
    }

    /// Whether the compiler could find that `value` is a result of `op`, once it has unrolled loops,
    /// decided conditions and forwarded stores.
    fn may_come_from(&self, op: Binary, value: Value) -> bool {
        value.var().is_some_and(|var| match self.origins.get(&var) {
            Some(Some(Op::Binary(inner, ..))) => *inner == op,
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

impl Writer<'_> {
    /// The operands of a binary instruction, in a form that is compiled correctly.
    pub(super) fn safe_operands(&mut self, op: Binary, a: Value, b: Value) -> [String; 2] {
        let [hide_a, hide_b] = self.workarounds.must_hide(op, a, b);
        [(a, hide_a), (b, hide_b)].map(|(value, hide)| match hide {
            true => self.hidden(value),
            false => operand(value),
        })
    }

    /// The same for a value that will be combined with another lane's.
    pub(super) fn safe_register(&mut self, op: Binary, value: Value) -> String {
        match self.workarounds.must_hide(op, value, Value::int(0)) {
            [true, _] if value.var().is_some() => self.hidden(value),
            _ => self.register(value),
        }
    }

    fn hidden(&mut self, value: Value) -> String {
        // A kernel with no buffer has no effect to get wrong.
        let Some(at) = self.parameters.zero() else {
            return operand(value);
        };
        let register = self.temporary(Type::I32);
        emit!(self, "ld.param.b32 {register}, [arguments+{at}]");
        emit!(self, "xor.b32 {register}, {register}, {}", operand(value));
        register
    }
}
