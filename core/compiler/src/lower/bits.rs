//! The built-in functions that take words apart and put them together.

use naga::MathFunction as Math;
use naga::ScalarKind::Sint;

use crate::ir::Binary::{self, Add, And, FAdd, FEq, FLt, FMax, FMul, MaxS, MinS, MinU, Or};
use crate::ir::Binary::{Shl, ShrS, ShrU, Sub, Xor};
use crate::ir::Convert::{ExtendS, FloatToSigned, SignedToFloat};
use crate::ir::Unary::{FAbs, Floor, Trunc};
use crate::ir::{Builder, Type, Value};

fn int(value: i64) -> Value {
    Type::I32.int(value)
}

/// The bits in the fraction of an `f32` or an `f64`, and the bias of its exponent.
fn float_format(ty: Type) -> (i64, i64) {
    match ty {
        Type::F64 => (52, 1023),
        _ => (23, 127),
    }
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
            Math::Unpack2x16float => {
                let halves = self.split(a[0], Type::F16).into_iter();
                return Some(halves.map(|it| self.resize_float(it, Type::F32)).collect());
            }
            Math::Pack2x16float => {
                let halves = self.round_to_halves(a.to_vec());
                return Some(vec![self.join(&halves, Type::I32)]);
            }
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
            let clamped = self.clamp(x, Value::float(low), Value::float(1.0));
            let scaled = self.binary(FMul, clamped, Value::float(scale));
            let raised = self.binary(FAdd, scaled, Value::float(0.5));
            let whole = self.unary(Floor, raised);
            self.convert(FloatToSigned, Type::I32, whole)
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
            let whole = self.convert(SignedToFloat, Type::F32, field);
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

    /// For a bit field in an integer of type `ty`: its offset and the bits that it leaves over, once
    /// it is cut to fit, and whether it is empty.
    fn field(&mut self, ty: Type, offset: Value, count: Value) -> (Value, Value, Value) {
        let width = Value::int(ty.width());
        let offset = self.binary(MinU, offset, width);
        let room = self.binary(Sub, width, offset);
        let count = self.binary(MinU, count, room);
        let is_empty = self.binary(Binary::Eq, count, int(0));
        (offset, self.binary(Sub, width, count), is_empty)
    }

    pub(super) fn extract_bits(&mut self, shift: Binary, [x, offset, count]: [Value; 3]) -> Value {
        let (offset, spare, is_empty) = self.field(x.ty(), offset, count);
        let above = self.binary(Sub, spare, offset);
        let topmost = self.shift(Shl, x, above);
        let field = self.shift(shift, topmost, spare);
        self.select(is_empty, x.ty().int(0), field)
    }

    pub(super) fn insert_bits(&mut self, [x, new, offset, count]: [Value; 4]) -> Value {
        let (offset, spare, is_empty) = self.field(x.ty(), offset, count);
        let ones = self.shift(ShrU, x.ty().int(-1), spare);
        let (mask, new) = (self.shift(Shl, ones, offset), self.shift(Shl, new, offset));
        let mask = self.select(is_empty, x.ty().int(0), mask);
        let differences = self.binary(Xor, x, new);
        let changes = self.binary(And, differences, mask);
        self.binary(Xor, x, changes)
    }

    /// Three factors reach from the least subnormal to overflow, where one cannot.
    pub(super) fn ldexp(&mut self, mut x: Value, mut exponent: Value) -> Value {
        let (fraction_bits, bias) = float_format(x.ty());
        for _ in 0..3 {
            let raised = self.binary(MaxS, exponent, int(1 - bias));
            let step = self.binary(MinS, raised, int(bias));
            let biased = self.binary(Add, step, int(bias));
            let biased = self.resize(biased, x.ty().as_integer(), ExtendS);
            let bits = self.shift(Shl, biased, int(fraction_bits));
            let factor = self.bitcast(x.ty(), bits);
            x = self.binary(FMul, x, factor);
            exponent = self.binary(Sub, exponent, step);
        }
        x
    }

    /// The fraction and the exponent. Zero, an infinity and NaN are their own fractions.
    pub(super) fn frexp(&mut self, x: Value) -> (Value, Value) {
        let (ty, integer) = (x.ty(), x.ty().as_integer());
        let (fraction_bits, bias) = float_format(ty);
        let size = self.unary(FAbs, x);
        let is_subnormal = self.binary(FLt, size, ty.int(1 << fraction_bits));
        let scaled = self.binary(FMul, x, ty.float((2i64 << fraction_bits) as f64));
        let normal = self.select(is_subnormal, scaled, x);
        let bits = self.bits_of(normal);

        let exponent_mask = 2 * bias + 1;
        let kept = self.binary(And, bits, integer.int(!(exponent_mask << fraction_bits)));
        let fraction = self.binary(Or, kept, integer.int((bias - 1) << fraction_bits));
        let fraction = self.bitcast(ty, fraction);
        let upper = self.shift(ShrU, bits, int(fraction_bits));
        let upper = self.resize(upper, Type::I32, ExtendS);
        let biased = self.binary(And, upper, int(exponent_mask));
        let bias = self.select(is_subnormal, int(bias + fraction_bits), int(bias - 1));
        let exponent = self.binary(Sub, biased, bias);

        let is_finite = self.binary(FLt, size, ty.float(f64::INFINITY));
        let is_not_zero = self.binary(FLt, ty.float(0.0), size);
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
        (self.select(is_whole, x.ty().float(0.0), rest), whole)
    }
}
