//! The built-in functions that take words apart and put them together.

use naga::MathFunction as Math;
use naga::ScalarKind::Sint;

use super::builtins::{ONE, ZERO};
use crate::ir::Binary::{self, Add, And, FAdd, FEq, FLt, FMax, FMul, MaxS, MinS, MinU, Or};
use crate::ir::Binary::{Shl, ShrS, ShrU, Sub, Xor};
use crate::ir::Unary::{FAbs, FloatToSigned, Floor, FromBits, FromHalf, SignedToFloat};
use crate::ir::Unary::{ToBits, ToHalf, Trunc};
use crate::ir::{Builder, Type, Value};

const SIGN_BIT: u32 = 1 << 31;
const FRACTION_BITS: u32 = 23;
const EXPONENT_BIAS: i32 = 127;

fn int(value: i32) -> Value {
    Value::int(value as u32)
}

impl Builder {
    /// One of the `pack`, `unpack` and packed `dot` functions, or `None` for any other.
    pub(super) fn packing(
        &mut self,
        function: Math,
        a: &[Value],
        b: &[Value],
    ) -> Option<Vec<Value>> {
        let fields = match function {
            Math::Unpack4xI8 => return Some(self.unpack(a[0], 8, ShrS)),
            Math::Unpack4xU8 => return Some(self.unpack(a[0], 8, ShrU)),
            Math::Unpack4x8snorm => return Some(self.unpack_normalised(a[0], 8, ShrS)),
            Math::Unpack4x8unorm => return Some(self.unpack_normalised(a[0], 8, ShrU)),
            Math::Unpack2x16snorm => return Some(self.unpack_normalised(a[0], 16, ShrS)),
            Math::Unpack2x16unorm => return Some(self.unpack_normalised(a[0], 16, ShrU)),
            Math::Unpack2x16float => return Some(self.unpack_halves(a[0]).to_vec()),
            Math::Pack2x16float => return Some(vec![self.pack_halves(a[0], a[1])]),
            Math::Dot4I8Packed => return Some(vec![self.dot_of_bytes(a[0], b[0], ShrS)]),
            Math::Dot4U8Packed => return Some(vec![self.dot_of_bytes(a[0], b[0], ShrU)]),
            Math::Pack4xI8 | Math::Pack4xU8 => a.to_vec(),
            Math::Pack4xU8Clamp => self.each(MinU, a, &[int(255)]),
            Math::Pack4xI8Clamp => {
                let raised = self.each(MaxS, a, &[int(-128)]);
                self.each(MinS, &raised, &[int(127)])
            }
            Math::Pack4x8snorm => self.quantise(a, -1.0, 127.0),
            Math::Pack4x8unorm => self.quantise(a, 0.0, 255.0),
            Math::Pack2x16snorm => self.quantise(a, -1.0, 32_767.0),
            Math::Pack2x16unorm => self.quantise(a, 0.0, 65_535.0),
            _ => return None,
        };
        let width = 32 / fields.len() as u32;
        let word = fields.iter().zip(0..).fold(int(0), |word, (&field, at)| {
            let low = self.binary(And, field, Value::int((1 << width) - 1));
            let placed = self.binary(Shl, low, Value::int(at * width));
            self.binary(Or, word, placed)
        });
        Some(vec![word])
    }

    fn quantise(&mut self, floats: &[Value], low: f32, scale: f32) -> Vec<Value> {
        let quantise = |&x| {
            let clamped = self.clamp(x, Value::float(low), ONE);
            let scaled = self.binary(FMul, clamped, Value::float(scale));
            let raised = self.binary(FAdd, scaled, Value::float(0.5));
            let whole = self.unary(Floor, raised);
            self.unary(FloatToSigned, whole)
        };
        floats.iter().map(quantise).collect()
    }

    /// The fields of `word`, lowest first. `shift` extends their sign, or does not.
    fn unpack(&mut self, word: Value, width: u32, shift: Binary) -> Vec<Value> {
        let field = |at| {
            let topmost = self.binary(Shl, word, Value::int(32 - at * width));
            self.binary(shift, topmost, Value::int(32 - width))
        };
        (1..=32 / width).map(field).collect()
    }

    fn unpack_normalised(&mut self, word: Value, width: u32, shift: Binary) -> Vec<Value> {
        let largest = (1 << (width - u32::from(shift == ShrS))) - 1;
        let fields = self.unpack(word, width, shift);
        let normalise = |field| {
            let whole = self.unary(SignedToFloat, field);
            let scaled = self.binary(Binary::FDiv, whole, Value::float(largest as f32));
            match shift {
                ShrS => self.binary(FMax, scaled, Value::float(-1.0)),
                _ => scaled,
            }
        };
        fields.into_iter().map(normalise).collect()
    }

    fn dot_of_bytes(&mut self, a: Value, b: Value, shift: Binary) -> Value {
        let (a, b) = (self.unpack(a, 8, shift), self.unpack(b, 8, shift));
        self.dot(Sint, &a, &b)
    }

    pub(super) fn pack_halves(&mut self, low: Value, high: Value) -> Value {
        let (low, high) = (self.unary(ToHalf, low), self.unary(ToHalf, high));
        let high = self.binary(Shl, high, int(16));
        self.binary(Or, low, high)
    }

