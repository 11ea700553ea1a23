//! Rust's operators. Each gives a `Result`: `(&a + &b)?`.

use std::ops;

use crate::fusion::Op;
use crate::{Operand, Result, Tensor};

macro_rules! operators {
    ($($operator:ident::$method:ident),*) => {$(
        operators!(Tensor, $operator::$method);
        operators!(&Tensor, $operator::$method);
    )*};
    ($tensor:ty, $operator:ident::$method:ident) => {
        impl<T: Operand> ops::$operator<T> for $tensor {
            type Output = Result<Tensor>;

            fn $method(self, other: T) -> Result<Tensor> {
                Tensor::$method(&self, other)
            }
        }
    };
}

operators!(Add::add, Sub::sub, Mul::mul, Div::div, Rem::rem);

macro_rules! with_number_first {
    ($($operator:ident::$method:ident: $body:expr),*) => {$(
        impl ops::$operator<&Tensor> for f32 {
            type Output = Result<Tensor>;

            fn $method(self, tensor: &Tensor) -> Result<Tensor> {
                let body: fn(f64, &Tensor) -> Result<Tensor> = $body;
                body(self.into(), tensor)
            }
        }

        impl ops::$operator<Tensor> for f32 {
            type Output = Result<Tensor>;

            fn $method(self, tensor: Tensor) -> Result<Tensor> {
                ops::$operator::$method(self, &tensor)
            }
        }
    )*};
}

with_number_first!(
    Add::add: |number, x| x.add(number),
    Sub::sub: |number, x| x.add_or_subtract("sub", Op::Subtract, number.into(), x.into()),
    Mul::mul: |number, x| x.mul(number),
    Div::div: |number, x| x.divide(number.into(), x.into())
);

impl ops::Neg for &Tensor {
    type Output = Result<Tensor>;

    fn neg(self) -> Result<Tensor> {
        Tensor::neg(self)
    }
}

impl ops::Neg for Tensor {
    type Output = Result<Self>;

    fn neg(self) -> Result<Self> {
        -&self
    }
}
