//! Arithmetic and functions of each element.

use super::operand::Input;
use crate::fusion::Op;
use crate::{Operand, Result, Tensor};

/// The gradient of an operand that was broadcast from `shape`, if it is wanted.
pub(crate) fn unbroadcast(
    wanted: bool,
    shape: &[usize],
    grad: impl FnOnce() -> Result<Tensor>,
) -> Result<Option<Tensor>> {
    wanted.then(|| grad()?.sum_to(shape)).transpose()
}

/// Operands broadcast. Integers wrap, and as in WGSL `x / 0` is `x` and `x % 0` is 0.
impl Tensor {
    /// `self + other`.
    pub fn add(&self, other: impl Operand) -> Result<Self> {
        self.add_or_subtract("add", Op::Add, self.into(), other.as_input())
    }

    /// `self - other`.
    pub fn sub(&self, other: impl Operand) -> Result<Self> {
        self.add_or_subtract("sub", Op::Subtract, self.into(), other.as_input())
    }

    pub(super) fn add_or_subtract(
        &self,
        name: &'static str,
        op: Op,
        a: Input<'_>,
        b: Input<'_>,
    ) -> Result<Self> {
        self.expect_numbers(name)?;
        let (result, shapes) = (self.apply(name, op, [a, b])?, [a.shape(), b.shape()]);
        Ok(
            result.with_gradient([a.tensor(), b.tensor()], move |grad, wanted| {
                // A sum and whatever reads the other gradient would each compute it.
                if wanted == [true; 2] && shapes[0] != shapes[1] {
                    grad.evaluate()?;
                }
                let of_a = unbroadcast(wanted[0], &shapes[0], || Ok(grad.clone()))?;
                let of_b = match unbroadcast(wanted[1], &shapes[1], || Ok(grad.clone()))? {
                    Some(sum) if op == Op::Subtract => Some(sum.neg()?),
                    sum => sum,
                };
                Ok([of_a, of_b])
            }),
        )
    }

    /// `self * other`.
    pub fn mul(&self, other: impl Operand) -> Result<Self> {
        self.multiply("mul", other.as_input(), None)
    }

    /// `self * factor + term`, in one pass.
    pub fn mul_add(&self, factor: impl Operand, term: impl Operand) -> Result<Self> {
        self.multiply("mul_add", factor.as_input(), Some(term.as_input()))
    }

    fn multiply(&self, name: &'static str, b: Input<'_>, term: Option<Input<'_>>) -> Result<Self> {
        self.expect_numbers(name)?;
        let (a, c) = (Input::from(self), term.unwrap_or(0.0.into()));
        let result = match term {
            Some(_) => self.apply(name, Op::MultiplyAdd, [a, b, c])?,
            None => self.apply(name, Op::Multiply, [a, b])?,
        };
        // A factor is kept only if the other one wants a gradient.
        let kept = |factor: Input<'_>, other: Input<'_>| match other.tensor() {
            Some(other) if other.is_tracked() => factor.saved(),
            _ => Input::Number(0.0).saved(),
        };
        let (inputs, factors) = ([a, b, c], [kept(a, b), kept(b, a)]);
        let shapes = inputs.map(Input::shape);
        Ok(
            result.with_gradient(inputs.map(Input::tensor), move |grad, wanted| {
                Ok([
                    unbroadcast(wanted[0], &shapes[0], || grad.widened()?.mul(&factors[1]))?,
                    unbroadcast(wanted[1], &shapes[1], || grad.widened()?.mul(&factors[0]))?,
                    unbroadcast(wanted[2], &shapes[2], || Ok(grad.clone()))?,
                ])
            }),
        )
    }

    /// `self / other`. Integers round towards zero.
    pub fn div(&self, other: impl Operand) -> Result<Self> {
        self.divide(self.into(), other.as_input())
    }

