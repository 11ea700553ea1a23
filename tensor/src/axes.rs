//! The ways to name axes and sizes.

use std::ops::RangeFull;

use crate::{Error, Result, Tensor};

/// In [`Tensor::reshape`], the length that makes the number of elements right, like PyTorch's -1.
pub const REST: usize = usize::MAX;

/// One axis. A negative one counts from the end.
pub trait Axis: Copy + sealed::Number {}

/// One axis, an array or slice of them, or `..` for all. A reduction drops these axes, unless they
/// are wrapped in [`Keep`].
pub trait Axes: sealed::Numbers {}

/// Axes that a reduction leaves with length 1, like PyTorch's `keepdim=True`.
#[derive(Clone, Copy, Debug)]
pub struct Keep<A>(pub A);

/// A height and a width: `[usize; 2]`, or one `usize` for both.
pub trait Pair: sealed::Both {}

pub(crate) mod sealed {
    pub trait Number {
        #[doc(hidden)]
        fn number(self) -> i64;
    }

    pub trait Numbers {
        #[doc(hidden)]
        const KEEP: bool = false;
        #[doc(hidden)]
        fn numbers(&self, rank: usize) -> impl Iterator<Item = i64>;
    }

    pub trait Both {
        #[doc(hidden)]
        fn pair(self) -> [usize; 2];
    }
}

use sealed::{Both, Number, Numbers};

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Axis for $integer {}

        impl Number for $integer {
            fn number(self) -> i64 {
                i64::try_from(self).unwrap_or(i64::MAX)
            }
        }
    )*};
}

// `i32` is here because it is the type of a bare literal.
integers!(i32, isize, usize);

impl<A: Numbers> Axes for A {}

impl<A: Axis> Numbers for A {
    fn numbers(&self, _: usize) -> impl Iterator<Item = i64> {
        std::iter::once(self.number())
    }
}

impl<A: Axis, const N: usize> Numbers for [A; N] {
    fn numbers(&self, _: usize) -> impl Iterator<Item = i64> {
        self.iter().map(|axis| axis.number())
    }
}

impl<A: Axis> Numbers for &[A] {
    fn numbers(&self, _: usize) -> impl Iterator<Item = i64> {
        self.iter().map(|axis| axis.number())
    }
}

impl Numbers for RangeFull {
    fn numbers(&self, rank: usize) -> impl Iterator<Item = i64> {
        0..rank as i64
    }
}

impl<A: Numbers> Numbers for Keep<A> {
    const KEEP: bool = true;

    fn numbers(&self, rank: usize) -> impl Iterator<Item = i64> {
        self.0.numbers(rank)
    }
}

impl<P: Both> Pair for P {}

impl Both for usize {
    fn pair(self) -> [usize; 2] {
        [self; 2]
    }
}

impl Both for [usize; 2] {
    fn pair(self) -> [usize; 2] {
        self
    }
}

/// Checked axes, as a bit for each.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AxisSet(pub(crate) u8);

impl AxisSet {
    pub(crate) fn has(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }
}

impl Numbers for AxisSet {
    fn numbers(&self, rank: usize) -> impl Iterator<Item = i64> {
        (0..rank as i64).filter(|&axis| self.has(axis as usize))
    }
}

/// Converts an index that may count from the end into one below `count`.
pub(crate) fn position(number: i64, count: usize) -> Option<usize> {
    let from_start = if number < 0 {
        number + count as i64
    } else {
        number
    };
    usize::try_from(from_start).ok().filter(|&at| at < count)
}

impl Tensor {
    pub(crate) fn axis(&self, operation: &'static str, axis: impl Axis) -> Result<usize> {
        self.axis_among(operation, axis.number(), self.rank())
    }

    pub(crate) fn axis_among(
        &self,
        operation: &'static str,
        axis: i64,
        count: usize,
    ) -> Result<usize> {
        position(axis, count).ok_or_else(|| {
            let problem = format!("there is no axis {axis} in shape {:?}", self.shape());
            Error::invalid(operation, problem)
        })
    }

    pub(crate) fn axes(&self, operation: &'static str, axes: &impl Axes) -> Result<AxisSet> {
        axes.numbers(self.rank()).try_fold(AxisSet(0), |set, axis| {
            let axis = self.axis_among(operation, axis, self.rank())?;
            match set.has(axis) {
                true => Err(Error::invalid(
                    operation,
                    format!("axis {axis} is named twice"),
                )),
                false => Ok(AxisSet(set.0 | 1 << axis)),
            }
        })
    }
}
