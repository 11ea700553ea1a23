//! The instructions on vector registers.

use tripod_compiler::ir::Binary::{self, *};
use tripod_compiler::ir::{Convert, Unary};

use super::{Encoder, SPARE_VECTOR as SPARE, number};
use crate::jit::lir::Size::{self, S32, S64};
use crate::jit::lir::{Arg, Class, Inst, Op, Shuffle};

pub(super) const UMAXV: u32 = 0x6eb0_a800;
pub(super) const UMINV: u32 = 0x6eb1_a800;
const ADDV: u32 = 0x4eb1_b800;
const AND: u32 = 0x4e20_1c00;
const ORR: u32 = 0x4ea0_1c00;
const FMOV_TO_WORD: u32 = 0x1e26_0000;
/// From words to halves, and back with zeros.
const XTN: u32 = 0x0e61_2800;
const UXTL: u32 = 0x2f10_a400;

fn sized(code: u32, size: Size) -> u32 {
    code | u32::from(size == S64) << 22
}

/// Each comparison is by its opposite direction, so its operands are swapped.
fn opcode(op: Binary, size: Size) -> u32 {
    let code = match op {
        And => return AND,
        Or => return ORR,
        Xor => return 0x6e20_1c00,
        Add => 0x4ea0_8400,
        Sub => 0x6ea0_8400,
        Mul => 0x4ea0_9c00,
        MinS => 0x4ea0_6c00,
        MinU => 0x6ea0_6c00,
        MaxS => 0x4ea0_6400,
        MaxU => 0x6ea0_6400,
        Shl | ShrU => 0x6ea0_4400,
        ShrS => 0x4ea0_4400,
        FAdd => 0x4e20_d400,
        FSub => 0x4ea0_d400,
        FMul => 0x6e20_dc00,
        FDiv => 0x6e20_fc00,
        FMin => 0x4ea0_c400,
        FMax => 0x4e20_c400,
        Eq => 0x6ea0_8c00,
        LtS => 0x4ea0_3400,
        LeS => 0x4ea0_3c00,
        LtU => 0x6ea0_3400,
        LeU => 0x6ea0_3c00,
        FEq => 0x4e20_e400,
        FLt => 0x6ea0_e400,
        FLe => 0x6e20_e400,
        _ => unreachable!("{op:?} is not for vectors"),
    };
    sized(code, size)
}

impl Encoder {
    fn copy_vector(&mut self, to: u32, from: u32) {
        if to != from {
            self.emit(ORR, to, from, from);
        }
    }

    /// Combines a vector's lanes into a general register.
    pub(super) fn reduce(&mut self, code: u32, to: u32, from: u32) {
        self.emit(code, SPARE, from, 0);
        self.emit(FMOV_TO_WORD, to, SPARE, 0);
    }

    /// An instruction that changes its first operand, `start`, by the others.
    fn accumulate(&mut self, code: u32, to: u32, [start, n, m]: [u32; 3]) {
        let work = if to != start && (to == n || to == m) {
            SPARE
        } else {
            to
        };
        self.copy_vector(work, start);
        self.emit(code, work, n, m);
        self.copy_vector(to, work);
    }

