//! AArch64 with NEON, as every such processor has it.
//!
//! `x16`, `x17` and `v31` are kept for sequences of several instructions. Apple's and Microsoft's
//! systems reserve `x18`.

mod scalar;
mod vector;

use tripod_compiler::ir::Binary::*;
use tripod_compiler::ir::Unary;

use super::lir::Size::S64;
use super::lir::{Arg, BlockId, Class, Inst, Op, Reg, Test};
use super::target::Target;

pub(super) struct Neon;

const TEMPORARY: u32 = 16;
const SECOND_TEMPORARY: u32 = 17;
const POOL: u32 = 27;
const FRAME: u32 = 28;
const LINK: u32 = 30;
/// The stack pointer as a base, and otherwise zero.
const SP: u32 = 31;
const ZERO: u32 = 31;
const SPARE_VECTOR: u32 = 31;

const RET: u32 = 0xd65f_03c0;
const B: u32 = 0x1400_0000;
const BL: u32 = 0x9400_0000;
const B_IF: u32 = 0x5400_0000;
/// A conditional branch reaches this many instructions either way.
const NEAR: usize = 1 << 18;

impl Target for Neon {
    fn lanes(&self) -> usize {
        4
    }

    fn registers(&self, class: Class) -> u32 {
        match class {
            Class::Scalar => 0xffff | 0xff << 19,
            Class::Vector => (1 << SPARE_VECTOR) - 1,
            Class::Mask => 0,
        }
    }

    fn has(&self, op: Op) -> bool {
        !matches!(
            op,
            Op::Compare(Ne | FNe, _)
                | Op::Binary(MinS | MinU | MaxS | MaxU, S64)
                | Op::Unary(Unary::InverseSqrtEstimate, _)
                | Op::Fma {
                    negates: [_, true],
                    ..
                }
                | Op::Logic(_)
                | Op::Rotate
                | Op::Binary(FScale, _)
                | Op::Keep(..)
                | Op::PermutePair
                | Op::StoreUpper
                | Op::Modify(..)
                | Op::LoadMasked
                | Op::StoreMasked
                | Op::Gather
                | Op::Scatter
        )
    }

    fn is_aarch64(&self) -> bool {
        true
    }

    fn takes_immediate(&self, inst: &Inst, at: usize, value: u64) -> bool {
        let is_scalar = inst.args[at]
            .reg()
            .is_some_and(|it| it.class == Class::Scalar);
        match (inst.op, at) {
            (Op::Binary(Shl | ShrS | ShrU, size), 1) => {
                (1..size.integer().width().into()).contains(&value)
            }
            (Op::Binary(Add, size), 1) => {
                is_scalar && size.integer().signed(value).unsigned_abs() < 1 << 12
            }
            (Op::Binary(Sub, _) | Op::Set(_) | Op::Choose(_) | Op::Branch(_), 1) => {
                is_scalar && value < 1 << 12
            }
            _ => false,
        }
    }

    fn encode(&self, insts: &[Inst], pool: &[u32]) -> Vec<u8> {
        let mut code = Encoder::function(insts, false);
        if code.len() >= NEAR {
            code = Encoder::function(insts, true);
        }
        pool.iter()
            .chain(&code)
            .flat_map(|it| it.to_le_bytes())
            .collect()
    }
}

#[derive(Default)]
struct Encoder {
    out: Vec<u32>,
    /// By block, where it starts.
    labels: Vec<usize>,
    /// Each branch, and where it goes.
    jumps: Vec<(usize, BlockId)>,
    /// Whether conditional branches may not reach.
    is_large: bool,
    call_stub: BlockId,
}

fn number(arg: Arg) -> u32 {
    arg.reg().map_or(ZERO, |it| it.id)
}

/// What a function must keep. Only the lower halves of those vectors count, but all is saved.
fn callee_saved() -> Vec<Reg> {
    Vec::from_iter(regs(Class::Scalar, 19..=LINK).chain(regs(Class::Vector, 8..=15)))
}

fn regs(class: Class, ids: impl Iterator<Item = u32>) -> impl Iterator<Item = Reg> {
    ids.map(move |id| Reg { class, id })
}

