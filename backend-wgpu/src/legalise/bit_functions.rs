//! The bit built-ins on 16-bit and 64-bit integers, written with those on `u32`. Vulkan has no others,
//! and naga's SPIR-V writer panics on some.

use wgpu::naga::BinaryOperator::{
    Add, And, Equal, ExclusiveOr, InclusiveOr, ShiftLeft, ShiftRight, Subtract,
};
use wgpu::naga::MathFunction::{self as Math, Min};
use wgpu::naga::{
    BinaryOperator, Expression, Literal, Scalar, ScalarKind, TypeInner, UnaryOperator,
};

use super::renumber::{Output, Value};

/// Pushes nothing unless `expression` is one of these functions, on an integer of another width.
pub(super) fn expand(
    output: &mut Output,
    expression: &Expression,
    ty: &TypeInner,
) -> Option<Value> {
    let (
        &Expression::Math {
            fun,
            arg: x,
            arg1,
            arg2,
            arg3,
        },
        scalar,
    ) = (expression, ty.scalar()?)
    else {
        return None;
    };
    if scalar.width == 4 {
        return None;
    }
    let unsigned = Scalar {
        kind: ScalarKind::Uint,
        ..scalar
    };
    let bits = 8 * u32::from(scalar.width);
    let mut expander = Expander {
        output,
        ty,
        scalar,
        unsigned,
        bits,
    };
    // Each gives an unsigned number, so that naga extends it with zeros.
    let result = match fun {
        Math::CountOneBits => expander.count_ones(x),
        Math::CountLeadingZeros => expander.leading_zeros(x),
        Math::CountTrailingZeros => expander.trailing_zeros(x),
        Math::FirstLeadingBit => expander.first_leading_bit(x),
        Math::FirstTrailingBit => expander.first_trailing_bit(x),
        Math::ReverseBits => expander.reverse(x),
        Math::ExtractBits => expander.extract(x, arg1?, arg2?),
        Math::InsertBits => expander.insert(x, arg1?, arg2?, arg3?),
        _ => return None,
    };
    let result = output.convert(result, unsigned);
    Some(output.convert(result, scalar))
}

struct Expander<'a> {
    output: &'a mut Output,
    /// The operand's type, which is a scalar or a vector of `scalar`.
    ty: &'a TypeInner,
    scalar: Scalar,
    unsigned: Scalar,
    bits: u32,
}

