//! WGSL's built-in functions, in terms of the IR's few operations.

use naga::common::wgsl::TryToWgsl;
use naga::{MathFunction as Math, ScalarKind};

use super::Result;
use super::arithmetic::{Typed, broadcast, by_kind};
use crate::diagnostic::Diagnostic;
use crate::ir::Binary::{self, FAdd, FDiv, FLe, FLt, FMax, FMin, FMul, FSub};
use crate::ir::{Builder, Type, Unary, Value};

/// The position of an integer's highest bit.
fn top_bit(x: Value) -> Value {
    x.ty().int((x.ty().width() - 1).into())
}

impl Builder {
    pub(super) fn builtin(&mut self, function: Math, arguments: &[Typed]) -> Result<Vec<Value>> {
        let (kind, ty) = (arguments[0].kind, arguments[0].scalars[0].ty());
        if ty == Type::F16 {
            let arguments = Vec::from_iter(arguments.iter().map(|it| self.widen_halves(it)));
            return self
                .builtin(function, &arguments)
                .map(|it| self.round_to_halves(it));
        }
        // Arguments that the function does not take repeat its last one, and are ignored.
        let [a, b, c, d] =
            [0, 1, 2, 3].map(|at| &arguments[at.min(arguments.len() - 1)].scalars[..]);
        if let Some(scalars) = self.packing(function, a, b) {
            return Ok(scalars);
        }
        Ok(match function {
            Math::Dot => vec![self.dot(kind, a, b)],
            Math::Length => vec![self.length(a)],
            Math::Distance => {
                let difference = self.each(FSub, a, b);
                vec![self.length(&difference)]
            }
            Math::Normalize => {
                let length = self.length(a);
                self.each(FDiv, a, &[length])
            }
            Math::Cross => {
                let rotate = |v: &[Value], by: usize| [0, 1, 2].map(|at| v[(at + by) % 3]);
                let left = self.each(FMul, &rotate(a, 1), &rotate(b, 2));
                let right = self.each(FMul, &rotate(a, 2), &rotate(b, 1));
                self.each(FSub, &left, &right)
            }
            Math::Reflect => {
                let along = self.dot(kind, a, b);
                let twice = self.binary(FAdd, along, along);
                let back = self.each(FMul, b, &[twice]);
                self.each(FSub, a, &back)
            }
            Math::Refract => self.refract(a, b, c[0]),
            Math::FaceForward => {
                let along = self.dot(kind, b, c);
                let faces = self.binary(FLt, along, ty.float(0.0));
                broadcast([a], |[x]| {
                    let flipped = self.unary(Unary::FNeg, x);
                    self.select(faces, x, flipped)
                })
            }
            Math::Determinant => {
                let columns: Vec<&[Value]> = a.chunks(arguments[0].rows.unwrap_or(1)).collect();
                vec![self.determinant(ty, &columns)]
            }
            Math::InsertBits => broadcast([a, b, c, d], |operands| self.insert_bits(operands)),
            Math::Frexp | Math::Modf => {
                let split = |&x| match function {
                    Math::Frexp => self.frexp(x),
                    _ => self.modf(x),
                };
                let (fractions, rest): (Vec<Value>, Vec<Value>) = a.iter().map(split).unzip();
                [fractions, rest].concat()
            }
            Math::Transpose => {
                let rows = arguments[0].rows.unwrap_or(1);
                (0..rows)
                    .flat_map(|row| a[row..].iter().step_by(rows).copied())
                    .collect()
            }
            _ => {
                let mut known = true;
                let scalars = broadcast([a, b, c], |operands| {
                    let result = match kind {
                        ScalarKind::Float => self.float_builtin(function, operands),
                        _ => self.integer_builtin(function, kind, operands),
                    };
                    known &= result.is_some();
                    result.unwrap_or(operands[0])
                });
                if !known {
                    let name = function.try_to_wgsl().unwrap_or("this function");
                    return Err(Diagnostic::unsupported(format!("`{name}`"), self.span));
                }
                scalars
            }
        })
    }

    pub(super) fn each(&mut self, op: Binary, a: &[Value], b: &[Value]) -> Vec<Value> {
        broadcast([a, b], |[a, b]| self.binary(op, a, b))
    }