impl Encoder {
    fn function(insts: &[Inst], is_large: bool) -> Vec<u32> {
        let blocks = insts.iter().filter_map(|inst| match inst.op {
            Op::Label { block, .. } => Some(block),
            _ => None,
        });
        let call_stub = blocks.max().map_or(0, |it| it + 1);
        let mut encoder = Self {
            labels: vec![0; call_stub as usize + 1],
            is_large,
            call_stub,
            ..Self::default()
        };
        encoder.save(&callee_saved(), true);
        encoder.copy(FRAME, 0);
        encoder.copy(POOL, 1);
        insts.iter().for_each(|inst| encoder.inst(inst));
        if insts.iter().any(|it| matches!(it.op, Op::Call(_))) {
            encoder.call_stub();
        }
        for (at, to) in encoder.jumps {
            let distance = encoder.labels[to as usize].wrapping_sub(at) as u32;
            let is_conditional = encoder.out[at] & !15 == B_IF;
            encoder.out[at] |= if is_conditional {
                (distance & 0x7_ffff) << 5
            } else {
                distance & 0x3ff_ffff
            };
        }
        encoder.out
    }

    /// The usual three registers.
    fn emit(&mut self, code: u32, d: u32, n: u32, m: u32) {
        self.out.push(code | m << 16 | n << 5 | d);
    }

    fn jump(&mut self, code: u32, to: BlockId) {
        self.jumps.push((self.out.len(), to));
        self.out.push(code);
    }

    /// Pushes registers in pairs of one class, or pops them.
    fn save(&mut self, regs: &[Reg], pushes: bool) {
        let mut pairs = Vec::from_iter(regs.chunks(2));
        if !pushes {
            pairs.reverse();
        }
        for pair in pairs {
            let code = match (pair[0].class, pushes) {
                (Class::Scalar, true) => 0xa9bf_0000,
                (Class::Scalar, false) => 0xa8c1_0000,
                (_, true) => 0xadbf_0000,
                (_, false) => 0xacc1_0000,
            };
            self.emit(code | pair[1].id << 10, pair[0].id, SP, 0);
        }
    }

    fn inst(&mut self, inst: &Inst) {
        // A store has no result, and goes by its value.
        let class = inst
            .to
            .or(inst.args[1].reg())
            .map_or(Class::Scalar, |it| it.class);
        let (to, [a, b, ..]) = (inst.to.map_or(0, |it| it.id), inst.args);
        match inst.op {
            Op::Label { block, .. } => self.labels[block as usize] = self.out.len(),
            Op::Jump(to) => self.jump(B, to),
            Op::JumpIf(test, outcome, to) => {
                let condition = self.test(test, a, b) ^ u32::from(!outcome);
                if self.is_large {
                    self.emit(B_IF, condition ^ 1, 2, 0);
                }
                self.jump(if self.is_large { B } else { B_IF | condition }, to);
            }
            Op::Return => {
                self.save(&callee_saved(), false);
                self.out.push(RET);
            }
            Op::Call(function) => {
                self.set(TEMPORARY, function as u64);
                self.jump(BL, self.call_stub);
            }
            Op::Move if a.is_memory() => self.transfer(class, Neon.bytes(class), to, a, false),
            Op::Prefetch => {
                let at = self.address(a);
                self.emit(0xf980_0000, 0, at, 0);
            }
            Op::Load(bytes) => self.transfer(class, bytes, to, a, false),
            Op::Store(bytes) => self.transfer(class, bytes, number(b), a, true),
            Op::First(_) | Op::Bits => self.vector(inst),
            _ if class == Class::Scalar => self.scalar(inst),
            _ => self.vector(inst),
        }
    }

    /// Sets the flags, and gives the condition code for the test being true.
    fn test(&mut self, test: Test, a: Arg, b: Arg) -> u32 {
        let Test::Compare(op, size) = test else {
            self.reduce(
                if test == Test::Any {
                    vector::UMAXV
                } else {
                    vector::UMINV
                },
                TEMPORARY,
                number(a),
            );
            self.emit(scalar::SUBS_IMMEDIATE, ZERO, TEMPORARY, 0);
            return scalar::NOT_EQUAL;
        };
        self.compare(op, size, a, b)
    }

    /// Calls `x16` with the frame, and keeps every register.
    fn call_stub(&mut self) {
        let scalars = regs(Class::Scalar, (0..=TEMPORARY).chain([LINK]));
        let saved = Vec::from_iter(scalars.chain(regs(Class::Vector, 0..32)));
        self.labels[self.call_stub as usize] = self.out.len();
        self.save(&saved, true);
        self.copy(0, FRAME);
        self.emit(0xd63f_0000, 0, TEMPORARY, 0);
        self.save(&saved, false);
        self.out.push(RET);
    }
}
