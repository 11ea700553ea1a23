//! Constant folding, and algebra that changes no result.

use super::{Binary, Builder, Op, Type, Unary, Value};

impl Op {
    /// The result's bits, if `known` has those of every operand.
    pub fn eval(self, known: impl Fn(Value) -> Option<u32>) -> Option<u32> {
        Some(match self {
            Self::Input(_) => return None,
            Self::Unary(op, a) => op.eval(known(a)?),
            Self::Binary(op, a, b) => op.eval(known(a)?, known(b)?),
            Self::Fma(a, b, c) => {
                let [a, b, c] = [known(a)?, known(b)?, known(c)?].map(f32::from_bits);
                a.mul_add(b, c).to_bits()
            }
            Self::Select(condition, yes, no) => {
                known(if known(condition)? != 0 { yes } else { no })?
            }
        })
    }
}

/// Decides a comparison, `min` or `max` with the least or the greatest integer. These must not reach
/// ptxas 13.0, which gets `x >= 0u` and `max(x, 0u)` wrong.
fn fold_extreme(op: Binary, a: Value, b: Value) -> Option<Value> {
    use Binary::*;
    let [least, greatest] = match op {
        MinU | MaxU | LtU | LeU => [0, u32::MAX],
        MinS | MaxS | LtS | LeS => [i32::MIN as u32, i32::MAX as u32],
        _ => return None,
    }
    .map(Value::int);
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
            Op::Select(condition, yes, no) => self.fold_select(condition, yes, no),
            _ => None,
        }
    }

    fn fold_unary(&mut self, op: Unary, a: Value) -> Option<Value> {
        use Binary::*;
        use Unary::{FNeg, FromBits, FromHalf, Not, ToBits, ToHalf};
        match (op, self.definition(a)?) {
            (Not, Op::Unary(Not, x))
            | (FNeg, Op::Unary(FNeg, x))
            | (ToBits, Op::Unary(FromBits, x))
            | (FromBits, Op::Unary(ToBits, x)) => Some(x),
            (ToHalf, Op::Unary(FromHalf, x)) => Some(self.binary(And, x, Value::int(0xffff))),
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

    fn fold_with_constant(&mut self, op: Binary, a: Value, b: Value, bits: u32) -> Option<Value> {
        use Binary::*;
        let all_ones = if a.ty() == Type::Bool { 1 } else { u32::MAX };
        let float = f32::from_bits(bits);
        Some(match op {
            Add | Sub | Or | Xor | Shl | ShrS | ShrU if bits == 0 => a,
            Mul | DivS | DivU if bits == 1 => a,
            Mul | And if bits == 0 => b,
            And if bits == all_ones => a,
            Or if bits == all_ones => b,
            FMul if float == 1.0 => a,
            Sub => self.binary(Add, a, Value::int(bits.wrapping_neg())),
            DivU if bits.is_power_of_two() => self.binary(ShrU, a, Value::int(bits.ilog2())),
            RemU if bits.is_power_of_two() => self.binary(And, a, Value::int(bits - 1)),
            // Only a power of two has an exact reciprocal.
            FDiv if bits << 9 == 0 && float.is_normal() && float.recip().is_normal() => {
                self.binary(FMul, a, Value::float(float.recip()))
            }
            Add | Mul | And => match self.definition(a)? {
                Op::Binary(inner, x, Value::Const(ty, first)) if inner == op => {
                    self.binary(op, x, Value::Const(ty, op.eval(first, bits)))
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
