//! The instructions on vector and mask registers.

use tripod_compiler::ir::Binary::{self, *};
use tripod_compiler::ir::{Convert, Unary};

use super::assembler::{Fields, Opcode, Rm};
use super::{Encoder, SPARE_MASK, Width, number};
use crate::jit::lir::Size::{self, S32, S64};
use crate::jit::lir::{Arg, Class, Inst, Op, Reg, Shuffle, Test};
use crate::jit::target::Target;

const LOAD: u32 = 0x00_0f_10;
const STORE: u32 = 0x00_0f_11;
/// Added to an instruction on `f32`s, it makes that on `f64`s.
const DOUBLE: u32 = 0x66_00_00;
const MASK_LOAD: u32 = 0x00_0f_90;

/// `min` and `max` do not, for NaN.
pub(super) fn commutes(op: Binary) -> bool {
    op.commutes() && !matches!(op, FMin | FMax)
}

fn opcode(op: Binary, size: Size) -> u32 {
    let by_size = |word, long| if size == S32 { word } else { long };
    let float = |code: u32| by_size(code, code + DOUBLE);
    match op {
        Add => by_size(0x66_0f_fe, 0x66_0f_d4),
        Sub => by_size(0x66_0f_fa, 0x66_0f_fb),
        Mul => 0x66_38_40,
        MinS => 0x66_38_39,
        MinU => 0x66_38_3b,
        MaxS => 0x66_38_3d,
        MaxU => 0x66_38_3f,
        And => 0x66_0f_db,
        Or => 0x66_0f_eb,
        Xor => 0x66_0f_ef,
        Shl => 0x66_38_47,
        ShrS => 0x66_38_46,
        ShrU => 0x66_38_45,
        Eq => by_size(0x66_0f_76, 0x66_38_29),
        LtS => by_size(0x66_0f_66, 0x66_38_37),
        FAdd => float(0x0f_58),
        FSub => float(0x0f_5c),
        FMul => float(0x0f_59),
        FScale => 0x66_38_2c,
        FDiv => float(0x0f_5e),
        FMin => float(0x0f_5d),
        FMax => float(0x0f_5f),
        FEq | FNe | FLt | FLe => float(0x0f_c2),
        _ => unreachable!("{op:?} is not for vectors"),
    }
}

impl Encoder {
    fn is_avx512(&self) -> bool {
        self.target.width == Width::Zmm
    }

    /// For whole registers.
    fn fields(&self, opcode: u32, reg: u8, v: u8, rm: impl Into<Rm>) -> Fields {
        Fields::new(
            Opcode(opcode),
            self.target.bytes(Class::Vector),
            reg,
            v,
            rm.into(),
        )
    }

    fn emit(&mut self, fields: Fields) {
        match self.is_avx512() {
            true => self.asm.evex(fields),
            false => self.asm.vex(fields),
        }
    }

    /// For the many instructions that state their lanes' size only in EVEX.
    fn emit_sized(&mut self, size: Size, fields: Fields) {
        let w = size == S64 && self.is_avx512();
        self.emit(Fields { w, ..fields });
    }

    /// An instruction on masks.
    fn emit_mask(&mut self, opcode: u32, reg: u8, rm: impl Into<Rm>) {
        self.asm
            .vex(Fields::new(Opcode(opcode), 16, reg, 0, rm.into()));
    }

    /// Loads or stores a whole vector or mask.
    pub(super) fn transfer(&mut self, reg: Reg, at: Rm, stores: bool) {
        match reg.class {
            Class::Mask => self.emit_mask(MASK_LOAD + u32::from(stores), reg.id as u8, at),
            _ => self.emit(self.fields(LOAD + u32::from(stores), reg.id as u8, 0, at)),
        }
    }

    fn copy_vector(&mut self, to: u8, from: Arg) {
        match Rm::from(from) {
            Rm::Reg(reg) if reg == to => {}
            Rm::Reg(_) => self.emit(self.fields(0x0f_28, to, 0, from)),
            _ => self.emit(self.fields(LOAD, to, 0, from)),
        }
    }

    pub(super) fn test_mask(&mut self, test: Test, a: Arg, full: Arg) -> u8 {
        match self.is_avx512() {
            true => self.emit_mask(0x0f_98, number(a), a),
            false => self.emit(self.fields(
                0x66_38_0e,
                number(a),
                0,
                if test == Test::Any { a } else { full },
            )),
        }
        // Not zero, or carry.
        if test == Test::Any { 0x5 } else { 0x2 }
    }