    pub(super) fn vector(&mut self, inst: &Inst) {
        let (to, first) = (inst.to.map_or(0, |it| it.id), inst.args[0]);
        let [a, b, c, _] = inst.args.map(number);
        let mut unary = |codes: &[u32]| {
            let sources = [a].into_iter().chain(std::iter::repeat(to));
            codes
                .iter()
                .zip(sources)
                .for_each(|(&code, from)| self.emit(code, to, from, 0));
        };
        match inst.op {
            Op::Unary(op, size) => unary(&match op {
                Unary::Floor => vec![sized(0x4e21_9800, size)],
                Unary::Ceil => vec![sized(0x4ea1_8800, size)],
                Unary::Trunc => vec![sized(0x4ea1_9800, size)],
                Unary::Round => vec![sized(0x4e21_8800, size)],
                Unary::Sqrt => vec![sized(0x6ea1_f800, size)],
                Unary::LeadingZeros => vec![0x6ea0_4800],
                // These two work on bytes, which are then added in pairs or reversed.
                Unary::CountOnes => vec![0x4e20_5800, 0x6e20_2800, 0x6e60_2800],
                Unary::ReverseBits => vec![0x6e60_5800, 0x6e20_0800],
                _ => unreachable!("{op:?} is not for vectors"),
            }),
            Op::Convert(op) => unary(&[match op {
                Convert::SignedToFloat => 0x4e21_d800,
                Convert::UnsignedToFloat => 0x6e21_d800,
                Convert::FloatToSigned => 0x4ea1_b800,
                _ => 0x6ea1_b800,
            }]),
            Op::ToHalf => unary(&[0x0e21_6800, UXTL]),
            Op::FromHalf => unary(&[XTN, 0x0e21_7800]),
            Op::ToDouble => unary(&[0x0e61_7800]),
            Op::FromDouble => unary(&[0x0e61_6800]),
            Op::First(S32) => unary(&[FMOV_TO_WORD]),
            Op::First(S64) => unary(&[0x9e66_0000]),
            Op::Splat(size) if !first.is_memory() => {
                unary(&[0x4e00_0c00 | u32::from(size.bytes()) << 16])
            }
            Op::Splat(size) => {
                let at = self.address(first);
                self.emit(0x4d40_c800 | u32::from(size == S64) << 10, to, at, 0);
            }
            Op::Move => self.copy_vector(to, a),
            Op::Binary(op, size) => self.vector_binary(op, size, to, a, inst.args[1]),
            Op::Compare(op, size) => self.emit(opcode(op, size), to, b, a),
            Op::AndNot => self.emit(0x4e60_1c00, to, b, a),
            // `bif`, `bit` and `bsl` differ in which operand they replace.
            Op::Select if to == b => self.emit(0x6ee0_1c00, to, c, a),
            Op::Select if to == c => self.emit(0x6ea0_1c00, to, b, a),
            Op::Select => self.accumulate(0x6e60_1c00, to, [a, b, c]),
            Op::Fma { size, negates } => {
                self.accumulate(
                    sized(0x4e20_cc00, size) | u32::from(negates[0]) << 23,
                    to,
                    [c, a, b],
                );
            }
            Op::MulEvens => {
                self.emit(0x0ea1_2800, SPARE, a, 0);
                self.emit(0x0ea1_2800, to, b, 0);
                self.emit(0x2ea0_c000, to, SPARE, to);
            }
            Op::Bits => {
                self.emit(AND, SPARE, a, b);
                self.reduce(ADDV, to, SPARE);
            }
            Op::Shuffle(shuffle) => {
                let code = match shuffle {
                    Shuffle::ZipLow => 0x4e80_3800,
                    Shuffle::ZipHigh => 0x4e80_7800,
                    Shuffle::Evens => 0x4e80_1800,
                    Shuffle::Odds => 0x4e80_5800,
                };
                self.emit(code, to, a, b);
            }
            Op::Permute => self.emit(0x4e00_0000, to, a, b),
            Op::Insert { bytes, at } => {
                let (byte, address) = (u32::from(bytes * at), self.address(first));
                self.copy_vector(to, b);
                let lane = (byte / 8) << 30 | (byte / 4 % 2) << 12 | u32::from(bytes == 8) << 10;
                self.emit(0x0d40_8000 | lane, to, address, 0);
            }
            Op::LoadHalves => {
                self.transfer(Class::Vector, 8, to, first, false);
                self.emit(UXTL, to, to, 0);
            }
            Op::StoreHalves => {
                self.emit(XTN, SPARE, b, 0);
                self.transfer(Class::Vector, 8, SPARE, first, true);
            }
            op => unreachable!("{op:?} is not for vectors"),
        }
    }

    fn vector_binary(&mut self, op: Binary, size: Size, to: u32, a: u32, b: Arg) {
        let width = size.integer().width();
        match (op, b) {
            (Shl, Arg::Imm(count)) => self.emit(0x4f00_5400, to, a, width + count as u32),
            (ShrS, Arg::Imm(count)) => self.emit(0x4f00_0400, to, a, 2 * width - count as u32),
            (ShrU, Arg::Imm(count)) => self.emit(0x6f00_0400, to, a, 2 * width - count as u32),
            // A shift to the right is one to the left by a negative count.
            (ShrS | ShrU, _) => {
                self.emit(sized(0x6ea0_b800, size), SPARE, number(b), 0);
                self.emit(opcode(op, size), to, a, SPARE);
            }
            _ => self.emit(opcode(op, size), to, a, number(b)),
        }
    }
}
