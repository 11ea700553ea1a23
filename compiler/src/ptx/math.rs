//! Operations as instructions.
//!
//! Float arithmetic is marked `.rn`, which stops the driver from fusing more than the IR has.
//! Nothing is marked `.ftz`. The hardware's approximations have these errors, by NVIDIA's account:
//!
//! | Operation | Error | WGSL allows |
//! | --- | --- | --- |
//! | `inverse_sqrt` | 2 ULP | 2 ULP |
//! | `exp2`; `exp` | 2 ULP; 2 + 1.2 abs(x) ULP | 3 + 2 abs(x) ULP |
//! | `log2`; `log` | 2^-22; 2^-21.4 from 0.5 to 2, and 2; 3 ULP elsewhere | 2^-21, and 3 ULP |
//! | `sin`, `cos` | 2^-21 from -pi to pi | 2^-11 |

use std::f32::consts::{LN_2, LOG2_E, TAU};

use super::{Slot, Writer, emit, operand, suffix};
use crate::ir::{Binary, Input, Op, Type, Unary, Value, Var};

/// What `f32`'s tau lacks.
const TAU_REST: f32 = (std::f64::consts::TAU - TAU as f64) as f32;

/// Below this, an angle is nearer to its sine than the hardware's answer is sure to be.
const SMALL_ANGLE: f32 = 1.0 / 256.0;

fn float(value: f32) -> String {
    operand(Value::float(value))
}

impl Writer<'_> {
    pub(super) fn operation(&mut self, var: Var, op: Op) {
        let to = operand(var);
        match op {
            Op::Input(input) => self.input(&to, input),
            Op::Unary(op, a) => {
                let a = self.register(a);
                self.unary(&to, op, &a);
            }
            Op::Binary(op, a, b) if a.ty() == Type::Bool => {
                let (a, b) = (self.register(a), self.register(b));
                emit!(self, "{}.pred {to}, {a}, {b}", op.name());
            }
            Op::Binary(op, a, b) => {
                emit!(self, "{} {to}, {}, {}", binary(op), operand(a), operand(b));
            }
            Op::Fma(a, b, c) => {
                let [a, b, c] = [a, b, c].map(operand);
                emit!(self, "fma.rn.f32 {to}, {a}, {b}, {c}");
            }
            Op::Select(condition, yes, no) => {
                let (condition, yes, no) = (self.register(condition), operand(yes), operand(no));
                emit!(
                    self,
                    "selp.{} {to}, {yes}, {no}, {condition}",
                    suffix(var.ty)
                );
            }
        }
    }

    pub(super) fn input(&mut self, to: &str, input: Input) {
        let axis = |axis: usize| ["x", "y", "z"][axis];
        match input {
            Input::LocalId(at) => emit!(self, "mov.u32 {to}, %tid.{}", axis(at)),
            Input::GroupId(at) => emit!(self, "mov.u32 {to}, %ctaid.{}", axis(at)),
            Input::GroupCount(at) => emit!(self, "mov.u32 {to}, %nctaid.{}", axis(at)),
            Input::SubgroupSize => emit!(self, "mov.u32 {to}, {}", super::warp::WARP),
            Input::LocalIndex => {
                let [x, y, z] = self.program.workgroup_size;
                self.input(to, Input::LocalId(0));
                for (at, size, step) in [(1, y, x), (2, z, x * y)] {
                    if size > 1 {
                        let id = self.temporary(Type::I32);
                        self.input(&id, Input::LocalId(at));
                        emit!(self, "mad.lo.u32 {to}, {id}, {step}, {to}");
                    }
                }
            }
            Input::ArrayLength(memory) => {
                if let Some(Slot::Buffer { at, .. }) = self.parameters.slot(self.program, memory) {
                    emit!(self, "ld.param.b32 {to}, [arguments+{}]", at + 8);
                }
            }
        }
    }

    fn unary(&mut self, to: &str, op: Unary, a: &str) {
        let instruction = match op {
            Unary::Not => "not.pred",
            Unary::CountOnes => "popc.b32",
            Unary::LeadingZeros => "clz.b32",
            Unary::ReverseBits => "brev.b32",
            Unary::FNeg => "neg.f32",
            Unary::FAbs => "abs.f32",
            Unary::Floor => "cvt.rmi.f32.f32",
            Unary::Ceil => "cvt.rpi.f32.f32",
            Unary::Trunc => "cvt.rzi.f32.f32",
            Unary::Round => "cvt.rni.f32.f32",
            Unary::Sqrt => "sqrt.rn.f32",
            Unary::InverseSqrt => "rsqrt.approx.f32",
            Unary::Exp2 => "ex2.approx.f32",
            Unary::Log2 => "lg2.approx.f32",
            Unary::SignedToFloat => "cvt.rn.f32.s32",
            Unary::UnsignedToFloat => "cvt.rn.f32.u32",
            Unary::FloatToSigned => "cvt.rzi.s32.f32",
            Unary::FloatToUnsigned => "cvt.rzi.u32.f32",
            Unary::ToBits | Unary::FromBits => "mov.b32",
            Unary::ToHalf => return self.through_half(to, ["rn.f16.f32", "u32.u16"], a),
            Unary::FromHalf => return self.through_half(to, ["u16.u32", "f32.f16"], a),
            Unary::Exp => {
                emit!(self, "mul.rn.f32 {to}, {a}, {}", float(LOG2_E));
                return self.unary(to, Unary::Exp2, to);
            }
            Unary::Log => {
                self.unary(to, Unary::Log2, a);
                return emit!(self, "mul.rn.f32 {to}, {to}, {}", float(LN_2));
            }
            Unary::Cos => return self.periodic(to, "cos", a),
            Unary::Sin => {
                self.periodic(to, "sin", a);
                // This also keeps the sign of zero.
                let (size, small) = (self.temporary(Type::F32), self.temporary(Type::Bool));
                emit!(self, "abs.f32 {size}, {a}");
                emit!(self, "setp.lt.f32 {small}, {size}, {}", float(SMALL_ANGLE));
                return emit!(self, "selp.f32 {to}, {a}, {to}, {small}");
            }
        };
        emit!(self, "{instruction} {to}, {a}");
    }

    /// Two conversions, with a 16-bit register between them.
    fn through_half(&mut self, to: &str, [first, second]: [&str; 2], from: &str) {
        self.code.push_str("\t{\n");
        emit!(self, ".reg .b16 %h");
        emit!(self, "cvt.{first} %h, {from}");
        emit!(self, "cvt.{second} {to}, %h");
        self.code.push_str("\t}\n");
    }

    /// The hardware loses a bit of accuracy each time the angle doubles, so whole turns are taken
    /// off first, with 48 bits of tau. That keeps WGSL's accuracy for angles up to 10^10.
    fn periodic(&mut self, to: &str, function: &str, angle: &str) {
        let turns = self.temporary(Type::F32);
        emit!(self, "mul.rn.f32 {turns}, {angle}, {}", float(TAU.recip()));
        self.unary(&turns, Unary::Round, &turns);
        emit!(self, "fma.rn.f32 {to}, {turns}, {}, {angle}", float(-TAU));
        emit!(self, "fma.rn.f32 {to}, {turns}, {}, {to}", float(-TAU_REST));
        emit!(self, "{function}.approx.f32 {to}, {to}");
    }
}

