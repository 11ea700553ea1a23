//! x86-64's instruction formats: legacy, VEX and EVEX.

use crate::jit::lir::{Address, Arg, Base, BlockId};

pub(super) const RAX: u8 = 0;
pub(super) const RDX: u8 = 2;
/// It points to the frame.
pub(super) const RBX: u8 = 3;
pub(super) const RSP: u8 = 4;
pub(super) const RDI: u8 = 7;

/// An opcode with its prefix and its map, as the manuals write it: `0x66_38_40` is `66 0F 38 40`, and
/// `0x00_0f_58` is `0F 58`. A map of zero is the one-byte opcodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Opcode(pub(super) u32);

/// The operand that can be a register or memory.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rm {
    Reg(u8),
    Mem {
        base: u8,
        /// With its shift.
        index: Option<(u8, u8)>,
        offset: i32,
    },
    /// From the first byte of the output.
    Absolute(i32),
}

/// The fields of a VEX or an EVEX instruction.
#[derive(Clone, Copy)]
pub(super) struct Fields {
    pub(super) opcode: Opcode,
    pub(super) reg: u8,
    /// The extra source. Zero also means none.
    pub(super) v: u8,
    pub(super) rm: Rm,
    pub(super) w: bool,
    /// 16, 32 or 64.
    pub(super) bytes: u8,
    /// The size of the memory operand, in which EVEX counts short offsets.
    pub(super) memory_bytes: u8,
    /// A mask register, unless it is zero.
    pub(super) mask: u8,
    pub(super) zeroes: bool,
    pub(super) immediate: Option<u8>,
}

#[derive(Default)]
pub(super) struct Assembler {
    pub(super) out: Vec<u8>,
    /// By block, where it starts.
    labels: Vec<usize>,
    /// The ends of the jumps, and where each goes.
    jumps: Vec<(usize, BlockId)>,
}

impl From<Arg> for Rm {
    fn from(arg: Arg) -> Self {
        let Address {
            base,
            index,
            shift,
            offset,
        } = match arg {
            Arg::Mem(address) => address,
            Arg::Reg(reg) => return Self::Reg(reg.id as u8),
            Arg::None | Arg::Imm(_) => return Self::Reg(RAX),
        };
        let base = match base {
            Base::Reg(reg) => reg.id as u8,
            Base::Frame => RBX,
            Base::Pool => return Self::Absolute(offset),
        };
        let index = index.map(|it| (it.id as u8, shift));
        Self::Mem {
            base,
            index,
            offset,
        }
    }
}

impl Rm {
    pub(super) fn at(base: u8, offset: i32) -> Self {
        Self::Mem {
            base,
            index: None,
            offset,
        }
    }

    /// The numbers whose upper bits go in the prefix: the index's, and the base's or the register's.
    fn extensions(self) -> (u8, u8) {
        match self {
            Self::Reg(reg) => (0, reg),
            Self::Mem { base, index, .. } => (index.map_or(0, |it| it.0), base),
            Self::Absolute(_) => (0, 0),
        }
    }
}

impl Fields {
    pub(super) fn new(opcode: Opcode, bytes: u8, reg: u8, v: u8, rm: Rm) -> Self {
        Self {
            opcode,
            reg,
            v,
            rm,
            w: false,
            bytes,
            memory_bytes: bytes,
            mask: 0,
            zeroes: false,
            immediate: None,
        }
    }

    pub(super) fn with(mut self, immediate: u8) -> Self {
        self.immediate = Some(immediate);
        self
    }

    pub(super) fn reading(mut self, bytes: u8) -> Self {
        self.memory_bytes = bytes;
        self
    }

    pub(super) fn masked(mut self, mask: Arg) -> Self {
        self.mask = super::number(mask);
        self
    }
}

impl Opcode {
    /// The prefix and the map as VEX numbers them, and the last byte.
    fn parts(self) -> (u8, u8, u8) {
        let [_, prefix, map, code] = self.0.to_be_bytes();
        let number = |all: [u8; 4], of: u8| all.iter().position(|&it| it == of).unwrap_or(0) as u8;
        (
            number([0, 0x66, 0xf3, 0xf2], prefix),
            number([0, 0x0f, 0x38, 0x3a], map),
            code,
        )
    }
}

/// One bit of a register's number, at another place.
fn bit(number: u8, from: u8, to: u8) -> u8 {
    (number >> from & 1) << to
}

