//! Comparisons, bitwise operations and selection.

use super::elementwise::unbroadcast;
use super::operand::Input;
use crate::fusion::Op;
use crate::{DType, Operand, Result, Tensor};

/// Comparisons give `bool`s. With a NaN, only `ne` is true.
impl Tensor {
    /// `self == other`.
    pub fn eq(&self, other: impl Operand) -> Result<Self> {
        self.apply("eq", Op::Equal, [self.into(), other.as_input()])
    }

    /// `self != other`.
    pub fn ne(&self, other: impl Operand) -> Result<Self> {
        self.apply("ne", Op::NotEqual, [self.into(), other.as_input()])
    }

    /// `self < other`.
    pub fn lt(&self, other: impl Operand) -> Result<Self> {
        self.apply("lt", Op::Less, [self.into(), other.as_input()])
    }

    /// `self <= other`.
    pub fn le(&self, other: impl Operand) -> Result<Self> {
        self.apply("le", Op::LessOrEqual, [self.into(), other.as_input()])
    }

    /// `self > other`.
    pub fn gt(&self, other: impl Operand) -> Result<Self> {
        self.apply("gt", Op::Less, [other.as_input(), self.into()])
    }

    /// `self >= other`.
    pub fn ge(&self, other: impl Operand) -> Result<Self> {
        self.apply("ge", Op::LessOrEqual, [other.as_input(), self.into()])
    }

    /// Whether each element is NaN.
    pub fn is_nan(&self) -> Result<Self> {
        self.ne(self)
    }

    /// Whether each float is neither infinite nor NaN.
    pub fn is_finite(&self) -> Result<Self> {
        self.expect_floats("is_finite")?;
        self.detach().abs()?.lt(f32::INFINITY)
    }

    /// `self & other`, of `bool`s or of integers' bits.
    pub fn and(&self, other: impl Operand) -> Result<Self> {
        self.bitwise("and", Op::And, other.as_input())
    }

    /// `self | other`, of `bool`s or of integers' bits.
    pub fn or(&self, other: impl Operand) -> Result<Self> {
        self.bitwise("or", Op::Or, other.as_input())
    }

    /// `self ^ other`, of `bool`s or of integers' bits.
    pub fn xor(&self, other: impl Operand) -> Result<Self> {
        self.bitwise("xor", Op::Xor, other.as_input())
    }

    /// `!self`, of `bool`s or of integers' bits.
    pub fn not(&self) -> Result<Self> {
        let all_set = match self.dtype() {
            DType::Bool => 1.0,
            DType::I32 => -1.0,
            _ => u32::MAX.into(),
        };
        self.bitwise("not", Op::Xor, all_set.into())
    }

    fn bitwise(&self, name: &'static str, op: Op, other: Input<'_>) -> Result<Self> {
        let holds = matches!(self.dtype(), DType::Bool | DType::I32 | DType::U32);
        self.expect_kind(name, "bool, i32 or u32", holds)?;
        self.apply(name, op, [self.into(), other])
    }

    /// `yes` where this tensor is true and `no` elsewhere, like PyTorch's `where`. Two plain
    /// numbers give `f32`s.
    pub fn where_cond(&self, yes: impl Operand, no: impl Operand) -> Result<Self> {
        let (yes, no) = (yes.as_input(), no.as_input());
        let floats = self.reinterpreted(DType::F32);
        let like = yes.tensor().or(no.tensor()).unwrap_or(&floats);
        let result = like.apply("where", Op::Select, [self.into(), yes, no])?;
        let (condition, shapes) = (self.clone(), [yes.shape(), no.shape()]);
        Ok(
            result.with_gradient([yes.tensor(), no.tensor()], move |grad, wanted| {
                Ok([
                    unbroadcast(wanted[0], &shapes[0], || condition.where_cond(grad, 0))?,
                    unbroadcast(wanted[1], &shapes[1], || condition.where_cond(0, grad))?,
                ])
            }),
        )
    }

    /// The tensor with `value` wherever `mask` is true.
    pub fn masked_fill(&self, mask: &Self, value: impl Operand) -> Result<Self> {
        mask.where_cond(value, self)
    }

    /// Zeroes what lies above a diagonal of the last two axes. The main one is 0, and those above
    /// it are positive.
    pub fn tril(&self, diagonal: i32) -> Result<Self> {
        self.masked_fill(&self.diagonals("tril")?.gt(diagonal)?, 0)
    }

    /// Zeroes what lies below it.
    pub fn triu(&self, diagonal: i32) -> Result<Self> {
        self.masked_fill(&self.diagonals("triu")?.lt(diagonal)?, 0)
    }

    /// The diagonal that each element of a matrix is on.
    fn diagonals(&self, name: &'static str) -> Result<Self> {
        let places = |axis: i32| {
            let length = self.shape()[self.axis(name, axis)?];
            Self::arange(self.device(), 0..length)?.cast(DType::I32)
        };
        places(-1)?.sub(places(-2)?.unsqueeze(1)?)
    }

    /// The larger of each pair, and NaN if either is. Ties share the gradient.
    pub fn maximum(&self, other: impl Operand) -> Result<Self> {
        self.extreme("maximum", Op::Maximum, other.as_input())
    }

    /// The smaller of each pair, and NaN if either is. Ties share the gradient.
    pub fn minimum(&self, other: impl Operand) -> Result<Self> {
        self.extreme("minimum", Op::Minimum, other.as_input())
    }

    fn extreme(&self, name: &'static str, op: Op, b: Input<'_>) -> Result<Self> {
        let result = self.apply(name, op, [self.into(), b])?;
        let (x, y, winner) = (self.detach(), b.saved(), result.clone());
        Ok(
            result.with_gradient([Some(self), b.tensor()], move |grad, wanted| {
                let shared = x.eq(&y)?.where_cond(grad.mul(0.5)?, grad)?;
                Ok([
                    unbroadcast(wanted[0], x.shape(), || {
                        winner.eq_or_both_nan(&x)?.where_cond(&shared, 0)
                    })?,
                    unbroadcast(wanted[1], &y.get().shape(), || {
                        winner.eq_or_both_nan(&y)?.where_cond(&shared, 0)
                    })?,
                ])
            }),
        )
    }

    /// Each element limited to the range from `low` to `high`. NaN propagates. An element on a
    /// bound keeps its gradient.
    pub fn clamp(&self, low: impl Operand, high: impl Operand) -> Result<Self> {
        let raised = self.masked_fill(&self.lt(&low)?, &low)?;
        raised.masked_fill(&raised.gt(&high)?, &high)
    }

    /// Equal, or both NaN.
    pub(super) fn eq_or_both_nan(&self, other: impl Operand) -> Result<Self> {
        self.apply(
            "compare",
            Op::EqualOrBothNan,
            [self.into(), other.as_input()],
        )
    }
}