pub(super) fn binary(op: Binary) -> &'static str {
    match op {
        Binary::Add => "add.s32",
        Binary::Sub => "sub.s32",
        Binary::Mul => "mul.lo.s32",
        Binary::DivS => "div.s32",
        Binary::DivU => "div.u32",
        Binary::RemS => "rem.s32",
        Binary::RemU => "rem.u32",
        Binary::MinS => "min.s32",
        Binary::MinU => "min.u32",
        Binary::MaxS => "max.s32",
        Binary::MaxU => "max.u32",
        Binary::And => "and.b32",
        Binary::Or => "or.b32",
        Binary::Xor => "xor.b32",
        Binary::Shl => "shl.b32",
        Binary::ShrS => "shr.s32",
        Binary::ShrU => "shr.u32",
        Binary::FAdd => "add.rn.f32",
        Binary::FSub => "sub.rn.f32",
        Binary::FMul => "mul.rn.f32",
        Binary::FDiv => "div.rn.f32",
        Binary::FMin => "min.f32",
        Binary::FMax => "max.f32",
        Binary::Eq => "setp.eq.s32",
        Binary::Ne => "setp.ne.s32",
        Binary::LtS => "setp.lt.s32",
        Binary::LtU => "setp.lt.u32",
        Binary::LeS => "setp.le.s32",
        Binary::LeU => "setp.le.u32",
        Binary::FEq => "setp.eq.f32",
        Binary::FNe => "setp.neu.f32",
        Binary::FLt => "setp.lt.f32",
        Binary::FLe => "setp.le.f32",
    }
}