    pub(super) fn divide(&self, a: Input<'_>, b: Input<'_>) -> Result<Self> {
        self.expect_numbers("div")?;
        if !self.dtype().is_float() {
            return self.apply("div", Op::Quotient, [a, b]);
        }
        let result = self.apply("div", Op::Divide, [a, b])?;
        let quotient = match b.tensor() {
            Some(divisor) if divisor.is_tracked() => Input::from(&result).saved(),
            _ => Input::Number(0.0).saved(),
        };
        let (divisor, shapes) = (b.saved(), [a.shape(), b.shape()]);
        Ok(
            result.with_gradient([a.tensor(), b.tensor()], move |grad, wanted| {
                let shared = grad.widened()?.div(&divisor)?;
                Ok([
                    unbroadcast(wanted[0], &shapes[0], || Ok(shared.clone()))?,
                    unbroadcast(wanted[1], &shapes[1], || shared.mul(&quotient)?.neg())?,
                ])
            }),
        )
    }

    /// `self % other`, exactly and with the sign of `self`, as in Rust and PyTorch's `fmod`.
    pub fn rem(&self, other: impl Operand) -> Result<Self> {
        self.expect_numbers("rem")?;
        let b = other.as_input();
        let result = self.apply("rem", Op::Remainder, [self.into(), b])?;
        let (x, y, rest) = (self.detach(), b.saved(), result.clone());
        Ok(
            result.with_gradient([Some(self), b.tensor()], move |grad, wanted| {
                let times = || rest.widened()?.sub(&x)?.div(&y)?.round();
                Ok([
                    unbroadcast(wanted[0], x.shape(), || Ok(grad.clone()))?,
                    unbroadcast(wanted[1], &y.get().shape(), || grad.mul(times()?))?,
                ])
            }),
        )
    }

    /// `self` to a power, as C's `pow`: a negative base is fine with a whole exponent. A result that
    /// an `f32` can hold is exact.
    pub fn pow(&self, exponent: impl Operand) -> Result<Self> {
        self.expect_floats("pow")?;
        let b = exponent.as_input();
        let result = self.apply("pow", Op::Power, [self.into(), b])?;
        let (x, y) = (self.detach(), b.saved());
        Ok(
            result.with_gradient([Some(self), b.tensor()], move |grad, wanted| {
                let x = x.widened()?;
                // Zero times an infinity would be NaN where the function is flat.
                let by_base = || match y.get() {
                    Input::Tensor(y) => x
                        .pow(y.widened()?.sub(1)?)?
                        .mul(y)?
                        .masked_fill(&y.eq(0)?, 0),
                    Input::Number(y) if y as f32 == 0.0 => x.zeros_like(),
                    Input::Number(y) => x.pow(y as f32 - 1.0)?.mul(y),
                };
                let by_exponent = || x.pow(&y)?.mul(x.log()?)?.masked_fill(&x.eq(0)?, 0);
                Ok([
                    unbroadcast(wanted[0], x.shape(), || grad.mul(by_base()?))?,
                    unbroadcast(wanted[1], &y.get().shape(), || grad.mul(by_exponent()?))?,
                ])
            }),
        )
    }

    /// `-self`.
    pub fn neg(&self) -> Result<Self> {
        Ok(self
            .unary("neg", Op::Negate)?
            .with_unary_gradient(self, Self::neg))
    }

    /// `self * self`.
    pub fn square(&self) -> Result<Self> {
        self.expect_numbers("square")?;
        self.in_full_precision(|input| {
            let result = input.apply("square", Op::Multiply, [input.into(); 2])?;
            let x = input.detach();
            Ok(result.with_unary_gradient(input, move |grad| grad.mul(&x)?.mul(2)))
        })
    }

    /// `1 / self`.
    pub fn recip(&self) -> Result<Self> {
        self.expect_floats("recip")?;
        self.in_full_precision(|x| x.divide(1.0.into(), x.into()))
    }

    /// The absolute value.
    pub fn abs(&self) -> Result<Self> {
        let (result, x) = (self.unary("abs", Op::Abs)?, self.detach());
        Ok(result.with_unary_gradient(self, move |grad| grad.mul(x.sign()?)))
    }

    /// -1, 0 or 1, and NaN for NaN.
    pub fn sign(&self) -> Result<Self> {
        self.piecewise_constant("sign", Op::Sign)
    }

