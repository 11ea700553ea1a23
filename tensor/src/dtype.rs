//! The types of elements. Each takes one 32-bit word on the device.

use std::fmt;

use tripod::bytemuck;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// The only type that has gradients.
    F32,
    /// Arithmetic wraps.
    I32,
    /// Arithmetic wraps. Operations that find indexes give this type.
    U32,
    /// Held as a `u32` that is 0 or 1.
    Bool,
}

impl DType {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::I32 => "i32",
            Self::U32 => "u32",
            Self::Bool => "bool",
        }
    }

    /// The word for `number`, or `None` if this is an integer type that cannot hold it.
    pub(crate) fn word(self, number: f64) -> Option<u32> {
        let word = match self {
            Self::F32 => return Some((number as f32).to_bits()),
            Self::I32 => (number as i32).cast_unsigned(),
            Self::U32 => number as u32,
            Self::Bool => u32::from(number != 0.0),
        };
        (self.number(word) == number).then_some(word)
    }

    pub(crate) fn number(self, word: u32) -> f64 {
        match self {
            Self::F32 => f32::from_bits(word).into(),
            Self::I32 => word.cast_signed().into(),
            Self::U32 | Self::Bool => word.into(),
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A Rust type that tensors hold: `f32`, `i32`, `u32` or `bool`.
///
/// `f64` will never implement it, so a bare `1.0` will always be an `f32` here.
///
/// ```
/// # use tripod_tensor::{DType, Device, Tensor};
/// let device = Device::open("cpu")?;
/// assert_eq!(Tensor::new(&device, [1.0, 2.0])?.dtype(), DType::F32);
/// assert_eq!(Tensor::new(&device, [1, 2])?.dtype(), DType::I32);
/// # Ok::<(), tripod_tensor::Error>(())
/// ```
pub trait Value: Copy + Send + Sync + 'static + sealed::Word {
    /// Its name at run time.
    const DTYPE: DType;
}

/// What [`crate::Tensor::new`] takes: a [`Value`], or arrays of them nested to any depth, of which
/// the outermost may be a slice or a `Vec`.
pub trait Data: sealed::Flatten {}

impl<T: sealed::Flatten> Data for T {}

pub(crate) mod sealed {
    use super::DType;

    pub trait Word: Sized {
        #[doc(hidden)]
        fn to_word(self) -> u32;
        #[doc(hidden)]
        fn from_word(word: u32) -> Self;
        /// The same memory, if this type is one word.
        #[doc(hidden)]
        fn as_words(values: &[Self]) -> Option<&[u32]>;
    }

    pub trait Flatten {
        #[doc(hidden)]
        fn measure(&self, shape: &mut Vec<usize>) -> DType;
        #[doc(hidden)]
        fn flatten(&self, words: &mut Vec<u32>);
    }

    /// Data whose type tells its shape, so that a list of it is never ragged.
    pub trait Fixed {
        #[doc(hidden)]
        fn describe(shape: &mut Vec<usize>) -> DType;
        #[doc(hidden)]
        fn append(&self, words: &mut Vec<u32>);
    }
}

use sealed::{Fixed, Flatten, Word};

macro_rules! numbers {
    ($($number:ty: $dtype:ident),*) => {$(
        impl Value for $number {
            const DTYPE: DType = DType::$dtype;
        }

        impl Word for $number {
            fn to_word(self) -> u32 {
                bytemuck::cast(self)
            }

            fn from_word(word: u32) -> Self {
                bytemuck::cast(word)
            }

            fn as_words(values: &[Self]) -> Option<&[u32]> {
                Some(bytemuck::cast_slice(values))
            }
        }
    )*};
}

numbers!(f32: F32, i32: I32, u32: U32);

impl Value for bool {
    const DTYPE: DType = DType::Bool;
}

impl Word for bool {
    fn to_word(self) -> u32 {
        self.into()
    }

    fn from_word(word: u32) -> Self {
        word != 0
    }

    fn as_words(_: &[Self]) -> Option<&[u32]> {
        None
    }
}

impl<T: Value> Fixed for T {
    fn describe(_: &mut Vec<usize>) -> DType {
        T::DTYPE
    }

    fn append(&self, words: &mut Vec<u32>) {
        words.push(self.to_word());
    }
}

impl<T: Fixed, const N: usize> Fixed for [T; N] {
    fn describe(shape: &mut Vec<usize>) -> DType {
        shape.push(N);
        T::describe(shape)
    }

    fn append(&self, words: &mut Vec<u32>) {
        self.iter().for_each(|item| item.append(words));
    }
}

impl<T: Fixed> Flatten for T {
    fn measure(&self, shape: &mut Vec<usize>) -> DType {
        T::describe(shape)
    }

    fn flatten(&self, words: &mut Vec<u32>) {
        self.append(words);
    }
}

macro_rules! lists {
    ($($list:ty),*) => {$(
        impl<T: Fixed> Flatten for $list {
            fn measure(&self, shape: &mut Vec<usize>) -> DType {
                shape.push(self.len());
                T::describe(shape)
            }

            fn flatten(&self, words: &mut Vec<u32>) {
                self.iter().for_each(|item| item.append(words));
            }
        }
    )*};
}

lists!(&[T], Vec<T>, &Vec<T>);
