//! The instructions on general registers, and addresses.

use tripod_compiler::ir::Binary::{self, *};

use super::{B_IF, Encoder, FRAME, LINK, POOL, SECOND_TEMPORARY, TEMPORARY, ZERO, number};
use crate::jit::lir::Size::{self, S64};
use crate::jit::lir::{Address, Arg, Base, Class, Inst, Op};

pub(super) const SUBS_IMMEDIATE: u32 = 0x7100_0000;
pub(super) const NOT_EQUAL: u32 = 1;

/// Makes an instruction work on 64 bits.
const LONG: u32 = 1 << 31;
const ADD: u32 = 0x0b00_0000;
const ADD_IMMEDIATE: u32 = 0x1100_0000;
const SUB_IMMEDIATE: u32 = 0x5100_0000;
const ORR: u32 = 0x2a00_0000;
const UDIV: u32 = 0x1ac0_0800;
const CLZ: u32 = 0x5ac0_1000;
const UBFM: u32 = 0x5300_0000;
const SBFM: u32 = 0x1300_0000;

fn sized(code: u32, size: Size) -> u32 {
    code | if size == S64 { LONG } else { 0 }
}

impl Encoder {
    pub(super) fn copy(&mut self, to: u32, from: u32) {
        self.emit(ORR | LONG, to, ZERO, from);
    }

    /// `movz`, and a `movk` for each further piece that is not zero.
    pub(super) fn set(&mut self, to: u32, bits: u64) {
        let first = bits.trailing_zeros() % 64 / 16;
        for at in first..4 {
            let piece = u32::from((bits >> (16 * at)) as u16);
            if at == first || piece != 0 {
                let code = if at == first {
                    0xd280_0000
                } else {
                    0xf280_0000
                };
                self.emit(code | at << 21, to, piece, 0);
            }
        }
    }

    /// A register that holds the address but for its offset.
    fn base(&mut self, at: Address) -> u32 {
        let base = match at.base {
            Base::Reg(reg) => reg.id,
            Base::Frame => FRAME,
            Base::Pool => POOL,
        };
        at.index.map_or(base, |index| {
            self.emit(
                ADD | LONG | u32::from(at.shift) << 10,
                TEMPORARY,
                base,
                index.id,
            );
            TEMPORARY
        })
    }

    /// A register that holds all of the address.
    pub(super) fn address(&mut self, at: Arg) -> u32 {
        let Arg::Mem(at) = at else {
            return number(at);
        };
        let base = self.base(at);
        match at.offset {
            0 => return base,
            -4095..4096 => self.add_immediate(S64, TEMPORARY, base, at.offset.into()),
            _ => {
                self.set(SECOND_TEMPORARY, i64::from(at.offset) as u64);
                self.emit(ADD | LONG, TEMPORARY, base, SECOND_TEMPORARY);
            }
        }
        TEMPORARY
    }

    /// Loads or stores the low end of a register.
    pub(super) fn transfer(&mut self, class: Class, bytes: u8, reg: u32, at: Arg, stores: bool) {
        let Arg::Mem(address) = at else { return };
        let (scale, offset) = (bytes.ilog2(), address.offset);
        let kind =
            u32::from(class == Class::Vector) << 26 | (scale / 4) << 23 | u32::from(!stores) << 22;
        let code = (scale % 4) << 30 | 0x3800_0000 | kind;
        let steps = offset >> scale;
        if let (Some(index), 0) = (address.index, offset)
            && [0, scale].contains(&address.shift.into())
        {
            let base = self.base(Address {
                index: None,
                ..address
            });
            self.emit(
                code | 0x20_6800 | u32::from(address.shift != 0) << 12,
                reg,
                base,
                index.id,
            );
        } else if (0..1 << 12).contains(&steps) && steps << scale == offset {
            let base = self.base(address);
            self.emit(code | 1 << 24 | (steps as u32) << 10, reg, base, 0);
        } else if (-256..256).contains(&offset) {
            let base = self.base(address);
            self.emit(code | (offset as u32 & 0x1ff) << 12, reg, base, 0);
        } else {
            let base = self.address(at);
            self.emit(code | 1 << 24, reg, base, 0);
        }
    }

    fn add_immediate(&mut self, size: Size, to: u32, a: u32, value: i64) {
        let code = if value < 0 {
            SUB_IMMEDIATE
        } else {
            ADD_IMMEDIATE
        };
        self.emit(
            sized(code, size) | (value.unsigned_abs() as u32) << 10,
            to,
            a,
            0,
        );
    }

