//! x86-64, with AVX2 and its companions (FMA, F16C, BMI), or also AVX-512's F, BW, DQ and VL.
//!
//! `rax`, the last vector register and `k7` are kept for sequences of several instructions.

mod assembler;
mod scalar;
mod vector;

use tripod_compiler::ir::Binary::*;
use tripod_compiler::ir::{Convert, Unary};

use super::lir::Size::{S32, S64};
use super::lir::{Arg, BlockId, Class, Inst, Op, Reg, Test};
use super::target::Target;
use assembler::{Assembler, RAX, RBX, RDI, RSP, Rm};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct X86 {
    width: Width,
    /// Narrower registers take from it only what decides a result, so that all widths give the same bits.
    has_avx512: bool,
}

/// The vector registers. Only the widest are used with masks.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Width {
    /// For kernels that run one invocation at a time.
    Xmm,
    Ymm,
    Zmm,
}

/// What System V's convention lets a function change, and what it does not.
const CALLER_SAVED: [u8; 8] = [1, 2, 6, 7, 8, 9, 10, 11];
const CALLEE_SAVED: [u8; 6] = [RBX, 5, 12, 13, 14, 15];
const VZEROUPPER: [u8; 3] = [0xc5, 0xf8, 0x77];
const PUSH: u8 = 0x50;
const POP: u8 = 0x58;
const RET: u8 = 0xc3;
const SPARE_MASK: u8 = 7;

impl Target for X86 {
    fn lanes(&self) -> usize {
        4 << self.width as usize
    }

    fn registers(&self, class: Class) -> u32 {
        match (class, self.width) {
            (Class::Scalar, _) => 0xffff & !(1 << RAX | 1 << RBX | 1 << RSP),
            (Class::Vector, _) => (1 << self.spare()) - 1,
            // `k0` cannot mask an instruction.
            (Class::Mask, Width::Zmm) => (1 << SPARE_MASK) - 2,
            (Class::Mask, _) => 0,
        }
    }

    fn has(&self, op: Op) -> bool {
        match op {
            Op::Unary(Unary::CountOnes | Unary::LeadingZeros | Unary::ReverseBits, _) => false,
            Op::Unary(Unary::InverseSqrtEstimate, _) | Op::Binary(FMin | FMax, _) => {
                self.has_avx512
            }
            Op::Compare(Ne | LeS | LtU | LeU, _)
            | Op::Binary(MinS | MinU | MaxS | MaxU | ShrS, S64)
            | Op::Convert(Convert::UnsignedToFloat | Convert::FloatToUnsigned)
            | Op::Logic(_)
            | Op::Rotate
            | Op::Binary(FScale, _)
            | Op::PermutePair
            | Op::StoreUpper
            // On Ice Lake, AVX2's gather took over twice as long as loads in `aes_ctr`.
            | Op::Gather
            | Op::Scatter => self.width == Width::Zmm,
            _ => true,
        }
    }

    fn takes_immediate(&self, inst: &Inst, at: usize, value: u64) -> bool {
        let fits = |size| size == S32 || i32::try_from(value as i64).is_ok();
        let is_scalar = inst.args[at]
            .reg()
            .is_some_and(|it| it.class == Class::Scalar);
        match (inst.op, at) {
            (Op::Binary(Shl | ShrS | ShrU, size), 1) => value < size.integer().width().into(),
            (Op::Rotate, 1) => true,
            _ if !is_scalar => false,
            (Op::Binary(Add | Sub | Mul | And | Or | Xor, size), 1) => fits(size),
            (
                Op::Set(Test::Compare(_, size))
                | Op::Choose(Test::Compare(_, size))
                | Op::Branch(Test::Compare(_, size)),
                1,
            ) => fits(size),
            (Op::Choose(_), 3) | (Op::Store(4), 1) => true,
            (Op::Modify(_, size), 1) => fits(size),
            _ => false,
        }
    }

    fn takes_memory(&self, inst: &Inst, at: usize) -> bool {
        let is_vector = match inst.args[at].reg().map(|it| it.class) {
            Some(Class::Vector) => true,
            Some(Class::Scalar) => false,
            _ => return false,
        };
        match inst.op {
            Op::Binary(Shl | ShrS | ShrU, _) => is_vector && at == 1,
            Op::Binary(op, _) => at == 1 || (is_vector && vector::commutes(op)),
            Op::Compare(op, _) => op.is_float() || self.width == Width::Zmm || op == Eq || at == 0,
            Op::Fma { .. } | Op::Logic(_) | Op::Unary(..) | Op::Convert(_) | Op::Splat(_) => {
                inst.to.is_some_and(|it| it.class != Class::Mask)
            }
            Op::PermutePair => at == 2,
            Op::AndNot | Op::Keep(..) | Op::MulEvens | Op::Shuffle(_) | Op::Select => at == 1,
            Op::Set(test) | Op::Choose(test) | Op::Branch(test) => {
                matches!(test, Test::Compare(..))
            }
            Op::SignExtend | Op::Truncate => true,
            _ => false,
        }
    }

