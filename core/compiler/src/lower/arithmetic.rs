//! Operators and conversions, with WGSL's rules for their edge cases spelt out.

use std::sync::Arc;

use naga::{BinaryOperator as Wgsl, ScalarKind, UnaryOperator};

use crate::ir::{Binary, Builder, Convert, Type, Unary, Value};

/// A scalar, vector or matrix.
pub(super) struct Typed {
    pub(super) scalars: Arc<[Value]>,
    pub(super) kind: ScalarKind,
    /// The length of a column, if it is a matrix.
    pub(super) rows: Option<usize>,
}

/// Applies `f` component by component, repeating any operand that is a scalar.
pub(super) fn broadcast<const N: usize>(
    operands: [&[Value]; N],
    mut f: impl FnMut([Value; N]) -> Value,
) -> Vec<Value> {
    let length = operands
        .iter()
        .map(|operand| operand.len())
        .max()
        .unwrap_or(0);
    (0..length)
        .map(|at| f(operands.map(|operand| operand[at % operand.len()])))
        .collect()
}

/// Picks the float, signed or unsigned form of an operation.
pub(super) fn by_kind(kind: ScalarKind, [float, signed, unsigned]: [Binary; 3]) -> Binary {
    match kind {
        ScalarKind::Float => float,
        ScalarKind::Sint => signed,
        _ => unsigned,
    }
}

impl Builder {
    pub(super) fn wgsl_unary(&mut self, op: UnaryOperator, kind: ScalarKind, a: Value) -> Value {
        match (op, kind) {
            (UnaryOperator::Negate, ScalarKind::Float) => self.unary(Unary::FNeg, a),
            (UnaryOperator::Negate, _) => self.negate(a),
            (_, ScalarKind::Bool) => self.unary(Unary::Not, a),
            _ => self.binary(Binary::Xor, a, a.ty().int(-1)),
        }
    }

    pub(super) fn negate(&mut self, integer: Value) -> Value {
        self.binary(Binary::Sub, integer.ty().int(0), integer)
    }

    /// Shifts by `count`, which has any width, modulo the width of `x`.
    pub(super) fn shift(&mut self, op: Binary, x: Value, count: Value) -> Value {
        let count = self.resize(count, x.ty(), Convert::ExtendU);
        let count = self.binary(Binary::And, count, x.ty().int((x.ty().width() - 1).into()));
        self.binary(op, x, count)
    }

    pub(super) fn wgsl_binary(&mut self, op: Wgsl, left: &Typed, right: &Typed) -> Vec<Value> {
        let (a, b) = (&left.scalars[..], &right.scalars[..]);
        let is_matrix_product = op == Wgsl::Multiply
            && left.rows.or(right.rows).is_some()
            && a.len() > 1
            && b.len() > 1;
        if (is_matrix_product || op == Wgsl::Modulo) && a[0].ty() == Type::F16 {
            let [left, right] = [left, right].map(|it| self.widen_halves(it));
            let wide = self.wgsl_binary(op, &left, &right);
            return self.round_to_halves(wide);
        }
        if !is_matrix_product {
            return broadcast([a, b], |[a, b]| self.scalar_binary(op, left.kind, a, b));
        }
        // A vector is a row on the left, and a column on the right.
        let rows = left.rows.unwrap_or(1);
        let mut product = Vec::new();
        for column in b.chunks(a.len() / rows) {
            for row in 0..rows {
                let row: Vec<Value> = a[row..].iter().step_by(rows).copied().collect();
                product.push(self.dot(ScalarKind::Float, &row, column));
            }
        }
        product
    }

    pub(super) fn dot(&mut self, kind: ScalarKind, a: &[Value], b: &[Value]) -> Value {
        let first = self.scalar_binary(Wgsl::Multiply, kind, a[0], b[0]);
        a.iter().zip(b).skip(1).fold(first, |sum, (&a, &b)| {
            let product = self.scalar_binary(Wgsl::Multiply, kind, a, b);
            self.scalar_binary(Wgsl::Add, kind, sum, product)
        })
    }

    fn scalar_binary(&mut self, op: Wgsl, kind: ScalarKind, a: Value, b: Value) -> Value {
        use Binary::*;
        let pick = |forms| by_kind(kind, forms);
        let (op, a, b) = match (op, kind) {
            (Wgsl::Add, _) => (pick([FAdd, Add, Add]), a, b),
            (Wgsl::Subtract, _) => (pick([FSub, Sub, Sub]), a, b),
            (Wgsl::Multiply, _) => (pick([FMul, Mul, Mul]), a, b),
            (Wgsl::Divide, ScalarKind::Sint) => {
                let minus_one = self.binary(Eq, b, b.ty().int(-1));
                let negated = self.negate(a);
                (
                    DivS,
                    self.select(minus_one, negated, a),
                    self.divisor(kind, b),
                )
            }
            (Wgsl::Divide, _) => (pick([FDiv, DivS, DivU]), a, self.divisor(kind, b)),
            (Wgsl::Modulo, ScalarKind::Float) => {
                let quotient = self.binary(FDiv, a, b);
                let whole = self.unary(Unary::Trunc, quotient);
                (FSub, a, self.binary(FMul, b, whole))
            }
            (Wgsl::Modulo, _) => (pick([RemU, RemS, RemU]), a, self.divisor(kind, b)),
            (Wgsl::Equal, ScalarKind::Bool) => (Xor, a, self.unary(Unary::Not, b)),
            (Wgsl::NotEqual, ScalarKind::Bool) | (Wgsl::ExclusiveOr, _) => (Xor, a, b),
            (Wgsl::Equal, _) => (pick([FEq, Eq, Eq]), a, b),
            (Wgsl::NotEqual, _) => (pick([FNe, Ne, Ne]), a, b),
            (Wgsl::Less, _) => (pick([FLt, LtS, LtU]), a, b),
            (Wgsl::LessEqual, _) => (pick([FLe, LeS, LeU]), a, b),
            (Wgsl::Greater, _) => (pick([FLt, LtS, LtU]), b, a),
            (Wgsl::GreaterEqual, _) => (pick([FLe, LeS, LeU]), b, a),
            (Wgsl::And | Wgsl::LogicalAnd, _) => (And, a, b),
            (Wgsl::InclusiveOr | Wgsl::LogicalOr, _) => (Or, a, b),
            (Wgsl::ShiftLeft, _) => return self.shift(Shl, a, b),
            (Wgsl::ShiftRight, _) => return self.shift(pick([ShrU, ShrS, ShrU]), a, b),
        };
        self.binary(op, a, b)
    }

    /// `x / 0` and `MIN / -1` are `x`, and their remainders are 0: just as when dividing by 1. Every
    /// -1 is replaced, and the dividend negated, so that a uniform divisor stays uniform.
    fn divisor(&mut self, kind: ScalarKind, b: Value) -> Value {
        let one = b.ty().int(1);
        match kind {
            ScalarKind::Float => b,
            ScalarKind::Sint => {
                let next = self.binary(Binary::Add, b, one);
                let is_zero_or_minus_one = self.binary(Binary::LeU, next, one);
                self.select(is_zero_or_minus_one, one, b)
            }
            _ => self.binary(Binary::MaxU, b, one),
        }
    }
}
