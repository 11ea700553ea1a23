//! The other side of an elementwise operation: a tensor or a plain number.

use crate::Tensor;
use crate::layout::Shape;

/// The other side of an elementwise operation: a tensor of the same type, or a plain number, which
/// takes that type if it can do so without losing its fraction or overflowing.
pub trait Operand: sealed::AsInput {}

impl<T: sealed::AsInput> Operand for T {}

pub(crate) use sealed::Input;

mod sealed {
    use tripod::half::{bf16, f16};

    use crate::Tensor;

    #[derive(Clone, Copy)]
    pub enum Input<'a> {
        Tensor(&'a Tensor),
        Number(f64),
    }

    pub trait AsInput {
        #[doc(hidden)]
        fn as_input(&self) -> Input<'_>;
    }

    impl AsInput for Tensor {
        fn as_input(&self) -> Input<'_> {
            Input::Tensor(self)
        }
    }

    impl AsInput for Input<'_> {
        fn as_input(&self) -> Input<'_> {
            *self
        }
    }

    impl<T: AsInput> AsInput for &T {
        fn as_input(&self) -> Input<'_> {
            (**self).as_input()
        }
    }

    impl AsInput for usize {
        fn as_input(&self) -> Input<'_> {
            Input::Number(*self as f64)
        }
    }

    macro_rules! numbers {
        ($($number:ty),*) => {$(
            impl AsInput for $number {
                fn as_input(&self) -> Input<'_> {
                    Input::Number((*self).into())
                }
            }
        )*};
    }

    numbers!(f32, f64, i32, u32, bool, f16, bf16, u8);
}

impl<'a> Input<'a> {
    pub(crate) fn tensor(self) -> Option<&'a Tensor> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            Self::Number(_) => None,
        }
    }

    pub(crate) fn shape(self) -> Shape {
        self.tensor().map_or(&[][..], Tensor::shape).into()
    }

    /// A detached copy, saved for the backward pass.
    pub(crate) fn saved(self) -> Saved {
        match self {
            Self::Tensor(tensor) => Saved::Tensor(tensor.detach()),
            Self::Number(number) => Saved::Number(number),
        }
    }
}

impl<'a> From<&'a Tensor> for Input<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<f64> for Input<'_> {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

pub(crate) enum Saved {
    Tensor(Tensor),
    Number(f64),
}

impl sealed::AsInput for Saved {
    fn as_input(&self) -> Input<'_> {
        match self {
            Self::Tensor(tensor) => Input::Tensor(tensor),
            Self::Number(number) => Input::Number(*number),
        }
    }
}

impl Saved {
    pub(crate) fn get(&self) -> Input<'_> {
        sealed::AsInput::as_input(self)
    }
}