    /// Rounds down.
    pub fn floor(&self) -> Result<Self> {
        self.piecewise_constant("floor", Op::Floor)
    }

    /// Rounds up.
    pub fn ceil(&self) -> Result<Self> {
        self.piecewise_constant("ceil", Op::Ceil)
    }

    /// Rounds to the nearest whole number, and halves to the even one.
    pub fn round(&self) -> Result<Self> {
        self.piecewise_constant("round", Op::Round)
    }

    /// Rounds towards zero.
    pub fn trunc(&self) -> Result<Self> {
        self.piecewise_constant("trunc", Op::Trunc)
    }

    /// The square root.
    pub fn sqrt(&self) -> Result<Self> {
        self.unary_saving_output("sqrt", Op::Sqrt, |grad, y| grad.div(y.mul(2)?))
    }

    /// `1 / sqrt(self)`.
    pub fn rsqrt(&self) -> Result<Self> {
        self.expect_floats("rsqrt")?;
        self.in_full_precision(|x| x.sqrt()?.recip())
    }

    /// The exponential.
    pub fn exp(&self) -> Result<Self> {
        self.unary_saving_output("exp", Op::Exp, |grad, y| grad.mul(y))
    }

    /// `exp(self) - 1`, accurate near zero.
    pub fn expm1(&self) -> Result<Self> {
        self.unary_saving_output("expm1", Op::Expm1, |grad, y| grad.mul_add(y, grad))
    }

    /// The natural logarithm.
    pub fn log(&self) -> Result<Self> {
        self.unary_saving_input("log", Op::Log, |grad, x| grad.div(x))
    }

    /// `log(1 + self)`, accurate near zero.
    pub fn log1p(&self) -> Result<Self> {
        self.unary_saving_input("log1p", Op::Log1p, |grad, x| grad.div(x.add(1)?))
    }

    /// The sine, to a few units in the last place for any angle.
    pub fn sin(&self) -> Result<Self> {
        self.unary_saving_input("sin", Op::Sin, |grad, x| grad.mul(x.cos()?))
    }

    /// The cosine, to a few units in the last place for any angle.
    pub fn cos(&self) -> Result<Self> {
        self.unary_saving_input("cos", Op::Cos, |grad, x| grad.mul(x.sin()?)?.neg())
    }

    /// The error function.
    pub fn erf(&self) -> Result<Self> {
        self.unary_saving_input("erf", Op::Erf, |grad, x| {
            let slope = x.square()?.neg()?.exp()?;
            grad.mul(slope.mul(std::f32::consts::FRAC_2_SQRT_PI)?)
        })
    }

    fn unary(&self, name: &'static str, op: Op) -> Result<Self> {
        self.expect_numbers(name)?;
        self.apply(name, op, [self.into()])
    }

    fn piecewise_constant(&self, name: &'static str, op: Op) -> Result<Self> {
        Ok(self
            .unary(name, op)?
            .with_unary_gradient(self, Self::zeros_like))
    }

    /// A function of floats whose gradient needs its input.
    pub(super) fn unary_saving_input(
        &self,
        name: &'static str,
        op: Op,
        rule: Backward,
    ) -> Result<Self> {
        self.expect_floats(name)?;
        let (result, x) = (self.unary(name, op)?, self.detach());
        Ok(result.with_unary_gradient(self, move |grad| rule(&grad.widened()?, &x.widened()?)))
    }

    /// A function of floats whose gradient needs its output.
    pub(super) fn unary_saving_output(
        &self,
        name: &'static str,
        op: Op,
        rule: Backward,
    ) -> Result<Self> {
        self.expect_floats(name)?;
        let y = self.unary(name, op)?;
        Ok(y.clone()
            .with_unary_gradient(self, move |grad| rule(&grad.widened()?, &y.widened()?)))
    }
}

/// Computes the input's gradient from the output's gradient and a saved tensor. Both are `f32`s, so
/// that a gradient of 16 bits is rounded only once.
type Backward = fn(&Tensor, &Tensor) -> Result<Tensor>;