    fn refract(&mut self, incident: &[Value], normal: &[Value], ratio: Value) -> Vec<Value> {
        let [zero, one] = [0.0, 1.0].map(|it| ratio.ty().float(it));
        let cosine = self.dot(ScalarKind::Float, normal, incident);
        let sine_squared = self.polynomial(cosine, &[1.0, 0.0, -1.0]);
        let ratio_squared = self.binary(FMul, ratio, ratio);
        let bent = self.binary(FMul, ratio_squared, sine_squared);
        let rest = self.binary(FSub, one, bent);
        let (is_reflected, root) = (self.binary(FLt, rest, zero), self.unary(Unary::Sqrt, rest));
        let along = self.fma(ratio, cosine, root);
        let (onward, back) = (
            self.each(FMul, incident, &[ratio]),
            self.each(FMul, normal, &[along]),
        );
        let refracted = self.each(FSub, &onward, &back);
        broadcast([&refracted], |[x]| self.select(is_reflected, zero, x))
    }

    /// Expands along the first row. The builder shares the minors that repeat.
    fn determinant(&mut self, ty: Type, columns: &[&[Value]]) -> Value {
        let mut sum = ty.float(1.0);
        for (at, column) in columns.iter().enumerate() {
            let mut minor: Vec<&[Value]> = columns.iter().map(|it| &it[1..]).collect();
            minor.remove(at);
            let minor = self.determinant(ty, &minor);
            let term = self.binary(FMul, column[0], minor);
            sum = match at {
                0 => term,
                _ => self.binary([FAdd, FSub][at % 2], sum, term),
            };
        }
        sum
    }

    fn length(&mut self, vector: &[Value]) -> Value {
        if let [scalar] = vector {
            return self.unary(Unary::FAbs, *scalar);
        }
        let squared = self.dot(ScalarKind::Float, vector, vector);
        self.unary(Unary::Sqrt, squared)
    }

    pub(super) fn clamp(&mut self, x: Value, low: Value, high: Value) -> Value {
        let raised = self.binary(FMax, x, low);
        self.binary(FMin, raised, high)
    }

    fn float_builtin(&mut self, function: Math, [x, y, z]: [Value; 3]) -> Option<Value> {
        let [zero, one] = [0.0, 1.0].map(|it| x.ty().float(it));
        Some(match function {
            Math::Abs => self.unary(Unary::FAbs, x),
            Math::Floor => self.unary(Unary::Floor, x),
            Math::Ceil => self.unary(Unary::Ceil, x),
            Math::Trunc => self.unary(Unary::Trunc, x),
            Math::Round => self.unary(Unary::Round, x),
            Math::Sqrt => self.unary(Unary::Sqrt, x),
            Math::InverseSqrt if x.ty() == Type::F64 => {
                let root = self.unary(Unary::Sqrt, x);
                self.binary(FDiv, one, root)
            }
            Math::InverseSqrt => self.unary(Unary::InverseSqrt, x),
            Math::Exp => self.unary(Unary::Exp, x),
            Math::Exp2 => self.unary(Unary::Exp2, x),
            Math::Log => self.unary(Unary::Log, x),
            Math::Log2 => self.unary(Unary::Log2, x),
            Math::Sin => self.unary(Unary::Sin, x),
            Math::Cos => self.unary(Unary::Cos, x),
            Math::Min => self.binary(FMin, x, y),
            Math::Max => self.binary(FMax, x, y),
            Math::Clamp => self.clamp(x, y, z),
            Math::Saturate => self.clamp(x, zero, one),
            Math::Fma => self.fma(x, y, z),
            Math::Radians => self.binary(FMul, x, Value::float(1f32.to_radians())),
            Math::Degrees => self.binary(FMul, x, Value::float(1f32.to_degrees())),
            Math::Sinh => self.sinh(x),
            Math::Cosh => self.cosh(x),
            Math::Tanh => self.tanh(x),
            Math::Asinh => self.asinh(x),
            Math::Acosh => self.acosh(x),
            Math::Atanh => self.atanh(x),
            Math::Atan => self.atan2(x, one),
            Math::Atan2 => self.atan2(x, y),
            Math::Asin => {
                let cosine = self.sqrt_of_one_minus_square(x);
                self.atan2(x, cosine)
            }
            Math::Acos => {
                let sine = self.sqrt_of_one_minus_square(x);
                self.atan2(sine, x)
            }
            Math::Ldexp => self.ldexp(x, y),
            Math::QuantizeToF16 => {
                let half = self.resize_float(x, Type::F16);
                self.resize_float(half, Type::F32)
            }
            Math::Tan => {
                let (sine, cosine) = (self.unary(Unary::Sin, x), self.unary(Unary::Cos, x));
                self.binary(FDiv, sine, cosine)
            }
            Math::Fract => {
                let whole = self.unary(Unary::Floor, x);
                self.binary(FSub, x, whole)
            }
            Math::Pow => {
                let logarithm = self.unary(Unary::Log2, x);
                let exponent = self.binary(FMul, y, logarithm);
                self.unary(Unary::Exp2, exponent)
            }
            Math::Sign => {
                let (positive, negative) = (self.binary(FLt, zero, x), self.binary(FLt, x, zero));
                let rest = self.select(negative, x.ty().float(-1.0), x);
                self.select(positive, one, rest)
            }
            Math::Step => {
                let reached = self.binary(FLe, x, y);
                self.select(reached, one, zero)
            }
            Math::Mix => {
                let rest = self.binary(FSub, one, z);
                self.dot(ScalarKind::Float, &[x, y], &[rest, z])
            }
            Math::SmoothStep => {
                let (along, width) = (self.binary(FSub, z, x), self.binary(FSub, y, x));
                let t = self.binary(FDiv, along, width);
                let t = self.clamp(t, zero, one);
                self.polynomial(t, &[0.0, 0.0, 3.0, -2.0])
            }
            _ => return None,
        })
    }