    pub(super) fn mask(&mut self, inst: &Inst) {
        let (to, [a, b, ..]) = (inst.to.map_or(0, |it| it.id as u8), inst.args);
        let opcode = match inst.op {
            Op::Move => return self.emit_mask(MASK_LOAD, to, a),
            Op::Store(_) => return self.emit_mask(MASK_LOAD + 1, number(b), a),
            Op::Splat(_) => return self.emit_mask(0x0f_92, to, a),
            Op::Binary(And, _) => 0x0f_41,
            Op::AndNot => 0x0f_42,
            Op::Binary(Or, _) => 0x0f_45,
            Op::Binary(Xor, _) => 0x0f_47,
            op => unreachable!("{op:?} is not for masks"),
        };
        self.asm
            .vex(Fields::new(Opcode(opcode), 32, to, number(a), b.into()));
    }

    pub(super) fn vector(&mut self, inst: &Inst) {
        let (to, [a, b, c, _]) = (inst.to.map_or(0, |it| it.id as u8), inst.args);
        let (spare, bytes) = (self.target.spare(), self.target.bytes(Class::Vector));
        let unary = |opcode| self.fields(opcode, to, 0, a);
        let binary = |opcode| self.fields(opcode, to, number(a), b);
        match inst.op {
            Op::Move => self.copy_vector(to, a),
            Op::Binary(op, size) => self.vector_binary(op, size, to, a, b),
            Op::Keep(op, size) => self.emit_sized(size, binary(opcode(op, size))),
            Op::Compare(op, size) => self.compare(op, size, to, a, b),
            Op::Fma { size, negates } => self.fma(size, negates, to, [a, b, c]),
            Op::Logic(table) => self.logic(table, to, [a, b, c]),
            Op::AndNot => self.emit(binary(0x66_0f_df)),
            Op::MulEvens => self.emit_sized(S64, binary(0x66_0f_f4)),
            Op::Rotate => self.shift(0x66_0f_72, 1, S32, to, a, b),
            Op::Unary(op, size) => {
                let is_long = u32::from(size == S64);
                let round = |mode: u8| unary(0x66_3a_08 + is_long).with(8 | mode);
                let fields = match op {
                    Unary::Round => round(0),
                    Unary::Floor => round(1),
                    Unary::Ceil => round(2),
                    Unary::Trunc => round(3),
                    Unary::Sqrt => unary(0x0f_51 + is_long * DOUBLE),
                    Unary::InverseSqrtEstimate => return self.asm.evex(unary(0x66_38_4e)),
                    _ => unreachable!("{op:?} is not for vectors"),
                };
                self.emit_sized(size, fields);
            }
            Op::Select if self.is_avx512() => {
                self.emit(self.fields(0x66_38_65, to, number(c), b).masked(a))
            }
            Op::Select => self.emit(
                self.fields(0x66_3a_4a, to, number(c), b)
                    .with(number(a) << 4),
            ),
            Op::Convert(op) => self.emit(unary(match op {
                Convert::SignedToFloat => 0x00_0f_5b,
                Convert::FloatToSigned => 0xf3_0f_5b,
                Convert::UnsignedToFloat => 0xf2_0f_7a,
                _ => 0x00_0f_78,
            })),
            Op::ToHalf => {
                self.emit(
                    self.fields(0x66_3a_1d, number(a), 0, Rm::Reg(spare))
                        .with(0),
                );
                self.emit(self.fields(0x66_38_33, to, 0, Rm::Reg(spare)));
            }
            Op::FromHalf => {
                self.pack_halves(number(a));
                self.emit(self.fields(0x66_38_13, to, 0, Rm::Reg(spare)));
            }
            Op::LoadHalves => self.emit(unary(0x66_38_33).reading(bytes / 2)),
            Op::StoreHalves => {
                self.pack_halves(number(b));
                self.low_bytes(bytes / 2, spare, a, true);
            }
            Op::ToDouble => self.emit(unary(0x0f_5a)),
            Op::FromDouble => self.emit_sized(S64, unary(0x66_0f_5a)),
            Op::Splat(size) => {
                let (w, broadcast) = (size == S64, unary(0x66_38_58 + u32::from(size == S64)));
                if a.is_memory() {
                    self.emit_sized(size, broadcast.reading(size.bytes()));
                } else if self.is_avx512() {
                    self.emit_sized(size, unary(0x66_38_7c));
                } else {
                    self.emit(Fields {
                        w,
                        bytes: 16,
                        ..unary(0x66_0f_6e)
                    });
                    self.emit(Fields {
                        rm: Rm::Reg(to),
                        ..broadcast
                    });
                }
            }
            Op::First(size) => {
                let fields = self.fields(0x66_0f_7e, number(a), 0, Rm::Reg(to));
                self.emit(Fields {
                    w: size == S64,
                    bytes: 16,
                    ..fields
                });
            }
            Op::Bits if self.is_avx512() => self.emit_mask(0x0f_93, to, a),
            Op::Bits => self.emit(unary(0x0f_50)),
            Op::Shuffle(shuffle) => self.emit(match shuffle {
                Shuffle::ZipLow => binary(0x0f_14),
                Shuffle::ZipHigh => binary(0x0f_15),
                Shuffle::Evens => binary(0x0f_c6).with(0x88),
                Shuffle::Odds => binary(0x0f_c6).with(0xdd),
            }),
            Op::Permute if self.target.width == Width::Xmm => self.emit(binary(0x66_38_0c)),
            Op::Permute => self.emit(self.fields(0x66_38_36, to, number(b), a)),
            Op::PermutePair => self.permute_pair(to, a, b, c),
            Op::Insert { bytes, at } => {
                let fields = |opcode| self.fields(opcode, to, number(b), a).reading(bytes);
                self.emit(match bytes {
                    4 => Fields {
                        bytes: 16,
                        ..fields(0x66_3a_22).with(at)
                    },
                    8 => Fields {
                        bytes: 16,
                        ..fields(0x0f16)
                    },
                    _ => fields(0x66_3a_18).with(at),
                });
            }
            Op::Load(bytes) => self.low_bytes(bytes, to, a, false),
            Op::Store(bytes) => self.low_bytes(bytes, number(b), a, true),
            Op::StoreUpper => {
                self.emit(self.fields(0x66_3a_1b, number(b), 0, a).reading(32).with(1));
            }
            Op::LoadMasked if self.is_avx512() => self.emit(Fields {
                zeroes: true,
                ..unary(LOAD).masked(b)
            }),
            Op::LoadMasked => self.emit(self.fields(0x66_38_8c, to, number(b), a)),
            Op::StoreMasked if self.is_avx512() => {
                self.emit(self.fields(STORE, number(b), 0, a).masked(c))
            }
            Op::StoreMasked => self.emit(self.fields(0x66_38_8e, number(b), number(c), a)),
            // These clear their mask as they go.
            Op::Gather => {
                self.emit(Fields {
                    bytes: 16,
                    ..self.fields(opcode(Xor, S32), to, to, Rm::Reg(to))
                });
                self.by_indexes(0x66_38_90, to, a, b);
            }
            Op::Scatter => self.by_indexes(0x66_38_a0, number(b), a, c),
            op => unreachable!("{op:?} is not for vectors"),
        }
    }

