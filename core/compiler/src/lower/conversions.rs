//! Conversions between scalar types, and bitcasts.

use naga::ScalarKind::{self, Bool, Float, Sint};

use super::arithmetic::Typed;
use crate::ir::Convert::{ExtendS, ExtendU, FloatToFloat};
use crate::ir::{Binary, Builder, Convert, Type, Unary, Value};

/// The type through which a 16-bit number is converted.
fn at_least_32_bits(ty: Type) -> Type {
    match ty {
        Type::I16 => Type::I32,
        Type::F16 => Type::F32,
        _ => ty,
    }
}

impl Builder {
    /// WGSL's conversion of `a`, which is of the kind `from`, to a scalar of this kind and type.
    pub(super) fn cast(
        &mut self,
        a: Value,
        from: ScalarKind,
        (to, ty): (ScalarKind, Type),
    ) -> Value {
        let extend = if from == Sint { ExtendS } else { ExtendU };
        match (from, to) {
            (Bool, Bool) => a,
            (Bool, Float) => self.select(a, ty.float(1.0), ty.float(0.0)),
            (Bool, _) => self.select(a, ty.int(1), ty.int(0)),
            (Float, Bool) => self.binary(Binary::FNe, a, a.ty().float(0.0)),
            (_, Bool) => self.binary(Binary::Ne, a, a.ty().int(0)),
            (Float, Float) => self.resize_float(a, ty),
            (Float, _) => self.float_to_integer(a, to == Sint, ty),
            (_, Float) => {
                let op = if from == Sint {
                    Convert::SignedToFloat
                } else {
                    Convert::UnsignedToFloat
                };
                // An integer that `f32` must round is too large for `f16`, so it is rounded only once.
                let integer = self.resize(a, at_least_32_bits(a.ty()), extend);
                let float = self.convert(op, at_least_32_bits(ty), integer);
                self.resize_float(float, ty)
            }
            _ => self.resize(a, ty, extend),
        }
    }

    pub(super) fn resize_float(&mut self, a: Value, to: Type) -> Value {
        let single = match (a.ty(), to) {
            _ if a.ty() == to => return a,
            (Type::F64, Type::F16) => self.round_to_odd(a),
            _ => self.convert(FloatToFloat, Type::F32, a),
        };
        self.convert(FloatToFloat, to, single)
    }

    /// The `f32` next to an `f64` whose last bit is set, unless one equals it. Rounding that to
    /// `f16` gives what rounding the `f64` would.
    fn round_to_odd(&mut self, x: Value) -> Value {
        let nearest = self.convert(FloatToFloat, Type::F32, x);
        let back = self.convert(FloatToFloat, Type::F64, nearest);
        let [size, size_back] = [x, back].map(|it| self.unary(Unary::FAbs, it));
        let flags = [(Binary::FLt, size, size_back), (Binary::FNe, x, back)];
        let [grew, is_inexact] = flags.map(|(op, a, b)| {
            let holds = self.binary(op, a, b);
            self.select(holds, Value::int(1), Value::int(0))
        });
        let bits = self.bits_of(nearest);
        let truncated = self.binary(Binary::Sub, bits, grew);
        let odd = self.binary(Binary::Or, truncated, is_inexact);
        self.bitcast(Type::F32, odd)
    }

    /// A float saturates at the last float that the integer can hold. NaN gives the lowest.
    fn float_to_integer(&mut self, a: Value, is_signed: bool, to: Type) -> Value {
        let digits = match (a.ty(), to) {
            (Type::F16, Type::I16) => 11,
            (Type::F64, _) => f64::MANTISSA_DIGITS,
            _ => f32::MANTISSA_DIGITS,
        };
        let bits = to.width() - u32::from(is_signed);
        let limit = 2f64.powi(bits as i32);
        let high = limit - 2f64.powi(bits.saturating_sub(digits) as i32);
        let (op, low) = match is_signed {
            true => (Convert::FloatToSigned, -limit),
            false => (Convert::FloatToUnsigned, 0.0),
        };
        let a = self.resize_float(a, at_least_32_bits(a.ty()));
        let clamped = self.clamp(a, a.ty().float(low), a.ty().float(high));
        let integer = self.convert(op, at_least_32_bits(to), clamped);
        self.resize(integer, to, ExtendU)
    }

    /// The scalars of type `to` that have the same bits in the same order.
    pub(super) fn wgsl_bitcast(&mut self, scalars: &[Value], to: Type) -> Vec<Value> {
        match (to.width() / scalars[0].ty().width()) as usize {
            0 => scalars.iter().flat_map(|&it| self.split(it, to)).collect(),
            count => scalars.chunks(count).map(|it| self.join(it, to)).collect(),
        }
    }

    /// An index of any width as 32 bits. One that is out of range stays so.
    pub(super) fn index(&mut self, index: Value, kind: ScalarKind) -> Value {
        let index = match index.ty() {
            Type::I64 => self.binary(Binary::MinU, index, Type::I64.int(u32::MAX.into())),
            _ => index,
        };
        self.cast(index, kind, (kind, Type::I32))
    }

    /// Whatever takes several operations on `f16` is done in `f32`, and rounded once at the end.
    pub(super) fn widen_halves(&mut self, operand: &Typed) -> Typed {
        let widen = |&x: &Value| match x.ty() {
            Type::F16 => self.resize_float(x, Type::F32),
            _ => x,
        };
        Typed {
            scalars: operand.scalars.iter().map(widen).collect(),
            ..*operand
        }
    }

    pub(super) fn round_to_halves(&mut self, mut scalars: Vec<Value>) -> Vec<Value> {
        for x in scalars.iter_mut().filter(|it| it.ty() == Type::F32) {
            *x = self.resize_float(*x, Type::F16);
        }
        scalars
    }
}