    /// Horner's rule, with the constant term first.
    pub(super) fn polynomial(&mut self, x: Value, coefficients: &[f32]) -> Value {
        let terms = coefficients.iter().rev().map(|&it| x.ty().float(it.into()));
        terms
            .reduce(|sum, term| self.fma(sum, x, term))
            .unwrap_or(x)
    }

    fn integer_builtin(
        &mut self,
        function: Math,
        kind: ScalarKind,
        [x, y, z]: [Value; 3],
    ) -> Option<Value> {
        use Binary::{MaxS, MaxU, MinS, MinU, ShrS, ShrU, Xor};
        let (min, max) = (
            by_kind(kind, [FMin, MinS, MinU]),
            by_kind(kind, [FMax, MaxS, MaxU]),
        );
        let signed = kind == ScalarKind::Sint;
        Some(match function {
            Math::Min => self.binary(min, x, y),
            Math::Max => self.binary(max, x, y),
            Math::Clamp => {
                let raised = self.binary(max, x, y);
                self.binary(min, raised, z)
            }
            Math::Abs if !signed => x,
            Math::Abs => {
                let negated = self.negate(x);
                self.binary(MaxS, x, negated)
            }
            Math::Sign => {
                let bounds = [x, x.ty().int(-1), x.ty().int(1)];
                self.integer_builtin(Math::Clamp, kind, bounds)?
            }
            Math::ExtractBits => self.extract_bits(if signed { ShrS } else { ShrU }, [x, y, z]),
            Math::CountOneBits => self.unary(Unary::CountOnes, x),
            Math::CountLeadingZeros => self.unary(Unary::LeadingZeros, x),
            Math::ReverseBits => self.unary(Unary::ReverseBits, x),
            Math::CountTrailingZeros => {
                let reversed = self.unary(Unary::ReverseBits, x);
                self.unary(Unary::LeadingZeros, reversed)
            }
            Math::FirstTrailingBit => {
                let negated = self.negate(x);
                let lowest = self.binary(Binary::And, x, negated);
                self.highest_bit(lowest)
            }
            Math::FirstLeadingBit if !signed => self.highest_bit(x),
            Math::FirstLeadingBit => {
                let sign = self.binary(ShrS, x, top_bit(x));
                let unlike_sign = self.binary(Xor, x, sign);
                self.highest_bit(unlike_sign)
            }
            _ => return None,
        })
    }

    /// The position of the highest set bit, or -1.
    fn highest_bit(&mut self, x: Value) -> Value {
        let zeros = self.unary(Unary::LeadingZeros, x);
        self.binary(Binary::Sub, top_bit(x), zeros)
    }
}
