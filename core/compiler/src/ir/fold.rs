//! Constant folding, and algebra that changes no result.

use super::{Binary, Builder, Convert, Op, Type, Unary, Value};

/// Decides a comparison, `min` or `max` with the least or the greatest integer. These must not reach
/// ptxas 13.0, which gets `x >= 0u` and `max(x, 0u)` wrong.
fn fold_extreme(op: Binary, a: Value, b: Value) -> Option<Value> {
    use Binary::*;
    let [least, greatest] = match op {
        MinU | MaxU | LtU | LeU => [MaxU, MinU],
        MinS | MaxS | LtS | LeS => [MaxS, MinS],
        _ => return None,
    }
    .map(|op| Value::Const(a.ty(), op.identity(a.ty())));
    let (ascending, descending) = (a == least || b == greatest, a == greatest || b == least);
    match op {
        MinU | MinS if ascending => Some(a),
        MinU | MinS if descending => Some(b),
        MaxU | MaxS if ascending => Some(b),
        MaxU | MaxS if descending => Some(a),
        LeU | LeS if ascending => Some(Value::bool(true)),
        LtU | LtS if descending => Some(Value::bool(false)),
        _ => None,
    }
}

/// Whether `x` is a power of two that is a normal number, as is its reciprocal.
fn has_exact_reciprocal(ty: Type, x: f64) -> bool {
    let min_normal = match ty {
        Type::F16 => 2f64.powi(-14),
        Type::F32 => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    };
    x.to_bits() << 12 == 0 && x.abs() >= min_normal && x.recip().abs() >= min_normal
}

impl Builder {
    /// A cheaper way to the result of `op`, whose constant comes second if it commutes.
    pub(super) fn fold(&mut self, op: Op) -> Option<Value> {
        if let Some(bits) = op.eval(Value::bits) {
            return Some(Value::Const(op.ty(), bits));
        }
        if let Op::Binary(op, a, b) = op
            && let Some(result) = fold_extreme(op, a, b)
        {
            return Some(result);
        }
        match op {
            Op::Unary(op, a) => self.fold_unary(op, a),
            Op::Binary(op, a, b @ Value::Const(_, bits)) => self.fold_with_constant(op, a, b, bits),
            Op::Binary(Binary::Or, low, high) if low.ty() == Type::I32 => {
                self.fold_halves(low, high)
            }
            Op::Convert(op, to, a) => self.fold_convert(op, to, a),
            Op::Select(condition, yes, no) => self.fold_select(condition, yes, no),
            _ => None,
        }
    }

    fn fold_unary(&mut self, op: Unary, a: Value) -> Option<Value> {
        use Binary::*;
        use Unary::{FNeg, Not};
        match (op, self.definition(a)?) {
            (Not, Op::Unary(Not, x)) | (FNeg, Op::Unary(FNeg, x)) => Some(x),
            (Not, Op::Binary(comparison, x, y)) => {
                let opposites = [(Eq, Ne), (LtS, LeS), (LtU, LeU), (FEq, FNe)];
                let &(p, q) = opposites
                    .iter()
                    .find(|&&(p, q)| comparison == p || comparison == q)?;
                Some(self.binary(if comparison == p { q } else { p }, y, x))
            }
            _ => None,
        }
    }

    /// Undoes a conversion that lost nothing.
    fn fold_convert(&self, op: Convert, to: Type, a: Value) -> Option<Value> {
        use Convert::{Bitcast, ExtendS, ExtendU, FloatToFloat, Truncate};
        let Op::Convert(inner, _, x) = self.definition(a)? else {
            return None;
        };
        let is_inverse = match (inner, op) {
            (Bitcast, Bitcast) | (ExtendS | ExtendU, Truncate) => true,
            (FloatToFloat, FloatToFloat) => x.ty().width() < a.ty().width(),
            _ => false,
        };
        (is_inverse && x.ty() == to).then_some(x)
    }

    /// A word that was split into halves and is joined again, as when a vector of `f16` is copied.
    fn fold_halves(&self, low: Value, high: Value) -> Option<Value> {
        let shifted = |op, value| match self.definition(value)? {
            Op::Binary(found, x, by) if found == op && by == Value::int(16) => Some(x),
            _ => None,
        };
        let converted = |op, value| match self.definition(value)? {
            Op::Convert(found, _, x) if found == op => Some(x),
            _ => None,
        };
        let low_half_of = |value| converted(Convert::Truncate, converted(Convert::ExtendU, value)?);
        let word = shifted(Binary::ShrU, low_half_of(shifted(Binary::Shl, high)?)?)?;
        (low_half_of(low)? == word).then_some(word)
    }

    fn fold_with_constant(&mut self, op: Binary, a: Value, b: Value, bits: u64) -> Option<Value> {
        use Binary::*;
        let ty = a.ty();
        let (all_ones, float) = (ty.all_ones(), ty.decode(bits));
        Some(match op {
            Add | Sub | Or | Xor | Shl | ShrS | ShrU if bits == 0 => a,
            Mul | DivS | DivU if bits == 1 => a,
            Mul | And if bits == 0 => b,
            And if bits == all_ones => a,
            Or if bits == all_ones => b,
            FMul if float == 1.0 => a,
            Sub => self.binary(Add, a, ty.int(bits.wrapping_neg() as i64)),
            DivU if bits.is_power_of_two() => self.binary(ShrU, a, ty.int(bits.ilog2().into())),
            RemU if bits.is_power_of_two() => self.binary(And, a, Value::Const(ty, bits - 1)),
            FDiv if has_exact_reciprocal(ty, float) => {
                self.binary(FMul, a, ty.float(float.recip()))
            }
            Add | Mul | And => match self.definition(a)? {
                Op::Binary(inner, x, Value::Const(_, first)) if inner == op => {
                    self.binary(op, x, Value::Const(ty, op.eval(ty, first, bits)))
                }
                _ => return None,
            },
            _ => return None,
        })
    }

    fn fold_select(&mut self, condition: Value, yes: Value, no: Value) -> Option<Value> {
        if let Some(Op::Unary(Unary::Not, inverse)) = self.definition(condition) {
            return Some(self.select(inverse, no, yes));
        }
        Some(match (condition.bits(), yes.bits(), no.bits()) {
            (Some(0), ..) => no,
            (Some(_), ..) => yes,
            _ if yes == no => yes,
            _ if yes.ty() != Type::Bool => return None,
            (_, Some(1), _) => self.binary(Binary::Or, condition, no),
            (_, _, Some(0)) => self.binary(Binary::And, condition, yes),
            (_, Some(_), _) => {
                let inverse = self.unary(Unary::Not, condition);
                self.binary(Binary::And, inverse, no)
            }
            (_, _, Some(_)) => {
                let inverse = self.unary(Unary::Not, condition);
                self.binary(Binary::Or, inverse, yes)
            }
            _ => {
                let inverse = self.unary(Unary::Not, condition);
                let yes = self.binary(Binary::And, condition, yes);
                let no = self.binary(Binary::And, inverse, no);
                self.binary(Binary::Or, yes, no)
            }
        })
    }
}
