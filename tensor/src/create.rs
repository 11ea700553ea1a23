//! New tensors, from the host's data or from a formula.

use std::ops::Range;

use tripod::bytemuck::cast_slice;
use tripod::ndarray::{ArrayRef, Dimension};

use crate::dtype::partial_word;
use crate::layout::Layout;
use crate::tensor::{CHUNK_LEN, expect_count};
use crate::{DType, Data, Device, Result, Tensor, Value};

tripod::kernels!(pub(crate) mod kernels = "kernels/arange.wgsl");

impl Tensor {
    /// A tensor of a number, or of nested arrays: `Tensor::new(&device, [[1.0, 2.0], [3.0, 4.0]])`.
    pub fn new(device: &Device, data: impl Data) -> Result<Self> {
        let mut shape = Vec::new();
        let dtype = data.measure(&mut shape);
        let mut words = device.raw().host_vec(Layout::dense(&shape)?.numel())?;
        data.flatten(&mut words);
        Self::from_words(device, &dtype.pack(words), dtype, &shape)
    }

    /// A tensor of elements in row-major order.
    pub fn from_slice<T: Value>(
        device: &Device,
        values: &[T],
        shape: impl AsRef<[usize]>,
    ) -> Result<Self> {
        expect_count("from_slice", values.len(), &Layout::dense(shape.as_ref())?)?;
        match T::as_bytes(values) {
            Some(bytes) => Self::from_bytes(device, bytes, T::DTYPE, shape.as_ref()),
            None => Self::from_values(device, values.iter().copied(), shape.as_ref()),
        }
    }

    /// A copy of an ndarray array, which may have any strides.
    pub fn from_array<T: Value, D: Dimension>(
        device: &Device,
        array: &ArrayRef<T, D>,
    ) -> Result<Self> {
        if let Some(values) = array.as_slice() {
            return Self::from_slice(device, values, array.shape());
        }
        Self::from_values(device, array.iter().copied(), array.shape())
    }

    /// Writes a piece at a time, so that the host needs no room for a whole copy.
    fn from_values<T: Value>(
        device: &Device,
        mut values: impl ExactSizeIterator<Item = T>,
        shape: &[usize],
    ) -> Result<Self> {
        let (layout, dtype) = (Layout::dense(shape)?, T::DTYPE);
        let mut buffer = device.alloc_words(&layout, dtype)?;
        for start in (0..buffer.len()).step_by(dtype.words(CHUNK_LEN)) {
            let piece = device.collect(values.by_ref().take(CHUNK_LEN).map(T::to_word))?;
            let piece = dtype.pack(piece);
            device
                .queue()
                .write(buffer.slice_mut(start..start + piece.len())?, &piece)?;
        }
        Ok(Self::wrap(device, buffer, dtype, layout))
    }

    /// `words` are packed, and as many as the shape needs.
    pub(crate) fn from_words(
        device: &Device,
        words: &[u32],
        dtype: DType,
        shape: &[usize],
    ) -> Result<Self> {
        Self::from_bytes(device, cast_slice(words), dtype, shape)
    }

    fn from_bytes(device: &Device, bytes: &[u8], dtype: DType, shape: &[usize]) -> Result<Self> {
        let layout = Layout::dense(shape)?;
        let mut buffer = device.alloc_words(&layout, dtype)?;
        let (words, rest) = bytes.as_chunks::<4>();
        let place = buffer.slice_mut(..words.len())?;
        device.queue().write(place.cast()?, words)?;
        if let Some(last) = partial_word(rest) {
            let place = buffer.slice_mut(words.len()..)?;
            device.queue().write(place, &[last])?;
        }
        Ok(Self::wrap(device, buffer, dtype, layout))
    }

    /// A tensor with one value everywhere, and that value's type.
    pub fn full<T: Value>(device: &Device, shape: impl AsRef<[usize]>, value: T) -> Result<Self> {
        Self::filled(device, shape.as_ref(), T::DTYPE, value.to_word())
    }

    /// `f32` zeros. For another type use [`Self::full`].
    pub fn zeros(device: &Device, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::full(device, shape, 0.0)
    }

    /// `f32` ones.
    pub fn ones(device: &Device, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::full(device, shape, 1.0)
    }

    /// Zeros of the same shape and type, on the same device.
    pub fn zeros_like(&self) -> Result<Self> {
        Self::filled(self.device(), self.shape(), self.dtype(), 0)
    }

    pub(crate) fn filled(
        device: &Device,
        shape: &[usize],
        dtype: DType,
        bits: u32,
    ) -> Result<Self> {
        let layout = Layout::dense(shape)?;
        let mut words = device.alloc_words(&layout, dtype)?;
        if bits != 0 {
            let word = dtype.pack(vec![bits; dtype.per_word()])[0];
            device.queue().fill(&mut words, word)?;
        }
        Ok(Self::wrap(device, words, dtype, layout))
    }

    /// The `u32`s of a range.
    pub fn arange(device: &Device, range: Range<usize>) -> Result<Self> {
        Layout::dense(&[range.end])?;
        let mut numbers = device.alloc([range.len()])?;
        let output = numbers.view_mut().overwritten();
        device.enqueue(kernels::arange(range.start as u32, output).over(range.len()))?;
        Self::from_buffer(device, numbers, [range.len()])
    }

    /// `count` evenly spaced `f32`s from `first` to `last`, both included.
    pub fn linspace(device: &Device, first: f32, last: f32, count: usize) -> Result<Self> {
        let (first, last, steps) = (f64::from(first), f64::from(last), count.max(2) - 1);
        let at = |step| (first + (last - first) * step as f64 / steps as f64) as f32;
        Self::from_values(device, (0..count).map(at), &[count])
    }

    /// The `f32` identity matrix.
    pub fn eye(device: &Device, size: usize) -> Result<Self> {
        let numbers = Self::arange(device, 0..size)?;
        numbers.unsqueeze(1)?.eq(&numbers)?.cast(DType::F32)
    }
}
