//! The instructions on general registers.

use tripod_compiler::ir::Binary::{self, *};

use super::assembler::{Fields, Opcode, RAX, RDX, RSP, Rm};
use super::{Encoder, POP, PUSH, number};
use crate::jit::lir::Size::{self, S64};
use crate::jit::lir::{Arg, Inst, Op, Test};

const LOCK: u8 = 0xf0;
const LOAD: u32 = 0x8b;

impl Encoder {
    pub(super) fn copy(&mut self, to: u8, from: Rm) {
        if from != Rm::Reg(to) {
            self.asm.legacy(LOAD, true, to, from, &[]);
        }
    }

    /// It leaves the flags alone.
    pub(super) fn set(&mut self, to: u8, from: Arg) {
        let Arg::Imm(bits) = from else {
            return self.copy(to, from.into());
        };
        let is_long = bits >> 32 != 0;
        self.asm.short(0xb8, is_long, to);
        self.asm
            .bytes(&bits.to_le_bytes()[..if is_long { 8 } else { 4 }]);
    }

    /// `a = a op b`, where `eq` stands for a comparison.
    pub(super) fn arithmetic(&mut self, op: Binary, size: Size, a: Rm, b: Arg) {
        let code = match op {
            Add => 0,
            Or => 1,
            And => 4,
            Sub => 5,
            Xor => 6,
            _ => 7,
        };
        let w = size == S64;
        match (a, b) {
            (_, Arg::Imm(bits)) => match i8::try_from(bits as i32) {
                Ok(short) => self.asm.legacy(0x83, w, code, a, &[short as u8]),
                Err(_) => self
                    .asm
                    .legacy(0x81, w, code, a, &(bits as u32).to_le_bytes()),
            },
            (Rm::Reg(reg), _) => self
                .asm
                .legacy(u32::from(code) << 3 | 3, w, reg, b.into(), &[]),
            _ => self
                .asm
                .legacy(u32::from(code) << 3 | 1, w, number(b), a, &[]),
        }
    }

    /// Sets the flags, and gives the condition code for the test being true.
    pub(super) fn test(&mut self, test: Test, inst: &Inst) -> u8 {
        let [a, b, ..] = inst.args;
        let Test::Compare(op, size) = test else {
            return self.test_mask(test, a, b);
        };
        self.arithmetic(Eq, size, a.into(), b);
        match op {
            LtU => 0x2,
            Eq => 0x4,
            Ne => 0x5,
            LeU => 0x6,
            LtS => 0xc,
            _ => 0xe,
        }
    }

    pub(super) fn scalar(&mut self, inst: &Inst) {
        let (to, [a, b, c, d]) = (inst.to.map_or(RAX, |it| it.id as u8), inst.args);
        let mut unary = |opcode, w| self.asm.legacy(opcode, w, to, a.into(), &[]);
        match inst.op {
            Op::Unary(..) => unary(0xf3_0f_bd, false),
            Op::TrailingZeros => unary(0xf3_0f_bc, false),
            Op::SignExtend => unary(0x63, true),
            Op::Truncate => unary(LOAD, false),
            Op::Load(2) => unary(0x0f_b7, false),
            Op::Load(bytes) => unary(LOAD, bytes == 8),
            Op::Prefetch => self.asm.legacy(0x0f_18, false, 1, a.into(), &[]),
            Op::Move => self.set(to, a),
            Op::Store(bytes) => match (bytes, b) {
                (_, Arg::Imm(bits)) => {
                    self.asm
                        .legacy(0xc7, false, 0, a.into(), &(bits as u32).to_le_bytes())
                }
                (2, _) => self.asm.legacy(0x66_00_89, false, number(b), a.into(), &[]),
                _ => self.asm.legacy(0x89, bytes == 8, number(b), a.into(), &[]),
            },
            Op::Modify(op, size) => self.arithmetic(op, size, a.into(), b),
            Op::Binary(op, size) => self.binary(op, size, to, a, b),
            Op::Set(test) => {
                let condition = self.test(test, inst);
                self.asm
                    .legacy(0x0f_90 | u32::from(condition), false, 0, Rm::Reg(RAX), &[]);
                self.asm.legacy(0x0f_b6, false, to, Rm::Reg(RAX), &[]);
            }
            Op::Choose(test) => {
                let condition = self.test(test, inst);
                self.in_place(to, d, c, |this, to| {
                    this.asm
                        .legacy(0x0f_40 | u32::from(condition), true, to, c.into(), &[]);
                });
            }
            Op::AtomicAdd(size) | Op::CompareExchange(size) => {
                let (opcode, source) = if c == Arg::None {
                    (0x0f_c1, RAX)
                } else {
                    (0x0f_b1, number(c))
                };
                self.set(RAX, b);
                self.asm.bytes(&[LOCK]);
                self.asm.legacy(opcode, size == S64, source, a.into(), &[]);
                self.copy(to, Rm::Reg(RAX));
            }
            op => unreachable!("{op:?} is not for scalars"),
        }
    }

