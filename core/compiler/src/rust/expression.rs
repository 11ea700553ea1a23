//! Values and pure operations, as scalars or as vectors.
//!
//! A 16-bit value is kept in 32 bits, with zeros above it. A vector of 64-bit values is an array,
//! and each operation on it is the scalar one for each lane, which rustc vectorises.

use super::Writer;
use crate::ir::{Binary, Convert, Input, Op, SubgroupOp, Type, Unary, Value, Var};

impl Writer<'_> {
    pub(super) fn is_vector(&self, value: Value) -> bool {
        self.kernel.divergence.is_varying(value)
    }

    pub(super) fn vector(&self, value: Value) -> String {
        match self.is_vector(value) {
            true => scalar(value),
            false => format!("v::splat_{}({})", suffix(value.ty()), scalar(value)),
        }
    }

    /// `value` in the form that `var` has, which is at least as wide.
    pub(super) fn like(&self, var: Var, value: Value) -> String {
        if self.is_vector(var.into()) {
            self.vector(value)
        } else {
            scalar(value)
        }
    }

    pub(super) fn op(&self, var: Var, op: Op) -> String {
        match op {
            Op::Unary(Unary::AnyLane, a) => format!("v::any({})", self.vector(a)),
            Op::Unary(Unary::FirstLane, a) => self.lane(a, "0"),
            _ if !self.is_vector(var.into()) => scalar_op(op, scalar),
            // rustc turns division by a constant into multiplication, in vectors too.
            Op::Binary(
                Binary::DivS | Binary::DivU | Binary::RemS | Binary::RemU,
                a,
                Value::Const(Type::I32, _),
            ) => {
                let each = scalar_op(op, |it| if it == a { "x".to_owned() } else { scalar(it) });
                format!("v::each({}, |x| {each})", self.vector(a))
            }
            _ if op.has_width(64) => {
                let each = scalar_op(op, |it| self.lane(it, "lane"));
                format!("v::{}_lanes(|lane| {each})", suffix(var.ty))
            }
            _ => self.vector_op(op),
        }
    }

    /// One lane of a value.
    pub(super) fn lane(&self, value: Value, lane: &str) -> String {
        match (self.is_vector(value), value.ty()) {
            (false, _) => scalar(value),
            (true, Type::Bool) => format!("v::is_set({}, {lane})", scalar(value)),
            (true, _) => format!("{}[{lane}]", scalar(value)),
        }
    }

    fn vector_op(&self, op: Op) -> String {
        use Binary::{And, DivS, DivU, Or, RemS, RemU, Xor};
        let name = match op {
            Op::Binary(op @ (DivS | DivU | RemS | RemU), a, b) if !self.is_vector(b) => {
                return format!("v::{}_by({}, {})", op.name(), self.vector(a), scalar(b));
            }
            Op::Binary(op @ (And | Or | Xor), a, _) => &format!("{}_{}", op.name(), suffix(a.ty())),
            Op::Unary(op, a) if op.is_transcendental() => {
                return format!("v::call(rt::Unary::{op:?}, {})", self.vector(a));
            }
            Op::Binary(op, ..) => op.name(),
            Op::Unary(op, _) => op.name(),
            Op::Convert(op, to, a) => match (op, a.ty(), to) {
                (Convert::Bitcast, Type::F32, _) => "to_bits",
                (Convert::Bitcast, _, Type::F32) => "from_bits",
                (Convert::Bitcast | Convert::ExtendU, ..) => return self.vector(a),
                (Convert::FloatToFloat, _, Type::F16) => "to_half",
                (Convert::FloatToFloat, ..) => "from_half",
                _ => op.name(),
            },
            Op::Select(_, a, _) => &format!("select_{}", suffix(a.ty())),
            Op::Fma(..) => "fma",
            Op::Input(_) => "lane",
        };
        let operands: Vec<String> = op.operands().map(|value| self.vector(value)).collect();
        format!("v::{name}({})", operands.join(", "))
    }

    /// A gang is a subgroup.
    pub(super) fn subgroup(&self, op: SubgroupOp, values: &[Value], mask: Value) -> String {
        let op = match op {
            SubgroupOp::Reduce(op) => format!("Reduce(rt::Binary::{op:?})"),
            SubgroupOp::Scan(op) => format!("Scan(rt::Binary::{op:?})"),
            _ => format!("{op:?}"),
        };
        let [a, b] = [0, 1].map(|at| self.words(values.get(at).copied().unwrap_or(Value::int(0))));
        let mask = self.vector(mask);
        format!(
            "v::across({mask}, {a}, {b}, |on, words, out| rt::SubgroupOp::{op}.eval(on, words, out))"
        )
    }

    /// A value as a vector of 32-bit integers.
    pub(super) fn words(&self, value: Value) -> String {
        let vector = self.vector(value);
        match value.ty() {
            Type::F32 => format!("v::to_bits({vector})"),
            Type::Bool => format!("v::select_int({vector}, v::splat_int(1), v::splat_int(0))"),
            _ => vector,
        }
    }
}

/// The suffix of the vector functions that exist once per type.
fn suffix(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "bool",
        Type::I16 | Type::F16 | Type::I32 => "int",
        Type::I64 => "long",
        Type::F32 => "float",
        Type::F64 => "double",
    }
}

