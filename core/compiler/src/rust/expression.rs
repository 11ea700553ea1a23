//! Values and pure operations, as scalars or as vectors.

use super::{Writer, suffix};
use crate::analysis::{Lanes, Shape};
use crate::ir::{Binary, Input, Op, SubgroupOp, Type, Unary, Value, Var};

impl Writer<'_> {
    /// A value that is not varying: itself, or its first lane if it is linear.
    pub(super) fn scalar(&self, value: Value) -> String {
        literal(value)
    }

    pub(super) fn vector(&self, value: Value) -> String {
        widen(self.scalar(value), value.ty(), self.analysis.shape(value))
    }

    /// `value` in the form that `var` has, which is at least as wide.
    pub(super) fn like(&self, var: Var, value: Value) -> String {
        if self.is_varying(var.into()) {
            self.vector(value)
        } else {
            self.scalar(value)
        }
    }

    pub(super) fn is_varying(&self, value: Value) -> bool {
        self.analysis.shape(value) == Shape::Varying
    }

    /// The expression for `var`. Where that is linear, the operation applies to the first lanes.
    pub(super) fn op(&self, var: Var, op: Op) -> String {
        if self.is_varying(var.into()) {
            return self.vector_op(op);
        }
        scalar_op(op, literal, |input| self.input(input))
    }

    fn vector_op(&self, op: Op) -> String {
        use Binary::{And, DivS, DivU, Or, RemS, RemU, Xor};
        let name = match op {
            // rustc turns division by a constant into multiplication, in vectors too.
            Op::Binary(op @ (DivS | DivU | RemS | RemU), a, b @ Value::Const(..)) => {
                let each = scalar_binary(op, "x", &self.scalar(b));
                return format!("v::each({}, |x| {each})", self.vector(a));
            }
            Op::Binary(op @ (DivS | DivU | RemS | RemU), a, b)
                if self.analysis.shape(b) == Shape::Uniform =>
            {
                return format!(
                    "v::{}_by({}, {})",
                    op.name(),
                    self.vector(a),
                    self.scalar(b)
                );
            }
            Op::Binary(op @ (And | Or | Xor), a, _) => format!("{}_{}", op.name(), suffix(a.ty())),
            Op::Binary(op, ..) => op.name().to_owned(),
            Op::Unary(op, _) => op.name().to_owned(),
            Op::Select(_, a, _) => format!("select_{}", suffix(a.ty())),
            Op::Fma(..) => "fma".to_owned(),
            Op::Input(input) => return self.input(input),
        };
        let operands: Vec<String> = op.operands().map(|value| self.vector(value)).collect();
        format!("v::{name}({})", operands.join(", "))
    }

    /// A gang is a subgroup.
    pub(super) fn subgroup(&self, op: SubgroupOp, values: &[Value]) -> String {
        let op = match op {
            SubgroupOp::Reduce(op) => format!("Reduce(rt::Binary::{op:?})"),
            SubgroupOp::Scan(op) => format!("Scan(rt::Binary::{op:?})"),
            _ => format!("{op:?}"),
        };
        let [a, b] = [0, 1].map(|at| self.words(values.get(at).copied().unwrap_or(Value::int(0))));
        format!(
            "v::across(m, {a}, {b}, |on, words, out| rt::SubgroupOp::{op}.eval(on, words, out))"
        )
    }

    pub(super) fn input(&self, input: Input) -> String {
        let size = self.program.workgroup_size;
        match input {
            Input::LocalIndex => "first".to_owned(),
            Input::LocalId(axis) => {
                let (step, count) = (size[..axis].iter().product::<u32>(), size[axis]);
                match self.lanes {
                    Lanes::InOneRow => format!("first / {step} % {count}"),
                    Lanes::AcrossRows => {
                        format!("v::each(v::linear(first, 1), |x| x / {step} % {count})")
                    }
                }
            }
            Input::SubgroupSize => "v::LANES as u32".to_owned(),
            Input::GroupId(axis) => format!("group[{axis}]"),
            Input::GroupCount(axis) => format!("count[{axis}]"),
            Input::ArrayLength(memory) => format!("len{}", memory.0),
        }
    }
}

