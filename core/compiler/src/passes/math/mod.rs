//! Expands the transcendental functions into a target's own operations.
//!
//! The formulas are written over [`Arithmetic`]. This pass builds IR from them, and the interpreter
//! evaluates the CPU's directly.

pub mod cpu;
mod gpu;

use std::cell::RefCell;

use crate::ir::{Binary, Build, Builder, Convert, Op, Program, Stmt, StmtKind, Type, Unary};
use crate::ir::{Value, expand};

/// The operations on 32-bit numbers and booleans that the formulas need.
#[expect(
    missing_docs,
    reason = "each method is the IR's operation of that name"
)]
pub trait Arithmetic {
    type Value: Copy;

    fn constant(&self, value: Value) -> Self::Value;
    fn unary(&self, op: Unary, a: Self::Value) -> Self::Value;
    fn binary(&self, op: Binary, a: Self::Value, b: Self::Value) -> Self::Value;
    /// Between `i32` and `f32`.
    fn convert(&self, op: Convert, to: Type, a: Self::Value) -> Self::Value;
    fn fma(&self, a: Self::Value, b: Self::Value, c: Self::Value) -> Self::Value;
    fn select(&self, test: Self::Value, yes: Self::Value, no: Self::Value) -> Self::Value;

    /// Whether to use [`Binary::FScale`]. The results are the same.
    #[inline(always)]
    fn has_scale(&self) -> bool {
        false
    }
}

/// Short forms for the formulas.
trait Formula: Arithmetic {
    #[inline(always)]
    fn float(&self, value: f32) -> Self::Value {
        self.constant(Value::float(value))
    }

    #[inline(always)]
    fn with_float(&self, op: Binary, a: Self::Value, b: f32) -> Self::Value {
        self.binary(op, a, self.float(b))
    }

    #[inline(always)]
    fn with_int(&self, op: Binary, a: Self::Value, b: u32) -> Self::Value {
        self.binary(op, a, self.constant(Value::int(b)))
    }

    /// `a * factor + c`.
    #[inline(always)]
    fn scale_add(&self, a: Self::Value, factor: f32, c: Self::Value) -> Self::Value {
        self.fma(a, self.float(factor), c)
    }

    #[inline(always)]
    fn as_int(&self, a: Self::Value) -> Self::Value {
        self.convert(Convert::Bitcast, Type::I32, a)
    }

    #[inline(always)]
    fn as_float(&self, a: Self::Value) -> Self::Value {
        self.convert(Convert::Bitcast, Type::F32, a)
    }

    /// Horner's rule, with the constant term first.
    #[inline(always)]
    fn polynomial<const N: usize>(&self, x: Self::Value, coefficients: [f32; N]) -> Self::Value {
        let mut sum = self.float(coefficients[N - 1]);
        for at in (0..N - 1).rev() {
            sum = self.fma(sum, x, self.float(coefficients[at]));
        }
        sum
    }
}

impl<A: Arithmetic> Formula for A {}

/// Builds IR. The cell lets one operation be an argument of another.
struct Symbolic<'a>(RefCell<&'a mut Builder>, Target);

impl Arithmetic for Symbolic<'_> {
    type Value = Value;

    fn constant(&self, value: Value) -> Value {
        value
    }

    fn unary(&self, op: Unary, a: Value) -> Value {
        self.0.borrow_mut().unary(op, a)
    }

    fn binary(&self, op: Binary, a: Value, b: Value) -> Value {
        self.0.borrow_mut().binary(op, a, b)
    }

    fn convert(&self, op: Convert, to: Type, a: Value) -> Value {
        self.0.borrow_mut().convert(op, to, a)
    }

    fn fma(&self, a: Value, b: Value, c: Value) -> Value {
        self.0.borrow_mut().fma(a, b, c)
    }

    fn select(&self, test: Value, yes: Value, no: Value) -> Value {
        self.0.borrow_mut().select(test, yes, no)
    }

    fn has_scale(&self) -> bool {
        self.1 == Target::Cpu { has_scale: true }
    }
}

/// Whose operations to expand into.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    /// `inverse_sqrt` stays, since the best way differs by instruction set. Any other function that
    /// stays is a call: the sine or cosine of a huge angle.
    Cpu {
        has_scale: bool,
    },
    Gpu,
}

pub(super) fn run(program: &mut Program, target: Target) {
    let applies = |_: &Program, stmt: &Stmt| match stmt.kind {
        StmtKind::Let(_, Op::Unary(Unary::InverseSqrt, _)) => target == Target::Gpu,
        StmtKind::Let(_, Op::Unary(op, _)) => op.is_transcendental(),
        _ => false,
    };
    expand(program, applies, |b, kind| {
        let StmtKind::Let(_, Op::Unary(op, x)) = kind else {
            return b.add(kind);
        };
        let symbolic = Symbolic(RefCell::new(b), target);
        if target == Target::Gpu {
            return vec![gpu::evaluate(&symbolic, op, x)];
        }
        let result = cpu::evaluate(&symbolic, op, x);
        let Some(is_valid) = cpu::is_in_domain(&symbolic, op, x) else {
            return vec![result];
        };
        b.build_if(is_valid, &[Type::F32], |b, _, is_valid| {
            vec![if is_valid { result } else { b.unary(op, x) }]
        })
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::{assert_pass, optimised};

    #[test]
    fn for_the_cpu() {
        assert_pass!(optimised("floats[0] = cos(floats[1]);"), |it| run(
            it,
            Target::Cpu { has_scale: false }
        ));
    }

    #[test]
    fn for_a_gpu() {
        assert_pass!(optimised("floats[0] = exp(floats[1]);"), |it| run(
            it,
            Target::Gpu
        ));
    }
}