    fn by_indexes(&mut self, opcode: u32, reg: u8, at: Arg, mask: Arg) {
        self.emit_mask(MASK_LOAD, SPARE_MASK, mask);
        self.emit(Fields {
            mask: SPARE_MASK,
            ..self.fields(opcode, reg, 0, at).reading(4)
        });
    }

    /// The result replaces either the low register or the indexes.
    fn permute_pair(&mut self, to: u8, low: Arg, indexes: Arg, high: Arg) {
        let mut high = Rm::from(high);
        if number(low) == to {
            return self.emit(self.fields(0x66_38_7e, to, number(indexes), high));
        }
        if high == Rm::Reg(to) {
            let spare = self.target.spare();
            self.emit(self.fields(0x0f_28, spare, 0, high));
            high = Rm::Reg(spare);
        }
        self.copy_vector(to, indexes);
        self.emit(self.fields(0x66_38_76, to, number(low), high));
    }

    /// Loads or stores the low end of a register.
    fn low_bytes(&mut self, bytes: u8, reg: u8, at: Arg, stores: bool) {
        // The prefixes of `movss` and `movsd`.
        let (prefix, size) = match bytes {
            4 => (0xf3_00_00, S32),
            8 => (0xf2_00_00, S64),
            _ => (0, S32),
        };
        let fields = self
            .fields(prefix + LOAD + u32::from(stores), reg, 0, at)
            .reading(bytes);
        self.emit_sized(
            size,
            Fields {
                bytes: bytes.max(16),
                ..fields
            },
        );
    }

    /// Puts each lane's low 16 bits side by side in the spare register.
    fn pack_halves(&mut self, from: u8) {
        let spare = self.target.spare();
        match self.target.width {
            Width::Zmm => return self.emit(self.fields(0xf3_38_33, from, 0, Rm::Reg(spare))),
            Width::Ymm => self.emit(self.fields(0x66_3a_39, from, 0, Rm::Reg(spare)).with(1)),
            Width::Xmm => {}
        }
        let upper = if self.target.width == Width::Ymm {
            spare
        } else {
            from
        };
        self.emit(Fields {
            bytes: 16,
            ..self.fields(0x66_38_2b, spare, from, Rm::Reg(upper))
        });
    }