    /// Copies `first` to a register that `other` is not in, changes that, and leaves the result in `to`.
    fn in_place(&mut self, to: u8, first: Arg, other: Arg, change: impl FnOnce(&mut Self, u8)) {
        let clashes = other != first && other.reg().is_some() && number(other) == to;
        let work = if clashes { RAX } else { to };
        self.set(work, first);
        change(self, work);
        self.copy(to, Rm::Reg(work));
    }

    fn binary(&mut self, op: Binary, size: Size, to: u8, mut a: Arg, mut b: Arg) {
        let w = size == S64;
        if op.commutes() && b.reg().is_some() && number(b) == to {
            (a, b) = (b, a);
        }
        match (op, b) {
            (Add, Arg::Imm(bits)) if number(a) != to => {
                self.asm
                    .legacy(0x8d, w, to, Rm::at(number(a), bits as i32), &[]);
            }
            (Add, Arg::Reg(_)) if number(a) != to => {
                let (base, index) = (number(a), Some((number(b), 0)));
                self.asm.legacy(
                    0x8d,
                    w,
                    to,
                    Rm::Mem {
                        base,
                        index,
                        offset: 0,
                    },
                    &[],
                );
            }
            (Mul, Arg::Imm(bits)) => {
                self.asm
                    .legacy(0x69, w, to, a.into(), &(bits as u32).to_le_bytes())
            }
            (Mul, _) => self.in_place(to, a, b, |this, to| {
                this.asm.legacy(0x0f_af, w, to, b.into(), &[])
            }),
            (Shl | ShrU | ShrS, _) => {
                let (code, opcode) = match op {
                    Shl => (4, 0x66_38_f7),
                    ShrU => (5, 0xf2_38_f7),
                    _ => (7, 0xf3_38_f7),
                };
                if let Arg::Imm(count) = b {
                    self.set(to, a);
                    return self.asm.legacy(0xc1, w, code, Rm::Reg(to), &[count as u8]);
                }
                self.asm.vex(Fields {
                    w,
                    ..Fields::new(Opcode(opcode), 16, to, number(b), a.into())
                });
            }
            // The divisor goes through the stack, since it may be in `rdx`.
            (DivU | RemU, _) => {
                self.set(RAX, a);
                self.asm.short(PUSH, false, RDX);
                self.asm.legacy(0xff, false, 6, b.into(), &[]);
                self.set(RDX, Arg::Imm(0));
                self.asm.legacy(0xf7, w, 6, Rm::at(RSP, 0), &[]);
                self.copy(RAX, Rm::Reg(if op == RemU { RDX } else { RAX }));
                (0..2).for_each(|_| self.asm.short(POP, false, RDX));
                self.copy(to, Rm::Reg(RAX));
            }
            _ => self.in_place(to, a, b, |this, to| {
                this.arithmetic(op, size, Rm::Reg(to), b)
            }),
        }
    }
}
