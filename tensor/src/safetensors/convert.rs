//! Converts between the format's element types and those of tensors.

use ::safetensors::Dtype;
use tripod::half::{bf16, f16};

use crate::dtype::partial_word;
use crate::{DType, Tensor};

pub(super) fn stored_type(dtype: DType) -> Dtype {
    match dtype {
        DType::F32 => Dtype::F32,
        DType::I32 => Dtype::I32,
        DType::U32 => Dtype::U32,
        DType::Bool => Dtype::BOOL,
        DType::F16 => Dtype::F16,
        DType::BF16 => Dtype::BF16,
        DType::U8 => Dtype::U8,
    }
}

/// The same type, or the nearest if tensors lack it.
pub(crate) fn nearest_type(stored: Dtype) -> DType {
    match stored {
        Dtype::F16 => DType::F16,
        Dtype::BF16 => DType::BF16,
        Dtype::U8 => DType::U8,
        Dtype::BOOL => DType::Bool,
        Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64 => DType::I32,
        Dtype::U16 | Dtype::U32 | Dtype::U64 => DType::U32,
        _ => DType::F32,
    }
}

pub(super) fn encode(tensor: &Tensor) -> crate::Result<Vec<u8>> {
    let (words, dtype) = (tensor.to_words()?.into_iter(), tensor.dtype());
    if dtype == DType::Bool {
        return Ok(words.map(|word| word as u8).collect());
    }
    let mut bytes = Vec::from_iter(words.map(u32::to_le_bytes)).into_flattened();
    bytes.truncate(tensor.numel() * dtype.bytes());
    Ok(bytes)
}

/// Gives packed words. A float is rounded to a float. Any other change of a value is an error, whose
/// text completes the sentence "the tensor ...".
pub(crate) fn decode(bytes: &[u8], stored: Dtype, dtype: DType) -> Result<Vec<u32>, String> {
    if stored == stored_type(dtype) && dtype != DType::Bool {
        // Copying the bits preserves the payloads of NaNs.
        let (words, rest) = bytes.as_chunks();
        let words = words.iter().copied().map(u32::from_le_bytes);
        return Ok(words.chain(partial_word(rest)).collect());
    }
    let to = Conversion { bytes, dtype };
    match stored {
        Dtype::BOOL | Dtype::U8 => to.integers(u8::from_le_bytes),
        Dtype::I8 => to.integers(i8::from_le_bytes),
        Dtype::U16 => to.integers(u16::from_le_bytes),
        Dtype::I16 => to.integers(i16::from_le_bytes),
        Dtype::U32 => to.integers(u32::from_le_bytes),
        Dtype::I32 => to.integers(i32::from_le_bytes),
        Dtype::U64 => to.integers(u64::from_le_bytes),
        Dtype::I64 => to.integers(i64::from_le_bytes),
        Dtype::F16 => to.floats(f16::from_le_bytes),
        Dtype::BF16 => to.floats(bf16::from_le_bytes),
        Dtype::F32 => to.floats(f32::from_le_bytes),
        Dtype::F64 => to.floats(f64::from_le_bytes),
        _ => Err(format!(
            "is {stored}, which cannot be read; save it as F32, F16 or BF16"
        )),
    }
}

struct Conversion<'a> {
    bytes: &'a [u8],
    dtype: DType,
}

impl Conversion<'_> {
    fn integers<const N: usize, T: Into<i128>>(
        &self,
        read: impl Fn([u8; N]) -> T,
    ) -> Result<Vec<u32>, String> {
        self.each(|bytes| {
            let value: i128 = read(bytes).into();
            let word = self.dtype.bits(value as f64);
            let is_exact = |&word: &u32| self.dtype.number(word) as i128 == value;
            word.filter(is_exact).ok_or_else(|| value.to_string())
        })
    }

    fn floats<const N: usize, T: Into<f64>>(
        &self,
        read: impl Fn([u8; N]) -> T,
    ) -> Result<Vec<u32>, String> {
        self.each(|bytes| {
            let value: f64 = read(bytes).into();
            let is_in_range =
                |&word: &u32| self.dtype.number(word).is_finite() == value.is_finite();
            self.dtype
                .bits(value)
                .filter(is_in_range)
                .ok_or_else(|| format!("{value:?}"))
        })
    }

    fn each<const N: usize>(
        &self,
        word: impl Fn([u8; N]) -> Result<u32, String>,
    ) -> Result<Vec<u32>, String> {
        let words = self.bytes.as_chunks().0.iter().map(|&bytes| word(bytes));
        let unfit = |value| format!("holds {value}, which does not fit {}", self.dtype);
        Ok(self
            .dtype
            .pack(words.collect::<Result<_, _>>().map_err(unfit)?))
    }
}
