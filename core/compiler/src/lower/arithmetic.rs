//! Operators and conversions, with WGSL's rules for their edge cases spelt out.

use std::sync::Arc;

use naga::{BinaryOperator as Wgsl, ScalarKind, UnaryOperator};

use crate::ir::{Binary, Builder, Type, Unary, Value};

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
            (UnaryOperator::Negate, _) => self.binary(Binary::Sub, Value::int(0), a),
            (_, ScalarKind::Bool) => self.unary(Unary::Not, a),
            _ => self.binary(Binary::Xor, a, Value::int(u32::MAX)),
        }
    }

    pub(super) fn wgsl_binary(&mut self, op: Wgsl, left: &Typed, right: &Typed) -> Vec<Value> {
        let (a, b) = (&left.scalars[..], &right.scalars[..]);
        let is_matrix_product = op == Wgsl::Multiply
            && left.rows.or(right.rows).is_some()
            && a.len() > 1
            && b.len() > 1;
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
                let minus_one = self.binary(Eq, b, Value::int(u32::MAX));
                let negated = self.binary(Sub, Value::int(0), a);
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
            (Wgsl::ShiftLeft, _) => (Shl, a, self.binary(And, b, Value::int(31))),
            (Wgsl::ShiftRight, _) => (
                pick([ShrU, ShrS, ShrU]),
                a,
                self.binary(And, b, Value::int(31)),
            ),
        };
        self.binary(op, a, b)
    }

    /// `x / 0` and `MIN / -1` are `x`, and their remainders are 0: just as when dividing by 1. Every
    /// -1 is replaced, and the dividend negated, so that a uniform divisor stays uniform.
    fn divisor(&mut self, kind: ScalarKind, b: Value) -> Value {
        let one = Value::int(1);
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

    /// The number of type `to` that has the bits of `a`.
    pub(super) fn reinterpret(&mut self, a: Value, to: Type) -> Value {
        match (a.ty(), to) {
            (Type::I32, Type::F32) => self.unary(Unary::FromBits, a),
            (Type::F32, Type::I32) => self.unary(Unary::ToBits, a),
            _ => a,
        }
    }

    pub(super) fn convert(&mut self, a: Value, from: ScalarKind, to: ScalarKind) -> Value {
        use ScalarKind::{Bool, Float, Sint, Uint};
        // A float saturates at the last float that the integer can hold. NaN gives the lowest.
        let mut saturate = |op, low: f32, high: f32| {
            let raised = self.binary(Binary::FMax, a, Value::float(low));
            let clamped = self.binary(Binary::FMin, raised, Value::float(high));
            self.unary(op, clamped)
        };
        match (from, to) {
            (Float, Sint) => saturate(Unary::FloatToSigned, -2_147_483_648.0, 2_147_483_520.0),
            (Float, Uint) => saturate(Unary::FloatToUnsigned, 0.0, 4_294_967_040.0),
            (Float, Bool) => self.binary(Binary::FNe, a, Value::Const(Type::F32, 0)),
            (Sint, Float) => self.unary(Unary::SignedToFloat, a),
            (Uint, Float) => self.unary(Unary::UnsignedToFloat, a),
            (Sint | Uint, Bool) => self.binary(Binary::Ne, a, Value::int(0)),
            (Bool, Float) => self.select(a, Value::float(1.0), Value::float(0.0)),
            (Bool, Sint | Uint) => self.select(a, Value::int(1), Value::int(0)),
            _ => a,
        }
    }
}