    fn encode(&self, insts: &[Inst], pool: &[u32]) -> Vec<u8> {
        let blocks = insts.iter().filter_map(|inst| match inst.op {
            Op::Label { block, .. } => Some(block),
            _ => None,
        });
        let mut encoder = Encoder {
            asm: Assembler::default(),
            target: *self,
            call_stub: blocks.max().map_or(0, |it| it + 1),
        };
        encoder.asm.bytes(bytemuck::cast_slice(pool));
        // `endbr64`, for systems that check indirect calls.
        encoder.asm.bytes(&[0xf3, 0x0f, 0x1e, 0xfa]);
        CALLEE_SAVED
            .iter()
            .for_each(|&it| encoder.asm.short(PUSH, false, it));
        encoder.copy(RBX, Rm::Reg(RDI));
        insts.iter().for_each(|inst| encoder.inst(inst));
        if insts.iter().any(|it| matches!(it.op, Op::Call(_))) {
            encoder.call_stub();
        }
        encoder.asm.finish()
    }
}

impl X86 {
    /// For a gang of this many invocations.
    pub(super) fn new(gang: usize, has_avx512: bool) -> Self {
        let width = match gang {
            ..8 => Width::Xmm,
            16.. if has_avx512 => Width::Zmm,
            _ => Width::Ymm,
        };
        Self { width, has_avx512 }
    }

    /// The vector register that is not allocated.
    fn spare(self) -> u8 {
        if self.width == Width::Zmm { 31 } else { 15 }
    }
}

struct Encoder {
    asm: Assembler,
    target: X86,
    call_stub: BlockId,
}

fn number(arg: Arg) -> u8 {
    arg.reg().map_or(0, |it| it.id as u8)
}

impl Encoder {
    fn inst(&mut self, inst: &Inst) {
        // A store has no result, and goes by its value.
        let class = inst
            .to
            .or(inst.args[1].reg())
            .map_or(Class::Scalar, |it| it.class);
        match inst.op {
            Op::Label { block, is_aligned } => {
                if is_aligned {
                    self.asm.align(16);
                }
                self.asm.label(block);
            }
            Op::Jump(to) => self.asm.jump(&[0xe9], to),
            Op::JumpIf(test, outcome, to) => {
                let condition = self.test(test, inst) ^ u8::from(!outcome);
                self.asm.jump(&[0x0f, 0x80 | condition], to);
            }
            Op::Return => {
                self.asm.bytes(&VZEROUPPER);
                CALLEE_SAVED
                    .iter()
                    .rev()
                    .for_each(|&it| self.asm.short(POP, false, it));
                self.asm.bytes(&[RET]);
            }
            Op::Call(function) => {
                self.set(RAX, Arg::Imm(function as u64));
                self.asm.jump(&[0xe8], self.call_stub);
            }
            Op::First(_) | Op::Bits | Op::Compare(..) => self.vector(inst),
            _ if class == Class::Scalar => self.scalar(inst),
            _ if class == Class::Mask => self.mask(inst),
            _ => self.vector(inst),
        }
    }

    /// Calls `rax` with the frame, and keeps every register. It takes less than a page of stack, and so
    /// needs no probe.
    fn call_stub(&mut self) {
        const SLOT: i32 = 64;
        let target = self.target;
        let saved = [Class::Vector, Class::Mask].into_iter().flat_map(|class| {
            let ids = (0..32).filter(move |id| target.registers(class) >> id & 1 != 0);
            ids.map(move |id| Reg { class, id })
        });
        let saved = Vec::from_iter(saved.zip((0..).map(|it| Rm::at(RSP, it * SLOT))));
        let room = Arg::Imm(saved.len() as u64 * SLOT as u64);
        self.asm.label(self.call_stub);
        CALLER_SAVED
            .iter()
            .for_each(|&it| self.asm.short(PUSH, false, it));
        self.arithmetic(Sub, S64, Rm::Reg(RSP), room);
        saved
            .iter()
            .for_each(|&(reg, slot)| self.transfer(reg, slot, true));
        self.asm.bytes(&VZEROUPPER);
        self.copy(RDI, Rm::Reg(RBX));
        self.asm.legacy(0xff, false, 2, Rm::Reg(RAX), &[]);
        saved
            .iter()
            .for_each(|&(reg, slot)| self.transfer(reg, slot, false));
        self.arithmetic(Add, S64, Rm::Reg(RSP), room);
        CALLER_SAVED
            .iter()
            .rev()
            .for_each(|&it| self.asm.short(POP, false, it));
        self.asm.bytes(&[RET]);
    }
}