/// A variable's name, or a constant.
pub(super) fn literal(value: Value) -> String {
    match value {
        Value::Var(var) => format!("v{}", var.id),
        Value::Const(Type::Bool, bits) => (bits != 0).to_string(),
        Value::Const(Type::I32, bits) => format!("{bits}u32"),
        Value::Const(Type::F32, bits) => match f32::from_bits(bits) {
            float if !float.is_finite() => format!("f32::from_bits({bits:#x})"),
            float if float.is_sign_negative() => format!("({float:?}f32)"),
            float => format!("{float:?}f32"),
        },
    }
}

/// An operation on scalars, which `s` names.
pub(super) fn scalar_op(
    op: Op,
    s: impl Fn(Value) -> String,
    input: impl FnOnce(Input) -> String,
) -> String {
    match op {
        Op::Unary(op, a) => scalar_unary(op, &s(a)),
        Op::Binary(op, a, b) => scalar_binary(op, &s(a), &s(b)),
        Op::Fma(a, b, c) => format!("v::scalar_fma({}, {}, {})", s(a), s(b), s(c)),
        Op::Select(test, a, b) => format!("if {} {{ {} }} else {{ {} }}", s(test), s(a), s(b)),
        Op::Input(which) => input(which),
    }
}

/// An expression of the given shape, as a vector.
pub(super) fn widen(expression: String, ty: Type, shape: Shape) -> String {
    match shape {
        Shape::Uniform => format!("v::splat_{}({expression})", suffix(ty)),
        Shape::Linear(step) => format!("v::linear({expression}, {step})"),
        Shape::Varying => expression,
    }
}

fn scalar_unary(op: Unary, a: &str) -> String {
    use Unary::*;
    match op {
        Not => format!("!{a}"),
        FNeg => format!("-{a}"),
        FAbs => format!("{a}.abs()"),
        Round => format!("{a}.round_ties_even()"),
        CountOnes | LeadingZeros | ReverseBits | Floor | Ceil | Trunc | Sqrt | ToBits => {
            format!("{a}.{}()", op.name())
        }
        // The vector form gives the same bits as in other lanes, and makes no call.
        InverseSqrt | Exp | Exp2 | Log | Log2 | Sin | Cos => {
            format!("v::first_float(v::{}(v::splat_float({a})))", op.name())
        }
        ToHalf => format!("v::first_int(v::to_half(v::splat_float({a})))"),
        FromHalf => format!("v::first_float(v::from_half(v::splat_int({a})))"),
        SignedToFloat => format!("{a} as i32 as f32"),
        UnsignedToFloat => format!("{a} as f32"),
        FloatToSigned => format!("{a} as i32 as u32"),
        FloatToUnsigned => format!("{a} as u32"),
        FromBits => format!("f32::from_bits({a})"),
    }
}

fn scalar_binary(op: Binary, a: &str, b: &str) -> String {
    use Binary::*;
    let infix = |symbol: &str| format!("{a} {symbol} {b}");
    match op {
        Add | Sub | Mul | Shl => format!("{a}.wrapping_{}({b})", op.name()),
        ShrU => format!("{a}.wrapping_shr({b})"),
        ShrS => format!("({a} as i32).wrapping_shr({b}) as u32"),
        DivU => format!("{a}.checked_div({b}).unwrap_or(0)"),
        RemU => format!("{a}.checked_rem({b}).unwrap_or(0)"),
        DivS => format!("({a} as i32).checked_div({b} as i32).unwrap_or(0) as u32"),
        RemS => format!("({a} as i32).checked_rem({b} as i32).unwrap_or(0) as u32"),
        MinU | FMin => format!("{a}.min({b})"),
        MaxU | FMax => format!("{a}.max({b})"),
        MinS => format!("({a} as i32).min({b} as i32) as u32"),
        MaxS => format!("({a} as i32).max({b} as i32) as u32"),
        LtS => format!("({a} as i32) < ({b} as i32)"),
        LeS => format!("({a} as i32) <= ({b} as i32)"),
        And => infix("&"),
        Or => infix("|"),
        Xor => infix("^"),
        FAdd => infix("+"),
        FSub => infix("-"),
        FMul => infix("*"),
        FDiv => infix("/"),
        Eq | FEq => infix("=="),
        Ne | FNe => infix("!="),
        LtU | FLt => infix("<"),
        LeU | FLe => infix("<="),
    }
}