    /// By an immediate. The result goes in the field of the extra source.
    fn shift(&mut self, opcode: u32, code: u8, size: Size, to: u8, a: Arg, count: Arg) {
        if let Arg::Imm(count) = count {
            self.emit_sized(size, self.fields(opcode, code, to, a).with(count as u8));
        }
    }

    fn vector_binary(&mut self, op: Binary, size: Size, to: u8, a: Arg, b: Arg) {
        let by_immediate = 0x66_0f_72 + u32::from(size == S64);
        let (a, b) = if a.is_memory() { (b, a) } else { (a, b) };
        match (op, b) {
            // `vrange` gives the other operand for a NaN, as the IR asks.
            (FMin | FMax, _) if self.target.has_avx512 => {
                let fields = self
                    .fields(0x66_3a_50, to, number(a), b)
                    .with(4 + u8::from(op == FMax));
                self.asm.evex(Fields {
                    w: size == S64,
                    ..fields
                });
            }
            (Shl, Arg::Imm(_)) => self.shift(by_immediate, 6, size, to, a, b),
            (ShrU, Arg::Imm(_)) => self.shift(by_immediate, 2, size, to, a, b),
            (ShrS, Arg::Imm(_)) => self.shift(0x66_0f_72, 4, size, to, a, b),
            (Shl | ShrU | ShrS, _) => self.emit(Fields {
                w: size == S64,
                ..self.fields(opcode(op, size), to, number(a), b)
            }),
            _ => self.emit_sized(size, self.fields(opcode(op, size), to, number(a), b)),
        }
    }

    fn compare(&mut self, op: Binary, size: Size, to: u8, a: Arg, b: Arg) {
        let swaps = a.is_memory() || (op == LtS && !self.is_avx512());
        let (a, b) = if swaps { (b, a) } else { (a, b) };
        // None is `neq_oq`, which valgrind gets wrong for NaN.
        let predicate = match (op, swaps) {
            (Eq | FEq, _) => 0,
            (Ne | FNe, _) => 4,
            (LtS | LtU | FLt, false) => 1,
            (LeS | LeU | FLe, false) => 2,
            (LtS | LtU, true) => 6,
            (FLt, true) => 14,
            (FLe, true) => 13,
            _ => 5,
        };
        let is_widened = size == S64 && self.is_avx512();
        let fields = |opcode| {
            self.fields(
                opcode,
                if is_widened { SPARE_MASK } else { to },
                number(a),
                b,
            )
        };
        let fields = match (op.is_float(), self.is_avx512()) {
            (true, _) => fields(opcode(op, size)).with(predicate),
            (false, true) => fields(0x66_3a_1e + u32::from(op.is_signed())).with(predicate),
            (false, false) => fields(opcode(op, size)),
        };
        self.emit_sized(size, fields);
        if is_widened {
            self.emit_sized(size, self.fields(0xf3_38_38, to, 0, Rm::Reg(SPARE_MASK)));
        }
    }

    /// Which argument the result replaces, once one has been copied there if need be.
    fn tie(&mut self, to: u8, args: [Arg; 3]) -> usize {
        let is_in_place = |arg: &Arg| Rm::from(*arg) == Rm::Reg(to);
        args.iter().position(is_in_place).unwrap_or_else(|| {
            let at = args.iter().position(|it| it.is_memory()).unwrap_or(2);
            self.copy_vector(to, args[at]);
            at
        })
    }

    fn fma(&mut self, size: Size, negates: [bool; 2], to: u8, args: [Arg; 3]) {
        let ([a, b, c], tied) = (args, self.tie(to, args));
        let factor = if tied == 0 { b } else { a };
        // The forms 132, 213 and 231.
        let (form, v, rm) = match tied {
            2 if a.is_memory() => (0xb8, b, a),
            2 => (0xb8, a, b),
            _ if factor.is_memory() => (0x98, c, factor),
            _ => (0xa8, factor, c),
        };
        let opcode = 0x66_38_00 + form + 4 * u32::from(negates[0]) + 2 * u32::from(negates[1]);
        self.emit(Fields {
            w: size == S64,
            ..self.fields(opcode, to, number(v), rm)
        });
    }

    fn logic(&mut self, table: u8, to: u8, args: [Arg; 3]) {
        let tied = self.tie(to, args);
        let mut order = [0, 1, 2];
        order.sort_by_key(|&it| (it != tied, args[it].is_memory()));
        let table = (0..8).fold(0, |all, row: u8| {
            let old = (0..3).fold(0, |old, at| old | (row >> (2 - at) & 1) << (2 - order[at]));
            all | (table >> old & 1) << row
        });
        self.emit(
            self.fields(0x66_3a_25, to, number(args[order[1]]), args[order[2]])
                .with(table),
        );
    }
}
