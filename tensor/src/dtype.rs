//! The types of elements. A device holds 32-bit words, into which the narrower types are packed.

use std::fmt;

use tripod::bytemuck;
use tripod::half::{bf16, f16};

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// It has gradients, as do `F16` and `BF16`.
    F32,
    /// Arithmetic wraps.
    I32,
    /// Arithmetic wraps. Operations that find indexes give this type.
    U32,
    /// Held as a `u32` that is 0 or 1.
    Bool,
    /// IEEE 754's half precision, in two bytes. An operation computes in `f32`, and then rounds.
    #[doc(alias = "half", alias = "float16")]
    F16,
    /// The upper half of an `f32`, which computes in the same way.
    #[doc(alias = "bfloat16")]
    BF16,
    /// One byte, for pictures. It has casts, views, indexing and comparisons, but no arithmetic.
    #[doc(alias = "uint8")]
    U8,
}

impl DType {
    /// The bytes that an element takes on a device.
    pub fn bytes(self) -> usize {
        match self {
            Self::F32 | Self::I32 | Self::U32 | Self::Bool => 4,
            Self::F16 | Self::BF16 => 2,
            Self::U8 => 1,
        }
    }

    /// Whether it is `f32`, `f16` or `bf16`.
    pub fn is_float(self) -> bool {
        self.wide() == Self::F32
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::I32 => "i32",
            Self::U32 => "u32",
            Self::Bool => "bool",
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::U8 => "u8",
        }
    }

    /// The type that kernels compute in.
    pub(crate) fn wide(self) -> Self {
        match self {
            Self::F16 | Self::BF16 => Self::F32,
            Self::U8 => Self::U32,
            wide => wide,
        }
    }

    pub(crate) fn is_packed(self) -> bool {
        self.wide() != self
    }

    pub(crate) fn per_word(self) -> usize {
        size_of::<u32>() / self.bytes()
    }

    /// The words that hold this many elements.
    pub(crate) fn words(self, count: usize) -> usize {
        count.div_ceil(self.per_word())
    }

    /// The bits of the element for `number`, or `None` if this is an integer type that cannot hold it.
    pub(crate) fn bits(self, number: f64) -> Option<u32> {
        let bits = match self {
            Self::F32 => (number as f32).to_bits(),
            Self::F16 => f16::from_f32(number as f32).to_word(),
            Self::BF16 => bf16::from_f32(number as f32).to_word(),
            Self::I32 => (number as i32).cast_unsigned(),
            Self::U32 => number as u32,
            Self::U8 => (number as u8).into(),
            Self::Bool => u32::from(number != 0.0),
        };
        (self.is_float() || self.number(bits) == number).then_some(bits)
    }

    pub(crate) fn number(self, bits: u32) -> f64 {
        match self {
            Self::F32 => f32::from_bits(bits).into(),
            Self::F16 => f16::from_word(bits).into(),
            Self::BF16 => bf16::from_word(bits).into(),
            Self::I32 => bits.cast_signed().into(),
            Self::U32 | Self::U8 | Self::Bool => bits.into(),
        }
    }

    /// Packs the bits of elements into words, the first in the lowest bits.
    pub(crate) fn pack(self, mut elements: Vec<u32>) -> Vec<u32> {
        if self.is_packed() {
            let words = self.words(elements.len());
            for at in 0..words {
                let own = elements[at * self.per_word()..]
                    .iter()
                    .take(self.per_word());
                elements[at] = own.rfold(0, |word, bits| word << (8 * self.bytes()) | bits);
            }
            elements.truncate(words);
        }
        elements
    }

    /// The bits of the element at this index in packed words.
    pub(crate) fn unpack(self, words: &[u32], at: usize) -> u32 {
        let (word, width) = (words[at / self.per_word()], 8 * self.bytes());
        (word >> (at % self.per_word() * width)) & (u32::MAX >> (32 - width))
    }
}

/// The word that starts with these bytes, if there are any.
pub(crate) fn partial_word(bytes: &[u8]) -> Option<u32> {
    let bytes = bytes.iter().rev().map(|&it| u32::from(it));
    bytes.reduce(|word, byte| word << 8 | byte)
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A Rust type that tensors hold: `f32`, `i32`, `u32`, `bool`, `u8`, or `f16` or `bf16` from
/// [`tripod::half`].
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

    /// An element's bits, at the low end of a word.
    pub trait Word: Sized {
        #[doc(hidden)]
        fn to_word(self) -> u32;
        #[doc(hidden)]
        fn from_word(word: u32) -> Self;
        /// The same memory, if a device lays it out in the same way.
        #[doc(hidden)]
        fn as_bytes(values: &[Self]) -> Option<&[u8]>;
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
    ($($number:ty: $dtype:ident in $bits:ty),*) => {$(
        impl Value for $number {
            const DTYPE: DType = DType::$dtype;
        }

        impl Word for $number {
            fn to_word(self) -> u32 {
                bytemuck::cast::<Self, $bits>(self).into()
            }

            fn from_word(word: u32) -> Self {
                bytemuck::cast(word as $bits)
            }

            fn as_bytes(values: &[Self]) -> Option<&[u8]> {
                Some(bytemuck::cast_slice(values))
            }
        }
    )*};
}

numbers!(f32: F32 in u32, i32: I32 in u32, u32: U32 in u32);
numbers!(f16: F16 in u16, bf16: BF16 in u16, u8: U8 in u8);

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

    fn as_bytes(_: &[Self]) -> Option<&[u8]> {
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
