//! Operations as instructions.
//!
//! Float arithmetic is marked `.rn`, which stops the driver from fusing more than the IR has.

use super::{AXES, Slot, Writer, emit, operand, suffix};
use crate::ir::{Binary, Convert, Input, Op, Type, Unary, Value, Var};
use crate::passes::ptx::WARP;

impl Writer<'_> {
    pub(super) fn operation(&mut self, var: Var, op: Op) {
        let (to, ty) = (operand(var), suffix(var.ty));
        match op {
            Op::Input(input) => self.input(&to, input),
            Op::Unary(op, a) => emit!(self, "{} {to}, {}", unary(op, var.ty), self.register(a)),
            Op::Convert(op, _, a) => {
                emit!(
                    self,
                    "{} {to}, {}",
                    convert(op, a.ty(), var.ty),
                    self.register(a)
                );
            }
            Op::Binary(op, a, b) if a.ty() == Type::Bool => {
                emit!(
                    self,
                    "{}.pred {to}, {}, {}",
                    op.name(),
                    self.register(a),
                    self.register(b)
                );
            }
            // The count of a shift has 32 bits.
            Op::Binary(op @ (Binary::Shl | Binary::ShrS | Binary::ShrU), a, Value::Var(count))
                if count.ty == Type::I64 =>
            {
                let narrow = self.temporary(Type::I32);
                emit!(self, "cvt.u32.u64 {narrow}, {}", operand(count));
                emit!(
                    self,
                    "{} {to}, {}, {narrow}",
                    binary(op, a.ty()),
                    operand(a)
                );
            }
            Op::Binary(op, a, b) => {
                emit!(
                    self,
                    "{} {to}, {}, {}",
                    binary(op, a.ty()),
                    operand(a),
                    operand(b)
                );
                if op == Binary::FMulHalf {
                    // With no rounding named, ptxas makes one instruction of these two.
                    emit!(self, "mul.{ty} {to}, {to}, {}", operand(var.ty.float(0.5)));
                }
            }
            Op::Fma(a, b, c) => {
                let [a, b, c] = [a, b, c].map(operand);
                emit!(self, "fma.rn.{ty} {to}, {a}, {b}, {c}");
            }
            Op::Select(condition, yes, no) => {
                let (condition, yes, no) = (self.register(condition), operand(yes), operand(no));
                emit!(self, "selp.{ty} {to}, {yes}, {no}, {condition}");
            }
        }
    }

    pub(super) fn input(&mut self, to: &str, input: Input) {
        let parameter = match input {
            Input::LocalId(axis) => return emit!(self, "mov.u32 {to}, %tid.{}", AXES[axis]),
            Input::GroupId(axis) => return emit!(self, "mov.u32 {to}, %ctaid.{}", AXES[axis]),
            Input::GroupCount(axis) => {
                return emit!(self, "mov.u32 {to}, {}", self.group_counts[axis]);
            }
            Input::SubgroupSize => return emit!(self, "mov.u32 {to}, {WARP}"),
            Input::LocalIndex => {
                let [x, y, z] = self.program.workgroup_size;
                self.input(to, Input::LocalId(0));
                for (axis, size, step) in [(1, y, x), (2, z, x * y)] {
                    if size > 1 {
                        let id = self.temporary(Type::I32);
                        self.input(&id, Input::LocalId(axis));
                        emit!(self, "mad.lo.u32 {to}, {id}, {step}, {to}");
                    }
                }
                return;
            }
            Input::ArrayLength(memory) => match self.parameters.slot(self.program, memory) {
                Some(Slot::Buffer { at, .. }) => Some(at + 8),
                _ => None,
            },
            // A kernel with no buffer has no such word, and no effect to get wrong.
            Input::OpaqueZero => self.parameters.zero(),
            Input::Lane | Input::WantsFastPaths => {
                unreachable!("only the CPU's passes make {input}")
            }
        };
        match parameter {
            Some(at) => emit!(self, "ld.param.b32 {to}, [arguments+{at}]"),
            None => emit!(self, "mov.b32 {to}, 0"),
        }
    }
}