impl Assembler {
    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.out.extend_from_slice(bytes);
    }

    /// The ModRM byte and all that follows it. A short offset counts in `unit`s.
    fn operands(&mut self, reg: u8, rm: Rm, unit: i32, immediate: &[u8]) {
        let reg = (reg & 7) << 3;
        match rm {
            Rm::Reg(other) => self.out.push(0xc0 | reg | other & 7),
            Rm::Absolute(at) => {
                let end = self.out.len() + 5 + immediate.len();
                self.out.push(reg | 5);
                self.bytes(&at.wrapping_sub(end as i32).to_le_bytes());
            }
            Rm::Mem {
                base,
                index,
                offset,
            } => {
                let short = i8::try_from(offset / unit)
                    .ok()
                    .filter(|_| offset % unit == 0);
                let mode = match short {
                    Some(0) if base & 7 != 5 => 0x00,
                    Some(_) => 0x40,
                    None => 0x80,
                };
                match index.or((base & 7 == RSP).then_some((RSP, 0))) {
                    Some((index, shift)) => {
                        self.bytes(&[mode | reg | 4, shift << 6 | (index & 7) << 3 | base & 7])
                    }
                    None => self.out.push(mode | reg | base & 7),
                }
                match (mode, short) {
                    (0x00, _) => {}
                    (_, Some(short)) => self.out.push(short as u8),
                    _ => self.bytes(&offset.to_le_bytes()),
                }
            }
        }
        self.bytes(immediate);
    }

    pub(super) fn legacy(&mut self, opcode: u32, w: bool, reg: u8, rm: Rm, immediate: &[u8]) {
        let ([_, prefix, map, code], (index, base)) = (opcode.to_be_bytes(), rm.extensions());
        let rex = u8::from(w) << 3 | bit(reg, 3, 2) | bit(index, 3, 1) | bit(base, 3, 0);
        let head = [prefix, if rex == 0 { 0 } else { 0x40 | rex }, map];
        self.out
            .extend(head.into_iter().filter(|&it| it != 0).chain([code]));
        self.operands(reg, rm, 1, immediate);
    }

    /// An instruction that has its register in its last byte.
    pub(super) fn short(&mut self, code: u8, w: bool, reg: u8) {
        let rex = u8::from(w) << 3 | bit(reg, 3, 0);
        self.out.extend((rex != 0).then_some(0x40 | rex));
        self.out.push(code | reg & 7);
    }

    pub(super) fn vex(&mut self, it: Fields) {
        let ((prefix, map, code), (index, base)) = (it.opcode.parts(), it.rm.extensions());
        let last = (!it.v & 15) << 3 | u8::from(it.bytes == 32) << 2 | prefix;
        if map == 1 && !it.w && (index | base) < 8 {
            self.bytes(&[0xc5, bit(!it.reg, 3, 7) | last, code]);
        } else {
            let first = bit(!it.reg, 3, 7) | bit(!index, 3, 6) | bit(!base, 3, 5) | map;
            self.bytes(&[0xc4, first, u8::from(it.w) << 7 | last, code]);
        }
        self.operands(it.reg, it.rm, 1, it.immediate.as_slice());
    }

    pub(super) fn evex(&mut self, it: Fields) {
        let ((prefix, map, code), (index, base)) = (it.opcode.parts(), it.rm.extensions());
        // The fifth bit of a register takes the place of an index's fourth. That of a vector of
        // indexes takes the place of the extra source's.
        let x = if let Rm::Reg(reg) = it.rm {
            reg >> 1
        } else {
            index
        };
        let registers = bit(!it.reg, 3, 7) | bit(!x, 3, 6) | bit(!base, 3, 5) | bit(!it.reg, 4, 4);
        let source = u8::from(it.w) << 7 | (!it.v & 15) << 3 | 4 | prefix;
        let options =
            u8::from(it.zeroes) << 7 | (it.bytes / 32) << 5 | bit(!(it.v | index), 4, 3) | it.mask;
        self.bytes(&[0x62, registers | map, source, options, code]);
        self.operands(
            it.reg,
            it.rm,
            it.memory_bytes.into(),
            it.immediate.as_slice(),
        );
    }

    pub(super) fn label(&mut self, block: BlockId) {
        self.labels
            .resize(self.labels.len().max(block as usize + 1), 0);
        self.labels[block as usize] = self.out.len();
    }

    /// Pads with as few instructions as it can.
    pub(super) fn align(&mut self, bytes: usize) {
        const NOPS: [&[u8]; 8] = [
            &[0x90],
            &[0x66, 0x90],
            &[0x0f, 0x1f, 0],
            &[0x0f, 0x1f, 0x40, 0],
            &[0x0f, 0x1f, 0x44, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
            &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
            &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        ];
        while let missing @ 1.. = self.out.len().next_multiple_of(bytes) - self.out.len() {
            self.bytes(NOPS[missing.min(NOPS.len()) - 1]);
        }
    }

    /// A jump or a call whose opcode is `code`.
    pub(super) fn jump(&mut self, code: &[u8], to: BlockId) {
        self.bytes(code);
        self.bytes(&[0; 4]);
        self.jumps.push((self.out.len(), to));
    }

    pub(super) fn finish(mut self) -> Vec<u8> {
        for (end, to) in self.jumps {
            let distance = self.labels[to as usize].wrapping_sub(end) as u32;
            self.out[end - 4..end].copy_from_slice(&distance.to_le_bytes());
        }
        self.out
    }
}
