//! Operations as instructions.
//!
//! Float arithmetic is marked `.rn`, which stops the driver from fusing more than the IR has.
//! Nothing is marked `.ftz`. The PTX manual allows the hardware's approximations these errors:
//!
//! | Operation | The hardware's error | WGSL allows | So it is |
//! | --- | --- | --- | --- |
//! | `exp2`; `exp` | 2 ULP; 2 + 1.2 abs(x) ULP | 3 + 2 abs(x) ULP | kept to at most 1 below zero |
//! | `sin`, `cos` | 2^-20.5 within a turn of zero | 2^-11 | used after a reduction |
//! | `inverse_sqrt` | 2^-22.9, which is 2.1 ULP | 2 ULP | refined |
//! | `log2`, `log` | 2^-22, which is 4 ULP | 3 ULP away from 1 | replaced by a polynomial |

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, TAU};

use super::{Slot, Writer, emit, operand, suffix};
use crate::ir::{Binary, Input, Op, Type, Unary, Value, Var};

/// What `f32`'s tau lacks.
const TAU_REST: f32 = (std::f64::consts::TAU - TAU as f64) as f32;

/// Below this, an angle is nearer to its sine than the hardware's answer is sure to be.
const SMALL_ANGLE: f32 = 1.0 / 256.0;

/// A minimax fit of `(ln(1 + f) - f) / f^2`, from the highest power down. With it `log` is within
/// 1.2 ULP, and `log2` within 2.1.
const LOG_COEFFICIENTS: [f32; 8] = [
    0.087_348_446,
    -0.143_075_21,
    0.149_179_73,
    -0.165_705_08,
    0.199_620_72,
    -0.250_017_55,
    0.333_339_5,
    -0.499_999_9,
];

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
                let [a, b] = self.safe_operands(op, a, b);
                emit!(self, "{} {to}, {a}, {b}", binary(op));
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
            Unary::Exp2 => {
                // Just below 1 the floats are twice as close, so 2 ULP above it is too far.
                let is_negative = self.temporary(Type::Bool);
                emit!(self, "setp.lt.f32 {is_negative}, {a}, {}", float(0.0));
                emit!(self, "ex2.approx.f32 {to}, {a}");
                return emit!(self, "@{is_negative} min.f32 {to}, {to}, {}", float(1.0));
            }
            Unary::InverseSqrt => return self.inverse_sqrt(to, a),
            Unary::Log | Unary::Log2 => return self.logarithm(to, op, a),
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

    /// The hardware's estimate, and one step of Newton's method.
    fn inverse_sqrt(&mut self, to: &str, x: &str) {
        let [normal, y, error] = [(); 3].map(|()| self.temporary(Type::F32));
        let subnormal = self.normalize(&normal, x, 24);
        emit!(self, "rsqrt.approx.ftz.f32 {y}, {normal}");
        // With no rounding named, ptxas makes one instruction of these two. Halving is exact.
        emit!(self, "mul.f32 {error}, {normal}, {y}");
        emit!(self, "mul.f32 {error}, {error}, {}", float(0.5));
        emit!(self, "neg.f32 {error}, {error}");
        emit!(self, "fma.rn.f32 {error}, {error}, {y}, {}", float(0.5));
        // For zero and infinity the error is NaN. Any positive number leaves their estimates alone.
        emit!(self, "min.f32 {error}, {error}, {}", float(1.0));
        emit!(self, "fma.rn.f32 {y}, {y}, {error}, {y}");
        emit!(self, "@{subnormal} mul.rn.f32 {y}, {y}, {}", float(4096.0));
        emit!(self, "mov.f32 {to}, {y}");
    }

    /// Copies `x`, times `2^bits` if it is below the normal numbers. Returns whether it was.
    fn normalize(&mut self, to: &str, x: &str, bits: i32) -> String {
        let subnormal = self.temporary(Type::Bool);
        let [least, scale] = [f32::MIN_POSITIVE, 2f32.powi(bits)].map(float);
        emit!(self, "setp.lt.f32 {subnormal}, {x}, {least}");
        emit!(self, "mov.f32 {to}, {x}");
        emit!(self, "@{subnormal} mul.rn.f32 {to}, {x}, {scale}");
        subnormal
    }

    /// Splits `x` into `(1 + f) * 2^n`, with `1 + f` between the square roots of a half and of two.
    fn logarithm(&mut self, to: &str, op: Unary, x: &str) {
        let [f, n, bias, sum, special] = [(); 5].map(|()| self.temporary(Type::F32));
        let ordinary = self.temporary(Type::Bool);
        let zero = float(0.0);
        let subnormal = self.normalize(&f, x, 23);
        emit!(
            self,
            "selp.f32 {bias}, {}, {zero}, {subnormal}",
            float(-23.0)
        );
        // For zero, infinity, NaN and what is negative, the hardware's answer is exact.
        emit!(self, "lg2.approx.ftz.f32 {special}, {f}");
        emit!(self, "abs.f32 {sum}, {special}");
        emit!(
            self,
            "setp.lt.f32 {ordinary}, {sum}, {}",
            float(f32::INFINITY)
        );

        emit!(self, "sub.s32 {n}, {f}, {}", FRAC_1_SQRT_2.to_bits());
        emit!(self, "and.b32 {n}, {n}, {}", -1 << 23);
        emit!(self, "sub.s32 {f}, {f}, {n}");
        emit!(self, "sub.rn.f32 {f}, {f}, {}", float(1.0));
        emit!(self, "cvt.rn.f32.s32 {n}, {n}");
        emit!(
            self,
            "fma.rn.f32 {n}, {n}, {}, {bias}",
            float(2f32.powi(-23))
        );

        emit!(self, "mov.f32 {sum}, {}", float(LOG_COEFFICIENTS[0]));
        for &coefficient in &LOG_COEFFICIENTS[1..] {
            emit!(self, "fma.rn.f32 {sum}, {sum}, {f}, {}", float(coefficient));
        }
        emit!(self, "mul.rn.f32 {sum}, {sum}, {f}");
        emit!(self, "fma.rn.f32 {sum}, {sum}, {f}, {f}");
        match op {
            Unary::Log => emit!(self, "fma.rn.f32 {sum}, {n}, {}, {sum}", float(LN_2)),
            _ => emit!(self, "fma.rn.f32 {sum}, {sum}, {}, {n}", float(LOG2_E)),
        }
        emit!(self, "selp.f32 {to}, {sum}, {special}, {ordinary}");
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