fn unary(op: Unary, ty: Type) -> String {
    let name = match op {
        Unary::Not => "not",
        Unary::CountOnes => "popc",
        Unary::LeadingZeros => "clz",
        Unary::ReverseBits => "brev",
        Unary::FNeg => "neg",
        Unary::FAbs => "abs",
        Unary::Floor => &format!("cvt.rmi.{ty}"),
        Unary::Ceil => &format!("cvt.rpi.{ty}"),
        Unary::Trunc => &format!("cvt.rzi.{ty}"),
        Unary::Round => &format!("cvt.rni.{ty}"),
        Unary::Sqrt => "sqrt.rn",
        Unary::InverseSqrtEstimate => "rsqrt.approx.ftz",
        Unary::Exp2Estimate => "ex2.approx",
        Unary::Log2Estimate => "lg2.approx.ftz",
        Unary::SinEstimate => "sin.approx",
        Unary::CosEstimate => "cos.approx",
        _ => unreachable!("the passes leave no `{}`", op.name()),
    };
    format!("{name}.{}", suffix(ty))
}

fn convert(op: Convert, from: Type, to: Type) -> String {
    let (a, b) = (from.width(), to.width());
    match op {
        Convert::Truncate | Convert::ExtendU => format!("cvt.u{b}.u{a}"),
        Convert::ExtendS => format!("cvt.s{b}.s{a}"),
        Convert::FloatToFloat if a < b => format!("cvt.f{b}.f{a}"),
        Convert::FloatToFloat => format!("cvt.rn.f{b}.f{a}"),
        Convert::SignedToFloat => format!("cvt.rn.f{b}.s{a}"),
        Convert::UnsignedToFloat => format!("cvt.rn.f{b}.u{a}"),
        Convert::FloatToSigned => format!("cvt.rzi.s{b}.f{a}"),
        Convert::FloatToUnsigned => format!("cvt.rzi.u{b}.f{a}"),
        Convert::Bitcast => format!("mov.b{b}"),
    }
}

pub(super) fn binary(op: Binary, ty: Type) -> String {
    let name = match op {
        Binary::Add => "add.s",
        Binary::Sub => "sub.s",
        Binary::Mul => "mul.lo.s",
        Binary::DivS => "div.s",
        Binary::DivU => "div.u",
        Binary::RemS => "rem.s",
        Binary::RemU => "rem.u",
        Binary::MinS => "min.s",
        Binary::MinU => "min.u",
        Binary::MaxS => "max.s",
        Binary::MaxU => "max.u",
        Binary::And => "and.b",
        Binary::Or => "or.b",
        Binary::Xor => "xor.b",
        Binary::Shl => "shl.b",
        Binary::ShrS => "shr.s",
        Binary::ShrU => "shr.u",
        Binary::FAdd => "add.rn.f",
        Binary::FSub => "sub.rn.f",
        Binary::FMul => "mul.rn.f",
        Binary::FMulHalf => "mul.f",
        Binary::FScale => unreachable!("only the JIT is given it"),
        Binary::FDiv => "div.rn.f",
        Binary::FMin => "min.f",
        Binary::FMax => "max.f",
        Binary::Eq => "setp.eq.s",
        Binary::Ne => "setp.ne.s",
        Binary::LtS => "setp.lt.s",
        Binary::LtU => "setp.lt.u",
        Binary::LeS => "setp.le.s",
        Binary::LeU => "setp.le.u",
        Binary::FEq => "setp.eq.f",
        Binary::FNe => "setp.neu.f",
        Binary::FLt => "setp.lt.f",
        Binary::FLe => "setp.le.f",
    };
    format!("{name}{}", ty.width())
}