    pub(super) fn unpack_halves(&mut self, word: Value) -> [Value; 2] {
        [word, self.binary(ShrU, word, int(16))].map(|half| self.unary(FromHalf, half))
    }

    /// `halves` tells whether the scalars are `f16`, before and after.
    pub(super) fn bitcast(&mut self, scalars: &[Value], to: Type, halves: [bool; 2]) -> Vec<Value> {
        let words = match halves {
            [true, true] => return scalars.to_vec(),
            [true, false] => scalars
                .as_chunks()
                .0
                .iter()
                .map(|&[low, high]| self.pack_halves(low, high))
                .collect(),
            [false, _] => scalars.to_vec(),
        };
        let mut result = Vec::new();
        for word in words {
            if halves[1] {
                let bits = self.reinterpret(word, Type::I32);
                result.extend(self.unpack_halves(bits));
            } else {
                result.push(self.reinterpret(word, to));
            }
        }
        result
    }

    /// The nearest float that an `f16` can hold.
    pub(super) fn round_to_half(&mut self, x: Value) -> Value {
        let half = self.unary(ToHalf, x);
        self.unary(FromHalf, half)
    }

    /// A bit field's offset and count, cut to fit a word, and whether it is empty.
    fn field(&mut self, offset: Value, count: Value) -> (Value, Value, Value) {
        let offset = self.binary(MinU, offset, int(32));
        let room = self.binary(Sub, int(32), offset);
        let count = self.binary(MinU, count, room);
        (offset, count, self.binary(Binary::Eq, count, int(0)))
    }

    /// Shifts by `by`, modulo 32.
    fn shift(&mut self, op: Binary, x: Value, by: Value) -> Value {
        let by = self.binary(And, by, int(31));
        self.binary(op, x, by)
    }

    pub(super) fn extract_bits(&mut self, shift: Binary, [x, offset, count]: [Value; 3]) -> Value {
        let (offset, count, is_empty) = self.field(offset, count);
        let spare = self.binary(Sub, int(32), count);
        let above = self.binary(Sub, spare, offset);
        let topmost = self.shift(Shl, x, above);
        let field = self.shift(shift, topmost, spare);
        self.select(is_empty, int(0), field)
    }

    pub(super) fn insert_bits(&mut self, [x, new, offset, count]: [Value; 4]) -> Value {
        let (offset, count, is_empty) = self.field(offset, count);
        let spare = self.binary(Sub, int(32), count);
        let ones = self.shift(ShrU, int(-1), spare);
        let (mask, new) = (self.shift(Shl, ones, offset), self.shift(Shl, new, offset));
        let mask = self.select(is_empty, int(0), mask);
        let differences = self.binary(Xor, x, new);
        let changes = self.binary(And, differences, mask);
        self.binary(Xor, x, changes)
    }

    /// Three factors reach from the least subnormal to overflow, where one cannot.
    pub(super) fn ldexp(&mut self, mut x: Value, mut exponent: Value) -> Value {
        for _ in 0..3 {
            let raised = self.binary(MaxS, exponent, int(1 - EXPONENT_BIAS));
            let step = self.binary(MinS, raised, int(EXPONENT_BIAS));
            let biased = self.binary(Add, step, int(EXPONENT_BIAS));
            let bits = self.binary(Shl, biased, Value::int(FRACTION_BITS));
            let factor = self.unary(FromBits, bits);
            (x, exponent) = (
                self.binary(FMul, x, factor),
                self.binary(Sub, exponent, step),
            );
        }
        x
    }

    /// The fraction and the exponent. Zero, an infinity and NaN are their own fractions.
    pub(super) fn frexp(&mut self, x: Value) -> (Value, Value) {
        let size = self.unary(FAbs, x);
        let is_subnormal = self.binary(FLt, size, Value::float(f32::MIN_POSITIVE));
        let scaled = self.binary(FMul, x, Value::float((1 << 24) as f32));
        let normal = self.select(is_subnormal, scaled, x);
        let bits = self.unary(ToBits, normal);

        let kept = self.binary(And, bits, Value::int(SIGN_BIT | ((1 << FRACTION_BITS) - 1)));
        let fraction = self.binary(Or, kept, Value::int(0.5f32.to_bits()));
        let fraction = self.unary(FromBits, fraction);
        let biased = self.extract_bits(ShrU, [bits, Value::int(FRACTION_BITS), int(8)]);
        let bias = self.select(
            is_subnormal,
            int(EXPONENT_BIAS + 23),
            int(EXPONENT_BIAS - 1),
        );
        let exponent = self.binary(Sub, biased, bias);

        let is_finite = self.binary(FLt, size, Value::float(f32::INFINITY));
        let is_not_zero = self.binary(FLt, ZERO, size);
        let splits = self.binary(And, is_finite, is_not_zero);
        (
            self.select(splits, fraction, x),
            self.select(splits, exponent, int(0)),
        )
    }

    /// The fractional part and the whole part. An infinity is all whole.
    pub(super) fn modf(&mut self, x: Value) -> (Value, Value) {
        let whole = self.unary(Trunc, x);
        let (is_whole, rest) = (
            self.binary(FEq, x, whole),
            self.binary(Binary::FSub, x, whole),
        );
        (self.select(is_whole, ZERO, rest), whole)
    }
}
