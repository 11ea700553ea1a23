//! Conversions of one register's lanes, and the shuffles that they need.
//!
//! The 64-bit values of those lanes take two registers. Of each four lanes, the first register has
//! the lower two, so that widening and narrowing stay within 16-byte blocks.

use smallvec::smallvec;
use tripod_compiler::ir::Binary::*;
use tripod_compiler::ir::Convert::{self, *};
use tripod_compiler::ir::{Type, Unary};

use crate::jit::builder::{Builder, Regs};
use crate::jit::lir::Size::{S32, S64};
use crate::jit::lir::{Class, Op, Reg, Shuffle};

const TWO_32: f64 = (1u64 << 32) as f64;
/// The last place of this `f64` is one, so its lower word can hold an integer.
const TWO_52: f64 = (1u64 << 52) as f64;

impl Builder<'_> {
    fn shuffle(&mut self, shuffle: Shuffle, a: Reg, b: Reg) -> Reg {
        self.pure(Op::Shuffle(shuffle), Class::Vector, &[a, b])
    }

    /// Joins lower and upper words into 64-bit values.
    pub(super) fn zip(&mut self, low: Reg, high: Reg) -> [Reg; 2] {
        [Shuffle::ZipLow, Shuffle::ZipHigh].map(|it| self.shuffle(it, low, high))
    }

    /// The reverse of [`Self::zip`].
    pub(super) fn unzip(&mut self, a: Reg, b: Reg) -> [Reg; 2] {
        match (self.definition(a), self.definition(b)) {
            (Some((Op::Shuffle(Shuffle::ZipLow), low, high)), Some(other))
                if other == (Op::Shuffle(Shuffle::ZipHigh), low, high) =>
            {
                [low, high]
            }
            _ => [Shuffle::Evens, Shuffle::Odds].map(|it| self.shuffle(it, a, b)),
        }
    }

    /// Gives each lane the word of the lane that `source` names.
    pub(super) fn rearrange(&mut self, a: Reg, source: impl Fn(usize) -> usize) -> Reg {
        if (0..self.target.lanes()).all(|lane| source(lane) == lane) {
            return a;
        }
        let indexes = self.table(Class::Vector, |lane| source(lane) as u32);
        self.permute(a, indexes)
    }

    /// The same by a vector of lanes, of which only the low bits count.
    pub(super) fn permute(&mut self, a: Reg, mut indexes: Reg) -> Reg {
        if self.target.is_aarch64() {
            for (op, bits) in [(And, 3), (Mul, 0x0404_0404), (Add, 0x0302_0100)] {
                indexes = self.with(op, S32, indexes, bits);
            }
        }
        self.pure(Op::Permute, Class::Vector, &[a, indexes])
    }

    pub(super) fn convert(&mut self, op: Convert, from: Type, to: Type, a: &[Reg]) -> Regs {
        use Type::{F16, F32, F64, I16, I32, I64};
        let is_signed = matches!(op, ExtendS | SignedToFloat | FloatToSigned);
        let one = |reg| smallvec![reg];
        match (from, to) {
            _ if op == Bitcast => a.into(),
            (I16, _) if is_signed => {
                let raised = self.with(Shl, S32, a[0], 16);
                one(self.with(ShrS, S32, raised, 16))
            }
            (I16, _) => a.into(),
            (_, I16) => one(self.with(And, S32, a[0], 0xffff)),
            (F16, _) => one(self.pure(Op::FromHalf, Class::Vector, a)),
            (_, F16) => one(self.pure(Op::ToHalf, Class::Vector, a)),
            (I32, I64) => {
                let high = if is_signed {
                    self.with(ShrS, S32, a[0], 31)
                } else {
                    self.words(0)
                };
                self.zip(a[0], high)[..].into()
            }
            (I64, I32) => one(self.unzip(a[0], a[1])[0]),
            (I32, F32) | (F32, I32) => one(self.convert_words(op, a[0])),
            (F32, F64) => {
                let lanes = self.target.lanes();
                let doubles = (0..2).map(|half| {
                    let floats =
                        self.rearrange(a[0], |at| (at / 2 * 4 + at % 2 + 2 * half) % lanes);
                    self.pure(Op::ToDouble, Class::Vector, &[floats])
                });
                doubles.collect()
            }
            (F64, F32) => {
                let [a, b] = [a[0], a[1]].map(|doubles| {
                    let floats = self.pure(Op::FromDouble, Class::Vector, &[doubles]);
                    self.rearrange(floats, |at| at / 2)
                });
                one(self.unzip(a, b)[0])
            }
            (I32, F64) => self.words_to_doubles(a[0], is_signed)[..].into(),
            (F64, I32) => one(self.doubles_to_words([a[0], a[1]], Unary::Trunc)),
            (I64, F64) => {
                let [low, high] = self.unzip(a[0], a[1]);
                let (low, high) = (
                    self.words_to_doubles(low, false),
                    self.words_to_doubles(high, is_signed),
                );
                let scale = self.float(S64, TWO_32);
                (0..2)
                    .map(|at| self.fma(S64, [high[at], scale, low[at]]))
                    .collect()
            }
            (F64, _) => {
                let whole = [a[0], a[1]].map(|it| self.float_unary(Unary::Trunc, S64, it));
                let high = whole.map(|it| self.with_float(FMul, S64, it, 1.0 / TWO_32));
                let high = self.doubles_to_words(high, Unary::Floor);
                // The lower word is what is left once the upper one is taken away.
                let taken = self.words_to_doubles(high, is_signed);
                let scale = self.float(S64, -TWO_32);
                let rest = [0, 1].map(|at| self.fma(S64, [taken[at], scale, whole[at]]));
                let low = self.doubles_to_words(rest, Unary::Trunc);
                self.zip(low, high)[..].into()
            }
            (F32, _) => {
                let doubles = self.convert(FloatToFloat, from, F64, a);
                self.convert(op, F64, to, &doubles)
            }
            _ => {
                let exact = [a[0], a[1]].map(|it| self.round_to_odd(it, is_signed));
                let doubles = self.convert(op, from, F64, &exact);
                self.convert(FloatToFloat, F64, to, &doubles)
            }
        }
    }

    /// Between 32-bit integers and floats.
    fn convert_words(&mut self, op: Convert, a: Reg) -> Reg {
        if self.target.has(Op::Convert(op)) {
            return self.pure(Op::Convert(op), a.class, &[a]);
        }
        if op == UnsignedToFloat {
            let halves = [self.with(ShrU, S32, a, 16), self.with(And, S32, a, 0xffff)];
            let [high, low] = halves.map(|it| self.convert_words(SignedToFloat, it));
            let scale = self.float(S32, 65_536.0);
            return self.fma(S32, [high, scale, low]);
        }
        // From 2^31 on, x86's signed conversion gives just the top bit.
        let lowered = self.with_float(FSub, S32, a, TWO_32 / 2.0);
        let [small, large] = [a, lowered].map(|it| self.convert_words(FloatToSigned, it));
        let is_large = self.with(ShrS, S32, small, 31);
        let rest = self.binary(And, S32, large, is_large);
        self.binary(Or, S32, small, rest)
    }

    fn words_to_doubles(&mut self, a: Reg, is_signed: bool) -> [Reg; 2] {
        let bias = u64::from(is_signed) << 31;
        let (low, high) = (
            self.with(Xor, S32, a, bias),
            self.words((TWO_52.to_bits() >> 32) as u32),
        );
        self.zip(low, high)
            .map(|it| self.with_float(FSub, S64, it, TWO_52 + bias as f64))
    }

    /// For numbers that fit a word, signed or not.
    fn doubles_to_words(&mut self, a: [Reg; 2], rounding: Unary) -> Reg {
        let [a, b] = a.map(|it| {
            let whole = self.float_unary(rounding, S64, it);
            self.with_float(FAdd, S64, whole, 1.5 * TWO_52)
        });
        self.unzip(a, b)[0]
    }

    /// Makes an integer that is too long for an `f64` exact in one, with a sticky last bit. It then
    /// rounds to the same `f32` as before.
    fn round_to_odd(&mut self, a: Reg, is_signed: bool) -> Reg {
        const DROPPED: u64 = (1 << 11) - 1;
        let dropped = self.with(And, S64, a, DROPPED);
        let carried = self.with(Add, S64, dropped, DROPPED);
        let sticky = self.binary(Or, S64, a, carried);
        let odd = self.with(And, S64, sticky, !DROPPED);
        let size = self.with(Add, S64, a, u64::from(is_signed) << 52);
        let is_exact = self.with(LtU, S64, size, 1 << 53);
        self.select(is_exact, a, odd)
    }
}