    pub(super) fn compare(&mut self, op: Binary, size: Size, a: Arg, b: Arg) -> u32 {
        match b {
            Arg::Imm(value) => self.emit(
                sized(SUBS_IMMEDIATE, size) | (value as u32) << 10,
                ZERO,
                number(a),
                0,
            ),
            _ => self.emit(sized(0x6b00_0000, size), ZERO, number(a), number(b)),
        }
        match op {
            Eq => 0x0,
            Ne => NOT_EQUAL,
            LtU => 0x3,
            LeU => 0x9,
            LtS => 0xb,
            _ => 0xd,
        }
    }

    pub(super) fn scalar(&mut self, inst: &Inst) {
        let (to, [a, b, c, d]) = (inst.to.map_or(0, |it| it.id), inst.args);
        match (inst.op, a) {
            (Op::Move, Arg::Imm(bits)) => self.set(to, bits),
            (Op::Move, _) => self.copy(to, number(a)),
            (Op::Binary(op, size), _) => self.binary(op, size, to, number(a), b),
            (Op::Unary(..), _) => self.emit(CLZ, to, number(a), 0),
            (Op::TrailingZeros, _) => {
                self.emit(0x5ac0_0000, to, number(a), 0);
                self.emit(CLZ, to, to, 0);
            }
            (Op::SignExtend, _) => self.bit_field(SBFM, S64, to, number(a), [0, 31]),
            (Op::Truncate, _) => self.emit(ORR, to, ZERO, number(a)),
            (Op::Set(test), _) => {
                let condition = self.test(test, a, b);
                self.emit(0x1a80_0400 | (condition ^ 1) << 12, to, ZERO, ZERO);
            }
            (Op::Choose(test), _) => {
                let condition = self.test(test, a, b);
                self.emit(
                    0x1a80_0000 | LONG | condition << 12,
                    to,
                    number(c),
                    number(d),
                );
            }
            // An exclusive load and store, repeated until nothing comes between them. The prologue
            // has saved the link register, so it can hold the outcome.
            (Op::AtomicAdd(size) | Op::CompareExchange(size), _) => {
                let (at, old) = (self.address(a), SECOND_TEMPORARY);
                let (start, width) = (self.out.len(), u32::from(size == S64) << 30);
                self.emit(0x885f_7c00 | width, old, at, 0);
                let new = if c == Arg::None {
                    self.emit(sized(ADD, size), old, old, number(b));
                    old
                } else {
                    self.emit(sized(0x6b00_0000, size), ZERO, old, number(b));
                    self.emit(B_IF, NOT_EQUAL, 3, 0);
                    number(c)
                };
                self.emit(0x8800_7c00 | width, new, at, LINK);
                let back = start.wrapping_sub(self.out.len()) as u32 & 0x7_ffff;
                self.emit(0x3500_0000, LINK, back, 0);
                match c {
                    Arg::None => self.binary(Sub, size, to, old, b),
                    _ => self.copy(to, old),
                }
            }
            (op, _) => unreachable!("{op:?} is not for scalars"),
        }
    }

    fn bit_field(&mut self, code: u32, size: Size, to: u32, a: u32, [rotation, top]: [u32; 2]) {
        self.emit(
            sized(code, size) | u32::from(size == S64) << 22 | top << 10,
            to,
            a,
            rotation,
        );
    }

    fn binary(&mut self, op: Binary, size: Size, to: u32, a: u32, b: Arg) {
        if let Arg::Imm(value) = b {
            let (width, count) = (size.integer().width(), value as u32);
            return match op {
                Add => self.add_immediate(size, to, a, size.integer().signed(value)),
                Sub => self.add_immediate(size, to, a, -(value as i64)),
                Shl => self.bit_field(UBFM, size, to, a, [width - count, width - 1 - count]),
                _ => self.bit_field(
                    if op == ShrS { SBFM } else { UBFM },
                    size,
                    to,
                    a,
                    [count, width - 1],
                ),
            };
        }
        let code = match op {
            Add => ADD,
            Sub => 0x4b00_0000,
            Mul => 0x1b00_7c00,
            And => 0x0a00_0000,
            Or => ORR,
            Xor => 0x4a00_0000,
            Shl => 0x1ac0_2000,
            ShrU => 0x1ac0_2400,
            ShrS => 0x1ac0_2800,
            DivU => UDIV,
            RemU => {
                self.emit(sized(UDIV, size), TEMPORARY, a, number(b));
                return self.emit(sized(0x1b00_8000, size) | a << 10, to, TEMPORARY, number(b));
            }
            _ => unreachable!("{op:?} is not for scalars"),
        };
        self.emit(sized(code, size), to, a, number(b));
    }
}