/// A variable's name, or a constant.
pub(super) fn scalar(value: Value) -> String {
    match value {
        Value::Var(var) => format!("v{}", var.id),
        Value::Const(Type::Bool, bits) => (bits != 0).to_string(),
        Value::Const(ty @ (Type::F32 | Type::F64), bits) => {
            let digits = match ty {
                Type::F32 => format!("{:?}", f32::from_bits(bits as u32)),
                _ => format!("{:?}", f64::from_bits(bits)),
            };
            match ty.decode(bits) {
                float if !float.is_finite() => format!("{ty}::from_bits({bits:#x})"),
                float if float.is_sign_negative() => format!("({digits}{ty})"),
                _ => format!("{digits}{ty}"),
            }
        }
        Value::Const(ty, bits) => format!("{bits}u{}", ty.width().max(32)),
    }
}

/// An operation on scalars, which `s` names.
fn scalar_op(op: Op, s: impl Fn(Value) -> String) -> String {
    match op {
        Op::Unary(op, a) => scalar_unary(op, &s(a)),
        Op::Binary(op, a, b) => scalar_binary(op, a.ty().width(), &s(a), &s(b)),
        Op::Convert(op, to, a) => scalar_convert(op, a.ty(), to, &s(a)),
        Op::Fma(a, b, c) => format!("v::fma_{}({}, {}, {})", a.ty(), s(a), s(b), s(c)),
        Op::Select(test, a, b) => format!("if {} {{ {} }} else {{ {} }}", s(test), s(a), s(b)),
        Op::Input(Input::SubgroupSize) => "v::LANES as u32".to_owned(),
        Op::Input(Input::GroupId(axis)) => format!("group[{axis}]"),
        Op::Input(Input::GroupCount(axis)) => format!("count[{axis}]"),
        Op::Input(Input::ArrayLength(memory)) => format!("len{}", memory.0),
        Op::Input(Input::WantsFastPaths) => "v::WANTS_FAST_PATHS".to_owned(),
        Op::Input(input) => unreachable!("the passes leave no {input}"),
    }
}

fn scalar_unary(op: Unary, a: &str) -> String {
    match op {
        Unary::Not => format!("!{a}"),
        Unary::FNeg => format!("-{a}"),
        Unary::FAbs => format!("{a}.abs()"),
        Unary::Round => format!("{a}.round_ties_even()"),
        // The vector form gives the same bits as in other lanes.
        Unary::InverseSqrt => format!("v::inverse_sqrt(v::splat_float({a}))[0]"),
        _ if op.is_transcendental() => {
            format!("v::call(rt::Unary::{op:?}, v::splat_float({a}))[0]")
        }
        _ => format!("{a}.{}()", op.name()),
    }
}

fn scalar_convert(op: Convert, from: Type, to: Type, a: &str) -> String {
    let (narrow, wide) = (from.width(), to.width());
    match (op, from, to) {
        (Convert::Bitcast, Type::I16 | Type::F16, _) => a.to_owned(),
        (Convert::Bitcast, Type::F32 | Type::F64, _) => format!("{a}.to_bits()"),
        (Convert::Bitcast, ..) => format!("{to}::from_bits({a})"),
        (Convert::FloatToFloat, _, Type::F16) => format!("v::to_half(v::splat_float({a}))[0]"),
        (Convert::FloatToFloat, Type::F16, _) => format!("v::from_half(v::splat_int({a}))[0]"),
        (Convert::Truncate, _, Type::I16) => format!("{a} & 0xffff"),
        (Convert::Truncate | Convert::ExtendU | Convert::FloatToUnsigned, ..) => {
            format!("{a} as u{wide}")
        }
        (Convert::ExtendS, ..) => format!("{a} as i{narrow} as u{wide}"),
        (Convert::SignedToFloat, ..) => format!("{a} as i{narrow} as {to}"),
        (Convert::FloatToFloat | Convert::UnsignedToFloat, ..) => format!("{a} as {to}"),
        (Convert::FloatToSigned, ..) => format!("{a} as i{wide} as u{wide}"),
    }
}

fn scalar_binary(op: Binary, width: u32, a: &str, b: &str) -> String {
    use Binary::*;
    let infix = |symbol: &str| format!("{a} {symbol} {b}");
    let (i, j) = (format!("({a} as i{width})"), format!("({b} as i{width})"));
    let count = if width == 64 {
        &format!("{b} as u32")
    } else {
        b
    };
    match op {
        Add | Sub | Mul => format!("{a}.wrapping_{}({b})", op.name()),
        Shl => format!("{a}.wrapping_shl({count})"),
        ShrU => format!("{a}.wrapping_shr({count})"),
        ShrS => format!("{i}.wrapping_shr({count}) as u{width}"),
        DivU => format!("{a}.checked_div({b}).unwrap_or(0)"),
        RemU => format!("{a}.checked_rem({b}).unwrap_or(0)"),
        DivS => format!("{i}.checked_div{j}.unwrap_or(0) as u{width}"),
        RemS => format!("{i}.checked_rem{j}.unwrap_or(0) as u{width}"),
        MinU | FMin => format!("{a}.min({b})"),
        MaxU | FMax => format!("{a}.max({b})"),
        MinS => format!("{i}.min{j} as u{width}"),
        MaxS => format!("{i}.max{j} as u{width}"),
        LtS => format!("{i} < {j}"),
        LeS => format!("{i} <= {j}"),
        And => infix("&"),
        Or => infix("|"),
        Xor => infix("^"),
        FAdd => infix("+"),
        FSub => infix("-"),
        FMul => infix("*"),
        FMulHalf => infix("*") + " * 0.5",
        FScale => unreachable!("only the JIT is given it"),
        FDiv => infix("/"),
        Eq | FEq => infix("=="),
        Ne | FNe => infix("!="),
        LtU | FLt => infix("<"),
        LeU | FLe => infix("<="),
    }
}