impl Expander<'_> {
    fn word(&mut self, value: u32) -> Value {
        self.output.splat(Literal::U32(value), self.ty)
    }

    fn with_word(&mut self, op: BinaryOperator, left: Value, right: u32) -> Value {
        let right = self.word(right);
        self.output.binary(op, left, right)
    }

    fn zero(&mut self) -> Value {
        let zero = self.word(0);
        self.output.convert(zero, self.unsigned)
    }

    fn not(&mut self, expr: Value) -> Value {
        let op = UnaryOperator::BitwiseNot;
        self.output.push(Expression::Unary { op, expr })
    }

    /// `function` of the low word of `x`, and of its high word if it has one.
    fn of_words(&mut self, function: Math, x: Value) -> (Value, Option<Value>) {
        let x = self.output.convert(x, self.unsigned);
        let high = (self.bits == 64).then(|| self.with_word(ShiftRight, x, 32));
        let mut apply = |part| {
            let word = self.output.convert(part, Scalar::U32);
            self.output.math(function, word, None)
        };
        (apply(x), high.map(apply))
    }

    /// A count of zeros that goes on into the second word if the first is all zeros.
    fn count_across(&mut self, first: Value, second: Value) -> Value {
        let is_empty = self.with_word(Equal, first, 32);
        let both = self.with_word(Add, second, 32);
        self.output.select(is_empty, both, first)
    }

    fn count_ones(&mut self, x: Value) -> Value {
        let (low, high) = self.of_words(Math::CountOneBits, x);
        high.map_or(low, |high| self.output.binary(Add, low, high))
    }

    fn leading_zeros(&mut self, x: Value) -> Value {
        match self.of_words(Math::CountLeadingZeros, x) {
            (low, Some(high)) => self.count_across(high, low),
            (low, None) => self.with_word(Subtract, low, 16),
        }
    }

    fn trailing_zeros(&mut self, x: Value) -> Value {
        match self.of_words(Math::CountTrailingZeros, x) {
            (low, Some(high)) => self.count_across(low, high),
            (low, None) => {
                let bits = self.word(16);
                self.output.math(Min, low, Some(bits))
            }
        }
    }

    fn first_leading_bit(&mut self, mut x: Value) -> Value {
        if self.scalar.kind == ScalarKind::Sint {
            let sign = self.with_word(ShiftRight, x, self.bits - 1);
            x = self.output.binary(ExclusiveOr, x, sign);
        }
        // With no bit set, the difference wraps to all ones.
        let words = [self.word(self.bits - 1), self.leading_zeros(x)];
        let [top, zeros] = words.map(|it| self.output.convert(it, self.unsigned));
        self.output.binary(Subtract, top, zeros)
    }

    fn first_trailing_bit(&mut self, x: Value) -> Value {
        let (zeros, zero) = (self.trailing_zeros(x), self.zero());
        let is_empty = self.with_word(Equal, zeros, self.bits);
        let (ones, zeros) = (self.not(zero), self.output.convert(zeros, self.unsigned));
        self.output.select(is_empty, ones, zeros)
    }

    fn reverse(&mut self, x: Value) -> Value {
        match self.of_words(Math::ReverseBits, x) {
            (low, Some(high)) => {
                let [low, high] = [low, high].map(|it| self.output.convert(it, Scalar::U64));
                let raised = self.with_word(ShiftLeft, low, 32);
                self.output.binary(InclusiveOr, raised, high)
            }
            (low, None) => self.with_word(ShiftRight, low, 16),
        }
    }

    /// The bits below and above a field, once it is clamped to the width, and whether it is empty.
    fn field(&mut self, offset: Value, count: Value) -> [Value; 3] {
        let [offset, count] = [offset, count].map(|it| self.output.splat_value(it, self.ty));
        let bits = self.word(self.bits);
        let below = self.output.math(Min, offset, Some(bits));
        let room = self.output.binary(Subtract, bits, below);
        let count = self.output.math(Min, count, Some(room));
        let above = self.output.binary(Subtract, room, count);
        [below, above, self.with_word(Equal, count, 0)]
    }

    /// A count is the whole width only for an empty field, whose shifted value is not used.
    fn shift(&mut self, op: BinaryOperator, x: Value, count: Value) -> Value {
        let count = self.with_word(And, count, self.bits - 1);
        self.output.binary(op, x, count)
    }

    fn extract(&mut self, x: Value, offset: Value, count: Value) -> Value {
        let [below, above, is_empty] = self.field(offset, count);
        let topmost = self.shift(ShiftLeft, x, above);
        let outside = self.output.binary(Add, below, above);
        let field = self.shift(ShiftRight, topmost, outside);
        let (field, zero) = (self.output.convert(field, self.unsigned), self.zero());
        self.output.select(is_empty, zero, field)
    }

    fn insert(&mut self, x: Value, new: Value, offset: Value, count: Value) -> Value {
        let [below, above, is_empty] = self.field(offset, count);
        let [x, new] = [x, new].map(|it| self.output.convert(it, self.unsigned));
        let zero = self.zero();
        let (ones, outside) = (self.not(zero), self.output.binary(Add, below, above));
        let low_mask = self.shift(ShiftRight, ones, outside);
        let [mask, placed] = [low_mask, new].map(|it| self.shift(ShiftLeft, it, below));
        let differences = self.output.binary(ExclusiveOr, x, placed);
        let flipped = self.output.binary(And, differences, mask);
        let inserted = self.output.binary(ExclusiveOr, x, flipped);
        self.output.select(is_empty, x, inserted)
    }
}
